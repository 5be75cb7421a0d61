"""Settles a recording's units, axes and tracker: by a flag, by the file, or from the body."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from bioskel.data.assumptions import Assumptions
from bioskel.data.layouts import USUAL_UP
from bioskel.data.trackers import find_tracker, kind_of, rig_posture
from bioskel.io import proportions
from bioskel.io.identifying import Identified
from bioskel.io.vertical import axis_name, axis_vector, find_up
from bioskel.options import ReadOptions
from kinematics import TrackerKind

Sample = Float[np.ndarray, "frames 23 3"]


def _with_up(assumptions: Assumptions, found: Identified, sample: Sample) -> Assumptions:
    is_level = found.tracks.level_up is not None
    usual = found.tracks.level_up or USUAL_UP.get(found.layout.name)
    if usual and found.is_own_format:
        return replace(assumptions, up=usual)
    axis, note = find_up(sample, usual, is_level)
    assumptions = replace(assumptions, up=axis, vertical="format" if is_level else "posture")
    return assumptions.noting(axis=note)


def _with_tracker(
    assumptions: Assumptions, found: Identified, scale: float, mirrored: bool
) -> Assumptions:
    if (rest := found.tracks.rest_pose) is None:
        points = scale * proportions.sample_frames(found.points)
        return replace(assumptions, tracker=find_tracker(found.layout, points))
    posture = rig_posture(found.layout.to_model(rest) * (-1 if mirrored else 1))
    return replace(assumptions, tracker="rig" if posture else "unknown", rest_posture=posture)


def with_flags(assumptions: Assumptions, options: ReadOptions) -> Assumptions:
    """--up, --tracker and --tracker-kind override whatever the file says or was worked out."""
    if options.up is not None:
        up = axis_name(axis_vector(options.up))
        assumptions = replace(assumptions, up=up, vertical="flag", tilt_doubt=0.0)
        assumptions = assumptions.noting(axis=None)
    if options.tracker is not None:
        assumptions = replace(assumptions, tracker=options.tracker, rest_posture=None)
    if options.tracker_kind is not None:
        assumptions = replace(assumptions, tracker_kind=TrackerKind.named(options.tracker_kind))
    return assumptions


def work_out(
    found: Identified, options: ReadOptions, earlier: Assumptions | None
) -> tuple[float, bool, Assumptions]:
    """Metres to the file's unit, whether its axes are mirrored, and what was assumed. `earlier` is
    what a file of ours says was assumed when it was made."""
    sample = found.sample
    proportions.check_not_normalised(sample)
    size = proportions.body_size(proportions.span_sizes(sample))
    scale, units_note = proportions.find_scale(size, options.units or found.tracks.units)
    sample = sample * scale
    # A calibration belongs to a recovery, and this file will have a new one.
    assumptions = with_flags(earlier or Assumptions(), options).calibrating(0, 1)
    if not assumptions.up:
        assumptions = _with_up(assumptions, found, sample)
    mirrored = options.handedness == "left"
    if options.handedness is None and not found.is_own_format:
        mirrored = proportions.is_mirrored(sample, axis_vector(assumptions.up))
    if earlier is None and options.tracker is None:
        assumptions = _with_tracker(assumptions, found, scale, mirrored)
    if earlier is None and options.tracker_kind is None:
        assumptions = replace(assumptions, tracker_kind=kind_of(assumptions.tracker, sample))
    notes = {
        "layout": "; ".join(found.notes),
        "units": units_note,
        "handedness": "mirrored axes (see --handedness)" * (mirrored and not options.handedness),
        "trunk": None if proportions.shows_trunk(sample) else "trunk assumed upright",
    }
    return scale, mirrored, assumptions.noting(**notes | dict(assumptions.notes))
