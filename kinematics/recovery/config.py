"""Every constant of recovery, in one pytree. docs/architecture.md says where each acts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from kinematics.model.tree import SIDES, Tree
from kinematics.runtime.xla import array_library

ByName = Mapping[str, float]
OTHERS = "others"


def _static(default: Any) -> Any:
    return field(default=default, metadata={"static": True})


def _table(**values: float) -> Any:
    return field(default_factory=lambda: values)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RecoveryConfig:
    """Metres, seconds and radians. A cost is a negative log likelihood; a rate, a cost a second.

    A table maps joints' or angles' names, with or without their side, to values.
    """

    # The tracker
    smoothing: float = 1.0
    """Multiplies the noise that smoothing assumes. 0 turns smoothing off."""
    noise_floor: float = 0.003
    """Metres. No tracker is credited with less jitter."""
    least_slow_error: float = 0.004
    """Metres by which limbs' lengths drift. From twice this, the parts for real trackers act in
    full; under it, the recording is taken for motion capture or a simulation."""
    slow_share: float = 1.0
    """How much of the slow error counts as noise to be smoothed."""
    importance: ByName = _table(
        others=1.0, spine_mid=0.32, spine_shoulder=0.35, neck=0.39, foot=0.55
    )
    """Each joint's weight. Trackers place the spine loosely, and the feet noisily."""

    # Corrections
    prior_strength: float = 0.8
    """How much is taken of the learned prior's correction, which is for MediaPipe alone."""
    kinect_strength: float = 1.0
    """How much is taken of the correction that was fitted to Kinect v2, for that tracker alone."""
    correction_seconds: float = 0.3
    """The time constant over which corrections are averaged."""
    floor_strength: float = 1.0
    """From 0 to 1: how fully legs that hang through the floor are lifted onto it."""

    # Swaps of left and right
    swap_cost: float = 3.0
    """Of each change between the tracker's labels and their mirror image."""
    swapped_rate: float = 10.0
    """Of taking the labels to be swapped. Anatomy adds or subtracts up to twice as much."""
    pair_speed: float = 1.5
    """Metres a second by which the line between two twin joints may leave its course."""

    # Outliers: joints that the tracker guessed wrongly
    jump_cost: float = 10.0
    """Of a joint's becoming an outlier, or ceasing to be one."""
    wrong_rate: float = 6.7
    """Of being an outlier."""
    bone_rate: float = 20.0
    """Subtracted for a bone of the wrong length, unless the tracker has slow error."""
    jump_sigmas: float = 0.95
    """A step's usual error, in units of the jitter."""
    jump_acceleration: float = 20.0
    """Its further error, as the acceleration in m/s^2 that a person may well have."""
    real_outlier_weight: float = 0.039
    """An outlier's weight, if the tracker has slow error and so seldom jumps all the way wrong."""
    wrong_step_weight: float = 2.6
    """Of the velocity term, for outliers whose frame-to-frame steps are still reliable."""
    cauchy_sigmas: float = 1.8
    """A joint this many sigmas from the estimate has half its weight."""
    slack: float = 0.015
    """Metres by which a joint or a bone's length may be off, however clean the recording is."""

    # The prior on joints' paths
    acceleration_gain: float = 0.021
    """The acceleration prior's density, in seconds, for each m^2/s^4 of activity nearby.
    A joint's activity is its mean squared acceleration."""
    brisk_acceleration: float = 1.4
    """In m/s^2. Every joint is credited with this much, and above it the priors on angles fade."""
    activity_seconds: float = 0.054
    """The time constant over which activity is averaged."""
    fast_share: float = 0.3
    """The share of movement above about 3 Hz that counts as activity, for an unknown tracker."""
    video_fast_share: float = 8.0
    """The same for video, which flattens fast movement. A depth camera's is mostly flicker."""
    tremor_gain: float = 45.0
    """Multiplies a tremor's activity, so that smoothing leaves it whole."""
    braking: float = 1.2
    """A weak prior on speed, in s/m^2, so that a joint lost for long does not sail away."""
    planted_braking: float = 50000.0
    """Added to that for a foot in stance."""

    # The priors on angles
    angle_seconds: float = 0.095
    """The time constant of an angle's recent course."""
    real_model_error: float = 0.028
    """Metres of a real tracker's error that its limbs' lengths do not show."""
    depth_camera_seconds: float = 0.063
    """Added to `angle_seconds` for a depth camera."""
    one_camera_error: float = 0.06
    """Added in quadrature to `real_model_error` for a depth camera or MediaPipe."""
    bend_stiffness: float = 0.075
    """In m^2/rad^2. Holds a real tracker's knees, elbows and ankles to the bend that it saw."""
    wobble: ByName = _table(
        others=0.35,
        spine_mid=0.1,
        girdle=0.048,
        spine_shoulder=0.068,
        neck=0.053,
        wrist=0.11,
        shoulder_internal_rotation=0.21,
        hip_internal_rotation=0.21,
    )
    """Radians by which an angle strays from its own recent course."""
    angle_range: ByName = _table(
        others=2.0,
        elbow=6.0,
        wrist=0.9,
        ankle=1.5,
        shoulder_internal_rotation=1.4,
        hip_internal_rotation=1.0,
    )
    """Radians by which an angle strays from neutral."""

    # Uncertainty
    doubt_scale: float = 0.87
    """Multiplies the slow error in the stated uncertainty, so that it covers real errors."""
    gross_error: float = 0.09
    """Metres. A joint is not valid if its bone's direction makes it this uncertain."""

    # ADMM
    fitting_rounds: int = _static(10)
    """Each is one Gauss-Newton step on the poses, and one smoothing of the paths."""
    penalty: float = 0.8
    """Ties each path to the body's joint, relative to that joint's weight."""
    damping: float = 0.003
    """Of the Gauss-Newton step, in m^2/rad^2."""

    # Several cameras
    view_raw_share: float = 0.3
    """How much of a view is its tracker's own joints. The rest is its recovery alone."""
    view_doubted: float = 0.7
    """The weight of a joint that is not valid in that recovery."""
    view_depth_weight: float = 0.12
    """Of a video's depth, against what it sees across the picture."""
    view_miss: float = 4.0
    """A view's joint has half its weight this many times its limbs' scatter from the others."""
    view_turning_seconds: float = 2.0
    """A video tracker's axes follow the person, so the rotation between views changes slowly."""

    # The paper's eq. 2
    invalid_weight: float = 0.05
    """Its lambda_w over lambda_r. The paper says only that this is much less than 1."""
    longest_jump: float = 0.3
    """A joint that moves farther in one frame is invalid."""
    bone_tolerance: float = 0.3
    """So is one whose bone's length is off by more than this share."""
    short_bone: float = 0.15
    """Bones up to this length have `short_bone_tolerance` instead."""
    short_bone_tolerance: float = 0.05
    """In metres."""
    limit_tolerance: float = 0.25
    """Radians by which a limb's bone may point outside its joint's range."""

    # Online
    coasting_seconds: float = 0.2
    """The time constant with which an unseen joint's velocity dies away."""
    agitation: float = 2.0
    """The diffusion of a still joint's velocity, in m^2/s^3."""
    agitation_per_speed: float = 8.0
    """Added for each m^2/s^2 of the joint's squared speed."""
    gate_sigmas: float = 5.0
    """A joint this far from the Kalman filter's prediction has a quarter of its weight."""
    bone_sigmas: float = 3.3
    """So has one whose bone's length is off by this many standard deviations."""
    real_bone_sigmas: float = 20.0
    """Wider, because a real tracker's limb often has the wrong length and the right direction."""
    online_steadiness: float = 0.2
    """How much a real tracker's angles are held to the last pose, which also makes them lag."""
    feedback: float = 0.5
    """The share of the way by which the filter's joints move to the fitted body's."""

    def check(self, tree: Tree) -> None:
        """Not on construction, because JAX builds pytrees of placeholders too."""
        for each in fields(self):
            value = getattr(self, each.name)
            if each.type is ByName:
                if not isinstance(value, Mapping) or OTHERS not in value:
                    raise ValueError(f"{each.name} must be a table with a value for {OTHERS!r}")
                for name in value:
                    _places(name, tree)
            for number in value.values() if each.type is ByName else [value]:
                if isinstance(number, jax.core.Tracer) and each.type is not int:
                    continue
                if not _is_real_scalar(number) or not 0 <= float(number) < np.inf:
                    raise ValueError(f"{each.name} is {number!r}; it must be a number from 0 up")
                if each.type is int and float(number) % 1:
                    raise ValueError(f"{each.name} is {number!r}; it must be a whole number")

    def standardised(self, tree: Tree) -> "RecoveryConfig":
        """Checked, with Python's own numbers, and with each table as a value for every angle. So
        all configs have the same types and structure, and share one compiled program."""
        self.check(tree)

        def standard(value: Any, kind: Any) -> Any:
            if kind is ByName:
                return by_angle({name: standard(x, float) for name, x in value.items()}, tree)
            return value if isinstance(value, jax.core.Tracer) else kind(value)

        values = {each.name: standard(getattr(self, each.name), each.type) for each in fields(self)}
        return replace(self, **values)


def _is_real_scalar(value: Any) -> bool:
    if isinstance(value, np.generic | np.ndarray | jax.Array):
        return not value.ndim and value.dtype.kind not in "cmMOSU"
    return isinstance(value, int | float)


def _places(name: str, tree: Tree) -> np.ndarray:
    chosen = np.full((len(tree), 3), name == OTHERS)
    for spelling in (name, *(name + side for side in SIDES)):
        if spelling in tree.names:
            chosen[tree.names.index(spelling)] = True
        elif spelling in tree.angle_index:
            chosen[tree.angle_index[spelling]] = True
    if not chosen.any():
        raise ValueError(
            f"no joint or angle is named {name!r}; the joints are {', '.join(tree.names)}"
        )
    return chosen


def by_angle(table: ByName | Float[Array, "joints 3"], tree: Tree) -> Float[Array, "joints 3"]:
    """The name that covers the fewest angles wins."""
    if not isinstance(table, Mapping):
        return table
    xp = array_library(*table.values())
    values = xp.zeros((len(tree), 3))
    for name in sorted(table, key=lambda name: -_places(name, tree).sum()):
        values = xp.where(_places(name, tree), table[name], values)
    return values
