"""Places a knee or an elbow that the tracker never gave."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from kinematics.model.rotations import dot, length, unit
from kinematics.model.tree import Tree

# A middle joint, and whether it points forward or back when it bends.
_MIDDLES = {"knee": 1.0, "elbow": -1.0}


def middle_joint(
    line: Float[Array, "*batch 3"], upper: Float[Array, " *batch"], lower: Float[Array, " *batch"]
) -> tuple[Float[Array, "*batch 3"], Float[Array, "*batch 1"]]:
    """Where two bones of these lengths meet if they span `line`: along it, and how far off it."""
    along = ((dot(line, line) + upper**2 - lower**2) / (2 * length(line) + 1e-6)).clip(
        -upper, upper
    )
    return unit(line) * along[..., None], jnp.sqrt(upper**2 - along**2 + 1e-4)[..., None]


def with_middle_joints(
    positions: Float[Array, "*batch joints 3"],
    known: Bool[Array, "*batch joints"],
    bone_lengths: Float[Array, "*batch joints"],
    tree: Tree,
) -> tuple[Float[Array, "*batch joints 3"], Bool[Array, "*batch joints"]]:
    """Puts an unknown knee or elbow where its bones meet. From a straight limb, descent cannot
    tell which way to bend."""
    middles, ways = tree.joints(*_MIDDLES), np.repeat(list(_MIDDLES.values()), 2)[:, None]
    bases, ends = tree.parents[middles], tree.first_child[middles]
    line = positions[..., ends, :] - positions[..., bases, :]
    along, out = middle_joint(line, bone_lengths[..., middles], bone_lengths[..., ends])
    left = positions[..., bases[[0, 0, 2, 2]], :] - positions[..., bases[[1, 1, 3, 3]], :]
    is_implied = ~known[..., middles] & known[..., bases] & known[..., ends]
    place = positions[..., bases, :] + along + out * ways * unit(jnp.cross(line, left))
    place = jnp.where(is_implied[..., None], place, positions[..., middles, :])
    return positions.at[..., middles, :].set(place), known.at[..., middles].max(is_implied)
