"""One camera's sight of one person, after that recording has been recovered alone."""

from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from kinematics.model.body import HUMAN, MIRROR, Joint
from kinematics.model.rotations import length
from kinematics.recovery import prior
from kinematics.recovery.batch import describe
from kinematics.recovery.failures import Lines, LinesSeen
from kinematics.recovery.kinds import TrackerKind
from kinematics.recovery.observation import (
    Motion,
    Observation,
    mask_lost,
    with_derived,
)
from kinematics.recovery.setup import Setup
from kinematics.recovery.tracker import Tracker
from kinematics.temporal.timeline import (
    Times,
    frame_seconds,
    longest_step,
    mean_nearby,
    median,
)

_ADULT_LINES = np.array([0.27, 0.27, 0.24, 0.24, 0.43, 0.43, 0.4, 0.4, 0.16, 0.33, 0.45])
_LEAST_SCATTER, _STRIDE_SECONDS = 0.004, 1.5
# The confidence in a joint that is lost for now, and the least that is more than a guess.
_INFERRED, _GUESS = 0.1, 0.05
_STAND_IN_DOUBT = 4


class Track(NamedTuple):
    """What a view says in each frame."""

    positions: Float[np.ndarray, "frames 23 3"]
    confidence: Float[np.ndarray, "frames 23"]
    """Zero where the view shows nothing."""
    sighting: Float[np.ndarray, "frames 23"]
    """The tracker's own confidence. Zero where the joint is lost, and only inferred."""
    doubt: Float[np.ndarray, "frames 23"]
    """Of the direction of the bone that ends at each joint, in radians."""
    angle_uncertainty: Float[np.ndarray, "frames 23 3"]

    def exchanged(self, where: Bool[np.ndarray, " frames"] | bool = True) -> "Track":
        """With left and right exchanged."""
        return Track._make(
            np.where(np.reshape(where, (-1,) + (1,) * (x.ndim - 1)), x[:, MIRROR], x) for x in self
        )

    @property
    def pelvis(self) -> Float[np.ndarray, "frames 3"]:
        return self.positions[:, Joint.SPINE_BASE]

    @property
    def present(self) -> Bool[np.ndarray, " frames"]:
        return self.confidence.max(-1) > _GUESS

    def lines(self) -> tuple[Lines, LinesSeen]:
        """The limbs, hips, shoulders and trunk, which every tracker has; and which are seen."""
        seen = prior.lines_seen(self.confidence[:, prior.JOINTS] > _GUESS)
        return prior.to_lines(self.positions[:, prior.JOINTS]) * seen[..., None], seen

    def adult_lines(self) -> tuple[Lines, LinesSeen]:
        """At an adult's lengths, so that neither scale nor a tracker's proportions count."""
        lines, seen = self.lines()
        return lines * (_ADULT_LINES / length(lines))[..., None], seen

    def signature(self, times: Times, with_travel: bool) -> tuple[Lines, LinesSeen]:
        """What two views are matched by: `adult_lines`, and the pelvis's velocity as one more."""
        lines, seen = self.adult_lines()
        if not with_travel:
            return lines, seen
        steps = np.gradient(self.pelvis, times, axis=0) if len(times) > 1 else 0 * self.pelvis
        usable = self.present & np.r_[self.present[1:], True] & np.r_[True, self.present[:-1]]
        stride = _STRIDE_SECONDS * mean_nearby(steps, usable[:, None], 0.1, times)
        return np.concatenate([lines, (stride * usable[:, None])[:, None]], 1), np.c_[seen, usable]

    def line_lengths(self) -> Float[np.ndarray, "11"]:
        """Zero for a line that is never seen."""
        lines, seen = self.lines()
        return median(length(lines), seen)


class Device(NamedTuple):
    """What made a view, as far as its joints show."""

    kind: Literal["Kinect v2", "depth camera", "video", "unknown"]
    joints: tuple[bool, ...]
    """Which of the model's joints it has."""

    @property
    def is_metric(self) -> bool:
        """Only a depth camera is known to measure in metres. Other trackers may guess a size."""
        return self.kind in ("Kinect v2", "depth camera")

    @property
    def is_known(self) -> bool:
        """False for motion capture and fitted body models, whose steady bones hide any error."""
        return self.kind != "unknown"


