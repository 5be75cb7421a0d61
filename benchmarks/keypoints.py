"""Recovery from two cameras' keypoints, against triangulating them first. The images are simulated.

python benchmarks/keypoints.py CORPUS.npz

training/train_prior.py describes the corpus.
"""

from pathlib import Path

import jax
import numpy as np
import tyro

from kinematics import HUMAN, Observation, per_joint, recover

FOCAL_PIXELS, DISTANCE, FRAMES = 1000, 4.0, 150
TURNS = np.array([np.eye(3), [[0, 0, -1], [0, 1, 0], [1, 0, 0]]])
PLACES = -DISTANCE * TURNS[:, 2]


def project(point: jax.Array) -> jax.Array:
    seen = (TURNS * (point[..., None, :] - PLACES)[..., None, :]).sum(-1)
    return FOCAL_PIXELS * seen[..., :2] / seen[..., 2:]


def reprojection(position: jax.Array, keypoints: jax.Array) -> jax.Array:
    return project(position) - keypoints


def triangulated(keypoints: np.ndarray) -> np.ndarray:
    """The direct linear transform; NaN unless both cameras see the joint."""
    planes = np.nan_to_num(keypoints)[..., None] / FOCAL_PIXELS * TURNS[:, 2:] - TURNS[:, :2]
    offsets = (planes * PLACES[:, None]).sum(-1).reshape(*keypoints.shape[:-2], 4, 1)
    points = np.linalg.pinv(planes.reshape(*offsets.shape[:-1], 3)) @ offsets
    return np.where(np.isnan(keypoints).any((-2, -1))[..., None], np.nan, points[..., 0])


def main(corpus: Path, /, clips: int = 40, noise_pixels: float = 3.0, seed: int = 0) -> None:
    stored, rng = np.load(corpus), np.random.default_rng(seed)
    takes = [x for x in np.split(stored["positions"], stored["starts"][1:]) if len(x) >= FRAMES]
    truth = np.array([takes[k][:FRAMES] for k in rng.permutation(len(takes))[:clips]]) / 1000
    truth = truth[:, :, HUMAN.tree.same_place] - truth.mean((1, 2), keepdims=True)
    times = np.arange(FRAMES) / 30
    print("missing  triangulated  then recovered  from keypoints (mean error in mm)")
    for missing in (0, 0.1, 0.3):
        keypoints = rng.normal(project(truth), noise_pixels)
        keypoints[rng.random(keypoints.shape[:-1]) < missing] = np.nan
        points, costs = triangulated(keypoints), [per_joint(reprojection, keypoints)]
        in_steps = recover(Observation(points, times))
        direct = recover(Observation(np.nan * points, times), costs=costs)
        found = points, in_steps.positions, direct.positions
        errors = [1000 * np.nanmean(np.linalg.norm(x - truth, axis=-1)) for x in found]
        print(f"{missing:7.0%}", *(f"{error:14.1f}" for error in errors))


if __name__ == "__main__":
    tyro.cli(main)
