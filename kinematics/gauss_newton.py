"""Projected gradient descent, preconditioned by Gauss-Newton, in time linear in the joints.

A hinge's column of the Jacobian is its axis crossed with the lever arm (eq. 7). In screw
coordinates that is one 6-vector for all the joints that the hinge carries, so the normal equations
can be eliminated hinge by hinge from the extremities inwards, as in Featherstone's articulated-body
algorithm. No Jacobian is ever formed.

Two habits here are for XLA. Arrays have chains and frames on their last axes, so each operation is
a plain vector loop. Hinges are visited by `scan`: unrolled, XLA fuses and so recomputes the
recursion, hundreds of times slower.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kinematics.objective import Objective
from kinematics.skeleton import AXES, BONE_OF, INDEX, MOVABLE, REST_DIRECTIONS, Pose, joints
from kinematics.tiles import map_tiles

_DAMPING = 2e-4
_TENSION_DAMPING = 0.5
_MAX_TURN = 0.7

Lanes = Float[Array, "chains frames"]
Vectors = Float[Array, "3 chains frames"]
Frames = Float[Array, "3 3 chains frames"]
Screws = Float[Array, "6 chains frames"]
Positions = Float[Array, "*batch 23 3"]
Angles = Float[Array, "hinges chains frames"]


class _Layout(NamedTuple):
    """Index tables, (hinges, chains), for chains that are solved side by side."""

    angle: np.ndarray  # into the flattened angles
    bone: np.ndarray  # the joint whose bone this hinge's joint swings
    ends_joint: np.ndarray  # whether that bone, and its end's target, follow this hinge


def _layout(pivots: list[np.ndarray], ends: list[np.ndarray]) -> _Layout:
    rows = []
    for pivot, end in zip(pivots, ends, strict=True):
        count = MOVABLE[pivot].sum(-1).max()
        for k in range(count):
            last = (k == count - 1) & (pivot != end)
            rows.append((3 * pivot + k, end, last))
    return _Layout(*map(np.array, zip(*rows, strict=True)))


# The chains are two arms, the neck and two legs. One that is too short repeats a locked joint.
_UPPER, _LOWER = range(3), range(3, 5)
_ROWS = [
    joints("girdle", "spine_shoulder", "spine_base", "spine_base"),
    joints("shoulder", "neck", "hip"),
    joints("elbow", "head", "knee"),
    joints("wrist", "head", "ankle"),
    joints("hand", "head", "foot"),
]
_CHAINS = _layout(_ROWS[:-1], _ROWS[1:])
_SPINE = _layout([joints("spine_mid")], [joints("spine_shoulder")])
# The points at the chains' bases. The spine's end is counted here, with the neck.
_BASES = joints("girdle", "spine_shoulder", "spine_base", "spine_mid")
_SLOTS = np.concatenate([_SPINE.angle.ravel(), _CHAINS.angle.ravel()])
_SLOT_OF_ANGLE = (np.arange(MOVABLE.size)[:, None] == _SLOTS).argmax(-1).astype(INDEX)
_POINTS = np.concatenate([_BASES, np.where(_CHAINS.ends_joint, _CHAINS.bone, -1).ravel()])
_POINT_OF_JOINT = (np.arange(len(MOVABLE))[:, None] == _POINTS).argmax(-1).astype(INDEX)


class _Hinge(NamedTuple):
    """One hinge of each chain, with the bone and the target that follow it."""

    axis: Vectors
    low: Lanes
    high: Lanes
    preferred: Lanes
    stiffness: Lanes
    direction: Vectors
    length: Lanes
    lever: Lanes
    target: Vectors
    weight: Lanes


class _Quadratic(NamedTuple):
    """The cost of moving a subtree by a small screw v: v' hessian v / 2 - wrench' v."""

    hessian: Float[Array, "6 6 chains frames"]
    wrench: Screws


class _Response(NamedTuple):
    """A hinge's best turn, `alone - coupling . v`, once its base has moved by the screw v."""

    alone: Lanes
    coupling: Screws


class _State(NamedTuple):
    root: Vectors
    frame: Frames  # frame[k] is the pelvis's k-th axis
    spine: Angles
    chains: Angles


