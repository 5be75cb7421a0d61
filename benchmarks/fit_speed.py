"""The fit, recovery and the command against mink, Momentum and PyRoki, on the same body.

python benchmarks/fit_speed.py NW_UCLA [--save]

Needs the `bench` extra; Momentum needs Python 3.12. The residual is the mean distance from the
fitted joints to their noisy targets, by our forward kinematics, after clipping to the limits.
First each solver's settings are tried. Then the chosen ones race in turns, so that a machine whose
speed drifts favours none.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from importlib.util import find_spec
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
import tyro
from command_speed import run_command
from matplotlib.figure import Figure
from peers import FITTED, Clip, fit_mink, fit_momentum
from pyroki_peer import pyroki_solver
from tables import PAGE, Row, publish

import bioskel
from bioskel.cli.startup import start_jax
from kinematics import (
    HUMAN,
    Descent,
    GaussNewton,
    Observation,
    Pose,
    estimate_bone_lengths,
    fit,
    forward_kinematics,
    recover_all,
    sharded,
)
from kinematics.runtime.workers import core_count
from kinematics.solvers.first_guess import first_guess

EVERY_NTH_CLIP, TIMED_FRAMES, FEWER_FRAMES, TURNS = 30, 32768, 2048, 7
WEIGHTS = np.isin(np.arange(23), FITTED).astype(np.float32)
PEERS = {
    "Momentum": ("pymomentum", fit_momentum, (2, 3, 4, 5, 6, 8, 16), (1e-3, 1e-2, 1e-1)),
    "mink": ("mink", fit_mink, (1, 2, 3, 4, 8), (1e-3, 1e-2)),
}
# What the ratios are taken against: settings at which each comes near its best.
YARDSTICKS = {("Momentum", "8 steps, damping 0.01"), ("mink", "4 steps, damping 0.01")}


class Result(NamedTuple):
    solver: str
    settings: str
    rate: float
    residual: float | None
    again: Callable[[], float]
    """Measures the rate anew, on all cores."""


def load(folder: Path) -> list[Clip]:
    paths = sorted(folder.rglob("*.json"))[::EVERY_NTH_CLIP]
    tracks = [t for t in (bioskel.read(p).positions[0] for p in paths) if np.isfinite(t).all()]
    targets, ends = np.concatenate(tracks), np.cumsum([len(t) for t in tracks])
    guess = jax.jit(first_guess)(targets, np.ones(targets.shape[:2], bool), HUMAN)
    guesses = zip(*(np.split(np.array(part, float), ends[:-1]) for part in guess), strict=True)
    return [
        Clip(t, estimate_bone_lengths(t), Pose(*g)) for t, g in zip(tracks, guesses, strict=True)
    ]


def flatten(clips: list[Clip]) -> tuple[np.ndarray, np.ndarray]:
    lengths = [np.tile(clip.bone_lengths, (len(clip.targets), 1)) for clip in clips]
    return np.concatenate([clip.targets for clip in clips], dtype="f"), np.concatenate(lengths)


def residual_mm(pose: Pose, clips: list[Clip]) -> float:
    targets, lengths = flatten(clips)
    miss = np.asarray(forward_kinematics(pose, lengths)) - targets
    return float(1000 * np.linalg.norm(miss[:, FITTED], axis=-1).mean())


def batched(
    name: str, settings: str, solve: Callable[[Any], Pose], clips: list[Clip], frames: int
) -> Result:
    """From host arrays to host arrays, after a call that compiles."""
    guess = Pose(*map(np.concatenate, zip(*(clip.guess for clip in clips), strict=True)))
    batch = jax.tree.map(
        lambda x: np.resize(np.float32(x), (frames, *x.shape[1:])), (*flatten(clips), guess)
    )
    residual = residual_mm(jax.tree.map(lambda x: x[: len(guess.angles)], solve(batch)), clips)

    def again() -> float:
        return frames / timeit(lambda: jax.device_get(solve(batch)), number=1)

    return Result(name, settings, again(), residual, again)


def try_ours(clips: list[Clip]) -> Iterator[Result]:
    adam = Descent(optax.adam(optax.cosine_decay_schedule(0.05, 200)), 200)
    for name, settings, solver, frames in (
        ("bioskel's fit", "until converged (default)", GaussNewton(), TIMED_FRAMES),
        *(("bioskel's fit", f"{n} steps", GaussNewton(n), TIMED_FRAMES) for n in (6, 3)),
        ("bioskel with Optax Adam", "200 steps", adam, FEWER_FRAMES),
    ):
        program = sharded(lambda split, _, solver=solver: fit(*split, WEIGHTS, solver=solver))
        yield batched(name, settings, lambda x, f=program: f(x[:2], ()), clips, frames)


def try_pyroki(clips: list[Clip]) -> Iterator[Result]:
    for steps, tile in ((2, 4), (4, 4), (8, 4), (4, 64)):
        program = pyroki_solver(steps, tile)
        for damping in (1e-3, 1e-2, 1e-1) if tile == 4 else [1e-2]:
            settings = f"{steps} steps, damping {damping:g}, tiles of {tile}"
            yield batched(
                "PyRoki", settings, lambda x, f=program, d=damping: f(x, d), clips, FEWER_FRAMES
            )


def run_peer(solve: Callable, clips: list[Clip]) -> tuple[float, Pose]:
    seconds, poses = zip(*map(solve, clips), strict=True)
    pose = Pose(*map(np.concatenate, zip(*poses, strict=True)))
    return len(pose.angles) / sum(seconds), pose


def try_peer(name: str, clips: list[Clip], pool: ProcessPoolExecutor) -> Iterator[Result]:
    """Its rate here is one process's, times the cores."""
    _, peer, step_counts, dampings = PEERS[name]
    cores, repeated = core_count(), clips * (3 if name == "Momentum" else 1)

    def again(solve: Callable) -> float:
        return sum(rate for rate, _ in pool.map(run_peer, [solve] * cores, [repeated] * cores))

    for steps, damping, warm in product(step_counts, dampings, (True, False)):
        rate, pose = run_peer(
            solve := partial(peer, steps=steps, damping=damping, warm=warm), clips
        )
        settings = f"{steps} steps, damping {damping:g}{', from the frame before' * warm}"
        yield Result(name, settings, cores * rate, residual_mm(pose, clips), partial(again, solve))


