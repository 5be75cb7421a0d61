"""A Newton step in time linear in the joints, for costs on single joints and angles.

A hinge's column of the Jacobian is its axis crossed with the lever arm (eq. 7), so the cost of
moving a subtree is one quadratic in six numbers. It is built from the extremities inwards, with
each hinge eliminated on the way, as in Featherstone's articulated-body algorithm. Neither a
Jacobian nor a Hessian is ever formed. `dense.py` takes the same step the plain way.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kinematics.model.forward import LEVI_CIVITA, Geometry, Placed, place_links, skew
from kinematics.model.links import Matrices, Scalars, Vectors, links_of
from kinematics.model.rotations import compose, from_small_turn
from kinematics.model.skeleton import Pose
from kinematics.runtime.xla import inner, product, stored
from kinematics.solvers.closures import OpenCost
from kinematics.solvers.problem import Problem
from kinematics.solvers.steps import Progress, StepRule, hinge_compliance, limited_turn, root_step

_EYE = np.eye(3, dtype=np.float32)[..., None]
_TURN, _SHIFT, _LOAD = slice(3), slice(3, 6), -1
_IS_LOAD = (np.arange(7) == 6)[:, None]
# From a torque, the skew matrix that it adds to the rows of a turn.
_TWIST = np.pad(LEVI_CIVITA, ((0, 0), (0, 0), (0, 4), (0, 0)))


class _Quadratic(NamedTuple):
    """The cost of turning a subtree by t about its joint, and shifting it by s, is

        t' T t / 2 + t' C s + s' S s / 2 - torque' t - force' s

    and these are the rows of its normal equations, without the C' that symmetry implies.
    """

    turning: Float[Array, "3 7 frames"]
    """T, C and the torque, side by side."""
    shifting: Float[Array, "3 4 frames"]
    """S and the force."""


class _Hinge(NamedTuple):
    axis: Vectors
    angle: Scalars
    low: Scalars
    high: Scalars
    is_free: Scalars


class _Response(NamedTuple):
    """Once its base has moved by t and s, a hinge's best turn is -compliance row . (t, s, -1)."""

    compliance: Scalars
    row: Float[Array, "7 frames"]
    pivot: Scalars
    """Negative where the cost curves downwards."""


class _State(NamedTuple):
    root: Vectors
    basis: Matrices
    angles: Scalars


