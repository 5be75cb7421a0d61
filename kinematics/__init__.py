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
from kinematics.model.local_rotations import local_rotations, pose_from_rotations
from kinematics.model.mass import DE_LEVA, Segment, centre_of_mass
from kinematics.model.rotations import (
    from_axis_angle,
    from_quaternion,
    to_axis_angle,
    to_quaternion,
)
from kinematics.model.skeleton import Limits, Pose, Skeleton
from kinematics.recovery.config import RecoveryConfig
from kinematics.recovery.entry import estimate_bone_lengths, recover, recover_all
from kinematics.recovery.failures import failed_frames
from kinematics.recovery.kinds import TrackerKind
from kinematics.recovery.observation import Motion, Observation, shows_body
from kinematics.recovery.online import LivePose, OnlineRecovery, recover_online
from kinematics.recovery.swaps import knees_bend_forward
from kinematics.runtime.devices import sharded
from kinematics.solvers.descent import Descent
from kinematics.solvers.gauss_newton import GaussNewton
from kinematics.solvers.problem import Problem, Solution, Solver, Status
from kinematics.temporal.timeline import LONGEST_BRIDGED_GAP, median
from kinematics.temporal.velocities import velocities

__all__ = [
    "AAOS_LIMITS",
    "ADULT_BONE_LENGTHS",
    "ANGLE_INDEX",
    "AXES",
    "AngleSprings",
    "Cost",
    "DE_LEVA",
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
    "Segment",
    "Skeleton",
    "Solution",
    "Solver",
    "Status",
    "TrackerKind",
    "centre_of_mass",
    "estimate_bone_lengths",
    "failed_frames",
    "fit",
    "forward_kinematics",
    "from_axis_angle",
    "from_quaternion",
    "joints",
    "knees_bend_forward",
    "local_rotations",
    "median",
    "per_angle",
    "per_frame",
    "per_joint",
    "pose_from_rotations",
    "recover",
    "recover_all",
    "recover_online",
    "rest_pose",
    "sharded",
    "shows_body",
    "solve",
    "to_axis_angle",
    "to_quaternion",
    "velocities",
]
