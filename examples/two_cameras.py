"""Recovers a clip from two calibrated cameras' keypoints, with no 3D joints. It is simulated."""

import jax
import numpy as np

from bioskel import simulation
from kinematics import Observation, per_joint, recover

FOCAL_PIXELS = 1000
# One camera is at the origin and looks along z. The other looks along x, from the side.
TURNS = np.array([np.eye(3), [[0, 0, -1], [0, 1, 0], [1, 0, 0]]])
PLACES = np.array([[0.0, 0, 0], [-3, 0, 3]])


def project(point: jax.Array) -> jax.Array:
    seen = (TURNS * (point - PLACES)[:, None]).sum(-1)
    return FOCAL_PIXELS * seen[:, :2] / seen[:, 2:]


def reprojection(position: jax.Array, keypoints: jax.Array) -> jax.Array:
    return project(position) - keypoints


times, rng = np.arange(120) / 30, np.random.default_rng(0)
bend = 50 - 40 * np.cos(2 * times)
truth = simulation.film(simulation.pose_angles({"hip_flexion": bend, "knee_flexion": bend}, 120))
keypoints = rng.normal(jax.vmap(jax.vmap(project))(truth), 3)  # Frames, joints, cameras, pixels.
keypoints[rng.random(keypoints.shape[:3]) < 0.1] = np.nan

motion = recover(Observation(None, times), costs=[per_joint(reprojection, keypoints)])
error = np.linalg.norm(motion.positions - truth, axis=-1).mean()
print(f"joints within {1000 * error:.1f} mm; {motion.valid.mean():.0%} seen by both cameras")
