"""How sure each angle is."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kinematics.recovery.config import by_angle
from kinematics.recovery.kinds import TrackerKind
from kinematics.recovery.setup import Setup
from kinematics.recovery.tracker import Tracker
from kinematics.runtime.xla import sin_cos

PerJoint = Float[Array, "*batch joints"]
_STRAIGHTEST, _LEAST = 0.005, np.radians(0.3)
# A bone's slow error, in units of the scatter of the limbs' lengths.
_DOUBT_PER_SCATTER = 4.0
# Radians of error in one camera's depth that the prior does not foresee, as steady bones hide it.
_DEPTH_DOUBTS = {TrackerKind.VIDEO: 0.16, TrackerKind.MEDIAPIPE: 0.07}
# Knees and elbows may also bend sideways by about this much, which the fit takes for a twist above.
_SIDEWAYS_BEND = np.radians(10)


def plain_doubt(tracker: Tracker) -> Float[Array, " *batch"]:
    """A bone's slow error in radians, going only by how much the limbs' lengths scatter."""
    scatter = tracker.limbs.slow_error / tracker.bone_lengths.max(-1)
    return tracker.has_slow_error * _DOUBT_PER_SCATTER * scatter


def angle_uncertainty(
    angles: Float[Array, "*batch joints 3"],
    variance: PerJoint,
    doubt: PerJoint,
    tracker: Tracker,
    setup: Setup,
) -> Float[Array, "*batch joints 3"]:
    """One standard deviation, from each joint's own `variance` and its bone's slow `doubt`.

    An angle lies between two bones, so both count. A twist shows only as far as the limb bends.
    """
    tree, bone_lengths = setup.tree, tracker.bone_lengths
    lasting = (setup.config.doubt_scale * doubt) ** 2
    lasting += sum(x**2 * tracker.is_a(kind)[..., None] for kind, x in _DEPTH_DOUBTS.items())
    hips = variance[..., tree.joints("hip")].mean(-1, keepdims=True)
    variance = jnp.where(tree.parents < 0, hips, variance[..., tree.same_place])
    child = tree.first_child
    # The pelvis and the girdles turn with the whole trunk, which is a longer lever than their own.
    lever = jnp.where(
        tree.mask("hip", "shoulder", "spine_base"),
        bone_lengths.max(-1, keepdims=True),
        bone_lengths,
    )
    bone = (variance + variance[..., tree.parent_or_self]) / lever**2 + lasting
    swing, is_limb = bone + bone[..., child], tree.movable[child].sum(-1) == 1
    bend = sin_cos(angles[..., child, 0])[0] ** 2 + _STRAIGHTEST
    twist = jnp.where(
        is_limb, (bone[..., child] + bone[..., child[child]] + _SIDEWAYS_BEND**2) / bend, swing
    )
    measured = jnp.stack([swing, swing, twist], -1) + _LEAST**2
    # No angle is less sure than it is before any measurement.
    before = jnp.minimum(by_angle(setup.config.angle_range, tree), 1.0) ** 2
    return jnp.sqrt(jnp.minimum(measured, before)) * tree.movable
