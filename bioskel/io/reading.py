"""From a file or an array to a Recording."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike

from bioskel.data.assumptions import Assumptions
from bioskel.data.layouts import LAYOUTS, Layout
from bioskel.data.recording import Recording
from bioskel.errors import FileFault, InputError, blaming, parsing
from bioskel.io import people
from bioskel.io.assuming import work_out
from bioskel.io.clock import frame_times
from bioskel.io.finding import is_recovered
from bioskel.io.identifying import identify
from bioskel.io.layout_files import read_mapping
from bioskel.io.marks import stored_assumptions
from bioskel.io.packed import is_packed, refuse_pickle
from bioskel.io.readers import read_tracks
from bioskel.io.readers.arrays import array_tracks
from bioskel.io.recovered_file import load_recovered
from bioskel.io.tracks import Tracks
from bioskel.io.vertical import axis_vector
from bioskel.options import FRAME_RATES, ReadOptions
from kinematics import Observation, failed_frames, shows_body
from kinematics.temporal.timeline import frame_seconds

# Past this many frames over all bodies, a recording is held in float32.
_MANY_FRAMES = 1 << 18


class TrackerArray(NamedTuple):
    """Where in a tracker's own array a Recording came from."""

    layout: Layout
    scale: float
    """Metres to its unit."""
    frames: np.ndarray
    """Those that hold anything, to which the next two are cut."""
    points: np.ndarray
    slots: people.Slots


def check_options(options: ReadOptions) -> None:
    if options.layout is not None and options.layout not in LAYOUTS:
        read_mapping(options.layout)
    if options.fps is not None and not FRAME_RATES[0] <= options.fps <= FRAME_RATES[1]:
        raise InputError(f"--fps {options.fps:g}: must be from 1 to {FRAME_RATES[1]:g}")


def _own_assumptions(path: Path) -> Assumptions | None:
    """If we wrote the file, what was assumed then. Its joints no longer show their tracker."""
    if not is_recovered(path):
        return None
    if path.suffix.lower() == ".npz":
        return load_recovered(path).assumptions
    return stored_assumptions(path) or Assumptions()


def read_file(path: Path, options: ReadOptions) -> Recording:
    if path.suffix.lower() == ".pkl" and path.is_file():
        raise refuse_pickle([path])
    try:
        with blaming(path):
            return trace(read_tracks(path), options, path, _own_assumptions(path))[0]
    except InputError as error:
        if not is_packed(path):
            raise
        uses = "it serves `train --dataset arrays`, and `recover` without --format"
        raise InputError(f"{path}: holds many clips; {uses}") from error


def read_each(
    paths: Iterable[Path], options: ReadOptions, fail: Callable[[InputError], None]
) -> Iterator[Recording]:
    """The error of a file goes to `fail`, and the others are still read."""
    check_options(options)
    for path in paths:
        try:
            yield read_file(path, options)
        except InputError as error:
            fail(error)


def read_array(source: ArrayLike, options: ReadOptions) -> Recording:
    with blaming("array"):
        with parsing("not an array of numbers"):
            array = np.asarray(source)
        return standardise(array_tracks(array), options, Path("array"))


def standardise(tracks: Tracks, options: ReadOptions, path: Path) -> Recording:
    return trace(tracks, options, path)[0]


def trace(
    tracks: Tracks, options: ReadOptions, path: Path, earlier: Assumptions | None = None
) -> tuple[Recording, TrackerArray]:
    found = identify(tracks, options.layout)
    tracks, layout, frames = found.tracks, found.layout, found.frames
    positions = layout.to_model(found.points)
    if not shows_body(positions).any():
        raise FileFault("no body in any frame")
    scale, mirrored, assumptions = work_out(found, options, earlier)
    positions *= scale
    times, time_notes = frame_times(
        tracks.points.shape[1], tracks.clock, tracks.counter, options.fps
    )
    if time_notes or options.fps is not None:
        assumptions = assumptions.noting(rate="; ".join(time_notes))
    sources, people_notes = _people(tracks, positions, times[frames], frames)

    def by_person(values: np.ndarray, absent: float, dtype: type) -> np.ndarray:
        shape = (len(sources), len(times), *values.shape[2:])
        if shape == values.shape and not sources.any():  # One person, who is always there.
            return values.astype(dtype, copy=False)
        # Zeros cost no memory until they are written to.
        whole: np.ndarray = np.full(shape, absent, dtype) if absent else np.zeros(shape, dtype)
        person, frame = np.nonzero(sources >= 0)
        whole[person, frames[frame]] = values[sources[person, frame], frame]
        return whole

    confidence = np.ones(positions.shape[:-1])
    if tracks.confidence is not None:
        confidence = np.nan_to_num(layout.to_model(tracks.confidence[:, frames, :, None])[..., 0])
    hands = (
        np.zeros((*positions.shape[:2], 2))
        if tracks.hand_states is None
        else tracks.hand_states[:, frames]
    )
    real = np.float32 if len(sources) * len(times) > _MANY_FRAMES else np.float64
    positions, confidence = by_person(positions, np.nan, real), by_person(confidence, 0, real)
    if earlier is None:
        assumptions = _marking_failures(positions, times, confidence, assumptions)
    recording = Recording(
        path=path,
        positions=positions,
        times=times,
        confidence=confidence,
        tracked=layout.tracked,
        hand_states=by_person(hands, 0, np.int8),
        up=axis_vector(assumptions.up),
        mirrored=mirrored,
        notes=(*assumptions.notes.values(), *people_notes, *tracks.notes),
        assumptions=assumptions,
    )
    return recording, TrackerArray(layout, scale, frames, found.points, sources)


def _marking_failures(
    positions: people.Bodies, times: np.ndarray, confidence: np.ndarray, assumptions: Assumptions
) -> Assumptions:
    """Also sets `confidence` to 0 in the frames in which the tracker failed."""
    bodies = zip(positions, confidence, strict=True)
    failed = np.array([failed_frames(Observation(x, times, own)) for x, own in bodies])
    if not failed.any():
        return assumptions
    confidence[failed] = 0
    seconds = failed.sum() * frame_seconds(times)
    return assumptions.noting(
        failure=f"the tracker shows no person for {seconds:.1f} s; that is marked as absent"
    )


def _people(
    tracks: Tracks, positions: people.Bodies, times: np.ndarray, frames: np.ndarray
) -> tuple[people.Slots, list[str]]:
    identities = None if tracks.identities is None else tracks.identities[:, frames]
    if tracks.may_be_batch and len(positions) > 2:
        people.refuse_batch(positions)
    sources, notes = people.follow_people(positions, times, identities)
    if identities is not None and not tracks.keeps_order:
        sources = sources[np.argsort((sources < 0).sum(-1), kind="stable")]
    if tracks.has_ghosts and len(sources) > 1:
        bodies = np.where(
            sources[..., None, None] < 0, np.nan, positions[sources, np.arange(len(times))]
        )
        real = people.real_people(bodies)
        notes = ["ghost bodies left out"] * (len(real) < len(sources)) + notes
        sources = sources[real]
    if tracks.may_be_batch and len(sources) > 1:
        notes.append(f"the first axis taken for {len(sources)} people")
    return sources, notes
