"""How fast the host can feed a device: recovery with the device's work left out.

python benchmarks/feeding.py NW_UCLA [--save]

The NTU files are simulated: one person for 85 frames, with as many digits as real ones have.
"""

import os
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from io import StringIO
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import jax
import numpy as np
import tyro
from tables import publish

import bioskel
from bioskel import cli, simulation
from kinematics import recover_all
from kinematics.recovery import entry
from kinematics.runtime import buckets
from kinematics.runtime.workers import core_count

FRAMES, FILES_FOR_A_CORE = 85, 1000


@cache
def _without_work(function: Callable[..., Any], _: object) -> Callable[..., Any]:
    """Stands in for a compiled program. It takes its inputs to the device, and gives ones."""
    canned: list[Any] = []

    def call(rows: Any, setup: Any, **_: object) -> Any:
        if not canned:
            shapes = jax.eval_shape(function, rows, setup)
            canned.append(jax.tree.map(lambda x: np.ones(x.shape, x.dtype), shapes))
        jax.device_put(rows)
        return canned[0]

    return call


def from_arrays(folder: Path) -> float:
    clips = [bioskel.read(path).observations()[0] for path in sorted(folder.rglob("*.json"))] * 20
    next(recover_all(clips[:1]))
    start = perf_counter()
    return sum(len(motion.present) for motion in recover_all(clips)) / (perf_counter() - start)


def through_command(files: list[Path]) -> float:
    with TemporaryDirectory() as out, redirect_stdout(StringIO()):
        start = perf_counter()
        assert cli.main(["recover", *map(str, files), "--out", out]) == 0
        return FRAMES * len(files) / (perf_counter() - start)


def _pinned(cores: int, work: Callable[[Any], float], argument: Any, answer: Any) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    jax.config.update("jax_platforms", "cpu")
    buckets._CPU_FRAMES = buckets._MANY_FRAMES  # An accelerator's batches.
    entry._CPU_GROUP = entry._ACCELERATOR_GROUP
    buckets.program_of = _without_work  # type: ignore[assignment]
    answer.put(work(argument))


def rate(cores: int, work: Callable[[Any], float], argument: Any) -> float:
    """The median of three, each in a new process."""
    context, rates = get_context("spawn"), []
    for _ in range(3):
        process = context.Process(
            target=_pinned, args=(cores, work, argument, answer := context.Queue())
        )
        process.start()
        process.join()
        rates.append(answer.get(timeout=1))
    return float(np.median(rates))


def ntu_text(movement: str, rng: np.random.Generator) -> str:
    lines = [str(FRAMES)]
    clean = simulation.as_kinect25(simulation.perform(movement, rng, FRAMES))
    for points in clean + rng.normal(size=clean.shape) / 200:
        lines += ["1", "72057594037931101 0 1 1 1 1 0 0.02764709 0.05745083 2", "25"]
        values = np.c_[points, rng.uniform(100, 1100, (25, 4)), rng.uniform(-1, 1, (25, 4))]
        lines += [" ".join(f"{x:.7g}" for x in joint) + " 2" for joint in values]
    return "\r\n".join(lines) + "\r\n"


def main(data: tyro.conf.Positional[Path], save: bool = False) -> None:
    rng, counts = np.random.default_rng(0), [n for n in (1, 2, 4, 8, 16) if n <= core_count()]
    texts = [ntu_text(movement, rng).encode() for movement in simulation.MOVEMENTS]
    rows = [{"Cores": 1, "From arrays, frames/s": rate(1, from_arrays, data)}]
    rows += [{"Cores": cores} for cores in counts[1:]]
    with TemporaryDirectory() as folder:
        files = [
            Path(folder, f"{k}.skeleton") for k in range(FILES_FOR_A_CORE * min(counts[-1], 6))
        ]
        for k, path in enumerate(files):
            path.write_bytes(texts[k % len(texts)])
        for row, cores in zip(rows, counts, strict=True):
            own = files[: FILES_FOR_A_CORE * cores]
            row["From NTU text to .npz files, frames/s"] = rate(cores, through_command, own)
            print(row, flush=True)
    publish(f"feeding{counts[-1]}", save, rates=rows)


if __name__ == "__main__":
    tyro.cli(main)
