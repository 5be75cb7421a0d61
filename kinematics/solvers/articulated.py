"""A Newton step in time linear in the joints, for point targets and angle springs.

A hinge's column of the Jacobian is its axis crossed with the lever arm (eq. 7), so the cost of
moving a subtree is one quadratic in six numbers. It is built from the extremities inwards, with
each hinge eliminated on the way, as in Featherstone's articulated-body algorithm. Neither a
Jacobian nor a Hessian is ever formed. `dense.py` takes the same step the plain way.
"""

from collections.abc import Callable
from functools import reduce
from operator import add
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kinematics.model.skeleton import Pose
from kinematics.runtime.xla import inner, product, sin_cos, stored
from kinematics.solvers import levels
from kinematics.solvers.levels import Lanes, Level, Matrices, Vectors, apply, columns, joined, skew
from kinematics.solvers.problem import Problem
from kinematics.solvers.steps import Caution, Progress, compliance, limited_turn, root_step

_EYE = np.eye(3, dtype=np.float32)[..., None, None]
_TURN, _SHIFT, _LOAD = slice(3), slice(3, 6), -1
_IS_LOAD = (np.arange(7) == 6)[:, None, None]
# From a torque, the skew matrix that it adds to the rows of a turn.
_TWIST = np.pad(levels.SKEW, ((0, 0), (0, 0), (0, 4), (0, 0), (0, 0)))


class _Hinges(NamedTuple):
    low: Lanes
    high: Lanes
    free: Lanes
    preferred: Lanes
    stiffness: Lanes


class _Quadratic(NamedTuple):
    """The cost of turning a subtree by t about its joint, and shifting it by s, is

        t' T t / 2 + t' C s + s' S s / 2 - torque' t - force' s

    and these are the rows of its normal equations, without the C' that symmetry implies.
    """

    turning: Float[Array, "3 7 joints frames"]
    """T, C and the torque, side by side."""
    shifting: Float[Array, "3 4 joints frames"]
    """S and the force."""


class _Response(NamedTuple):
    """Once its base has moved by t and s, a hinge's best turn is -give row . (t, s, -1)."""

    give: Lanes
    row: Float[Array, "7 joints frames"]


class _Placed(NamedTuple):
    bones: Vectors
    points: Vectors
    axes: list[Vectors]
    """Those of each level's hinges in turn."""


class _State(NamedTuple):
    root: Vectors
    frame: Matrices
    angles: Lanes


def _carry(cost: _Quadratic, bone: Vectors, lever: Matrices, caution: Caution) -> _Quadratic:
    """The same cost, about the bone's start instead of its end. `lever` is the bone's `skew`."""
    turning, shifting = cost.turning, stored(cost.shifting)
    carried = stored(turning[:, 3:] + product(lever, shifting))
    own = turning[:, _TURN] + product(lever, jnp.swapaxes(turning[:, _SHIFT], 0, 1))
    own -= product(carried[:, :3], lever)
    if caution.curvature is not None:
        # The end moves on an arc: pulled, a bone hangs like a pendulum, and pushed, it buckles.
        force = shifting[:, _LOAD]
        arc = (force[:, None] * bone + bone[:, None] * force) / 2
        own -= caution.curvature * (arc - stored(inner(force, bone)) * _EYE)
    return _Quadratic(stored(jnp.concatenate([own, carried], 1)), shifting)


def _eliminate(
    cost: _Quadratic, axis: Vectors, angle: Lanes, hinge: _Hinges, caution: Caution
) -> tuple[_Quadratic, _Response, Lanes]:
    """Minimises over one hinge's turn: a Schur complement. It also gives the pivot."""
    rows = cost.turning
    if caution.curvature is not None:
        # Turns do not commute, so a torque across the axis couples this hinge to those above it.
        rows -= caution.curvature / 2 * inner(_TWIST.astype(axis.dtype), rows[:, _LOAD])
    spring = hinge.stiffness * (hinge.preferred - angle)
    row = stored(inner(rows, axis[:, None]) + _IS_LOAD * spring)
    pivot = inner(axis, row[_TURN]) + hinge.stiffness
    give = stored(compliance(pivot, row[_LOAD], angle, hinge.low, hinge.high, caution) * hinge.free)
    rest = _Quadratic(
        stored(cost.turning - row[_TURN, None] * give * row),
        cost.shifting - row[_SHIFT, None] * give * row[3:],
    )
    return rest, _Response(give, row), (pivot + caution.damping) * give


def _spin(frame: Matrices, turn: Vectors) -> Matrices:
    """`rotations.from_small_turn`, applied to a frame's rows."""
    size = inner(turn, turn)
    change = stored((skew(turn) + (turn[:, None] * turn - size * _EYE) / 2) / (1 + size / 4))
    return frame + product(frame, jnp.swapaxes(change, 0, 1))


