"""Fits each frame to 2D keypoints from two cameras, with a cost of its own. It is simulated."""

import jax
import numpy as np

from bioskel import simulation
from kinematics import ANGLE_INDEX, per_joint, solve

FOCAL_PIXELS, METRES_PER_PIXEL = 600, 0.005
# One camera is at the origin and looks along z. The other looks along x, from the side.
TURNS = np.array([np.eye(3), [[0, 0, -1], [0, 1, 0], [1, 0, 0]]])
PLACES = np.array([[0.0, 0, 0], [-3, 0, 3]])


def project(point: jax.Array) -> jax.Array:
    seen = (TURNS * (point - PLACES)[:, None]).sum(-1)
    return FOCAL_PIXELS * seen[:, :2] / seen[:, 2:]


def reprojection(position: jax.Array, keypoints: jax.Array) -> jax.Array:
    return METRES_PER_PIXEL * (project(position) - keypoints)


bend = np.linspace(10, 100, 10)
truth = simulation.film(simulation.pose_angles({"hip_flexion": bend, "knee_flexion": bend}, 10))
noise = np.random.default_rng(0).normal(size=(10, 2, 23, 2)).swapaxes(1, 2)
keypoints = np.asarray(jax.vmap(jax.vmap(project))(truth)) + noise
keypoints[::2, 3, 0] = np.nan  # Frame, joint, camera: the first camera often misses the head.

# With no 3D targets, the search starts from someone who stands 3 m away and faces the camera.
start = solve(simulation.film(np.zeros((1, 23, 3)))[0]).pose
no_targets = np.full(truth.shape, np.nan)
solution = solve(no_targets, costs=[per_joint(reprojection, keypoints)], start=start)
knees = np.degrees(solution.pose.angles[:, *ANGLE_INDEX["knee_flexion_left"]])
print(f"{solution.converged.sum()} frames converged; knees within {abs(knees - bend).max():.1f}")
