"""Rotation matrices, batched over leading axes."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from kinematics.runtime.xla import array_library, sin_cos, sum_of_products


def rotate(
    rotation: Float[Array, "*#b 3 3"], vector: Float[Array, "*#b 3"]
) -> Float[Array, "*#b 3"]:
    return dot(rotation, vector[..., None, :])


def unrotate(
    rotation: Float[Array, "*#b 3 3"], vector: Float[Array, "*#b 3"]
) -> Float[Array, "*#b 3"]:
    return rotate(jnp.swapaxes(rotation, -1, -2), vector)


def compose(
    first: Float[Array, "*#b 3 3"], second: Float[Array, "*#b 3 3"]
) -> Float[Array, "*#b 3 3"]:
    # Not a matrix product: a matrix unit would round to TF32 or bfloat16, which stretches bones.
    return sum_of_products(first[..., :, :, None], second[..., None, :, :], -2)


def dot(a: Float[Any, "*#b 3"], b: Float[Any, "*#b 3"]) -> Float[Any, " *#b"]:
    return sum_of_products(a, b, -1)


def length(vector: Float[Any, "*#b 3"]) -> Float[Any, " *#b"]:
    # The tiny term keeps the gradient finite at zero.
    return array_library(vector).sqrt(dot(vector, vector) + 1e-18)


def unit(vector: Float[Any, "*#b 3"]) -> Float[Any, "*#b 3"]:
    return vector / length(vector)[..., None]


def skew(vector: Float[ArrayLike, "*#b 3"]) -> Float[Array, "*#b 3 3"]:
    """The matrix K of eq. 8: K v is `vector` x v."""
    return jnp.cross(jnp.eye(3), jnp.asarray(vector)[..., None, :])


def about_axis(
    axis: Float[ArrayLike, "*#b 3"], angle: Float[Array, " *#b"]
) -> Float[Array, "*#b 3 3"]:
    """Rodrigues' formula, for a unit axis and an angle in radians."""
    k, (sin, cos) = skew(axis), sin_cos(angle[..., None, None])
    return jnp.eye(3) + sin * k + (1 - cos) * compose(k, k)


def from_euler(
    angles: Float[Array, "*#b 3"], axes: Float[ArrayLike, "*#b 3 3"]
) -> Float[Array, "*#b 3 3"]:
    """Eq. 4 about any three axes, given as rows. The identity gives the paper's Rx Ry Rz."""
    turns = about_axis(axes, angles)
    first, second, third = (turns[..., k, :, :] for k in range(3))
    return compose(compose(first, second), third)


def to_xyz_euler(rotation: Float[Array, "*#b 3 3"]) -> Float[Array, "*#b 3"]:
    """The paper's angles (eq. 4), with the middle one within 90 degrees of zero."""
    r = rotation
    beta = jnp.arctan2(r[..., 0, 2], jnp.hypot(r[..., 0, 0], r[..., 0, 1]))
    alpha = jnp.arctan2(-r[..., 1, 2], r[..., 2, 2])
    # Taking gamma from alpha keeps the triple exact at gimbal lock, where alpha is arbitrary.
    row = jnp.cos(alpha)[..., None] * r[..., 1, :] + jnp.sin(alpha)[..., None] * r[..., 2, :]
    return jnp.stack([alpha, beta, jnp.arctan2(row[..., 0], row[..., 1])], -1)


def from_small_turn(turn: Float[Array, "*#b 3"]) -> Float[Array, "*#b 3 3"]:
    """The Cayley map: the turn by a rotation vector to second order, and smooth at zero."""
    k = skew(turn)
    return jnp.eye(3) + (k + compose(k, k) / 2) / (1 + dot(turn, turn) / 4)[..., None, None]


def frame_from(left: Float[Array, "*#b 3"], up: Float[Array, "*#b 3"]) -> Float[Array, "*#b 3 3"]:
    """The rotation whose columns are forward, `left`, and `up` made square to it."""
    # Fallbacks keep the frame orthonormal when the points coincide or lie in a line.
    left = unit(jnp.where(length(left)[..., None] > 1e-6, left, jnp.array([0.0, 1.0, 0.0])))
    forward = jnp.cross(left, up)
    spare = jnp.cross(left, jnp.eye(3)[jnp.argmin(jnp.abs(left), -1)])
    forward = unit(jnp.where(length(forward)[..., None] > 1e-4, forward, spare))
    return jnp.stack([forward, left, jnp.cross(forward, left)], -1)
