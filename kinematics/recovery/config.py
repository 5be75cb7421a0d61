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
    noise_floor: float = 0.003
    """No tracker is credited with less noise: it also stands for what the model cannot express."""
    model_error: float = 0.005
    """How far the rigid body is from a person's joints, for the priors on angles."""
    importance: ByName = _table(
        others=1.0, spine_mid=0.3, spine_shoulder=0.3, hand=0.55, foot=0.55, neck=0.3
    )
    """Each joint's weight. Trackers place the spine loosely, and hands and feet noisily."""

    jitter_allowance: float = 0.9
    """The share of limb lengths' frame-to-frame variance that is put down to jitter."""
    least_slow_error: float = 0.004
    """Limb lengths that drift by less mean a simulation or motion capture."""
    full_slow_error: float = 0.008
    """From this drift on, the parts for real trackers act in full."""
    slow_share: float = 0.75
    """How much of the slow error counts as noise to be smoothed."""
    smoothing: float = 1.0
    """Multiplies the noise that smoothing assumes. 0 turns smoothing off."""

    # The learned prior
    prior_strength: float = 0.8
    """How much of its correction is taken. Only single-camera video gets any: for a depth camera,
    the prior tells how large the error is, but not which way it lies."""
    kinect_strength: float = 1.0
    """How much is taken of the correction that was fitted to Kinect v2, for that tracker alone."""
    rebuilding: float = 0.7
    """From 0 to 1: how fully a real tracker's limbs are rescaled to their median lengths."""
    correction_seconds: float = 0.3
    """The time constant over which these corrections are averaged."""

    # The floor
    floor_stiffness: float = 10.0
    """The weight against sinking under the floor, relative to a well-tracked joint's."""
    floor_depth: float = 0.12
    """How far under a standing ankle's height any other joint may be."""
    ankle_give: float = 0.02
    """How far under that height an ankle may be."""
    planted_speed: float = 0.15
    """A low foot that is slower than this is in stance."""
    planted_braking: float = 15000.0
    """Added to `braking` for a foot in stance."""

    # Uncertainty
    doubt_scale: float = 1.05
    """Multiplies the slow error in the stated uncertainty, so that it covers real errors."""
    doubt_per_scatter: float = 4.0
    """Where the prior cannot judge: a bone's error, in units of limb lengths' scatter."""
    gross_error: float = 0.09
    """A joint is not valid if its bone's direction makes it uncertain by this much."""

    # Swaps of left and right
    swap_cost: float = 3.0
    """Of each change between the tracker's labels and their mirror image."""
    swapped_rate: float = 10.0
    """Of taking the labels to be swapped."""
    anatomy_rate: float = 20.0
    """Added to that rate as far as anatomy agrees with the labels, and else subtracted."""
    pair_speed: float = 1.5
    """How fast the line between two twin joints may change."""
    most_pair_cost: float = 4.5
    """Caps one pair's cost for one step, so that an outlier cannot decide a swap."""

    # Outliers: joints that the tracker guessed wrongly
    jump_cost: float = 9.0
    """Of a joint's becoming an outlier, or ceasing to be one."""
    drift_cost: float = 3.3
    """Added where that happens without a jump."""
    most_jump_cost: float = 25.0
    """Caps the cost of a jump that is taken for real movement."""
    wrong_rate: float = 6.0
    """Of being an outlier."""
    real_wrong_rate: float = 4.0
    """Added for real trackers, whose jumps are often returns to the truth."""
    bone_rate: float = 15.0
    """Subtracted for each unit by which the joint's bone has the wrong length."""
    jump_sigmas: float = 1.5
    """A step's usual error, in units of the jitter."""
    jump_per_travel: float = 0.3
    """Its further error, as a share of the neighbouring steps' length."""
    jump_acceleration: float = 12.0
    """Its further error, as the acceleration that a person may well have."""
    bone_slack: float = 0.015
    """A bone's length may be off by this much, however steady it usually is."""
    least_trust: float = 0.01
    """An outlier's weight."""
    cauchy_sigmas: float = 2.2
    """A joint this many sigmas from the estimate, plus `cauchy_slack`, has half its weight."""
    cauchy_slack: float = 0.03
    """Added in quadrature, so that a clean recording's small misfits are not outliers."""
    wrong_step_weight: float = 1.4
    """Of the velocity term, for outliers whose frame-to-frame steps are still reliable."""
    wrong_step_sigmas: float = 4.5
    """Its Cauchy scale, in units of the jitter."""

    # The prior on joints' paths
    acceleration_gain: float = 0.014
    """The acceleration prior's density, in seconds, for each m^2/s^4 of activity nearby.
    A joint's activity is its mean squared acceleration."""
    least_acceleration: float = 1.5
    """The root of the least activity that any joint is credited with."""
    first_acceleration: float = 15.0
    """The root of the activity that the first round of smoothing assumes."""
    activity_seconds: float = 0.06
    """The time constant over which activity is averaged."""
    whole_body_share: float = 0.2
    """The share of all joints' mean activity that is added to each one's."""
    real_activity: float = 1.5
    """Multiplies a real tracker's activity, since it has smoothed its joints already."""
    fast_share: float = 0.75
    """The share of video's movement above about 3 Hz that counts as activity."""
    tremor_seconds: float = 0.9
    """The time constant over which tremor is detected."""
    least_opposition: float = 0.24
    """Tremor has at least this negative autocorrelation at half its period."""
    tremor_gain: float = 45.0
    """Multiplies a tremor's activity, so that smoothing leaves it whole."""
    braking: float = 1.2
    """A weak prior on speed, in s/m^2, so that a joint lost for long does not sail away."""

    # The priors on angles
    angle_seconds: float = 0.055
    """The time constant of an angle's recent course."""
    real_model_error: float = 0.028
    """Added in quadrature to `model_error` for a real tracker."""
    depth_camera_seconds: float = 0.07
    """How much longer a depth camera's angles are averaged than `angle_seconds`."""
    brisk_acceleration: float = 2.0
    """Above this, a depth camera's angles are smoothed less, so a stride keeps its range."""
    bend_stiffness: float = 0.1
    """Holds a depth camera's knees and elbows to the bend that it saw, in m^2/rad^2."""
    depth_camera_error: float = 0.045
    """Error that a depth camera's limbs' lengths do not show. It strengthens these priors."""
    wobble: ByName = _table(
        others=0.2,
        spine_mid=0.09,
        girdle=0.05,
        spine_shoulder=0.05,
        neck=0.05,
        wrist=0.1,
        ankle=0.1,
        shoulder_internal_rotation=0.18,
        hip_internal_rotation=0.18,
    )
    """How far an angle strays from its own recent course."""
    angle_range: ByName = _table(
        others=2.0,
        spine_mid=0.5,
        girdle=0.5,
        spine_shoulder=0.5,
        neck=0.5,
        wrist=0.9,
        ankle=0.9,
        shoulder_internal_rotation=1.0,
        hip_internal_rotation=1.0,
    )
    """How far an angle strays from neutral."""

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

    # ADMM
    smoothing_rounds: int = _static(3)
    """Of smoothing each path on its own, before the body is fitted."""
    fitting_rounds: int = _static(10)
    """Each is one Gauss-Newton step on the poses, and one smoothing of the paths."""
    penalty: float = 0.37
    """Ties each path to the body's joint, relative to that joint's weight."""
    least_penalty: float = 0.067
    """Added to the weight first, so that a lost joint is tied too."""
    over_relaxation: float = 1.5
    """From 1 to 2; more than 1 speeds convergence."""
    damping: float = 0.003
    """Of the Gauss-Newton step, in m^2/rad^2."""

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