class Articulated:
    """A `Stepper`. It lays a tile's problem out by link once, for all its steps."""

    def __init__(self, problem: Problem) -> None:
        skeleton, (lengths, points, springs, _) = problem.skeleton, problem.frames
        self._problem, self._links = problem, (links := links_of(skeleton.tree))
        self._geometry = Geometry.of(skeleton, lengths)
        self._points = [links.from_joints(jnp.moveaxis(x, 0, -1)) for x in points]
        self._springs = [links.from_angles(jnp.moveaxis(x, 0, -1)) for x in springs]
        bounds = *jnp.moveaxis(skeleton.limits, -1, 0), problem.free
        self._bounds = [links.from_angles(jnp.asarray(x, lengths.dtype)) for x in bounds]

    def enter(self, pose: Pose) -> _State:
        angles = self._links.from_angles(jnp.moveaxis(pose.angles, 0, -1))
        return stored(_State(pose.root_position.T, pose.root_rotation.T, angles))

    def leave(self, state: _State) -> Pose:
        return Pose(state.root.T, state.basis.T, self._links.to_angles(state.angles))

    def positions(self, state: _State) -> Float[Array, "frames joints 3"]:
        placed = place_links(self._links, self._geometry, state.basis, state.angles)
        return self._links.to_joints(placed.position) + state.root.T[:, None]

    def step(self, state: _State, rule: StepRule) -> tuple[_State, Progress]:
        placed = place_links(self._links, self._geometry, state.basis, state.angles)
        hinges = _Hinge(placed.axis, state.angles, *self._bounds)
        cost, whole, responses = self._factor(state, placed, hinges, rule)
        motion, pivot = _solve_root(whole, rule)
        motion = stored(motion * (0 not in self._problem.held))
        shift, turn = motion[:3], motion[3:]
        inputs = responses, hinges, placed.bone
        angles = self._links.outwards(partial(_substitute, rule), (turn, shift), inputs)
        size = jnp.maximum(abs(motion).max(0), stored(abs(angles - state.angles)).max(0))
        progress = Progress(cost, size, jnp.minimum(pivot, responses.pivot.min(0)) >= 0)
        return _State(state.root + shift, _spin(state.basis, turn), angles), progress

    def _factor(
        self, state: _State, placed: Placed, hinges: _Hinge, rule: StepRule
    ) -> tuple[Scalars, _Quadratic, _Response]:
        """The cost, its quadratic in the root's motion, and how each hinge responds."""

        def visit(below: tuple[Scalars, _Quadratic], link: Any) -> tuple[Any, _Response]:
            cost, (turning, shifting) = below
            position, bone, hinge, (target, weight), (preferred, stiffness), users = link
            miss, stretch = stored(target - state.root - position), preferred - hinge.angle
            force, torque = stored(inner(weight, miss[:, None])), stiffness * stretch
            cost += (inner(force, miss) + torque * stretch) / 2
            shifting += jnp.concatenate([weight, force[:, None]], 1)
            for rows in users:
                if len(rows) == 1:
                    stiffness, torque = stiffness + rows[0, 0], torque + rows[0, 1]
                else:
                    shifting += rows[-3:, -4:]
                    turning += rows[_TURN] if len(rows) == 6 else 0
            subtree = _Quadratic(turning, stored(shifting))
            rest, response = _eliminate(subtree, hinge, stiffness, torque, rule)
            return (cost, _carry(rest, bone, rule)), response

        costs = zip(self._problem.costs, self._problem.frames.data, strict=True)
        users = [self._linearise(cost, data, state, placed) for cost, data in costs]
        own = self._points, self._springs, [rows for _, rows in users]
        zero = jnp.zeros_like(state.root[0])
        nothing = zero, _Quadratic(*(jnp.broadcast_to(zero, (3, k, len(zero))) for k in (7, 4)))
        (cost, whole), responses = self._links.inwards(
            visit, nothing, (placed.position, placed.bone, hinges, *own)
        )
        return sum((value for value, _ in users), cost), whole, responses

    def _linearise(
        self, cost: OpenCost, data: Any, state: _State, placed: Placed
    ) -> tuple[Scalars, Float[Array, "links freedoms columns frames"]]:
        """A user's cost, and its normal equations in an angle, a shift, or a turn and a shift."""
        where: Any
        if cost.angles:
            at, freedoms = self._links.of_angle[*np.transpose(cost.angles)], 1
            where = state.angles[at].T
        else:
            at, freedoms = self._links.of_joint[list(cost.joints)], 3 + 3 * cost.takes_rotation
            where = jnp.moveaxis(placed.position[at] + state.root, -1, 0)
            if cost.takes_rotation:
                where = where, jnp.moveaxis(placed.basis[at], -1, 0).mT

        def residuals(where: Any, data: Any, change: Array) -> Array:
            if cost.takes_rotation:
                turned = compose(from_small_turn(change[_TURN]), where[1])
                return cost.local((where[0] + change[_SHIFT], turned), data)
            return cost.local(where + change.reshape(where.shape), data)

        def columns(where: Any, data: Any) -> Array:
            return _augmented_jacobian(partial(residuals, where, data), freedoms, state.root.dtype)

        system = stored(jax.vmap(jax.vmap(columns))(where, data).T)
        rows = jnp.moveaxis(inner(system[:, :-1, None], system[:, None]), 2, 0)
        return inner(system[:, -1], system[:, -1]).sum(0) / 2, self._links.spread(rows, at)


