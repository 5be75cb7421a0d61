"""What a movement shows of gravity: the floor under the feet, flight, and legs that bear weight.

The trunk's lean is no cue, since that is what people come to measure. Directions are slopes: the
vector (x, y, 1) on axes whose z is the input's up.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from kinematics import joints
from kinematics.model.mass import centre_of_mass
from kinematics.model.posture import Posture
from kinematics.model.rotations import dot, length, unit
from kinematics.temporal.timeline import Times, frame_seconds

Slope = Float[np.ndarray, "2"]

_HIPS, _KNEES, _ANKLES, _FEET = (joints(name) for name in ("hip", "knee", "ankle", "foot"))
_CONTACTS = np.r_[_ANKLES, _FEET]
_STEEPEST = np.cos(np.radians(50))
# In metres: the least standard deviation of a contact's height, and the shortening that divides
# its leg's weight by e.
_CONTACT_SCATTER, _BEARING = 0.005, 0.03
_FLOOR_ROUNDS, _FEWEST_FRAMES = 6, 8
# Degrees: how far each cue is from the vertical at its best, as one standard deviation.
_FLOOR_DOUBT, _FLIGHT_DOUBT, _STANDING_DOUBT, _SEATED_DOUBT = 0.7, 3.0, 3.0, 7.0
# In degrees: a standing frame is within the first of the straightest ones, and its knee is bent by
# at most the second.
_NEAR_STRAIGHTEST, _MOST_BENT = 15, 45
# Legs are less sure by this share of the knee's bend. Far apart, either may be the one in the air:
# they are less sure by a share of the angle between them, which grows to all of it at this angle.
_OF_BEND, _WIDE_STANCE = 1 / 3, np.radians(90)
# Degrees: someone who sits with the feet flat has the knees and ankles this near to right angles.
_SQUARE = 17
_GRAVITY, _GRAVITY_SLACK, _FLIGHT_SECONDS = 9.81, 0.1, 0.2


class BodyMotion(NamedTuple):
    """What the cues read of one body, on axes whose z is the input's up."""

    positions: Float[np.ndarray, "frames 23 3"]
    forward: Float[np.ndarray, "frames 3"]
    """The way that the pelvis faces."""
    degrees: Float[np.ndarray, "frames 23"]
    """Each joint's first angle, which for the legs is flexion."""
    observed: Bool[np.ndarray, "frames 23"]
    times: Times


class Cue(NamedTuple):
    """One measurement of the vertical."""

    name: str
    slope: Slope
    covariance: Float[np.ndarray, "2 2"]


def _variance(degrees: float) -> Float[np.ndarray, "2 2"]:
    return np.radians(degrees) ** 2 * np.eye(2)


def _slope(direction: Float[np.ndarray, "3"]) -> Slope | None:
    return direction[:2] / direction[2] if unit(direction)[2] > _STEEPEST else None


