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
    """Metres, seconds and radians. A cost is a negative log likelihood, and a rate is one a second.

    A table maps joints' or angles' names, with or without their side, to values.
    """

    # The tracker
    noise_floor: float = 0.003
    """No tracker is credited with less noise: it also stands for what the model cannot express."""
    model_error: float = 0.005
    importance: ByName = _table(
        others=1.0, spine_mid=0.3, spine_shoulder=0.3, hand=0.55, foot=0.55, neck=0.3
    )
    """Trackers place the spine loosely, and hands and feet noisily."""

    jitter_allowance: float = 0.9
    least_slow_error: float = 0.004
    """Limbs' lengths that drift by less show no real tracker. From `full_slow_error` they do."""
    full_slow_error: float = 0.008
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
    """How far a real tracker's limbs are given their true lengths along their own directions."""
    correction_seconds: float = 0.3

    # The floor
    floor_stiffness: float = 10.0
    floor_depth: float = 0.12
    """How far under a standing ankle another joint may be, and how far an ankle itself."""
    ankle_give: float = 0.02
    planted_speed: float = 0.15
    planted_braking: float = 15000.0

    # Uncertainty
    doubt_scale: float = 1.05
    doubt_per_scatter: float = 4.0
    gross_error: float = 0.09
    """A joint whose bone is in doubt by this many metres is not valid."""

    # Swaps of left and right
    swap_cost: float = 3.0
    swapped_rate: float = 10.0
    anatomy_rate: float = 20.0
    pair_speed: float = 1.5
    """How fast the line between two twin joints may change."""
    most_pair_cost: float = 4.5

    # Wrongly guessed joints
    jump_cost: float = 9.0
    drift_cost: float = 3.3
    most_jump_cost: float = 25.0
    wrong_rate: float = 6.0
    real_wrong_rate: float = 4.0
    """More, for real trackers, whose jumps are often returns to the truth."""
    bone_rate: float = 15.0
    jump_sigmas: float = 1.5
    jump_per_travel: float = 0.3
    jump_acceleration: float = 12.0
    bone_slack: float = 0.015
    least_trust: float = 0.01
    cauchy_sigmas: float = 2.2
    """A joint this many sigmas from the estimate, plus `cauchy_slack`, has half its weight."""
    cauchy_slack: float = 0.03
    wrong_step_weight: float = 1.4
    wrong_step_sigmas: float = 4.5

    # The prior on joints' paths
    acceleration_gain: float = 0.014
    """The acceleration prior's density, in seconds, for each m^2/s^4 of activity nearby."""
    least_acceleration: float = 1.5
    first_acceleration: float = 15.0
    activity_seconds: float = 0.06
    whole_body_share: float = 0.2
    real_activity: float = 1.5
    """The share of its apparent activity that a real tracker's joint is credited with."""
    fast_share: float = 0.75
    """The share of video's other fast movement that counts as activity too."""
    tremor_seconds: float = 0.9
    least_opposition: float = 0.24
    """From 0 to 1: how opposite to itself, half a period on, shaking must be."""
    tremor_gain: float = 45.0
    braking: float = 1.2
    """A weak prior on speed, in s/m^2, so that a joint lost for long does not sail away."""

    # The priors on angles
    angle_seconds: float = 0.055
    real_model_error: float = 0.028
    depth_camera_seconds: float = 0.07
    """How much longer a depth camera's angles are averaged than `angle_seconds`."""
    brisk_acceleration: float = 2.0
    """From about here a depth camera's angles are let go, or a stride would lose its range."""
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
    fitting_rounds: int = _static(10)
    penalty: float = 0.37
    least_penalty: float = 0.067
    over_relaxation: float = 1.5
    damping: float = 0.003

    # The paper's eq. 2
    invalid_weight: float = 0.05
    """Its lambda_w over lambda_r. The paper says only that this is much less than 1."""
    longest_jump: float = 0.3
    bone_tolerance: float = 0.3
    short_bone: float = 0.15
    short_bone_tolerance: float = 0.05
    limit_tolerance: float = 0.25
    """Radians by which a limb's bone may point outside its joint's range."""

    # Online
    coasting_seconds: float = 0.2
    agitation: float = 2.0
    """The diffusion of a still joint's velocity, in m^2/s^3."""
    agitation_per_speed: float = 8.0
    gate_sigmas: float = 5.0
    bone_sigmas: float = 3.3
    real_bone_sigmas: float = 20.0
    """Wider, because a real tracker's limb often has the wrong length and the right direction."""
    online_steadiness: float = 0.2
    """How much a real tracker's angles are held to the last pose, which also makes them lag."""
    feedback: float = 0.5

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