class Articulated:
    """A `Stepper`. It lays a tile's problem out once, for all its steps."""

    def __init__(self, problem: Problem) -> None:
        skeleton, real = problem.skeleton, problem.frames.bone_lengths.dtype
        lengths, points, springs, _ = jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), problem.frames)
        self._layout = layout = levels.layout_of(skeleton.tree)
        self._moves_root = 0 not in problem.held
        directions, axes, limits, free = (
            jnp.asarray(x, real)[..., None]
            for x in (skeleton.rest_directions, skeleton.axes, skeleton.limits, problem.free)
        )
        bones = (directions, skeleton.lengths_used(lengths.T).T, *points)
        self._problem = problem
        self._directions, self._lengths, self._targets, self._weights = stored(
            [layout.by_joint(x) for x in bones]
        )
        self._axes = stored((layout.by_hinge(axes), skew(layout.by_hinge(axes))))
        hinges = (limits[:, :, 0], limits[:, :, 1], free, *springs)
        self._hinges = stored(_Hinges._make(map(layout.by_hinge, hinges)))

    def enter(self, pose: Pose) -> _State:
        root, frame, angles = (jnp.moveaxis(x, 0, -1) for x in pose)
        frame = jnp.swapaxes(frame, 0, 1)[:, :, None]
        return stored(_State(root[:, None], frame, self._layout.by_hinge(angles)))

    def leave(self, state: _State) -> Pose:
        angles = self._layout.angles(state.angles)
        return Pose(state.root[:, 0].T, jnp.transpose(state.frame[:, :, 0]), angles)

    def positions(self, state: _State) -> Float[Array, "frames joints 3"]:
        return self._layout.points(self._place(state).points + state.root)

    def _place(self, state: _State) -> _Placed:
        """Forward kinematics, measured from the root so that float32 loses nothing far away."""
        origin, turns = jnp.zeros_like(state.root), (*self._axes, *stored(sin_cos(state.angles)))
        points, axes = [origin], []

        def walk(level: Level, parents: tuple[Matrices, Vectors]) -> tuple[Matrices, Vectors]:
            frame, start = parents
            length, direction = columns((self._lengths, self._directions), level.joints)
            points.append(stored(start + length * inner(frame, direction)))
            for hinge in level.hinges:
                frame, axis = levels.turned(frame, *columns(turns, hinge))
                axes.append(axis)
            return frame, points[-1]

        levels.outwards(self._layout, (state.frame, origin), walk)
        ends = joined(points, origin)
        return _Placed(stored(ends - ends[:, self._layout.parents]), ends, axes)

    def step(self, state: _State, caution: Caution) -> tuple[_State, Progress]:
        (bones, points, axes), layout = self._place(state), self._layout
        levers, miss = stored(skew(bones)), stored(self._targets - state.root - points)
        pulls = stored(inner(self._weights, miss[:, None]))
        total, all_weights = inner(pulls, miss), self._weights
        for own, data in zip(self._problem.costs, self._problem.frames.data, strict=True):
            at = layout.joints.argsort()[list(own.joints)].astype(np.int32)
            places = (points + state.root)[:, at].T
            r = jax.vmap(jax.vmap(own.local))(places, data).T
            j = jnp.transpose(jax.vmap(jax.vmap(jax.jacfwd(own.local)))(places, data), (2, 3, 1, 0))
            total = total.at[at].add(inner(r, r))
            pulls = pulls.at[:, at].add(-inner(j, r))
            all_weights = all_weights.at[:, :, at].add(inner(j[:, None], j[:, :, None]))
        carried: dict[int, _Quadratic] = {}
        responses, pivots = list[_Response](), list[Lanes]()
        for number, level in reversed(list(enumerate(layout.levels))):
            weights, pull = columns((all_weights, pulls), level.joints)
            own = jnp.concatenate([weights, pull[:, None]], 1)
            below = levels.sum_of_children(carried, level)
            below = below or _Quadratic(jnp.zeros((3, 7, *own.shape[2:]), own.dtype), 0 * own)
            cost = below._replace(shifting=below.shifting + own)
            for hinge in reversed(level.hinges):
                angle, limits = columns((state.angles, self._hinges), hinge)
                cost, response, pivot = _eliminate(
                    cost, axes[-1 - len(responses)], angle, limits, caution
                )
                responses.append(response)
                pivots.append(pivot)
            if number:
                bone, lever = columns((bones, levers), level.joints)
                carried[number] = _carry(cost, bone, lever, caution)
        motion, pivot = _solve_root(cost, caution)
        motion, moved = stored(motion * self._moves_root), list[Lanes]()

        def walk(level: Level, motion: tuple[Vectors, Vectors]) -> tuple[Vectors, Vectors]:
            turn, shift = motion
            shift = stored(shift - apply(columns(levers, level.joints), turn))
            for hinge in level.hinges:
                angle, (low, high, *_) = columns((state.angles, self._hinges), hinge)
                (give, row), axis = responses.pop(), axes[len(moved)]
                wanted = give * (row[_LOAD] - inner(row[_TURN], turn) - inner(row[_SHIFT], shift))
                moved.append(stored(limited_turn(angle, wanted, low, high, caution)))
                turn = stored(turn + axis * (moved[-1] - angle))
            return turn, shift

        shift, turn = motion[:3, None], motion[3:, None]
        levels.outwards(layout, (turn, shift), walk)
        angles = joined(moved, state.angles)
        springs = self._hinges.stiffness * (state.angles - self._hinges.preferred) ** 2
        progress = Progress(
            _over(add, total, springs) / 2,
            _over(jnp.maximum, abs(motion), abs(angles - state.angles)),
            _over(jnp.minimum, joined([pivot[None], *pivots], pivot)) >= 0,
        )
        return _State(state.root + shift, _spin(state.frame, turn), angles), progress


def _over(join: Callable[[Array, Array], Array], *values: Lanes) -> Float[Array, " frames"]:
    return stored(reduce(join, (row for x in values for row in stored(x))))


def _solve_root(cost: _Quadratic, caution: Caution) -> tuple[Float[Array, "6 frames"], Array]:
    turning, shifting = (x[:, :, 0] for x in cost)
    by_shift = [shifting[:, :3], jnp.swapaxes(turning[:, _SHIFT], 0, 1), shifting[:, 3:]]
    by_turn = [turning[:, _SHIFT], turning[:, _TURN], turning[:, 6:]]
    return root_step(jnp.concatenate([jnp.concatenate(x, 1) for x in (by_shift, by_turn)]), caution)
