"""Recovers any number of clips, of any lengths, with one compiled program."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial, wraps
from itertools import chain
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Float, Int

from kinematics.recovery.clips import ROW_FRAMES, Clip, Piece
from kinematics.recovery.config import Setup
from kinematics.recovery.describing import SHORTEST_BATCH, Constants, Member, describe_all
from kinematics.recovery.observation import Motion, Observation
from kinematics.recovery.tape import Results, Tape
from kinematics.runtime.devices import replicated, sharded
from kinematics.runtime.programs import Program
from kinematics.runtime.workers import chunks, core_count, in_threads
from kinematics.runtime.xla import loops_as_kernels, stored

Method = Callable[[Tape, Setup], Results]

# Rows on each device. An accelerator takes the fewer for work that fits in them.
_FEW_ROWS, _MANY_ROWS = 4, 256
_MOST_PIECES_IN_ROW, _BATCHES_AHEAD = 32, 2
_FRAMES_DESCRIBED_TOGETHER, _MOST_THREADS = 1 << 16, 4


class _Job(NamedTuple):
    clip: Clip
    described: Member


class _Slot(NamedTuple):
    job: _Job
    piece: Piece
    row: int
    offset: int
    place: int
    """How many pieces are before it in its row."""


class Batch(NamedTuple):
    """A tape as the host can write it fastest."""

    positions: Float[Any, "rows 3 joints time"]
    confidence: Float[Any, "rows joints time"]
    clock: Float[Any, "rows time"]
    place: Int[Any, "rows time"]
    constants: Constants
    """For each row, and each place in it."""


def run_batch(method: Method, batch: Batch, setup: Setup) -> Results:
    """The results have rows first."""
    at = np.arange(len(batch.place), dtype=np.int32), batch.place.T
    constants = stored(jax.tree.map(lambda table: table[at], batch.constants))
    tracks = jnp.transpose(batch.positions, (3, 0, 2, 1)), jnp.moveaxis(batch.confidence, -1, 0)
    with jax.default_matmul_precision("highest"), loops_as_kernels(True):
        results = method(Tape(*stored((*tracks, batch.clock.T)), *constants[:2]), setup)
    return jax.tree.map(lambda x: jnp.swapaxes(x, 0, 1), constants.on_own_axes(results, setup.tree))


@cache
def program_of(method: Method, devices: tuple[Any, ...]) -> Callable[[Batch, Setup], Results]:
    program = Program(sharded(wraps(method)(partial(run_batch, method)), 0, devices), devices)

    def run(batch: Batch, setup: Setup) -> Results:
        with jax.enable_x64(False):
            return program(batch, setup, users_code=bool(setup.costs or setup.solver))

    return run


def _fill(slots: list[_Slot], rows: int) -> Batch:
    joints = slots[0].job.described.confidence.shape[1]
    tracks = [np.zeros((rows, *x, ROW_FRAMES), np.float32) for x in ((3, joints), (joints,), ())]
    (positions, confidence, clock), places = tracks, np.zeros((rows, ROW_FRAMES), np.int32)
    # Padding takes the first clip's constants, since it needs harmless ones.
    owners = np.zeros((rows, _MOST_PIECES_IN_ROW), int)
    for number, ((clip, described), (frames, _), row, offset, place) in enumerate(slots):
        at, times = slice(offset, offset + frames.stop - frames.start), clip.wanted.times[frames]
        positions[row, ..., at] = described.positions[frames].T
        confidence[row, :, at] = described.confidence[frames].T
        clock[row, at], places[row, at], owners[row, place] = times - times[0], place, number
    table = np.array([slot.job.described.numbers for slot in slots])[owners]
    return Batch(positions, confidence, clock, places, slots[0].job.described.as_constants(table))


def _pack(jobs: Iterable[_Job], rows: int) -> Iterator[list[_Slot]]:
    """Each piece takes the first row with room for it."""
    slots: list[_Slot] = []
    room, places = np.full(rows, ROW_FRAMES), [0] * rows
    for job in jobs:
        for piece in job.clip.pieces:
            size = piece.frames.stop - piece.frames.start
            if room[row := int((room >= size).argmax())] < size:
                yield slots
                slots, room, places, row = [], np.full(rows, ROW_FRAMES), [0] * rows, 0
            slots.append(_Slot(job, piece, row, ROW_FRAMES - int(room[row]), places[row]))
            places[row] += 1
            room[row] -= size if places[row] < _MOST_PIECES_IN_ROW else room[row]
    if slots:
        yield slots


def _jobs(
    observations: Iterable[Observation], bone_lengths: Any, setup: Setup, threads: int
) -> Iterator[_Job]:
    def described(clips: list[Clip]) -> list[_Job]:
        found = describe_all([clip.wanted for clip in clips], bone_lengths, setup)
        return list(map(_Job, clips, found))

    clips = (Clip(observation, setup.tree) for observation in observations)
    groups = chunks(
        clips, lambda clip: max(clip.frames, SHORTEST_BATCH), _FRAMES_DESCRIBED_TOGETHER
    )
    return chain.from_iterable(in_threads(described, groups, threads))


def batches(
    observations: Iterable[Observation],
    bone_lengths: ArrayLike | None,
    setup: Setup,
    devices: Sequence[Any],
) -> Iterator[tuple[list[_Slot], Batch]]:
    setup, lengths = jax.tree.map(np.asarray, (setup, bone_lengths))
    is_cpu, few = devices[0].platform == "cpu", len(devices) * _FEW_ROWS
    if is_cpu and (setup.costs or setup.solver):  # These are slow, and empty rows cost as much.
        few = len(devices)
    rows = few if is_cpu else len(devices) * _MANY_ROWS
    # A CPU's cores are busy being the devices.
    threads = 0 if is_cpu else min(core_count() - 1, _MOST_THREADS)

    def filled(numbered: tuple[int, list[_Slot]]) -> tuple[list[_Slot], Batch]:
        number, slots = numbered
        is_all_the_work = not number and max(slot.row for slot in slots) < few
        return slots, _fill(slots, few if is_all_the_work else rows)

    packs = _pack(_jobs(observations, lengths, setup, threads), rows)
    return in_threads(filled, enumerate(packs), min(threads, 1))


def recover_packed(
    observations: Iterable[Observation],
    method: Method,
    bone_lengths: ArrayLike | None,
    setup: Setup,
    devices: Sequence[Any] | None,
) -> Iterator[Motion]:
    devices = tuple(devices or jax.local_devices())
    program, shared = program_of(method, devices), replicated(in_single_precision(setup), devices)
    # Dispatch returns at once, so files are read and written while the devices work.
    packed = batches(observations, bone_lengths, setup, devices)
    running = ((slots, program(batch, shared)) for slots, batch in packed)
    for slots, results in in_threads(
        lambda x: (x[0], jax.device_get(x[1])), running, _BATCHES_AHEAD
    ):
        for (clip, described), piece, row, offset, _ in slots:
            clip.read(piece, results, row, offset)
            if clip.is_solved:
                yield clip.motion(described.bone_lengths)


def in_single_precision(setup: Setup) -> Setup:
    arrays = jax.tree.map(np.asarray, setup)
    return jax.tree.map(lambda x: x.astype(np.float32) if x.dtype == np.float64 else x, arrays)
