"""Decides whether two views show one person in one take: by movement, angles, size and rhythm."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kinematics.cameras.angles import AngleGaps, gaps_from_most
from kinematics.cameras.placing import Placement, line_misses
from kinematics.cameras.rhythm import rhythm
from kinematics.cameras.search import doubt
from kinematics.cameras.sizes import BoneGaps, bone_gaps, gross_difference
from kinematics.cameras.timing import Timing
from kinematics.cameras.view import Track, View
from kinematics.model.rotations import length
from kinematics.temporal.timeline import frame_seconds

# The score that shows one take. A small overlap was picked from many, and has to score more.
_CONVINCING, _SMALL_OVERLAP, _SMALL_OVERLAP_COST = 0.35, 0.5, 1.5
# Short or still recordings prove nothing, and are let through unless they disagree: by their
# score's upper bound, by so many times their scatter, or by so many metres in pose or in place.
_LEAST_OVERLAP, _POSSIBLE, _MOST_SCATTERS, MOST_POSE, MOST_PLACE = 0.55, 0.7, 3.8, 0.29, 0.6
# The standard deviations by which the angles of any two views of one take may differ.
MOST_ANGLE_DEVIATIONS = 2.7
# Trackers of one kind share much of their bias, so their angles and bones must lie closer.
_ALIKE_ANGLE_DEVIATIONS, _MOST_BONE_DEVIATIONS = 1.9, 2.0
# Views that are out of step look like two performances of one exercise, and so do views that share
# only a sliver. Their angles and bones together must lie within an ellipse of these half-widths.
_STRICT_ANGLE_DEVIATIONS, _STRICT_BONE_DEVIATIONS = 2.1, 1.05
# Tracking error alone gives up to this lag or gain. A sliver is this share of the shorter view.
_IN_STEP_SECONDS, _IN_STEP_GAIN, _SLIVER = 0.03, 0.05, 0.3
# A partial overlap that is this far out of step was picked from among unrelated repetitions.
_PARTIAL, _OUT_OF_STEP_SECONDS, _OUT_OF_STEP_GAIN = 0.7, 0.045, 0.15
# A tracker's error lasts about this long, so a short clip's does not average out.
_ERROR_SECONDS = 3.0
# A shorter clip has too few repetitions to show a rhythm.
_RHYTHM_SECONDS = 8.0


class Mismatch(ValueError):
    """Two recordings cannot be fused. The message says why."""


class Gap(NamedTuple):
    """Root mean squares, in metres."""

    pose: float
    movement: float
    """What is left of that about its mean."""
    place: float


def gap_between(first: Track, other: Track, both_travel: bool) -> Gap:
    misses, seen = line_misses(first, other)
    if not seen.any():
        return Gap(np.inf, np.inf, np.inf)
    means = misses.sum(0) / seen.sum(0).clip(1)[:, None]
    pose, movement = (np.sqrt((x[seen] ** 2).sum(-1).mean()) for x in (misses, misses - means))
    apart = length(first.pelvis - other.pelvis)[seen.any(-1)]
    return Gap(pose, movement, both_travel * np.sqrt((apart**2).mean()))


class _Evidence(NamedTuple):
    timing: Timing
    seconds: float
    """The length of the shorter recording."""
    gap: Gap
    angles: AngleGaps
    bones: BoneGaps

    @property
    def share(self) -> float:
        """Of the shorter recording, that overlaps the other."""
        return self.timing.lead.overlap / self.seconds

    @property
    def is_convincing(self) -> bool:
        """Whether the movements correlate well enough to show one take."""
        least = _CONVINCING + _SMALL_OVERLAP_COST * max(_SMALL_OVERLAP - self.share, 0)
        return bool(self.timing.lead.score > least)

    def describe_angles(self) -> str:
        return self.angles.describe(self.angles.second_worst_limb)


def _check_possible(found: _Evidence, scatter: float) -> None:
    lead, gap = found.timing.lead, found.gap
    scatters = gap.movement / scatter
    could_be_alike = (
        lead.score + 2 * doubt(lead.overlap) > _POSSIBLE or scatters < _MOST_SCATTERS / 2
    )
    agrees = scatters < _MOST_SCATTERS and gap.pose < MOST_POSE and gap.place < MOST_PLACE
    if could_be_alike and agrees and found.share > _LEAST_OVERLAP:
        return
    causes = [f"limbs are {100 * gap.pose:.0f} cm apart", found.describe_angles()]
    if gap.place >= MOST_PLACE:
        causes.append(f"the paths are {gap.place:.1f} m apart")
    raise Mismatch(
        "they show different takes or people: the movements do not agree "
        f"(at best, over {lead.overlap:.1f} s, {'; '.join(filter(None, causes))})"
    )


def _check_rhythm(found: _Evidence, lag: float, gain: float) -> None:
    """Views whose rhythm does not show one take must agree more closely in all else."""
    overlap = f"they fit for only {found.timing.lead.overlap:.1f} s of {found.seconds:.1f}"
    if found.timing.wanders:
        weakness = "they keep in step only if a clock wanders"
    elif lag > _IN_STEP_SECONDS and gain > _IN_STEP_GAIN:
        weakness = f"they are out of step by {lag:.2f} s on average"
    elif found.share < _SLIVER:
        weakness = overlap
    else:
        return
    angles = found.angles.second_worst_limb / _STRICT_ANGLE_DEVIATIONS
    bones = found.bones.overall / _STRICT_BONE_DEVIATIONS
    if np.hypot(angles, bones) > 1:
        causes = [found.describe_angles()] if angles > bones / 2 else []
        causes += [found.bones.describe()] if bones > angles / 2 else []
    elif found.share < _PARTIAL and lag > _OUT_OF_STEP_SECONDS and gain > _OUT_OF_STEP_GAIN:
        causes = [overlap]
    else:
        return
    raise Mismatch(f"they show different takes or people: {'; '.join([*causes, weakness])}")


def _checked_evidence(
    first: View, other: View, timing: Timing, track: Track, witnesses: Sequence[View]
) -> _Evidence:
    """`track` is `other`'s, as placed. Raises Mismatch if the angles or the bodies differ."""
    lead = timing.lead
    if cause := gross_difference(first, other, lead.exchanged):
        raise Mismatch(f"they show different people: {cause}")
    seconds = min(
        view.track.present.sum() * frame_seconds(view.times) / rate
        for view, rate in ((first, 1.0), (other, lead.rate))
    )
    allowance = np.sqrt(1 + _ERROR_SECONDS / seconds)
    found = _Evidence(
        timing=timing,
        seconds=seconds,
        gap=gap_between(first.track, track, first.travels and other.travels),
        angles=gaps_from_most([first, *witnesses], other._replace(track=track), allowance),
        bones=bone_gaps(first, other, lead.exchanged, allowance),
    )
    are_alike = first.tracker == other.tracker and first.tracker.is_known
    most = _ALIKE_ANGLE_DEVIATIONS if are_alike and found.is_convincing else MOST_ANGLE_DEVIATIONS
    if found.angles.second_worst_limb > most:
        raise Mismatch(f"they show different takes or people: {found.describe_angles()}")
    if are_alike and found.bones.typical > _MOST_BONE_DEVIATIONS:
        raise Mismatch(f"they show different people: {found.bones.describe()}")
    return found


def could_be_one_person(first: View, other: View, timing: Timing, placed: Placement) -> bool:
    """By angles and size, where someone else in the views has settled the clock and the camera."""
    try:
        _checked_evidence(first, other, timing, placed.apply(other.at(timing.own_times)), ())
    except Mismatch:
        return False
    return True


def judge(
    first: View, other: View, timing: Timing, placed: Placement, witnesses: Sequence[View] = ()
) -> bool:
    """Whether the views surely show one take. Raises Mismatch if they cannot.

    Args:
        witnesses: Other cameras' views of `first`'s person, on its frames. An angle in which they
            side with `other` is `first`'s error, and does not count against `other`.
    """
    track = placed.apply(other.at(timing.own_times))
    found = _checked_evidence(first, other, timing, track, witnesses)
    if not found.is_convincing:
        _check_possible(found, np.hypot(first.scatter, other.scatter))
    if found.seconds > _RHYTHM_SECONDS:
        travel = first.travels and other.travels
        _check_rhythm(found, *rhythm(first.track, track, first.times, travel))
    return found.is_convincing
