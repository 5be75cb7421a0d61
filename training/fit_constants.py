"""Fits the default recovery's constants by gradient descent through `recover`.

python -m training.fit_constants PAIRS CORPUS.npz

PAIRS is UI-PRMD, as benchmarks/pairs.py describes it; only three people's odd-numbered exercises
are used. CORPUS is train_prior.py's, and gets simulated errors. It starts from the constants that
ship, and prints new ones for kinematics/recovery/config.py.
"""

import re
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import tyro
from scipy.ndimage import gaussian_filter1d

from benchmarks.pairs import SCORED, SMALLEST_RANGE, TUNING_TAKES, Take, limb_degrees, load
from bioskel.simulation import spoil
from kinematics import HUMAN, Observation, RecoveryConfig, TrackerKind, joints, recover

FITTED = """
    slow_share jump_cost wrong_rate bone_rate jump_sigmas jump_acceleration
    real_outlier_weight wrong_step_weight cauchy_sigmas acceleration_gain brisk_acceleration
    activity_seconds angle_seconds real_model_error depth_camera_seconds
    one_camera_error bend_stiffness importance wobble
"""
"""The pull to neutral angles is not fitted: that would reward assuming that people are ordinary."""
# Weights are relative to a well-tracked joint's; and no error here shows a straight limb's twist.
HELD = {
    "importance": {"others": 1.0},
    "wobble": {name: x for name, x in RecoveryConfig().wobble.items() if "rotation" in name},
}
FRAMES, SPAN, FPS = 256, 85, 30
# The weights of a range's error beside an angle's, and of a constant's log distance from its start.
RANGE_WEIGHT, RESTRAINT = 0.3, 0.002


class Clip(NamedTuple):
    tracked: np.ndarray
    kind: int
    truth: np.ndarray
    """Joints on the tracker's axes. NaN for a real tracker, whose truth has other conventions."""
    degrees: np.ndarray
    """The true `limb_degrees`; NaN where they are unknown."""


def real_clip(take: Take, rng: np.random.Generator) -> Clip:
    frames = rng.integers(len(take.truth) - FRAMES + 1) + np.arange(FRAMES)
    tracked = take.recording.observations()[0].positions[frames]
    return Clip(
        tracked, int(TrackerKind.DEPTH_CAMERA), np.nan * tracked, limb_degrees(take.truth[frames])
    )


def simulated_clip(clean: np.ndarray, is_slow: bool, rng: np.random.Generator) -> Clip:
    """With short faults, and either strong jitter, or weak jitter and error that lasts."""
    truth = clean[rng.integers(len(clean) - FRAMES + 1) :][:FRAMES]

    def noise(frames: float, metres: float) -> np.ndarray:
        blurred = gaussian_filter1d(rng.normal(size=truth.shape), frames, axis=0)
        return metres * blurred / blurred.std()

    faults = spoil(truth, rng, faults=6) - truth
    tracked = truth + faults * ~(np.linalg.norm(faults, axis=-1, keepdims=True) < 0.06)
    for first in rng.integers(FRAMES, size=6):
        limb = HUMAN.tree.below(rng.choice(joints("elbow", "wrist", "knee", "ankle")))
        tracked[first : first + rng.integers(2, 13), limb] += 0.17 * rng.normal(size=3)
    if is_slow:
        tracked += noise(0.1, 0.004) + noise(rng.uniform(2, 8), rng.uniform(0.008, 0.02))
    else:
        tracked += noise(rng.uniform(0.1, 0.8), rng.uniform(0.006, 0.02))
    return Clip(tracked, int(TrackerKind.UNKNOWN), truth, limb_degrees(truth[:, SCORED]))


