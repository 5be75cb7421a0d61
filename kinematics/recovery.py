"""Recovers any number of clips, of any lengths, with one compiled program."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple, get_args

import jax
import numpy as np
from jaxtyping import Array, Float

from kinematics.clips import ROW_FRAMES, Clip, Piece, Results
from kinematics.devices import sharded
from kinematics.fit import DEFAULT_SOLVER, Solver
from kinematics.frame_by_frame import fit_each_frame, follow_paper
from kinematics.limits import HEALTHY_LIMITS, Limits
from kinematics.observation import Motion, Observation
from kinematics.skeleton import ADULT_BONE_LENGTHS, JOINT_COUNT
from kinematics.statistics import NOISE_FLOOR
from kinematics.tape import Tape
from kinematics.whole_clip import recover_whole_clips

Method = Literal["robust", "paper", "frame"]

_CPU_ROWS, _ACCELERATOR_ROWS = 2, 256


class _Slot(NamedTuple):
    clip: Clip
    piece: Piece
    row: int
    offset: int


@cache
def _program(
    method: Method, solver: Solver, devices: tuple[Any, ...]
) -> Callable[[Tape, Limits], Results]:
    def run(tape: Tape, limits: Float[Array, "23 3 2"]) -> tuple[Array, ...]:
        if method == "robust":
            pose, positions, valid = recover_whole_clips(tape, limits)
        else:
            solve = follow_paper if method == "paper" else fit_each_frame
            pose, positions, valid = solve(tape, limits, solver)
        return positions, pose.angles, pose.root_rotation, valid

    return sharded(run, 1, devices)


def _tape(slots: list[_Slot], rows: int) -> Tape:
    def column(value: float | np.ndarray, *shape: int) -> Any:
        return np.full((ROW_FRAMES, rows, *shape), value, np.float32)

    tape = Tape(
        positions=column(np.nan, JOINT_COUNT, 3),
        confidence=column(0.0, JOINT_COUNT),
        clock=column(0.0),
        sigma=column(NOISE_FLOOR, 3),
        bone_lengths=column(ADULT_BONE_LENGTHS, JOINT_COUNT),
        bone_spread=column(0.0, JOINT_COUNT),
    )
    for clip, piece, row, offset in slots:
        clip.write(piece, tape, row, offset)
    return tape


def _pack(clips: Iterable[Clip], rows: int) -> Iterator[list[_Slot]]:
    """Each piece takes the first row with room for it."""
    slots: list[_Slot] = []
    used = np.zeros(rows, int)
    for clip in clips:
        for piece in clip.pieces:
            size = piece.frames.stop - piece.frames.start
            if used.min() + size > ROW_FRAMES:
                yield slots
                slots, used = [], np.zeros(rows, int)
            row = int(np.argmax(used + size <= ROW_FRAMES))
            slots.append(_Slot(clip, piece, row, int(used[row])))
            used[row] += size
    if slots:
        yield slots


def recover_all(
    observations: Iterable[Observation],
    method: Method = "robust",
    limits: Limits = HEALTHY_LIMITS,
    bone_lengths: Float[np.ndarray, "23"] | None = None,
    solver: Solver = DEFAULT_SOLVER,
    devices: Sequence[Any] | None = None,
) -> Iterator[Motion]:
    """Yields each observation's motion in order, reading ahead by two batches at most.

    `method` is the whole-clip default, the paper's eq. 2, or a plain fit of each frame; `solver`
    serves the last two. Without `bone_lengths`, each observation gives its own. The work is
    spread over `devices`, by default all the local ones.
    """
    if method not in get_args(Method):
        raise ValueError(f"no method is named {method!r}; use {', '.join(get_args(Method))}")
    devices = tuple(devices or jax.local_devices())
    program, limits = _program(method, solver, devices), np.asarray(limits, np.float32)
    rows = len(devices) * (_CPU_ROWS if devices[0].platform == "cpu" else _ACCELERATOR_ROWS)
    running: deque[tuple[list[_Slot], Results]] = deque()

    def collect() -> Iterator[Motion]:
        slots, on_device = running.popleft()
        results = Results(*jax.device_get(on_device))
        for clip, piece, row, offset in slots:
            clip.read(piece, results, row, offset)
            if not clip.unsolved:
                yield clip.motion()

    for slots in _pack((Clip(observation, bone_lengths) for observation in observations), rows):
        # Dispatch returns at once, so files are read and written while the devices work.
        running.append((slots, program(_tape(slots, rows), limits)))
        if len(running) > 1:
            yield from collect()
    while running:
        yield from collect()


def recover(
    observation: Observation,
    method: Method = "robust",
    limits: Limits = HEALTHY_LIMITS,
    bone_lengths: Float[np.ndarray, "23"] | None = None,
    solver: Solver = DEFAULT_SOLVER,
) -> Motion:
    """One observation's motion; see `recover_all`."""
    return next(recover_all([observation], method, limits, bone_lengths, solver))