def _augmented_jacobian(
    residuals: Callable[[Array], Array], freedoms: int, real: Any
) -> Float[Array, "columns residuals"]:
    """The Jacobian's columns at zero, and then minus the residuals."""
    values, derivative = jax.linearize(residuals, jnp.zeros(freedoms, real))
    return jnp.stack([*map(derivative, np.eye(freedoms, dtype=real)), -values])


def _eliminate(
    cost: _Quadratic, hinge: _Hinge, stiffness: Scalars, torque: Scalars, rule: StepRule
) -> tuple[_Quadratic, _Response]:
    """Minimises over the turn of one hinge, with its own spring: a Schur complement."""
    rows = cost.turning
    if rule.curvature is not None:
        # Turns do not commute, so a torque across the axis couples this hinge to those above it.
        rows -= rule.curvature / 2 * inner(_TWIST.astype(rows.dtype), rows[:, _LOAD])
    row = stored(inner(rows, hinge.axis[:, None]) + _IS_LOAD * torque)
    pivot = inner(hinge.axis, row[_TURN]) + stiffness
    compliance = hinge_compliance(pivot, row[_LOAD], hinge.angle, hinge.low, hinge.high, rule)
    compliance = stored(compliance * hinge.is_free)
    rest = _Quadratic(
        stored(cost.turning - row[_TURN, None] * compliance * row),
        stored(cost.shifting - row[_SHIFT, None] * compliance * row[3:]),
    )
    return rest, _Response(compliance, row, (pivot + rule.damping) * compliance)


def _carry(cost: _Quadratic, bone: Vectors, rule: StepRule) -> _Quadratic:
    """The same cost, about the bone's start instead of its end."""
    (turning, shifting), lever = cost, stored(skew(bone))
    carried = stored(turning[:, 3:] + product(lever, shifting))
    own = turning[:, _TURN] + product(lever, jnp.swapaxes(turning[:, _SHIFT], 0, 1))
    own -= product(carried[:, :3], lever)
    if rule.curvature is not None:
        # The end moves on an arc: pulled, a bone hangs like a pendulum, and pushed, it buckles.
        force = shifting[:, _LOAD]
        arc = (force[:, None] * bone + bone[:, None] * force) / 2
        own -= rule.curvature * (arc - stored(inner(force, bone)) * _EYE)
    return _Quadratic(jnp.concatenate([own, carried], 1), shifting)


def _solve_root(cost: _Quadratic, rule: StepRule) -> tuple[Float[Array, "6 frames"], Scalars]:
    turning, shifting = cost
    by_shift = [shifting[:, :3], jnp.swapaxes(turning[:, _SHIFT], 0, 1), shifting[:, 3:]]
    by_turn = [turning[:, _SHIFT], turning[:, _TURN], turning[:, 6:]]
    return root_step(jnp.concatenate([jnp.concatenate(x, 1) for x in (by_shift, by_turn)]), rule)


def _substitute(rule: StepRule, parent: tuple[Vectors, Vectors], link: Any) -> tuple[Any, Scalars]:
    """A link's turn and shift, and its hinge's new angle, once its parent's are known."""
    (turn, shift), ((compliance, row, _), hinge, bone) = parent, link
    shift = stored(shift + inner(stored(skew(bone)), turn[:, None]))
    wanted = compliance * (row[_LOAD] - inner(row[_TURN], turn) - inner(row[_SHIFT], shift))
    angle = stored(limited_turn(hinge.angle, wanted, hinge.low, hinge.high, rule))
    return (turn + hinge.axis * (angle - hinge.angle), shift), angle


def _spin(basis: Matrices, turn: Vectors) -> Matrices:
    """`rotations.from_small_turn`, applied to a basis's rows."""
    size = inner(turn, turn)
    change = stored((skew(turn) + (turn[:, None] * turn - size * _EYE) / 2) / (1 + size / 4))
    return basis + product(basis, jnp.swapaxes(change, 0, 1))
