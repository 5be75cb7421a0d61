"""Checks an accelerator's results against the CPU's, then times it. The data is simulated.

python benchmarks/accelerator.py [--small] [--save]

--small only shows that it runs.
"""

from collections.abc import Callable
from functools import partial
from time import perf_counter

import jax
import jax.numpy as jnp
import numpy as np
import tyro
from flax import nnx
from tables import Row, publish

from bioskel import simulation
from bioskel.cli.startup import start_jax
from bioskel.recognition.model import compile_network
from kinematics import (
    ADULT_BONE_LENGTHS,
    PARENTS,
    Observation,
    fit,
    forward_kinematics,
    recover,
    recover_all,
)
from networks.resnet import ResNet
from networks.streams import Streams
from networks.training import Batches, Trainer, on_devices, sgd

LENGTHS = ADULT_BONE_LENGTHS.astype(np.float32)
# About a clip of Northwestern-UCLA, one of NTU RGB+D, and a 17 s recording.
CLIP_FRAMES = (40, 85, 512)


def timed(label: str, count: int, work: Callable[[], object], repeats: int) -> Row:
    seconds = []
    for _ in range(repeats + 1):
        start = perf_counter()
        jax.block_until_ready(work())
        seconds.append(perf_counter() - start)
    row: Row = {"Work": label, "A second": float(count / np.median(seconds[1:]))}
    print(row, flush=True)
    return row


def compared(label: str, here: np.ndarray, on_cpu: np.ndarray) -> Row:
    gap = 1000 * np.linalg.norm(here - on_cpu, axis=-1)
    bones = np.linalg.norm(here[:, 1:] - here[:, PARENTS[1:]], axis=-1)
    stretch = float(1000 * np.abs(bones - LENGTHS[1:]).max())
    row: Row = {
        "Result": label,
        "From the CPU's, mm: median": float(np.median(gap)),
        "mean": float(gap.mean()),
        "worst": float(gap.max()),
        "Worst bone's length, mm": stretch,
    }
    assert np.median(gap) < 0.01 and gap.mean() < 0.5 and stretch < 0.1, row
    return row


def clips_of(frames: int) -> list[Observation]:
    rng, times = np.random.default_rng(0), np.arange(frames) / simulation.FPS
    takes = [simulation.perform(name, rng, frames) for name in simulation.MOVEMENTS]
    return [Observation(simulation.spoil(take, rng), times) for take in takes * 3]


def agreement(clips: list[Observation], targets: np.ndarray) -> list[Row]:
    def fitted(device: jax.Device) -> np.ndarray:
        with jax.default_device(device):
            return np.asarray(forward_kinematics(fit(targets, LENGTHS), LENGTHS))

    def recovered(device: jax.Device) -> np.ndarray:
        motions = recover_all(clips, bone_lengths=LENGTHS, devices=[device])
        return np.concatenate([motion.positions for motion in motions])

    rows = []
    for label, work in (("Converged fit", fitted), ("Default recovery", recovered)):
        start, here = perf_counter(), work(jax.devices()[0])
        compiling = {"Compiling, s": perf_counter() - start}
        rows.append(compared(label, here, work(jax.devices("cpu")[0])) | compiling)
    return rows


def recovery(frames: int, repeats: int) -> list[Row]:
    def many(length: int) -> list[Observation]:
        clips = clips_of(length)
        return [clips[k % len(clips)] for k in range(frames // length)]

    positions = jnp.array([clip.positions for clip in many(512)[:256]], jnp.float32)
    batch = Observation(positions, jnp.arange(512) / simulation.FPS)
    on_device, count = partial(jax.jit(recover), batch), 512 * len(positions)
    rows = [timed("Default recovery on the device, frames", count, on_device, repeats)]
    for length in CLIP_FRAMES:
        label, clips = f"From host to host, in clips of {length} frames", many(length)
        work = partial(lambda clips: sum(1 for _ in recover_all(clips)), clips)
        rows.append(timed(label, length * len(clips), work, min(repeats, 2)))
    return rows


def training(precision: str, depth: int, size: int, batch: int, repeats: int) -> Row:
    images = np.random.default_rng(0).random((batch, size, size, 3), np.float32)
    model = Streams({"image": ResNet(depth, 10, nnx.Rngs(0), size, jnp.dtype(precision))})
    jit, optimizer = partial(compile_network, precision), sgd(100, 0.015, 1e-4)
    trainer = Trainer(model, optimizer, lambda x, *_: {"image": x}, seed=0, jit=jit)
    label = f"ResNet-{depth} training in {precision}, images in batches of {batch}"
    batches = Batches(on_devices(images, "batch"), (), np.zeros((1, batch), int))
    return timed(label, batch, lambda: trainer.run(range(1), batches), repeats)


def main(small: bool = False, save: bool = False) -> None:
    start_jax(device_per_core=False)
    # Without the cache, the first calls show what compiling costs.
    jax.config.update("jax_enable_compilation_cache", small)
    start, repeats, clips = perf_counter(), 1 if small else 5, clips_of(128)
    frames = np.concatenate([clip.positions for clip in clips], dtype=np.float32)
    count = len(frames) if small else 1 << 20
    checks, targets = agreement(clips, frames), jnp.asarray(np.resize(frames, (count, 23, 3)))
    rows = recovery(2 * count, repeats)
    rows.append(
        timed("Converged fit on the device, frames", count, lambda: fit(targets, LENGTHS), repeats)
    )
    pose = fit(targets, LENGTHS)
    rows.append(
        timed(
            "Forward kinematics, poses", count, lambda: forward_kinematics(pose, LENGTHS), repeats
        )
    )
    sizes = (18, 16, jax.device_count()) if small else (34, 224, 64)
    rows += [training(x, *sizes, 2 * repeats) for x in ("bfloat16", "float32")[small:]]
    device = f"{jax.device_count()} {jax.devices()[0].device_kind} and "
    publish("accelerator", save and not small, device, speed=rows, agreement=checks)
    print(f"All of it took {perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    tyro.cli(main)