@cache
def all_clips(folder: Path) -> list[Observation]:
    return [bioskel.read(path).observations()[0] for path in sorted(folder.rglob("*.json"))]


def recovery_rate(folder: Path) -> float:
    frames = sum(len(clip.times) for clip in all_clips(folder))
    return frames / timeit(lambda: list(recover_all(all_clips(folder))), number=1)


def command_rate(folder: Path) -> float:
    with TemporaryDirectory() as out:
        seconds, _ = run_command("recover", folder, "--out", out)
    return sum(len(clip.times) for clip in all_clips(folder)) / seconds


def race(entrants: list[Result]) -> list[Row]:
    rates = np.array([[each.again() for each in entrants] for _ in range(TURNS)])
    peers = {x.solver: rates[:, k] for k, x in enumerate(entrants) if x[:2] in YARDSTICKS}
    return [
        {"Solver": each.solver, "Settings": each.settings, "Frames/s": np.median(own)}
        | {"Residual, mm": each.residual}
        | {f"Times {name}": np.median(own / theirs) for name, theirs in peers.items()}
        for each, own in zip(entrants, rates.T, strict=True)
    ]


def draw(results: list[Result], path: Path) -> None:
    """Each solver's settings that no other of its settings beats on both counts."""
    axes = Figure((7, 4.2), layout="constrained").subplots()
    for name in dict.fromkeys(result.solver for result in results):
        own = [(r.rate, r.residual) for r in results if r.solver == name]
        front = sorted(p for p in own if not any(q[0] > p[0] and q[1] < p[1] for q in own))
        axes.semilogx(*zip(*front, strict=True), "o-", label=name)
    axes.set(xlabel=f"frames a second on {core_count()} cores", ylabel="residual, mm")
    axes.grid(alpha=0.3)
    axes.legend()
    axes.figure.savefig(path, dpi=110)


def main(data: tyro.conf.Positional[Path], save: bool = False) -> None:
    start_jax(device_per_core=True)
    clips, context, tried = load(data), get_context("spawn"), list[Result]()
    print(f"{len(flatten(clips)[0])} frames of {len(clips)} clips")

    def keep(results: Iterator[Result]) -> list[Result]:
        first = len(tried)
        for result in results:
            tried.append(result)
            print("{:24} {:48} {:9,.0f} frames/s {:6.2f} mm".format(*result), flush=True)
        return tried[first:]

    with (
        ProcessPoolExecutor(core_count(), context) as pool,
        ProcessPoolExecutor(1, context, start_jax, (True,)) as ours,
    ):
        entrants = [
            Result(name, "default", again(), None, again)
            for name, again in (
                ("bioskel's recovery", lambda: ours.submit(recovery_rate, data).result()),
                ("bioskel's command, from start to files", partial(command_rate, data)),
            )
        ]
        entrants += keep(try_ours(clips))
        trials = {module: try_peer(name, clips, pool) for name, (module, *_) in PEERS.items()}
        for module, results in (trials | {"pyroki": try_pyroki(clips)}).items():
            if not find_spec(module):
                print(f"{module} is not installed, and so unmeasured")
                continue
            floor = min(result.residual for result in keep(results))
            own = [r for r in tried if r.solver == tried[-1].solver and r.residual < floor + 1]
            fastest = max(own, key=lambda result: result.rate)
            entrants += [result for result in own if result[:2] in YARDSTICKS or result is fastest]
        rows = race(entrants)
    columns = ("Solver", "Settings", "Frames/s", "Residual, mm")
    publish("peers", save, race=rows, tried=[dict(zip(columns, r, strict=False)) for r in tried])
    if save:
        draw(tried, PAGE.with_name("fit-speed.png"))


if __name__ == "__main__":
    tyro.cli(main)