class View(NamedTuple):
    times: Times
    track: Track
    scatter: float
    """Of the limbs' lengths as tracked, in metres: the measure of the tracker's error."""
    depth_axis: Float[np.ndarray, "3"]
    """Of length 1 if the error lies along one axis, and 0 if it does not."""
    travels: bool
    """False if the hips are held at the origin."""
    tracker: Device
    length_spread: Float[np.ndarray, "11"]
    """The standard deviation of each line's length as tracked, as a share of that length."""

    def at(self, times: Times) -> Track:
        """Interpolated. There is no confidence outside the recording, or in its pauses."""
        place = np.interp(times, self.times, np.arange(len(self.times)))
        before, after = np.floor(place).astype(int), np.ceil(place).astype(int)
        share, step = place - before, frame_seconds(self.times)
        track = Track._make(x[before] + ((x[after] - x[before]).T * share).T for x in self.track)
        shown = (self.times[0] - step / 2 <= times) & (times <= self.times[-1] + step / 2)
        shown &= self.times[after] - self.times[before] <= longest_step(self.times)
        confidence, sighting = (
            np.minimum(x[before], x[after]) * shown[:, None]
            for x in (self.track.confidence, self.track.sighting)
        )
        return track._replace(confidence=confidence, sighting=sighting)


def _device(facts: Tracker, tracked: Bool[np.ndarray, "23"], travels: bool) -> Device:
    joints = tuple(tracked.tolist())
    if facts.is_a(TrackerKind.KINECT_V2):
        return Device("Kinect v2", joints)
    if facts.has_slow_error * length(facts.limbs.depth_axis) > 0.5:
        return Device("video", joints)
    # Every depth camera's skeleton has a place in the room, and a spine.
    is_depth_camera = facts.has_slow_error > 0.5 and travels and tracked[Joint.SPINE_MID]
    return Device("depth camera" if is_depth_camera else "unknown", joints)


def _length_spread(
    points: Float[np.ndarray, "frames 23 3"], seen: Bool[np.ndarray, "frames 23"]
) -> Float[np.ndarray, "11"]:
    lengths = length(prior.to_lines(points[:, prior.JOINTS]))
    shown = prior.lines_seen(seen[:, prior.JOINTS])
    usual = median(lengths, shown).clip(0.01)
    return np.sqrt((((lengths - usual) * shown) ** 2).sum(0) / shown.sum(0).clip(1)) / usual


def make_view(
    observation: Observation, motion: Motion, tracked: Bool[np.ndarray, "23"], setup: Setup
) -> View:
    """`tracked` is False for the joints that the tracker lacks, and that are only stand-ins."""
    tree, config, times = HUMAN.tree, setup.config, np.asarray(observation.times, float)
    points, confidence = mask_lost(observation.positions, observation.confidence, tree)
    seen = confidence > 0
    facts = describe(observation, setup)
    # Recovery brings what one camera's prior knows, but also the limits' and springs' bias.
    believed = (motion.valid & seen)[..., None]
    positions = motion.positions + config.view_raw_share * believed * (points - motion.positions)
    sighting = confidence[:, tree.same_place]
    sighting[:, Joint.SPINE_BASE] = sighting[:, tree.joints("hip")].min(-1)
    sure = np.where(motion.valid, 1.0, np.where(sighting > 0, config.view_doubted, _INFERRED))
    # Trackers such as MediaPipe guess at limbs that are out of the picture throughout.
    sure *= np.maximum((sighting >= 0.5).any(0), _GUESS / 10)
    doubt = motion.angle_uncertainty[:, tree.parent_or_self, 0]
    doubt = np.where(doubt > 0, doubt, np.median(doubt, -1, keepdims=True))
    track = Track(
        positions=positions,
        confidence=sure * with_derived(seen.any(0), tree) * motion.present[:, None],
        sighting=sighting,
        doubt=doubt * np.where(tracked, 1, _STAND_IN_DOUBT),
        angle_uncertainty=motion.angle_uncertainty,
    )
    moves = bool(facts.has_travel > 0.5 or np.median(length(track.pelvis)) > 0.3)
    return View(
        times=times,
        track=track,
        scatter=max(float(facts.limbs.slow_error), _LEAST_SCATTER),
        depth_axis=facts.limbs.depth_axis,
        travels=moves,
        tracker=_device(facts, tracked, moves),
        length_spread=_length_spread(points, seen),
    )
