"""Finds the steps of a walk, from how far each foot is ahead of the pelvis.

A heel strikes where the ankle is farthest ahead, and the toes leave where they are farthest behind.
That needs no floor, so it holds on a treadmill and for hip-centred video alike.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.signal import find_peaks

from bioskel.data.clinical.angles import COLUMN, SIDES, BodyAngles
from bioskel.data.clinical.travel import travel_from_feet
from kinematics import Joint, joints
from kinematics.temporal.timeline import blurred

CYCLE_ANGLES = ("hip_flexion", "knee_flexion", "ankle_dorsiflexion")
CYCLE_POINTS = 101
# In metres: how far a foot swings about the pelvis, and how far it lands ahead of the other.
_LEAST_SWING, _LEAST_STEP = 0.12, 0.08
_STEP_SECONDS, _FEWEST_STRIKES = (0.2, 1.5), 3
_HEADING_SECONDS, _SMOOTHING_SECONDS = 0.3, 0.04
# After so much of a step, the foot that struck is flat on the floor.
_FLAT = 0.5
_TREADMILL_SPEED, _ERECT, _FORWARD_SHARE = 0.15, 45, 0.85


class Step(NamedTuple):
    """A heel strike, and the toe-off of the same foot that follows it."""

    side: str
    heel_strike_s: float
    toe_off_s: float
    step_s: float
    """Since the other foot's strike. NaN for the first of a bout, as is the length."""
    step_length_m: float
    guessed: bool
    """The ankle was inferred at the strike."""


class Gait(NamedTuple):
    steps: list[Step]
    cycles: dict[str, Float[np.ndarray, "cycles 101"]]
    """Degrees from each heel strike to the same foot's next, by the angle's name."""

    @property
    def cadence(self) -> float:
        """Steps a minute."""
        return 60 / float(np.nanmean([step.step_s for step in self.steps]))

    def step_length(self, side: str) -> float:
        lengths = [x.step_length_m for x in self.steps if x.side == side and x.step_s > 0]
        return float(np.mean(lengths)) if lengths else np.nan


def _extremes(course: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The peaks' frames. One near an end of the recording has had no time to fall far."""
    course = blurred(course, _SMOOTHING_SECONDS, times)
    peaks, _ = find_peaks(np.pad(course, 1, constant_values=course.min()), prominence=_LEAST_SWING)
    return np.intersect1d(peaks - 1, find_peaks(course, prominence=_LEAST_SWING / 6)[0])


def _bouts(strikes: list[tuple[int, int]], times: np.ndarray) -> list[list[tuple[int, int]]]:
    """Runs of (frame, side) in which the feet alternate at a walker's pace."""
    bouts = [strikes[:1]]
    for (before, last), (frame, side) in pairwise(strikes):
        if side != last and _STEP_SECONDS[0] <= times[frame] - times[before] <= _STEP_SECONDS[1]:
            bouts[-1].append((frame, side))
        else:
            bouts.append([(frame, side)])
    return [bout for bout in bouts if len(bout) >= _FEWEST_STRIKES]


def find_gait(body: BodyAngles) -> Gait | None:
    """None unless the body takes three steps forward in a row."""
    positions, times = body.upright.positions, body.upright.times
    knees = [COLUMN[f"knee_flexion_{side}"] for side in SIDES]
    left = blurred(body.pelvis[:, :2, 1], _HEADING_SECONDS, times)
    heading = left[:, ::-1] * [1, -1] / (np.linalg.norm(left, axis=-1, keepdims=True) + 1e-9)
    ahead = ((positions - positions[:, [Joint.SPINE_BASE]])[..., :2] * heading[:, None]).sum(-1)
    ankles, toes = joints("ankle"), joints("foot")
    can_step = body.tracked[:, knees].all(-1) & (body.pelvis[:, 2, 2] > np.cos(np.radians(_ERECT)))
    strikes = sorted(
        (frame, side)
        for side in (0, 1)
        for frame in _extremes(ahead[:, ankles[side]], times).tolist()
        if can_step[frame]
        and ahead[frame, ankles[side]] - ahead[frame, ankles[1 - side]] > _LEAST_STEP
    )
    toe_offs = [_extremes(-ahead[:, toe], times) for toe in toes]
    walked = positions + travel_from_feet(positions, times)[:, None]
    steps: list[Step] = []
    cycles: dict[str, list[np.ndarray]] = {
        f"{name}_{side}": [] for name in CYCLE_ANGLES for side in SIDES
    }
    for bout in _bouts(strikes, times):
        frames, sides = np.transpose(bout)
        span = slice(frames[0], frames[-1] + 1)
        own, by_feet = (
            (np.diff(x[span, Joint.SPINE_BASE, :2], axis=0) * heading[span][1:]).sum()
            / np.ptp(times[span])
            for x in (positions, walked)
        )
        is_treadmill = abs(own) < _TREADMILL_SPEED
        if (by_feet if is_treadmill else own) < _TREADMILL_SPEED:
            continue
        flat = np.minimum(frames + _FLAT * np.diff(frames).mean(), len(times) - 1).astype(int)
        prints = (walked if is_treadmill else positions)[flat, ankles[sides], :2]
        lengths = np.r_[np.nan, (np.diff(prints, axis=0) * heading[frames[1:]]).sum(-1)]
        if np.mean(lengths[1:] > 0) < _FORWARD_SHARE:
            continue
        durations = np.diff(times[frames], prepend=np.nan)
        for frame, side, seconds, length in zip(frames, sides, durations, lengths, strict=True):
            later = times[toe_offs[side][toe_offs[side] > frame]]
            toe_off = (
                later[0]
                if len(later) and later[0] - times[frame] < 2 * np.nanmax(durations)
                else np.nan
            )
            guessed = not body.measured[frame, knees[side]]
            steps.append(Step(SIDES[side], times[frame], toe_off, seconds, length, guessed))
        for start, stop, side in zip(frames, frames[2:], sides, strict=False):
            moments = np.linspace(times[start], times[stop], CYCLE_POINTS)
            for name in (f"{kind}_{SIDES[side]}" for kind in CYCLE_ANGLES):
                if body.tracked[start : stop + 1, COLUMN[name]].all():
                    cycles[name].append(np.interp(moments, times, body.degrees[:, COLUMN[name]]))
    return Gait(steps, {name: np.array(x) for name, x in cycles.items() if x}) if steps else None
