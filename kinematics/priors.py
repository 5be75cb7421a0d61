"""What recovery expects of a moving body and of a tracker, joint by joint."""

import numpy as np

from kinematics.skeleton import JOINT_COUNT, joints

# Radians: how far an angle strays from its own recent course, and how far from neutral.
WOBBLE, RANGE = np.full((JOINT_COUNT, 3), 0.2), np.full((JOINT_COUNT, 3), 2.0)
for _joints, _wobble, _range in (
    (joints("spine_mid"), 0.09, 0.5),
    (joints("girdle", "spine_shoulder", "neck"), 0.05, 0.5),
    (joints("wrist", "ankle"), 0.1, 0.9),
):
    WOBBLE[_joints], RANGE[_joints] = _wobble, _range
WOBBLE[joints("shoulder", "hip"), 2], RANGE[joints("shoulder", "hip"), 2] = 0.18, 1.0

# Trackers place the spine loosely, and hands and feet noisily.
IMPORTANCE = np.ones(JOINT_COUNT)
IMPORTANCE[joints("spine_mid", "spine_shoulder", "hand", "foot")] = 0.55
IMPORTANCE[joints("neck")] = 0.3
