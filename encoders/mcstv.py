"""The Motion Collaborative Spatio-Temporal Vector (Chao et al., eq. 4-8)."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from kinematics import joints

_ENDS, _SPINE = joints("hand", "foot"), joints("spine_mid")
_PLANES = np.array([[0, 1], [1, 2], [0, 2]])


def limb_vectors(
    positions: Float[ArrayLike, "*b frames joints 3"],
) -> Float[Array, "*b frames 4 3"]:
    """From the spine to the left and right hand, then to the left and right foot."""
    positions = jnp.asarray(positions)
    return positions[..., _ENDS, :] - positions[..., _SPINE, :]


def limb_weights(vectors: Float[Array, "*b frames 4 3"]) -> Float[Array, "*b 4"]:
    """Each limb's share of the distance travelled in the planes xy, yz and xz."""
    steps = jnp.diff(vectors, axis=-3)[..., _PLANES]
    # The tiny term gives a still body four equal weights.
    travel = jnp.linalg.norm(steps, axis=-1).sum((-1, -3)) + 1e-9
    return travel / travel.sum(-1, keepdims=True)


def mcstv(positions: Float[ArrayLike, "*b frames joints 3"]) -> Float[Array, "*b frames 3"]:
    vectors = limb_vectors(positions)
    return (limb_weights(vectors)[..., None, :, None] * vectors).sum(-2)
