"""Finds gravity by weighing the input's own up axis against the movement's cues.

The input is either level, or tilted as a camera is. Each cue is either right or misleading: the
floor may be a ramp, and the legs may lean on a wall. The likeliest of these explanations gives the
direction, and all of them together give its doubt. docs/angles.md has the accuracy.
"""

from itertools import compress, product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bioskel.data.assumptions import Assumptions
from bioskel.data.clinical import gravity_cues
from bioskel.data.clinical.gravity_cues import Cue, Slope
from bioskel.data.clinical.travel import is_hip_centred
from bioskel.data.recovered_arrays import RecoveredArrays
from bioskel.data.trackers import CAMERAS
from kinematics.model.rotations import unit

# The chance that an input is level: in a laboratory's format, on a camera's own axes, and else.
_LEVEL_FORMAT, _LEVEL_CAMERA, _LEVEL_OTHER = 0.99, 0.1, 0.6
# Standard deviations of the tilt about each horizontal axis, with their share of the tilted
# inputs. A camera is mostly tipped about one axis only.
_LEVEL, _TILTS = (0.3, 0.3), {(20, 2): 0.4, (2, 20): 0.4, (20, 20): 0.2}
_MISLEADING_CHANCE, _MISLEADING_DEGREES = 0.1, 20
# A cue is named if it places gravity within so many degrees in some direction.
_TELLING_DEGREES = 10
_MOST_FRAMES = 2000


class Gravity(NamedTuple):
    up: Float[np.ndarray, "3"]
    """On the input's axes, as is the covariance."""
    covariance: Float[np.ndarray, "3 3"]
    source: str

    @property
    def doubt(self) -> float:
        """The largest standard deviation, in degrees."""
        return float(np.degrees(np.sqrt(np.linalg.eigvalsh(self.covariance)[-1])))

    def __str__(self) -> str:
        return f"gravity {self.source}" + f" (+/-{self.doubt:.0f} degrees)" * (self.doubt >= 0.5)


class _Explanation(NamedTuple):
    slope: Slope
    covariance: Float[np.ndarray, "2 2"]
    is_level: bool
    believed: list[Cue]


def _weigh(cues: list[Cue], level_chance: float) -> _Explanation:
    priors = {_LEVEL: level_chance} | {tilt: x * (1 - level_chance) for tilt, x in _TILTS.items()}
    cases = list(product(priors, product((True, False), repeat=len(cues))))
    log_odds = np.log([priors[tilt] for tilt, _ in cases])
    slopes = np.zeros((len(cases), 2, 1))
    covariances = np.radians([tilt for tilt, _ in cases])[..., None] ** 2 * np.eye(2)
    # A Kalman update for each cue, in all cases at once.
    for k, cue in enumerate(cues):
        misleads = np.array([not is_right[k] for _, is_right in cases])
        extra = misleads[:, None, None] * np.radians(_MISLEADING_DEGREES) ** 2 * np.eye(2)
        precision = np.linalg.inv(covariances + cue.covariance + extra)
        surprise = cue.slope[:, None] - slopes
        log_odds += np.log(np.where(misleads, _MISLEADING_CHANCE, 1 - _MISLEADING_CHANCE))
        log_odds += np.log(np.linalg.det(precision)) / 2
        log_odds -= (surprise.mT @ precision @ surprise)[:, 0, 0] / 2
        slopes = slopes + covariances @ precision @ surprise
        covariances = covariances - covariances @ precision @ covariances
    best, weights = int(log_odds.argmax()), np.exp(log_odds - log_odds.max())
    is_level = cases[best][0] == _LEVEL
    slope = slopes[best] * (not is_level)
    scatter = covariances + (slopes - slope) @ (slopes - slope).mT
    believed = list(compress(cues, cases[best][1]))
    return _Explanation(slope[:, 0], np.average(scatter, 0, weights), is_level, believed)


def _cues(recovered: RecoveredArrays, axes: Float[np.ndarray, "3 3"]) -> list[Cue]:
    """Of the body that is there longest, the surest first."""
    number = int(recovered.present.sum(1).argmax())
    frames = np.flatnonzero(recovered.present[number])
    body = gravity_cues.Body(
        recovered.positions[number, frames] @ axes,
        recovered.root_rotation[number, frames, :, 0] @ axes,
        np.degrees(recovered.angles[number, frames, :, 0]),
        recovered.observed[number, frames],
        recovered.times[frames],
    )
    some = gravity_cues.Body._make(x[:: 1 + len(frames) // _MOST_FRAMES] for x in body)
    usual = recovered.assumptions.convention.standing
    legs = gravity_cues.standing_legs(some, usual) or gravity_cues.seated_legs(some, usual)
    if is_hip_centred(some.positions):
        return [legs] if legs else []
    floor = gravity_cues.floor_contacts(some, legs.slope if legs else np.zeros(2))
    return [cue for cue in (floor, gravity_cues.flight(body), legs) if cue]


def _source(found: _Explanation, assumptions: Assumptions) -> str:
    least = np.radians(_TELLING_DEGREES) ** 2
    telling = [x.name for x in found.believed if np.linalg.eigvalsh(x.covariance)[0] < least]
    cues, axis = " and ".join(telling), assumptions.up
    if not found.is_level:
        tilt = np.degrees(np.arctan(np.linalg.norm(found.slope)))
        return f"{tilt:.0f} degrees from {axis} by {cues or 'weak evidence'}"
    if assumptions.vertical == "format":
        return f"along the file's {axis}"
    return f"along {axis} by {cues}" if cues else f"assumed along {axis}"


def _along_input_axis(recovered: RecoveredArrays, source: str, degrees: float = 0.0) -> Gravity:
    across = np.eye(3) - np.outer(recovered.up, recovered.up)
    return Gravity(recovered.up, np.radians(degrees) ** 2 * across, source)


def find_gravity(recovered: RecoveredArrays) -> Gravity:
    assumptions = recovered.assumptions
    if assumptions.vertical == "flag":
        return _along_input_axis(recovered, f"along {assumptions.up} as --up says")
    if assumptions.vertical == "levelled":
        return _along_input_axis(recovered, "as levelled on export", assumptions.tilt_doubt)
    chance = _LEVEL_CAMERA if assumptions.tracker in CAMERAS else _LEVEL_OTHER
    axes = np.stack([np.roll(recovered.up, 1), np.roll(recovered.up, 2), recovered.up], -1)
    found = _weigh(
        _cues(recovered, axes), _LEVEL_FORMAT if assumptions.vertical == "format" else chance
    )
    covariance = axes[:, :2] @ found.covariance @ axes[:, :2].T
    return Gravity(unit(axes @ np.r_[found.slope, 1]), covariance, _source(found, assumptions))
