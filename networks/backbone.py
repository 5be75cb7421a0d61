"""What a stream's network is, and how any NNX module becomes one."""

from typing import Protocol

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

Image = Float[Array, "batch rows frames channels"]
Features = Float[Array, "batch features"]


class Backbone(Protocol):
    width: int
    head: nnx.Linear
    """From `width` features to the classes."""

    def features(self, image: Image, key: Array | None = None) -> Features:
        """A `key` turns training mode on."""


class Adopted(nnx.Module):
    """A module that maps images to features, with a head. Its dropout and batch norm layers are
    put in training mode and out of it."""

    def __init__(self, body: nnx.Module, shape: tuple[int, ...], classes: int, rngs: nnx.Rngs):
        self.body = body
        body.eval()
        features = jax.eval_shape(lambda: self._run(jnp.zeros((2, *shape))))
        if getattr(features, "shape", ())[:-1] != (2,):
            raise ValueError(f"gives {features} for 2 images; expected (2, features)")
        self.width = features.shape[1]
        self.head = nnx.Linear(self.width, classes, rngs=rngs)

    def _run(self, image: Image) -> Array:
        return nnx.clone(self.body)(image)  # type: ignore[operator]

    def features(self, image: Image, key: Array | None = None) -> Features:
        self.body.eval() if key is None else self.body.train()
        return self.body(image)  # type: ignore[operator]
