"""CPU time to compile and to run forward kinematics and the fit, on simulated poses.

python benchmarks/kinematics_speed.py [forward] [compiling] [costs] [plain]

It measures whichever `kinematics` is on the path, so PYTHONPATH can name another checkout.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import kinematics
from kinematics import HUMAN, Pose, Problem, fit, forward_kinematics
from kinematics.costs import angle_springs, point_targets
from kinematics.solvers.first_guess import best_guess
from kinematics.solvers.gauss_newton import take_steps
from kinematics.solvers.problem import Frames

POSES, FRAMES, TILE = 60_000, 8192, 128
# Two cameras, 3 m from the body, that look along z and along x.
TURNS = np.array([np.eye(3), [[0, 0, -1], [0, 1, 0], [1, 0, 0]]], np.float32)
PLACES = np.array([[0, 0, -3], [-3, 0, 0]], np.float32)
SCRIPT = """
import time, numpy as np, kinematics
targets = np.load({path!r})
for frames, weight in ((50, 1.0), (51, 2.0), (1, 1.0), (1, 1.0), (8192, 1.0), (8192, 1.0)):
    start = time.process_time()
    kinematics.fit(targets[:frames], weights=weight).angles.block_until_ready()
    print(f"  {{frames}} frames: {{time.process_time() - start:.4f}} s")
"""


def seconds(function: Callable[..., Any], *arguments: Any, repeats: int = 7) -> float:
    """The least of several runs."""
    times = []
    for _ in range(repeats):
        start = process_time()
        jax.block_until_ready(function(*arguments))
        times.append(process_time() - start)
    return min(times)


def measure(name: str, frames: int, function: Callable[..., Any], *arguments: Any) -> float:
    arguments, start = jax.device_put(arguments), process_time()
    compiled = jax.jit(function).lower(*arguments).compile()
    compiling, each = process_time() - start, seconds(compiled, *arguments) / frames
    print(f"{name}: {compiling:.1f} s to trace and compile, {1e6 * each:.2f} us a frame")
    return each


def poses(count: int) -> Pose:
    angles = np.random.default_rng(0).uniform(*np.moveaxis(HUMAN.limits, -1, 0), (count, 23, 3))
    parts = np.zeros((count, 3)), np.tile(np.eye(3), (count, 1, 1)), 0.6 * angles
    return Pose(*(x.astype(np.float32) for x in parts))


def noisy_targets() -> np.ndarray:
    return np.random.default_rng(1).normal(numpy_loop(poses(FRAMES)), 0.02).astype(np.float32)


def numpy_loop(pose: Pose) -> np.ndarray:
    """Over the joints and their real hinges, on all poses at once, in float32."""
    tree, eye = HUMAN.tree, np.eye(3, dtype=np.float32)
    bones = (HUMAN.bone_lengths[:, None] * HUMAN.rest_directions).astype(np.float32)
    positions, rotations = {0: pose.root_position}, {0: pose.root_rotation}
    for joint in tree.below(0)[1:]:
        rotation = rotations[tree.parents[joint]]
        positions[joint] = positions[tree.parents[joint]] + rotation @ bones[joint]
        for hinge in np.flatnonzero(tree.movable[joint]):
            k = np.cross(eye, HUMAN.axes[joint, hinge].astype(np.float32))
            angle = pose.angles[:, joint, hinge, None, None]
            rotation = rotation @ (eye + np.sin(angle) * k + (1 - np.cos(angle)) * (k @ k))
        rotations[joint] = rotation
    return np.stack([positions[joint] for joint in range(len(tree))], 1)


def forward() -> None:
    pose = poses(POSES)
    np.testing.assert_allclose(forward_kinematics(pose), numpy_loop(pose), atol=1e-5)
    loop = seconds(numpy_loop, pose, repeats=3) / POSES
    ours = measure("forward_kinematics", POSES, forward_kinematics, pose)
    print(f"  {loop / ours:.1f} times as fast as a NumPy loop, at {1e6 * loop:.2f} us")
    measure("  under vmap", POSES, jax.vmap(forward_kinematics), pose)
    measure("  its gradient", POSES, jax.grad(lambda x: (forward_kinematics(x) ** 2).sum()), pose)
    measure("  one pose", 1, forward_kinematics, jax.tree.map(lambda x: x[0], pose))


def compiling() -> None:
    def step(start: Pose, frames: Frames, skeleton: kinematics.Skeleton) -> Any:
        return take_steps(start, Problem(skeleton, frames), 1, 1e-3)

    targets, lengths = noisy_targets(), np.tile(HUMAN.bone_lengths, (FRAMES, 1))
    tile = targets[:TILE]
    frames = Frames(lengths[:TILE], point_targets(tile), angle_springs(tile.shape))
    measure("take_steps", TILE, step, poses(TILE), frames, HUMAN)
    gradient = jax.grad(lambda *x: (step(*x)[1] ** 2).sum(), (0, 1))
    measure("  its gradient", TILE, gradient, poses(TILE), frames, HUMAN)
    measure("best_guess", FRAMES, best_guess, targets, np.ones((FRAMES, 23), bool), lengths, HUMAN)
    measure("fit", FRAMES, fit, targets)
    measure("  its gradient", FRAMES, jax.grad(lambda x: fit(x).angles.sum()), targets)


def costs() -> None:
    def project(point: jax.Array) -> jax.Array:
        seen = (TURNS * (point - PLACES)[:, None]).sum(-1)
        return 600 * seen[:, :2] / seen[:, 2:]

    def reprojection(position: jax.Array, pixels: jax.Array) -> jax.Array:
        return 0.005 * (project(position) - pixels)

    def with_cameras(targets: jax.Array, pixels: jax.Array) -> Pose:
        if hasattr(kinematics, "per_joint"):
            return fit(targets, costs=[kinematics.per_joint(reprojection, pixels)])
        whole = kinematics.per_frame(lambda _, *x: jax.vmap(reprojection)(*x), pixels)
        return fit(targets, costs=[whole])

    targets, truth = noisy_targets(), jnp.asarray(numpy_loop(poses(FRAMES)))
    pixels = np.random.default_rng(2).normal(jax.vmap(jax.vmap(project))(truth), 3)
    alone = measure("fit", FRAMES, fit, targets)
    both = measure("  with two cameras", FRAMES, with_cameras, targets, pixels)
    print(f"  {both / alone:.1f} times as slow")


def plain() -> None:
    with TemporaryDirectory() as folder:
        np.save(path := f"{folder}/targets.npy", noisy_targets())
        run = partial(subprocess.run, check=True, cwd=folder)
        for name in ("first", "second"):
            print(f"fit in a script's {name} run:", flush=True)
            command = [sys.executable, "-c", SCRIPT.format(path=path)]
            run(command, env=os.environ | {"BIOSKEL_CACHE": folder})


if __name__ == "__main__":
    parts = {part.__name__: part for part in (forward, compiling, costs, plain)}
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"there is no part named {min(unknown)}; the parts are {', '.join(parts)}")
    for name in sys.argv[1:] or parts:
        parts[name]()
