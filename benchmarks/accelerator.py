"""Checks an accelerator's results against the CPU's, then times it. The data is simulated.

python benchmarks/accelerator.py
"""

from collections.abc import Callable
from time import perf_counter

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from bioskel import simulation
from kinematics import (
    ADULT_BONE_LENGTHS,
    HEALTHY_LIMITS,
    PARENTS,
    Observation,
    fit,
    forward_kinematics,
    recover_all,
)
from networks.resnet import ResNet
from networks.streams import Streams
from networks.training import Trainer, sgd

ON_CPU = jax.default_backend() == "cpu"
BATCH = 4 if ON_CPU else 64


def timed(label: str, count: int, work: Callable[[], object], repeats: int = 5) -> None:
    seconds = []
    for _ in range(repeats + 1):
        start = perf_counter()
        jax.block_until_ready(work())
        seconds.append(perf_counter() - start)
    rate = count / np.median(seconds[1:])
    print(f"{label:50} {rate:14,.0f} a second (first call {seconds[0]:.1f} s)", flush=True)


def compare(label: str, here: np.ndarray, on_cpu: np.ndarray) -> None:
    gap = 1000 * np.linalg.norm(here - on_cpu, axis=-1)
    bones = np.linalg.norm(here[:, 1:] - here[:, PARENTS[1:]], axis=-1)
    stretch = 1000 * np.abs(bones - ADULT_BONE_LENGTHS[1:]).max()
    print(f"{label}: from the CPU's by {gap.mean():.4f} mm (worst {gap.max():.3f}); ", end="")
    print(f"bones within {stretch:.4f} mm", flush=True)
    assert gap.mean() < 0.1 and stretch < 0.1


def main() -> None:
    print(f"{jax.device_count()} x {jax.devices()[0].device_kind}, JAX {jax.__version__}")
    rng, lengths = np.random.default_rng(0), ADULT_BONE_LENGTHS.astype(np.float32)
    takes = [simulation.perform(name, rng, 128) for name in simulation.MOVEMENTS]
    clips = [simulation.spoil(take, rng).astype(np.float32) for take in takes * 4]
    frames, cpu = np.concatenate(clips), jax.devices("cpu")[0]
    observations = [Observation(clip, np.arange(len(clip)) / simulation.FPS) for clip in clips]

    def fitted() -> np.ndarray:
        return np.asarray(forward_kinematics(fit(frames, lengths), lengths))

    def recovered(devices: list | None) -> np.ndarray:
        motions = recover_all(observations, "robust", HEALTHY_LIMITS, lengths, devices=devices)
        return np.concatenate([motion.positions for motion in motions])

    with jax.default_device(cpu):
        expected = fitted()
    compare("fit", fitted(), expected)
    compare("whole-clip recovery", recovered(None), recovered([cpu]))

    count = 1 << (14 if ON_CPU else 20)
    targets = jnp.asarray(np.resize(frames, (count, *frames.shape[1:])))
    timed("fitted frames, on the device", count, lambda: fit(targets, lengths))
    pose = fit(targets, lengths)
    timed("forward kinematics, poses", count, lambda: forward_kinematics(pose, lengths))
    many = observations * (count // len(frames) // 2)
    timed("whole-clip frames, host to host", 128 * len(many), lambda: list(recover_all(many)), 2)

    images = jnp.asarray(rng.random((BATCH, 224, 224, 3), np.float32))
    for dtype in (jnp.float32, jnp.bfloat16):
        model = Streams({"image": ResNet(34, 10, nnx.Rngs(0), dtype=dtype)})
        trainer = Trainer(model, sgd(100, 0.015, 1e-4), lambda batch, _: {"image": batch}, seed=0)
        label = f"ResNet-34 training images, {dtype.__name__}, batch {BATCH}"
        timed(label, BATCH, lambda t=trainer: t.step(0, images, np.zeros(BATCH, int)), 10)


if __name__ == "__main__":
    main()
