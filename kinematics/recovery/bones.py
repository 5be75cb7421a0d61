"""A person's bone lengths, from the lengths that each frame shows."""

from math import cos, sin

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from kinematics.model.body import PELVIS_OPENING
from kinematics.model.rotations import length
from kinematics.model.skeleton import Skeleton
from kinematics.model.tree import INDEX, Tree

PerBone = Float[Array, "*batch joints"]
_SHORTEST_BONE = 0.01


def observed_lengths(
    points: Float[Array, "*b joints 3"], seen: Bool[Array, "*b joints"], tree: Tree
) -> tuple[Float[Array, "*b joints"], Bool[Array, "*b joints"]]:
    """Each frame's bone lengths, and which it shows. Trackers agree on the hips but not on the base
    of the spine, so the pelvis is measured from the hips alone."""
    seen = seen[..., tree.same_place]
    (left, right), [waist] = tree.joints("hip"), tree.joints("spine_mid")
    lengths = length(points - points[..., tree.parent_or_self, :])
    hip = length(points[..., [left], :] - points[..., [right], :]) / (2 * sin(PELVIS_OPENING / 2))
    slant = length(points[..., [waist], :] - (points[..., [left], :] + points[..., [right], :]) / 2)
    rise = jnp.sqrt(jnp.maximum(slant**2 - (hip * cos(PELVIS_OPENING / 2)) ** 2, 1e-12))
    source = np.select([tree.mask("hip"), tree.mask("spine_mid")], [0, 1], 2 + np.arange(len(tree)))
    lengths = jnp.concatenate([hip, rise, lengths], -1)[..., source[tree.bone_of].astype(INDEX)]
    has_base = jnp.where(
        tree.parents == 0, seen[..., [left]] & seen[..., [right]], seen[..., tree.parent_or_self]
    )
    return lengths, (seen & has_base & (tree.parents >= 0))[..., tree.bone_of]


def complete_lengths(
    middle: PerBone,
    spread: PerBone,
    lasting: Float[Array, " *batch"],
    measured: Bool[Array, "*batch joints"],
    skeleton: Skeleton,
) -> PerBone:
    """From each bone's usual length and its scatter, of whose variance the share `lasting` does not
    average out. A bone that was not `measured` takes its twin's length, or else the skeleton's,
    scaled to the bones that were."""
    mirror, typical = skeleton.tree.mirror, skeleton.bone_lengths
    # Noise across a bone lengthens it on average.
    across = 2 * jnp.exp(
        jnp.log(spread**2 + 1e-8).sum(-1, keepdims=True, where=measured)
        / measured.sum(-1, keepdims=True).clip(1)
    )
    middle = jnp.sqrt(jnp.maximum(middle**2 - across, (0.9 * middle) ** 2) + 1e-18)
    middle = jnp.where(measured, middle, middle[..., mirror])
    measured = measured | measured[..., mirror]
    # The two sides are averaged unless they differ by more than the error that lasts.
    gap, scatter = (
        middle[..., mirror] - middle,
        lasting[..., None] * (spread**2 + spread[..., mirror] ** 2),
    )
    middle = middle + gap / 2 * scatter / (scatter + gap**2 / 4 + 1e-12)
    own, usual = ((x * measured).sum(-1, keepdims=True) + 1e-9 for x in (middle, typical))
    middle = jnp.maximum(jnp.where(measured, middle, own / usual * typical), _SHORTEST_BONE)
    return middle * (skeleton.tree.parents >= 0)
