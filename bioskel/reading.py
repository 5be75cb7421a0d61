"""From a file or an array to a Recording."""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from bioskel import conventions
from bioskel.errors import InputError, blaming
from bioskel.formats import read_tracks
from bioskel.formats.arrays import as_points
from bioskel.joint_names import canonical_names
from bioskel.layouts import LAYOUTS, USUAL_UP, Layout, find_layout, read_mapping
from bioskel.options import ReadOptions
from bioskel.recording import Recording, Tracks
from kinematics import median, shows_body

DEFAULT_FPS = 30.0
_FRAME_RATES = (1.0, 2000.0)
# A tracker that gives coordinates has not lost the joint, however little it vouches for them.
_LEAST_CONFIDENCE = 0.1
_FARTHEST = 1e9


def check_options(options: ReadOptions) -> None:
    if options.layout is not None and options.layout not in LAYOUTS:
        read_mapping(options.layout)
    if options.fps is not None and not _FRAME_RATES[0] <= options.fps <= _FRAME_RATES[1]:
        raise InputError(f"--fps {options.fps:g}: must be from 1 to {_FRAME_RATES[1]:g}")


def read_file(path: Path, options: ReadOptions) -> Recording:
    with blaming(path):
        return standardise(read_tracks(path), options, path)


def read_array(array: np.ndarray, options: ReadOptions) -> Recording:
    with blaming("array"):
        return standardise(Tracks(as_points(array)), options, Path("array"))


def standardise(tracks: Tracks, options: ReadOptions, path: Path) -> Recording:
    points = _mark_lost(tracks.points)
    present = np.isfinite(points[..., 0]).any((1, 2))
    if not present.any():
        raise ValueError("no body in any frame")
    layout, layout_note = _choose_layout(tracks, options, points[present])
    positions = layout.to_model(points)
    # Data sets pad clips of one person with an empty second body.
    present = shows_body(positions).any(-1)
    if not present.any():
        raise ValueError("no body in any frame")
    positions = positions[present]

    sample = conventions.sample_frames(positions)
    sizes = conventions.span_sizes(sample)
    conventions.check_three_dimensional(sample)
    is_own_format = tracks.layout == layout.name
    if not is_own_format and (reason := conventions.implausibility(sizes)):
        raise ValueError(f"the joints are not in {layout.name} order: {reason}; check --layout")
    scale, units_note = conventions.find_scale(
        conventions.body_size(sizes), options.units or tracks.units
    )
    up, up_note = options.up or (USUAL_UP.get(layout.name) if is_own_format else None), None
    if up is None:
        up, up_note = conventions.find_up(sample, USUAL_UP.get(layout.name))
    mirrored, mirror_note = options.handedness == "left", None
    if options.handedness is None and not is_own_format and conventions.is_mirrored(sample):
        mirrored, mirror_note = True, "mirrored axes (see --handedness)"
    times, rate_note = _times(tracks, options)

    confidence = np.ones(positions.shape[:-1])
    if tracks.confidence is not None:
        stated = np.nan_to_num(tracks.confidence[present], nan=1.0).clip(_LEAST_CONFIDENCE, 1.0)
        confidence = np.nan_to_num(layout.to_model(stated[..., None])[..., 0])
    hands = np.zeros((*points.shape[:2], 2)) if tracks.hand_states is None else tracks.hand_states
    notes = (layout_note, units_note, up_note, mirror_note, rate_note, *tracks.notes)
    return Recording(
        path=path,
        positions=positions * scale,
        times=times,
        confidence=confidence,
        tracked=layout.tracked,
        hand_states=hands[present].astype(np.int8),
        up=conventions.axis_vector(up),
        mirrored=mirrored,
        notes=tuple(note for note in notes if note),
    )


def _mark_lost(points: Float[np.ndarray, "bodies frames joints 3"]) -> np.ndarray:
    """Trackers write a lost joint as zeros, but so does centring a skeleton on one joint."""
    points = np.array(points, float)
    points[~(np.abs(points) < _FARTHEST).all(-1)] = np.nan
    zero = (points == 0).all(-1)
    if not zero.any():
        return points
    points[zero] = np.nan
    for body, body_zero in zip(points, zero, strict=True):
        shown = np.isfinite(body[..., 0]).any(-1)
        always = body_zero[shown].all(0)
        if shown.any() and always.sum() == 1:
            typical = median(body[shown])
            distance = np.linalg.norm(typical, axis=-1)
            if np.nanmin(distance) < np.nanmax(distance) / 3:
                body[np.ix_(shown, always)] = 0.0
    return points


def _choose_layout(
    tracks: Tracks, options: ReadOptions, points: Float[np.ndarray, "bodies frames joints 3"]
) -> tuple[Layout, str | None]:
    count = points.shape[2]
    # A file's own names outrank a built-in order, which may be meant for other files of the batch.
    if tracks.names and options.layout in (None, *LAYOUTS):
        try:
            return Layout("the named", canonical_names(tracks.names)), None
        except ValueError:
            if options.layout is None:
                raise
    if name := options.layout or tracks.layout:
        return find_layout(name, count, tracks.names), None
    candidates = [layout for layout in LAYOUTS.values() if len(layout.joints) == count]
    if not candidates:
        counts = ", ".join(map(str, sorted({len(layout.joints) for layout in LAYOUTS.values()})))
        raise ValueError(f"has {count} joints, not one of {counts}; give --layout a mapping file")
    sample = conventions.sample_frames(points)
    fitting = [
        layout
        for layout in candidates
        if not conventions.implausibility(conventions.span_sizes(layout.to_model(sample)))
    ]
    if len(fitting) > 1:
        raise ValueError(f"could be {' or '.join(each.name for each in fitting)}; give --layout")
    layout = (fitting or candidates)[0]
    return layout, f"layout {layout.name}"


def _times(tracks: Tracks, options: ReadOptions) -> tuple[np.ndarray, str | None]:
    numbers = tracks.frame_numbers
    if numbers is None:
        numbers = np.arange(tracks.points.shape[1])
    if options.fps is not None:
        return numbers / options.fps, None
    if tracks.times is None:
        return numbers / DEFAULT_FPS, f"{DEFAULT_FPS:g} frames/s assumed (see --fps)"
    steps = np.diff(tracks.times)
    if not (np.isfinite(tracks.times).all() and (steps > 0).all()):
        frame = int(np.argmin(np.r_[np.isfinite(tracks.times[0]), steps > 0]))
        raise ValueError(f"time does not increase at frame {frame}; mend it or give --fps")
    if len(steps) and not _FRAME_RATES[0] <= (rate := 1 / np.median(steps)) <= _FRAME_RATES[1]:
        raise ValueError(f"the timestamps give {rate:.3g} frames a second; give --fps")
    return np.asarray(tracks.times, float), None
