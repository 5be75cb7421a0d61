"""Recovers a simulated Kinect v2 stream frame by frame."""

import numpy as np

from bioskel import LAYOUTS, simulation
from kinematics import ANGLE_INDEX, OnlineRecovery

rng = np.random.default_rng(0)
depth = 100 * np.sin(np.linspace(0, np.pi, 73)) ** 2
squat = simulation.film(simulation.pose_angles({"hip_flexion": depth, "knee_flexion": depth}, 73))
stream = simulation.as_kinect25(simulation.spoil(squat, rng))

online = OnlineRecovery()
for index, joints in enumerate(stream):
    pose = online.update(LAYOUTS["kinect25"].to_model(joints), time=index / 30)
    if index % 12 == 0:
        knee = np.degrees(pose.angles[ANGLE_INDEX["knee_flexion_left"]])
        print(f"{index / 30:.1f} s: knee at {knee:.0f} degrees, truly {depth[index]:.0f}")
