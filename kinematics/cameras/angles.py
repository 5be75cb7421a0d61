"""Compares two views' joint angles, against the uncertainty that each view states.

Trackers place the spine, neck and feet in their own ways, so only the limbs are compared.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from kinematics.cameras.stuck import stuck_frames
from kinematics.cameras.view import Track, View
from kinematics.model.body import joints
from kinematics.model.rotations import dot, length
from kinematics.recovery import prior

_JOINTS = ("elbow", "knee", "shoulder", "hip")
# An elbow's or knee's angle lies between its two bones, and a shoulder's or hip's between the upper
# bone and the trunk. Each row is of the left arm, right arm, left leg and right leg.
_LINES = np.array([[prior.UPPER, prior.LOWER], [prior.UPPER, [prior.TRUNK] * 4]])
_INDICES = np.reshape(joints(*_JOINTS), (2, 4))
# The least uncertainty that a view is credited with, in degrees. Uncertainty is stated from the
# scatter of the bones' lengths, which says little of a tracker whose kind is unknown.
_LEAST_KNOWN, _LEAST_UNKNOWN = 3.0, 7.0
_POSE_BINS = 5
# As a share of the frames that two views have in common.
_LONGEST_LAPSE = 0.4
# A description also names the angles that reach this share of the disagreement that it explains.
_NAMED_SHARE = 0.75


class AngleGaps(NamedTuple):
    """For each limb, of its middle joint and then of its root. Zero where either view lacks it."""

    deviations: Float[np.ndarray, "2 4"]
    """The systematic difference, in standard deviations of the two views together."""
    degrees: Float[np.ndarray, "2 4"]
    """The same difference in degrees, from bins half as wide, which come nearer to its peak."""

    @property
    def worst_limb(self) -> float:
        return float(self.deviations.max())

    @property
    def second_worst_limb(self) -> float:
        """One limb may be badly tracked in a true view, so only a second one counts against it."""
        return float(np.sort(self.deviations.max(0))[-2])

    def describe(self, deviations: float) -> str:
        """The one or two joints that differ most, of those that differ by about `deviations`."""
        degrees = self.degrees * (self.deviations >= _NAMED_SHARE * deviations)
        phrases = []
        for name, sides in zip(_JOINTS, degrees.reshape(4, 2), strict=True):
            if sides.all():
                phrases.append((sides.mean(), f"the {name}s disagree"))
            elif sides.any():
                side = "left" if sides[0] else "right"
                phrases.append((sides.max(), f"the {side} {name} disagrees"))
        largest = sorted(phrases, reverse=True)[:2]
        return " and ".join(f"{text} by {size:.0f} degrees" for size, text in largest)


def _angles(track: Track) -> tuple[Float[np.ndarray, "frames 2 4"], Bool[np.ndarray, "frames 2 4"]]:
    """In degrees; and where every joint that an angle needs was observed and believed."""
    lines = track.lines()[0]
    tracked = prior.lines_seen(track.confidence[:, prior.JOINTS] == 1)
    a, b = lines[:, _LINES[:, 0]], lines[:, _LINES[:, 1]]
    return np.degrees(np.arctan2(length(np.cross(a, b)), dot(a, b))), tracked[:, _LINES].all(2)


def _uncertainty(view: View, allowance: float) -> Float[np.ndarray, "frames 2 4"]:
    stated = allowance * np.degrees(view.track.angle_uncertainty[:, _INDICES, 0])
    return np.maximum(stated, _LEAST_KNOWN if view.tracker.is_known else _LEAST_UNKNOWN)


def _lapses(first: View, other: View) -> Bool[np.ndarray, " frames"]:
    """Where a tracker is stuck for a while. A view that is mostly still shows someone else."""
    is_stuck = stuck_frames([first.track, other.track], first.times).max(0) > 0.5
    both = first.track.present & other.track.present
    return is_stuck & ((is_stuck & both).sum() < _LONGEST_LAPSE * both.sum())


def _largest_mean(values: Float[np.ndarray, " frames"], bins: int) -> float:
    return max(abs(x.mean()) for x in np.array_split(values, min(bins, len(values))))


def _angle_gaps(first: View, other: View, allowance: float) -> AngleGaps:
    """Of views on the same frames, with left and right the same way round.

    The frames are binned by the angle's size, and the bin with the largest mean difference counts.
    A tracker's passing errors average out in each bin, while a deeper squat fills one.
    """
    (ours, seen), (theirs, shown) = _angles(first.track), _angles(other.track)
    spread = np.hypot(_uncertainty(first, allowance), _uncertainty(other, allowance))
    gaps = AngleGaps(np.zeros((2, 4)), np.zeros((2, 4)))
    usable = seen & shown & ~_lapses(first, other)[:, None, None]
    for angle in zip(*np.nonzero(usable.sum(0) >= _POSE_BINS), strict=True):
        frames = np.flatnonzero(usable[:, *angle])
        by_size = frames[np.argsort((ours + theirs)[frames, *angle])], *angle
        difference = ours[by_size] - theirs[by_size]
        gaps.deviations[angle] = _largest_mean(difference / spread[by_size], _POSE_BINS)
        gaps.degrees[angle] = _largest_mean(difference, 2 * _POSE_BINS)
    return gaps


def gaps_from_most(views: Sequence[View], other: View, allowance: float = 1.0) -> AngleGaps:
    """For each angle, the lower median of `other`'s gaps from those `views` that track it.

    `allowance` multiplies the uncertainty that the views state.
    """
    gaps = [_angle_gaps(view, other, allowance) for view in views]
    deviations, degrees = map(np.stack, zip(*gaps, strict=True))
    order = np.argsort(np.where(degrees > 0, deviations, np.inf), 0)
    middle = np.take_along_axis(order, ((degrees > 0).sum(0, keepdims=True) - 1).clip(0) // 2, 0)
    return AngleGaps._make(np.take_along_axis(x, middle, 0)[0] for x in (deviations, degrees))
