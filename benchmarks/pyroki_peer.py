"""Our 41-freedom body in PyRoki, with all frames solved as one batch on every core."""

from collections.abc import Callable
from io import StringIO
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from peers import DEPTHS, FITTED, HIGH, HINGES, LOW, MOVABLE

from kinematics import AXES, HEALTHY_LIMITS, PARENTS, REST_DIRECTIONS, Pose, sharded

_LIMIT_WEIGHT = 1.0


def _urdf() -> str:
    """Bones have length 1 here. Each hinge has a link, and the last is named for its joint."""
    parts = ['<link name="0"/>']
    for joint in np.argsort(DEPTHS, kind="stable")[1:]:
        hinges, parent = np.flatnonzero(MOVABLE[joint]).tolist(), PARENTS[joint]
        for k in hinges or [0]:
            link = f"{joint}_{k}" if hinges[k + 1 :] else joint
            origin, axis = (
                " ".join(map(str, x)) for x in (REST_DIRECTIONS[joint] * (k == 0), AXES[joint, k])
            )
            low, high = HEALTHY_LIMITS[joint, k]
            parts.append(
                f'<link name="{link}"/>'
                f'<joint name="{joint}_{k}" type="{"revolute" if hinges else "fixed"}">'
                f'<parent link="{parent}"/><child link="{link}"/>'
                f'<origin xyz="{origin}"/><axis xyz="{axis}"/>'
                f'<limit lower="{low}" upper="{high}" effort="1" velocity="1"/></joint>'
            )
            parent = link
    return f'<robot name="body">{"".join(parts)}</robot>'


def pyroki_solver(steps: int, tile: int) -> Callable[..., Pose]:
    """`solve((targets, bone_lengths, guess), damping)`. Limits are soft, and clipped at the end.
    It is fastest with few frames in a `tile`, and unrolling gains nothing."""
    import jax_dataclasses
    import jaxlie
    import jaxls
    import pyroki
    import yourdfpy
    from loguru import logger

    logger.remove()
    body = pyroki.Robot.from_urdf(yourdfpy.URDF.load(StringIO(_urdf()), load_meshes=False))
    links = np.array([body.links.names.index(str(joint)) for joint in FITTED])
    bones = np.array([int(name.split("_")[0]) for name in body.joints.names])
    order = np.array(
        [body.joints.actuated_names.index(f"{j}_{k}") for j, k in zip(*HINGES, strict=True)]
    )
    hinges, root = body.joint_var_cls(0), jaxls.SE3Var(0)

    @jaxls.Cost.factory
    def pulls(values: Any, robot: Any, hinges: Any, root: Any, targets: jax.Array) -> jax.Array:
        placed = robot.forward_kinematics(values[hinges])[links, 4:]
        return (values[root].apply(placed) - targets[FITTED]).ravel()

    def solve_one(frame: tuple[jax.Array, jax.Array, Pose], damping: jax.Array) -> Pose:
        targets, lengths, guess = frame
        with jax_dataclasses.copy_and_mutate(body, validate=False) as robot:
            scaled = body.joints.parent_transforms.at[:, 4:].multiply(lengths[bones, None])
            robot.joints.parent_transforms = scaled
        rotation = jaxlie.SO3.from_matrix(guess.root_rotation)
        start = [
            hinges.with_value(guess.angles[HINGES][order.argsort()]),
            root.with_value(
                jaxlie.SE3.from_rotation_and_translation(rotation, guess.root_position)
            ),
        ]
        costs = [
            pulls(robot, hinges, root, targets),
            pyroki.costs.limit_cost(robot, hinges, _LIMIT_WEIGHT),
        ]
        found = (
            jaxls.LeastSquaresProblem(costs, [hinges, root])
            .analyze()
            .solve(
                jaxls.VarValues.make(start),
                linear_solver="dense_cholesky",
                trust_region=jaxls.TrustRegionConfig(lambda_initial=damping),
                termination=jaxls.TerminationConfig(max_iterations=steps, early_termination=False),
                verbose=False,
            )
        )
        angles = jnp.zeros(MOVABLE.shape).at[HINGES].set(found[hinges][order].clip(LOW, HIGH))
        return Pose(found[root].translation(), found[root].rotation().as_matrix(), angles)

    return sharded(
        lambda frames, damping: jax.lax.map(
            lambda x: solve_one(x, damping), frames, batch_size=tile
        )
    )
