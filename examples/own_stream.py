"""Adds a stream and a network, and trains them on arrays in memory, here simulated."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

import bioskel
from bioskel.simulation import perform
from encoders import Clip


def speeds(clip: Clip) -> jax.Array:
    """Each joint's metres a second, as (rows, frames)."""
    return jnp.linalg.norm(jnp.gradient(clip.positions, axis=0), axis=-1).T / clip.step


class Perceptron(nnx.Module):
    def __init__(self, shape: tuple[int, int, int], rngs: nnx.Rngs):
        self.layer = nnx.Linear(int(np.prod(shape)), 32, rngs=rngs)
        self.norm, self.dropout = (
            nnx.BatchNorm(32, momentum=0.9, rngs=rngs),
            nnx.Dropout(0.1, rngs=rngs),
        )

    def __call__(self, images: jax.Array) -> jax.Array:
        return self.dropout(nnx.relu(self.norm(self.layer(images.reshape(len(images), -1)))))


if __name__ == "__main__":
    rng, labels = np.random.default_rng(0), ["wave", "kick", "bow"] * 8
    data = bioskel.Clips([perform(label, rng) for label in labels], labels)
    summary = bioskel.train(
        data, "runs/own", streams=["jedm", speeds], network=Perceptron, epochs=100, seeds=[0, 1]
    )
    [new] = bioskel.predict("runs/own/seed-0", perform("kick", rng), plugins=[speeds, Perceptron])
    print(f"Speeds alone: {summary.accuracy['speeds']:.0f}%; the new take is a {new.label}")
