"""Decides which of a file's numbers are which joints."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bioskel.data.joint_names import canonical_names
from bioskel.data.layouts import LAYOUTS, Layout
from bioskel.errors import FileFault
from bioskel.io import proportions
from bioskel.io.layout_files import find_layout
from bioskel.io.named_joints import Sample, check_missed_limbs, refuse_skin_markers
from bioskel.io.tracks import Tracks
from kinematics import median

Points = Float[np.ndarray, "bodies frames joints 3"]

_FARTHEST = 1e9


class Identified(NamedTuple):
    """A file's points, with the layout that makes a person of them."""

    tracks: Tracks
    layout: Layout
    frames: np.ndarray
    """The frames that hold anything. The rest may be millions, and cost no work."""
    points: Points
    """In those frames, NaN where lost."""
    notes: tuple[str, ...] = ()

    @property
    def sample(self) -> Float[np.ndarray, "frames 23 3"]:
        return self.layout.to_model(proportions.sample_frames(self.points))

    @property
    def is_own_format(self) -> bool:
        return self.tracks.layout == self.layout.name


def identify(tracks: Tracks, layout: str | None) -> Identified:
    """The first interpretation of the numbers that shows a person. If none does, the likeliest
    one's fault is raised."""
    faults: list[FileFault] = []
    counts = {len(each.joints) for each in LAYOUTS.values() if layout in (None, each.name)}
    readings = [each for each in (tracks, *tracks.rivals) if each.points.shape[2] in counts]
    for reading in readings if counts and readings else (tracks, *tracks.rivals):
        try:
            return _identify(reading, layout)
        except FileFault as fault:
            faults.append(fault)
    raise faults[0]


def _identify(tracks: Tracks, stated: str | None) -> Identified:
    frames = np.flatnonzero(
        np.fmax.reduce(tracks.points, (0, 2, 3)) > np.fmin.reduce(tracks.points, (0, 2, 3))
    )
    points = np.asarray(tracks.points[:, frames], float)
    if tracks.confidence is not None:
        points[tracks.confidence[:, frames] == 0] = np.nan
    _mark_lost(points)
    sample = proportions.sample_frames(points)
    if not len(sample):
        raise FileFault("no body in any frame")
    proportions.check_three_dimensional(sample)

    if (layout := _named(tracks, stated, sample)) is not None:
        missed = check_missed_limbs(tracks.names or (), layout, sample)
        sizes = proportions.span_sizes(layout.to_model(sample))
        reason = proportions.implausibility(sizes)
        if reason and not (misplaced := proportions.misplaced_joints(sizes)):
            raise FileFault(f"the named joints do not have a person's proportions: {reason}")
        if reason:
            note = f"left out as far from the body: {', '.join(misplaced)}"
            return Identified(tracks, layout.without(misplaced), frames, points, (*missed, note))
        return Identified(tracks, layout, frames, points, missed)

    count = points.shape[2]
    if name := stated or tracks.layout:
        candidates = [find_layout(name, count, tracks.names)]
    else:
        candidates = [each for each in LAYOUTS.values() if len(each.joints) == count]
    if not candidates:
        counts = ", ".join(map(str, sorted({len(each.joints) for each in LAYOUTS.values()})))
        raise FileFault(f"has {count} joints, not one of {counts}; give --layout a mapping file")
    # A layout that the format itself states is not checked.
    sizes_as = {
        k: proportions.span_sizes(each.to_model(sample))
        for k, each in enumerate(candidates)
        if each.name != tracks.layout
    }
    reasons = {k: proportions.implausibility(sizes) for k, sizes in sizes_as.items()}
    fitting = [k for k in range(len(candidates)) if not reasons.get(k)] or [
        k for k, sizes in sizes_as.items() if proportions.has_one_bad_limb(sizes)
    ]
    if not fitting:
        proportions.check_not_normalised(candidates[0].to_model(sample))
        raise FileFault(
            f"the joints are not in {candidates[0].name} order: {reasons[0]}; check --layout"
        )
    if len(fitting) > 1:
        names = " or ".join(candidates[k].name for k in fitting)
        raise FileFault(f"could be {names}; give --layout")
    layout, reason = candidates[fitting[0]], reasons.get(fitting[0])
    notes = (f"layout {layout.name}",) * (not name) + (f"on one side, {reason}",) * bool(reason)
    return Identified(tracks, layout, frames, points, notes)


def _named(tracks: Tracks, stated: str | None, sample: Sample) -> Layout | None:
    """A file's own names outrank a built-in order, which may be meant for a batch's other files."""
    if not tracks.names or (stated is not None and stated not in LAYOUTS):
        return None
    fits_stated = stated is not None and len(LAYOUTS[stated].joints) == len(tracks.names)
    try:
        if tracks.joints is None and not fits_stated:
            refuse_skin_markers(tracks.names, sample)
        layout = Layout("the named", tracks.joints or canonical_names(tracks.names))
    except FileFault:
        if stated is None:
            raise
        return None
    return None if fits_stated and not layout.has_trunk else layout


def _mark_lost(points: Points) -> None:
    """Trackers write a lost joint as zeros, but so does centring a skeleton on one joint."""
    x, y, z = np.abs(points).transpose(3, 0, 1, 2)
    reach = np.maximum(np.maximum(x, y), z)
    points[~(reach < _FARTHEST)] = np.nan
    zero = reach == 0
    if not zero.any():
        return
    points[zero] = np.nan
    for body, body_zero in zip(points, zero, strict=True):
        shown = np.isfinite(body[..., 0]).any(-1)
        always = body_zero[shown].all(0)
        if shown.any() and always.sum() == 1:
            distance = np.linalg.norm(median(body[shown]), axis=-1)
            if np.fmin.reduce(distance) < np.fmax.reduce(distance) / 3:
                body[np.ix_(shown, always)] = 0.0
