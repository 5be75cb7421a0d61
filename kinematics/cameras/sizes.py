"""Compares the bodies that two views show, as far as their kinds of tracker allow.

Two trackers of one kind share their conventions, so every bone can be compared. Unlike trackers
differ by a tenth in a bone's length, and only gross differences count. Only a depth camera's scale
is taken to be in metres.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from kinematics.cameras.view import View
from kinematics.recovery import prior

_PARTS = ("upper arms", "forearms", "thighs", "shanks", "hips' width", "shoulders' width", "trunk")
# Each part's left and right line.
_SIDES = np.r_[:8, np.repeat([prior.HIPS, prior.SHOULDERS, prior.TRUNK], 2)].reshape(-1, 2)
_LONG_LINES = np.r_[:8, prior.TRUNK]
# The least relative error in a length, however steadily a known or an unknown tracker gives it.
_LEAST_KNOWN, _LEAST_UNKNOWN = 0.02, 0.04
# Logarithms of the ratios by which unlike trackers may differ: in size, and in arms against legs.
_SIZE, _PROPORTIONS = 0.22, 0.22


class BoneGaps(NamedTuple):
    """For each part of the body that can be compared."""

    parts: list[str]
    deviations: Float[np.ndarray, " parts"]
    """The difference in length, in standard deviations of the two views' own measurements."""
    log_ratios: Float[np.ndarray, " parts"]

    @property
    def overall(self) -> float:
        """The deviations' root mean square."""
        return float(np.sqrt((self.deviations**2).sum() / max(len(self.parts), 1)))

    @property
    def typical(self) -> float:
        """The deviations' median, which a tracker that misplaces the hips leaves alone."""
        return float(np.median(self.deviations)) if self.parts else 0.0

    def describe(self) -> str:
        """The two parts that differ most."""
        worst = np.argsort(-self.deviations)[:2]
        sizes = (f"{_percent(self.log_ratios[k])} in the {self.parts[k]}" for k in worst)
        return f"the bodies differ by {' and '.join(sizes)}"


def _percent(log_ratio: float) -> str:
    """Of the smaller length."""
    return f"{np.expm1(abs(log_ratio)):.0%}"


def _log_ratios(first: View, other: View, exchanged: bool) -> Float[np.ndarray, "11"]:
    """Of each line's length. NaN where either view lacks it."""
    lengths = np.stack(
        [first.track.line_lengths(), other.track.exchanged(exchanged).line_lengths()]
    )
    return np.log(np.divide(*np.where(lengths > 0, lengths, np.nan)))


def _size(log_ratios: Float[np.ndarray, "11"]) -> float:
    known = log_ratios[_LONG_LINES][np.isfinite(log_ratios[_LONG_LINES])]
    return float(np.median(known)) if len(known) else 0.0


def bone_gaps(first: View, other: View, exchanged: bool, allowance: float) -> BoneGaps:
    """There are none for unlike trackers.

    Args:
        exchanged: The views have left and right the other way round.
        allowance: Multiplies the scatter of the lengths.
    """
    if first.tracker != other.tracker:
        return BoneGaps([], np.zeros(0), np.zeros(0))
    ratios = _log_ratios(first, other, exchanged)
    if not first.tracker.is_metric:
        ratios -= _size(ratios)
    # One limb may be badly tracked, so the side that agrees better counts.
    ratios = np.fmin.reduce(abs(ratios[_SIDES]), -1)
    spread = np.hypot(*(x.length_spread[_SIDES].mean(-1) for x in (first, other)))
    known = np.flatnonzero(np.isfinite(ratios))
    least = _LEAST_KNOWN if first.tracker.is_known else _LEAST_UNKNOWN
    deviations = ratios / np.hypot(allowance * spread, least)
    return BoneGaps([_PARTS[k] for k in known], deviations[known], ratios[known])


def gross_difference(first: View, other: View, exchanged: bool) -> str | None:
    """A difference between the bodies that no two trackers would make, if there is one."""
    lengths = np.stack([view.track.line_lengths()[prior.LIMBS] for view in (first, other)])
    if (lengths > 0).all():
        arms, legs = lengths.reshape(2, 2, -1).sum(-1).T
        proportions = np.diff(np.log(arms / legs))[0]
        if abs(proportions) > _PROPORTIONS + (first.scatter + other.scatter) / lengths.mean():
            return f"the arms' length against the legs' differs by {_percent(proportions)}"
    size = _size(_log_ratios(first, other, exchanged))
    if first.tracker.is_metric and other.tracker.is_metric and abs(size) > _SIZE:
        return f"the limbs and trunk differ in length by {_percent(size)}"
    return None
