"""Trains the prior that ships with bioskel, on a CPU, from clean motion with simulated errors.

python training/train_prior.py CORPUS.npz kinematics/recovery/prior_weights.npz

The corpus has `positions`, (frames, 21, 3) in millimetres in Kinect v2's order at 30 Hz with y up,
and each clip's first frame in `starts`. Ours is 82 minutes from mocap.cs.cmu.edu.
"""

from pathlib import Path
from time import perf_counter

import jax
import jax.numpy as jnp
import numpy as np
import optax
import tyro
from flax import nnx
from tracker_errors import FRAMES, STEP, Example, averaging, example

from kinematics.model.rotations import dot, length, unit
from kinematics.recovery import prior
from kinematics.recovery.prior import LOWER, UPPER

WIDTH, WINDOWS, BATCH = 160, 256, 8


class Network(nnx.Module):
    def __init__(self, features: int, rngs: nnx.Rngs) -> None:
        small, zero = nnx.initializers.normal(0.5 / WIDTH**0.5), nnx.initializers.zeros
        blocks = [
            nnx.Linear(WIDTH + prior.MEMORY, WIDTH, kernel_init=small, rngs=rngs)
            for _ in prior.MEMORY_SECONDS
        ]
        last = nnx.Linear(WIDTH, prior.LINES * prior.OUTPUTS, kernel_init=zero, rngs=rngs)
        self.layers = nnx.List([nnx.Linear(features, WIDTH, rngs=rngs), *blocks, last])

    def weights(self) -> prior.Weights:
        return [(layer.kernel[...], layer.bias[...]) for layer in self.layers]

    def __call__(self, features: jax.Array, average: prior.Average) -> jax.Array:
        return prior.run_network(self.weights(), features, average)


def bends(lines: jax.Array) -> jax.Array:
    """Of knees and elbows, and of thighs and upper arms from the trunk."""
    lines = lines.reshape(-1, prior.LINES, 3)
    upper, lower, down = (
        unit(lines[:, UPPER]),
        unit(lines[:, LOWER]),
        -unit(lines[:, prior.TRUNK, None]),
    )
    first, second = jnp.tile(upper, (1, 2, 1)), jnp.concatenate([lower, down + 0 * lower], 1)
    return jnp.arctan2(length(jnp.cross(first, second)), dot(first, second))


def loss(network: Network, batch: Example) -> tuple[jax.Array, jax.Array]:
    lines, doubt = batch.view.belief(network(batch.view.features, averaging(batch.is_online)))
    miss, bend_miss = length(lines - batch.truth), jnp.abs(bends(lines) - bends(batch.truth))
    surprise = jax.lax.stop_gradient(miss) / doubt + jnp.log(doubt)
    return miss.mean() + 0.7 * bend_miss.mean() + 0.05 * surprise.mean(), bend_miss.mean()


def windows(corpus: Path) -> tuple[np.ndarray, np.ndarray]:
    """Both mirror images of each window, and how often to draw it: rare poses more often."""
    stored, stride = np.load(corpus), round(30 * STEP)
    points, found = stored["positions"][:, prior.JOINTS].astype(np.float32) / 1000, []
    for clip in np.split(points, stored["starts"][1:]):
        looped = np.concatenate([clip, clip[::-1]] * (1 + stride * FRAMES // len(clip)))
        found += [looped[k : k + stride * FRAMES : stride] for k in range(0, len(clip), 21)]
    clips = np.array(found)
    angles = np.asarray(bends(prior.to_lines(clips))).reshape(len(clips), -1, 8)
    rarity = 0.1 + ((angles - angles.mean((0, 1))) ** 2).mean((1, 2)).clip(0, 0.8)
    mirrored = clips[:, :, np.arange(12) ^ 1] * np.float32([-1, 1, 1])
    return np.r_[clips, mirrored], np.tile(rarity / rarity.sum() / 2, 2)


def main(
    corpus: tyro.conf.Positional[Path],
    out: tyro.conf.Positional[Path],
    rounds: int = 1400,
    seed: int = 0,
) -> None:
    (clips, chances), rng = windows(corpus), np.random.default_rng(seed)

    @jax.jit
    def simulate(pair: jax.Array, key: jax.Array) -> Example:
        examples = jax.vmap(example)(*pair, jax.random.split(key, WINDOWS))
        return jax.tree.map(lambda x: x.reshape(-1, BATCH, *x.shape[1:]), examples)

    def draw(number: int) -> Example:
        return simulate(
            clips[rng.choice(len(clips), (2, WINDOWS), p=chances)], jax.random.key(number)
        )

    steps = rounds * WINDOWS // BATCH
    graph, weights = nnx.split(Network(draw(0).view.features.shape[-1], nnx.Rngs(seed)))
    optimizer = optax.adamw(
        optax.warmup_cosine_decay_schedule(0, 1.5e-3, steps // 30, steps), weight_decay=0.02
    )

    @jax.jit
    def learn(state: tuple, examples: Example) -> tuple[tuple, jax.Array]:
        def step(state: tuple, batch: Example) -> tuple[tuple, jax.Array]:
            gradient, miss = jax.grad(lambda w: loss(nnx.merge(graph, w), batch), has_aux=True)(
                state[0]
            )
            updates, moments = optimizer.update(gradient, state[1], state[0])
            return (optax.apply_updates(state[0], updates), moments), miss

        return jax.lax.scan(step, state, examples)

    state, start, misses = (weights, optimizer.init(weights)), perf_counter(), []
    for number in range(rounds):
        state, miss = learn(state, draw(number))
        misses.append(float(miss.mean()))
        if number % 100 == 0 or number == rounds - 1:
            print(
                f"{perf_counter() - start:4.0f} s, round {number}: "
                f"{np.degrees(np.mean(misses[-10:])):.2f} degrees",
                flush=True,
            )
            np.savez_compressed(
                out,
                *(np.float16(x) for layer in nnx.merge(graph, state[0]).weights() for x in layer),
            )


if __name__ == "__main__":
    tyro.cli(main)