def _scan(visit: Callable[..., Any], start: Any, hinges: Any, reverse: bool = False) -> Any:
    # On JAX 0.11 a loop that slices many of its own inputs is not vectorised, so slice them first.
    def sliced(carry: Any, hinge: Any) -> Any:
        return visit(carry, jax.lax.optimization_barrier(hinge))

    return jax.lax.scan(sliced, start, hinges, reverse=reverse)


def _inner(a: Array, b: Array) -> Array:
    """Contracts the first axes. Unrolled, because XLA's CPU reductions do not fuse."""
    return reduce(add, (a[k] * b[k] for k in range(len(a))))


def _about_origin(point: Vectors, vector: Vectors, moment_first: bool) -> Screws:
    """A vector along a line through `point`, with its moment, as one 6-vector."""
    moment = [point[i] * vector[j] - point[j] * vector[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return jnp.stack([*moment, *vector] if moment_first else [*vector, *moment])


def _skew(vector: Vectors) -> Frames:
    return _inner(jnp.asarray(np.cross(np.eye(3), np.eye(3)[:, None]))[..., None, None], vector)


def _place(
    frame: Frames, point: Vectors, angles: Angles, hinges: _Hinge
) -> tuple[Frames, Screws, Vectors]:
    """Forward kinematics along chains: the last frame, each hinge's screw, each bone's end."""

    def turn(
        carry: tuple[Frames, Vectors], step: tuple[_Hinge, Lanes, Lanes]
    ) -> tuple[tuple[Frames, Vectors], tuple[Screws, Vectors]]:
        (frame, point), (hinge, sin, cos) = carry, step
        axis = _inner(frame, hinge.axis)
        across = _inner(frame[:, None], _skew(hinge.axis)[:, :, None])
        frame = frame * cos + across * sin + hinge.axis[:, None] * axis * (1 - cos)
        end = point + hinge.length * _inner(frame, hinge.direction)
        return (frame, end), (_about_origin(point, axis, moment_first=False), end)

    steps = (hinges, jnp.sin(angles), jnp.cos(angles))
    (frame, _), (screws, ends) = _scan(turn, (frame, point), steps)
    return frame, screws, ends


def _pull(cost: _Quadratic, point: Vectors, target: Vectors, weight: Lanes) -> _Quadratic:
    """Adds a point's pull towards its target."""
    x, y, z = point
    zero, one = jnp.zeros_like(x), jnp.ones_like(x)
    rows = [
        [y * y + z * z, -x * y, -x * z, zero, -z, y],
        [-x * y, x * x + z * z, -y * z, z, zero, -x],
        [-x * z, -y * z, x * x + y * y, -y, x, zero],
        [zero, z, -y, one, zero, zero],
        [-z, zero, x, zero, one, zero],
        [y, -x, zero, zero, zero, one],
    ]
    hessian = jnp.stack([entry for row in rows for entry in row]).reshape(6, 6, *x.shape)
    force = weight * (target - point)
    wrench = _about_origin(point, force, moment_first=True)
    return _Quadratic(cost.hessian + weight * hessian, cost.wrench + wrench)


def _eliminate(
    cost: _Quadratic, root: Vectors, screws: Screws, ends: Vectors, angles: Angles, hinges: _Hinge
) -> tuple[_Quadratic, _Response]:
    """Minimises over the chains' turns, from the ends inwards: a Schur complement a hinge."""

    def fold(
        cost: _Quadratic, step: tuple[Screws, Vectors, Lanes, _Hinge]
    ) -> tuple[_Quadratic, _Response]:
        screw, end, angle, hinge = step
        cost = _pull(cost, end, hinge.target - root, hinge.weight)
        coupling = _inner(cost.hessian, screw[:, None])
        torque = _inner(screw, cost.wrench) + hinge.stiffness * (hinge.preferred - angle)
        curvature = jnp.abs(_inner(screw, coupling)) + hinge.stiffness + _damping(cost, hinge.lever)
        pinned = jnp.where(torque > 0, angle >= hinge.high, angle <= hinge.low)
        compliance = jnp.where(pinned, 0.0, 1.0) / curvature
        response = _Response(torque * compliance, coupling * compliance)
        hessian = cost.hessian - coupling[:, None] * response.coupling
        return _Quadratic(hessian, cost.wrench - coupling * response.alone), response

    return _scan(fold, cost, (screws, ends, angles, hinges), reverse=True)


def _damping(cost: _Quadratic, lever: Lanes) -> Lanes:
    # A pulled bone resists turning like a pendulum, which Gauss-Newton alone leaves out.
    return _DAMPING + _TENSION_DAMPING * lever * jnp.sqrt(_inner(cost.wrench[3:], cost.wrench[3:]))


def _advance(
    motion: Screws, screws: Screws, responses: _Response, angles: Angles, hinges: _Hinge
) -> tuple[Screws, Angles]:
    """Takes each hinge's turn, projected onto its limits; hinges further out make up the rest."""

    def turn(motion: Screws, step: tuple[Screws, _Response, Lanes, _Hinge]) -> tuple[Screws, Lanes]:
        screw, response, angle, hinge = step
        change = jnp.clip(response.alone - _inner(response.coupling, motion), -_MAX_TURN, _MAX_TURN)
        moved = jnp.clip(angle + change, hinge.low, hinge.high)
        return motion + screw * (moved - angle), moved

    return _scan(turn, motion, (screws, responses, angles, hinges))


def _solve_free_body(cost: _Quadratic, damping: Lanes) -> Screws:
    """Gauss-Jordan elimination of the pelvis's 6 x 6 system, which is positive definite."""
    eye = jnp.eye(6)[..., None, None]

    def clear(k: Array, system: _Quadratic) -> _Quadratic:
        row = system.hessian[k]
        factor = (system.hessian[:, k] - eye[k]) / row[k]
        return _Quadratic(
            system.hessian - factor[:, None] * row, system.wrench - factor * system.wrench[k]
        )

    motion = jax.lax.fori_loop(0, 6, clear, cost._replace(hessian=cost.hessian + eye * damping))[1]
    return motion * _MAX_TURN / jnp.maximum(jnp.sqrt(_inner(motion[:3], motion[:3])), _MAX_TURN)


def _spin(frame: Frames, turn: Vectors) -> Frames:
    """Turns a frame by the Cayley map, which needs no sine."""
    outer, size = turn[:, None] * turn, _inner(turn, turn)
    change = (_skew(turn) + (outer - size * jnp.eye(3)[..., None, None]) / 2) / (1 + size / 4)
    return frame + _inner(
        jnp.swapaxes(frame, 0, 1)[:, :, None], jnp.swapaxes(change, 0, 1)[:, None]
    )


def _merge(cost: _Quadratic, chains: range) -> _Quadratic:
    return jax.tree.map(lambda x: reduce(add, (x[..., c : c + 1, :] for c in chains)), cost)


def _by_chain(upper: Array, lower: Array) -> Array:
    return jnp.where(np.arange(len(_BASES))[:, None] < len(_UPPER), upper, lower)


class _Problem(NamedTuple):
    spine: _Hinge
    chains: _Hinge
    base_targets: Vectors
    base_weights: Lanes
    waist_height: Lanes


class _Placed(NamedTuple):
    """Measured from the pelvis, to keep the screws' moments small."""

    spine_screws: Screws
    spine_ends: Vectors
    bases: Vectors
    screws: Screws
    ends: Vectors


def _place_body(state: _State, problem: _Problem) -> _Placed:
    waist = state.frame[2] * problem.waist_height
    chest, spine_screws, spine_ends = _place(state.frame, waist, state.spine, problem.spine)
    starts = _by_chain(spine_ends[-1], jnp.zeros(()))
    _, screws, ends = _place(_by_chain(chest, state.frame), starts, state.chains, problem.chains)
    bases = jnp.concatenate([starts[:, :-1], waist], 1)
    return _Placed(spine_screws, spine_ends, bases, screws, ends)


def _step(state: _State, problem: _Problem, hold_torso: bool) -> _State:
    spine, chains = problem.spine, problem.chains
    spine_screws, spine_ends, bases, screws, ends = _place_body(state, problem)
    lanes = problem.base_weights.shape
    cost = _Quadratic(jnp.zeros((6, 6, *lanes)), jnp.zeros((6, *lanes)))
    cost, responses = _eliminate(cost, state.root, screws, ends, state.chains, chains)
    pelvis_motion = chest_motion = jnp.zeros_like(spine_screws[0])
    spine_angles = state.spine
    if not hold_torso:
        cost = _pull(cost, bases, problem.base_targets - state.root, problem.base_weights)
        upper, spine_responses = _eliminate(
            _merge(cost, _UPPER), state.root, spine_screws, spine_ends, state.spine, spine
        )
        whole = jax.tree.map(add, upper, _merge(cost, _LOWER))
        pelvis_motion = _solve_free_body(whole, _damping(upper, problem.waist_height))
        chest_motion, spine_angles = _advance(
            pelvis_motion, spine_screws, spine_responses, state.spine, spine
        )
    motion = _by_chain(chest_motion, pelvis_motion)
    _, angles = _advance(motion, screws, responses, state.chains, chains)
    frame = _spin(state.frame, pelvis_motion[:3])
    return _State(state.root + pelvis_motion[3:], frame, spine_angles, angles)


def _gather(layout: _Layout, objective: Objective, limits: Float[Array, "23 3 2"]) -> _Hinge:
    def of_angle(table: Array) -> Array:
        return table.reshape(MOVABLE.size, -1)[layout.angle]

    def vectors(table: Array | np.ndarray) -> Array:
        return jnp.swapaxes(jnp.asarray(table, objective.targets.dtype), 1, 2)

    lever = objective.bone_lengths[BONE_OF[layout.bone]]
    return _Hinge(
        axis=vectors(AXES.reshape(-1, 3, 1)[layout.angle]),
        low=of_angle(limits[..., 0] * MOVABLE),
        high=of_angle(limits[..., 1] * MOVABLE),
        preferred=of_angle(objective.preferred_angles),
        stiffness=of_angle(objective.stiffness),
        direction=vectors(REST_DIRECTIONS[layout.bone, :, None]),
        length=lever * layout.ends_joint[..., None],
        lever=lever,
        target=vectors(objective.targets[layout.bone]),
        weight=objective.weights[layout.bone] * layout.ends_joint[..., None],
    )


def _solve_tile(
    pose: Pose, objective: Objective, limits: Float[Array, "23 3 2"], steps: int, hold_torso: bool
) -> tuple[Pose, Positions]:
    pose, objective = jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), (pose, objective))
    spine = _gather(_SPINE, objective, limits)
    problem = _Problem(
        spine=spine._replace(weight=jnp.zeros_like(spine.weight)),
        chains=_gather(_CHAINS, objective, limits),
        base_targets=jnp.swapaxes(objective.targets[_BASES], 0, 1),
        base_weights=objective.weights[_BASES],
        waist_height=objective.bone_lengths[joints("spine_mid")],
    )
    flat = pose.angles.reshape(MOVABLE.size, -1)
    frame = jnp.swapaxes(pose.root_rotation, 0, 1)[:, :, None]
    state = _State(pose.root_position[:, None], frame, flat[_SPINE.angle], flat[_CHAINS.angle])
    state = jax.lax.fori_loop(0, steps, lambda _, s: _step(s, problem, hold_torso), state)
    slots = jnp.concatenate([state.spine[:, 0], state.chains.reshape(_CHAINS.angle.size, -1)])
    angles = jnp.where(MOVABLE[..., None], slots[_SLOT_OF_ANGLE].reshape(pose.angles.shape), 0.0)
    solved = Pose(state.root[:, 0], jnp.swapaxes(state.frame[:, :, 0], 0, 1), angles)
    placed = _place_body(state, problem)
    points = jnp.swapaxes(jnp.concatenate([placed.bases[None], placed.ends]) + state.root, 1, 2)
    positions = points.reshape(len(_POINTS), 3, -1)[_POINT_OF_JOINT]
    return jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), (solved, positions))


def descend(
    pose: Pose,
    objective: Objective,
    limits: Float[Array, "23 3 2"],
    steps: int,
    hold_torso: bool = False,
) -> tuple[Pose, Positions]:
    """The improved pose, and its joints' positions, which this layout gives almost for free."""
    solve = partial(_solve_tile, limits=limits, steps=steps, hold_torso=hold_torso)
    return map_tiles(solve, (pose, objective), pose.root_position.ndim - 1)


@dataclass(frozen=True)
class GaussNewton:
    """`steps` projected Gauss-Newton steps on all 41 freedoms at once."""

    steps: int = 6

    def __call__(
        self,
        pose: Pose,
        objective: Objective,
        limits: Float[Array, "23 3 2"],
        hold_torso: bool = False,
    ) -> Pose:
        return descend(pose, objective, limits, self.steps, hold_torso)[0]
