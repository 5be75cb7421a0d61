"""Bodies, forward kinematics, fitting and recovery: pure functions on arrays."""

from kinematics.runtime import sources  # noqa: F401  (first, to see the files before they are loaded)

# isort: split
from kinematics.costs import AngleSprings, Cost, PointTargets, per_angle, per_frame, per_joint
from kinematics.fit import fit, solve
from kinematics.model.body import (
    AAOS_LIMITS,
    ADULT_BONE_LENGTHS,
    ANGLE_INDEX,
    AXES,
    DISTINCT_JOINTS,
    HEALTHY_LIMITS,
    HUMAN,
    JOINT_NAMES,
    MIRROR,
    PARENTS,
    REST_DIRECTIONS,
    Joint,
    joints,
)
from kinematics.model.forward import forward_kinematics, rest_pose
from kinematics.model.skeleton import Limits, Pose, Skeleton
from kinematics.recovery.config import RecoveryConfig
from kinematics.recovery.entry import estimate_bone_lengths, recover, recover_all
from kinematics.recovery.observation import Motion, Observation, shows_body
from kinematics.recovery.online import LivePose, OnlineRecovery, recover_online
from kinematics.recovery.swaps import knees_bend_forward
from kinematics.runtime.devices import sharded
from kinematics.solvers.descent import Descent
from kinematics.solvers.gauss_newton import GaussNewton
from kinematics.solvers.problem import Problem, Solution, Solver, Status
from kinematics.temporal.timeline import LONGEST_BRIDGED_GAP, median

__all__ = [
    "AAOS_LIMITS",
    "ADULT_BONE_LENGTHS",
    "ANGLE_INDEX",
    "AXES",
    "AngleSprings",
    "Cost",
    "DISTINCT_JOINTS",
    "Descent",
    "GaussNewton",
    "HEALTHY_LIMITS",
    "HUMAN",
    "JOINT_NAMES",
    "Joint",
    "LONGEST_BRIDGED_GAP",
    "Limits",
    "LivePose",
    "MIRROR",
    "Motion",
    "Observation",
    "OnlineRecovery",
    "PARENTS",
    "PointTargets",
    "Pose",
    "Problem",
    "REST_DIRECTIONS",
    "RecoveryConfig",
    "Skeleton",
    "Solution",
    "Solver",
    "Status",
    "estimate_bone_lengths",
    "fit",
    "forward_kinematics",
    "joints",
    "knees_bend_forward",
    "median",
    "per_angle",
    "per_frame",
    "per_joint",
    "recover",
    "recover_all",
    "recover_online",
    "rest_pose",
    "sharded",
    "shows_body",
    "solve",
]