def floor_contacts(body: BodyMotion, start: Slope) -> Cue | None:
    """The plane in which the lowest ankle or toe of each frame stays. Each of the four has its own
    height above it, so that walking on one foot's toes tips nothing."""
    counts = body.observed[:, _CONTACTS].sum(0)
    feet = _CONTACTS[counts >= 0.8 * counts.max()]
    if (shown := body.observed[:, feet].all(-1)).sum() < _FEWEST_FRAMES:
        return None
    points, slope = body.positions[shown][:, feet], start
    rows = np.arange(len(points))
    for _ in range(_FLOOR_ROUNDS):
        heights = points @ np.r_[slope, 1]
        heights -= np.sort(heights, 0)[len(rows) // 5]
        lowest = heights.argmin(-1)
        misses = heights[rows, lowest] - np.median(heights[rows, lowest])
        scatter = max(1.5 * np.median(abs(misses)), _CONTACT_SCATTER)
        # Flight, and a tracker's faults, are outliers.
        weights = 1 / (1 + (misses / (2 * scatter)) ** 2)
        by_joint = np.eye(len(feet))[lowest] * weights[:, None]
        contacts = points[rows, lowest]
        contacts = contacts - (by_joint.T @ contacts / (by_joint.sum(0)[:, None] + 1e-9))[lowest]
        spread = (weights * contacts.T) @ contacts / weights.sum()
        # Where the feet do not travel, they show no slope.
        system = spread[:2, :2] + scatter**2 * np.eye(2)
        slope = -np.linalg.solve(system, spread[:2, 2])
    covariance = scatter**2 * np.linalg.inv(system) + _variance(_FLOOR_DOUBT)
    return Cue("the feet's contacts", slope, covariance)


def flight(body: BodyMotion) -> Cue | None:
    """In the air, the centre of mass falls straight down."""
    step = frame_seconds(body.times)
    half = round(_FLIGHT_SECONDS / 2 / step)
    if half < 2 or len(body.times) <= 2 * half:
        return None
    centre = centre_of_mass(body.positions)
    # A parabola through each stretch of frames.
    curvature = 2 * np.linalg.pinv(np.vander(step * np.arange(-half, half + 1), 3))[0]
    rising = -np.lib.stride_tricks.sliding_window_view(centre, len(curvature), 0) @ curvature
    is_even = abs(body.times[2 * half :] - body.times[: -2 * half] - 2 * half * step) < step / 2
    is_falling = is_even & (abs(length(rising) / _GRAVITY - 1) < _GRAVITY_SLACK)
    is_falling &= rising[:, 2] > _STEEPEST * _GRAVITY
    if is_falling.sum() * step < _FLIGHT_SECONDS / 2:
        return None
    slopes = rising[is_falling, :2] / rising[is_falling, 2:]
    return Cue("flight", slopes.mean(0), np.cov(slopes.T) + _variance(_FLIGHT_DOUBT))


def standing_legs(body: BodyMotion, usual: Posture) -> Cue | None:
    """On average, the hips are above the ankle that bears the weight. `usual` is the tracker's."""
    whole = body.observed[:, _HIPS] & body.observed[:, _KNEES] & body.observed[:, _ANKLES]
    # One leg is enough, if the other is mostly hidden.
    sides = whole.sum(0) >= whole.sum(0).max() / 2
    hips = body.positions[:, _HIPS[sides]].mean(1, keepdims=True)
    legs = hips - body.positions[:, _ANKLES[sides]]
    knees = body.degrees[:, _KNEES[sides]] - usual.knee_flexion
    chosen = whole[:, sides].all(-1) & (knees.min(-1) < _MOST_BENT)
    chosen &= unit(legs)[..., 2].max(-1) > _STEEPEST
    if not chosen.any():
        return None
    # The best frames have a straight knee, the feet together, and the hips not bent over.
    apart = unit(legs[:, 0]) - unit(legs[:, -1])
    for degrees in (knees.min(-1), np.degrees(length(apart)), body.degrees[:, _HIPS].mean(-1)):
        chosen &= degrees < np.percentile(degrees[chosen], 10) + _NEAR_STRAIGHTEST
    legs, apart, bent = legs[chosen], apart[chosen, :2], max(np.median(knees[chosen].min(-1)), 0)
    bearing = np.exp((length(legs) - length(legs).max(-1, keepdims=True)) / _BEARING)
    lines, forward = unit((bearing[..., None] * legs).sum(1)), body.forward[chosen]
    ahead = unit(forward - dot(forward, lines)[:, None] * lines).mean(0)
    if (slope := _slope(np.median(lines, 0) - np.tan(np.radians(usual.legs)) * ahead)) is None:
        return None
    apart *= np.minimum(np.linalg.norm(apart, axis=-1, keepdims=True) / _WIDE_STANCE, 1)
    covariance = _variance(_STANDING_DOUBT) + apart.T @ apart / len(apart)
    covariance += np.radians(bent * _OF_BEND) ** 2 * np.outer(ahead[:2], ahead[:2])
    return Cue("the standing legs", slope, covariance)


def seated_legs(body: BodyMotion, usual: Posture) -> Cue | None:
    """With knee and ankle at right angles, the shank of someone who sits is about upright."""
    knees = body.degrees[:, _KNEES] - 90
    ankles = body.degrees[:, _ANKLES] - usual.ankle_dorsiflexion
    chosen = (abs(knees) < _SQUARE) & (abs(ankles) < _SQUARE) & body.observed[:, _FEET]
    shanks = unit(body.positions[:, _KNEES] - body.positions[:, _ANKLES])[chosen]
    if chosen.mean() < 0.25 or (slope := _slope(np.median(shanks, 0))) is None:
        return None
    return Cue("the seated legs", slope, _variance(_SEATED_DOUBT))