def errors(points: jax.Array, clip: Clip) -> jax.Array:
    """In angle, in range of motion and in position; zero where there is no truth."""
    known = jnp.isfinite(clip.degrees)
    found, true = (jnp.where(known, x, 0) for x in (limb_degrees(points[:, SCORED]), clip.degrees))
    angle = jnp.sqrt(((found - true) ** 2).mean(0) + 1e-6).mean()
    ours, real = (
        jnp.ptp(x[: FRAMES // SPAN * SPAN].reshape(-1, SPAN, 8), 1) for x in (found, true)
    )
    miss = jnp.where(jnp.isfinite(clip.truth), points - jnp.nan_to_num(clip.truth), 0)[:, 3:20]
    distance = jnp.sqrt((miss**2).sum(-1) + 1e-12).mean()
    return jnp.stack([angle, (abs(ours - real) * (real > SMALLEST_RANGE)).mean(), distance])


def main(
    pairs: tyro.conf.Positional[Path],
    corpus: tyro.conf.Positional[Path],
    steps: int = 500,
    seed: int = 0,
) -> None:
    takes = [x for x in load(pairs) if re.search(TUNING_TAKES, x.recording.path.name)]
    stored, rng = np.load(corpus), np.random.default_rng(seed)
    clean = np.split(stored["positions"][:, HUMAN.tree.same_place] / 1000, stored["starts"][1:])
    clean = [x for x in clean if len(x) >= FRAMES]
    takes = [x for x in takes if len(x.truth) >= FRAMES]

    def one_of(items: list[Any]) -> Any:
        return items[rng.integers(len(items))]

    # Kinect v2's own correction is left out, since it was fitted to these takes.
    sources: list[Callable[[], Clip]] = [
        lambda: real_clip(one_of(takes), rng),
        lambda: simulated_clip(one_of(clean), False, rng),
        lambda: simulated_clip(one_of(clean), True, rng),
    ]
    start = {name: asdict(RecoveryConfig())[name] for name in FITTED.split()}

    def constants(logs: Any) -> Any:
        values = jax.tree.map(lambda x, log: x * jnp.exp(log), start, logs)
        return values | {name: values[name] | held for name, held in HELD.items()}

    def loss(logs: Any, clip: Clip, weights: jax.Array) -> tuple[jax.Array, jax.Array]:
        observation = Observation(clip.tracked, np.arange(FRAMES) / FPS, None, clip.kind)
        motion = recover(observation, config=replace(RecoveryConfig(), **constants(logs)))
        found = errors(motion.positions, clip)
        return found @ weights + RESTRAINT * optax.tree.norm(logs, squared=True), found

    gradient = jax.jit(jax.grad(loss, has_aux=True))
    logs = jax.tree.map(lambda _: jnp.zeros(()), start)

    def draw(source: Callable[[], Clip]) -> Clip:
        return jax.tree.map(lambda x: np.float32(x) if np.ndim(x) else x, source())

    # Each source's errors count relative to what they are at the start.
    checks = [[draw(source) for _ in range(40)] for source in sources]

    def checked(logs: Any) -> np.ndarray:
        return np.array([[gradient(logs, x, np.ones(3))[1] for x in own] for own in checks]).mean(1)

    before = checked(logs)
    weights = np.array([1, RANGE_WEIGHT, 1]) * (before > 1e-5) / before
    weights /= (weights * before).sum(-1, keepdims=True)
    optimizer = optax.chain(
        optax.clip_by_global_norm(1.0), optax.adam(optax.cosine_decay_schedule(0.04, steps))
    )
    state, update = optimizer.init(logs), jax.jit(optimizer.update)
    for step in range(1, steps + 1):
        each = [gradient(logs, draw(x), w)[0] for x, w in zip(sources, weights, strict=True)]
        change, state = update(jax.tree.map(lambda *x: np.mean(x), *each), state)
        logs = optax.apply_updates(logs, change)
        if step % 100 == 0:
            print(f"step {step}: each source's loss", (checked(logs) * weights).sum(-1), flush=True)
    for name, value in jax.tree.map(lambda x: float(f"{x:.2g}"), constants(logs)).items():
        print(name, "=", value)


if __name__ == "__main__":
    tyro.cli(main)
