"""The default solver: Gauss-Newton steps to come near, then Newton's until each frame converges.

Real joints never fit exactly, and a residual curves the cost as much as a limb's twist does.
Gauss-Newton leaves that curvature out, and so alone takes hundreds of steps for the last degrees.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from kinematics.model.skeleton import Pose
from kinematics.runtime.tiles import flatten_batch, map_tiles, tile_frames
from kinematics.solvers.articulated import Articulated
from kinematics.solvers.dense import Dense
from kinematics.solvers.implicit import as_minimum
from kinematics.solvers.problem import Frames, Problem, Solution, Status
from kinematics.solvers.steps import Stepper, StepRule

_GAUSS_NEWTON_STEPS = 2
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 5e-4, 1e-7, 1e6
_EASING, _STIFFENING = 8.0, 50.0
# A step that is damped by less than this is small because the minimum is near.
_SLIGHT_DAMPING = 1e-4
# The valleys are curved, so a step may raise the cost by this share, and by rounding, and stand.
_SLACK, _ROUNDING = 0.15, 1e-7
_RUNNING = -1


class _Search(NamedTuple):
    trial: Any
    accepted: Any
    least_cost: Float[Array, " frames"]
    damping: Float[Array, " frames"]
    steps: Int[Array, " frames"]
    status: Int[Array, " frames"]


def stepper_for(problem: Problem) -> Stepper:
    return Articulated(problem) if problem.is_local else Dense(problem)


def _choose(condition: Bool[Array, " frames"], yes: Any, no: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), yes, no)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class GaussNewton:
    """At most `steps` steps, until none changes anything by `tolerance` radians or metres.

    `dense` takes the plain solver even where the articulated one would serve.
    """

    steps: int = 100
    tolerance: float = 1e-3
    dense: bool = field(default=False, metadata={"static": True})

    def __post_init__(self) -> None:
        if any(isinstance(x, Real) and not float(x) >= 0 for x in (self.steps, self.tolerance)):
            raise ValueError(f"{self}: steps and tolerance cannot be negative")

    def __call__(self, start: Pose, problem: Problem) -> Solution:
        first, fixed = jax.lax.stop_gradient((start, problem))
        (first, frames), restore = flatten_batch((first, fixed.frames), len(problem.batch))
        zeros = jnp.zeros_like(frames.bone_lengths[:, 0])
        counts = zeros.astype(jnp.int32)
        search = _Search(
            first, first, zeros + jnp.inf, zeros + _FIRST_DAMPING, counts, counts + _RUNNING
        )

        def work(search: _Search, frames: Frames, left_running: Array | int) -> _Search:
            stepper = Dense(fixed.at(frames)) if self.dense else stepper_for(fixed.at(frames))
            search = jax.lax.while_loop(
                lambda search: (search.status == _RUNNING).sum() > left_running,
                lambda search: self._advance(stepper, search),
                search._replace(
                    trial=stepper.enter(search.trial), accepted=stepper.enter(search.accepted)
                ),
            )
            return search._replace(
                trial=stepper.leave(search.trial), accepted=stepper.leave(search.accepted)
            )

        # A dense step takes far more memory for each frame.
        size = tile_frames() // (1 if problem.is_local and not self.dense else 8)
        search = restore(_work_through(work, search, frames, size, problem.count))
        return Solution(as_minimum(search.trial, start, problem), search.status, search.steps)

    def _advance(self, stepper: Stepper, search: _Search) -> _Search:
        curvature = (search.steps >= _GAUSS_NEWTON_STEPS).astype(search.damping.dtype)
        stepped, progress = stepper.step(search.trial, StepRule(curvature, search.damping))
        is_finite = jnp.isfinite(progress.cost + progress.size)
        is_spent = search.steps >= self.steps
        is_accepted = is_finite & (
            progress.cost <= search.least_cost * (1 + _SLACK * ~is_spent) + _ROUNDING
        )
        is_still = (progress.size < self.tolerance) & (search.damping < _SLIGHT_DAMPING)
        status = jnp.where(is_accepted & is_still & progress.is_convex, Status.CONVERGED, _RUNNING)
        status = jnp.where(is_spent, Status.OUT_OF_STEPS, status)
        status = jnp.where(~is_finite & jnp.isinf(search.least_cost), Status.NOT_FINITE, status)
        accepted = _choose(is_accepted, search.trial, search.accepted)
        stiffer = jnp.maximum(search.damping, _SLIGHT_DAMPING) * _STIFFENING
        advanced = _Search(
            trial=_choose(is_accepted & ~is_spent, stepped, accepted),
            accepted=accepted,
            least_cost=jnp.where(
                is_accepted, jnp.minimum(progress.cost, search.least_cost), search.least_cost
            ),
            damping=jnp.where(is_accepted, search.damping / _EASING, stiffer).clip(
                _LEAST_DAMPING, _MOST_DAMPING
            ),
            steps=search.steps + ~is_spent,
            status=status.astype(jnp.int32),
        )
        return _choose(search.status == _RUNNING, advanced, search)


def _work_through(
    work: Callable[..., _Search], search: _Search, frames: Frames, size: int, real: Array | None
) -> _Search:
    """Frames wait in a ring. A tile's slow ones rejoin it, so that the rest never wait for them."""
    count = len(search.status)
    if count <= size:
        return work(search, frames, 0)
    places = jnp.arange(size)

    def take_tile(
        state: tuple[_Search, Array, Array, Array],
    ) -> tuple[_Search, Array, Array, Array]:
        search, ring, head, waiting = state
        taken = jnp.minimum(waiting, size)
        chosen = ring[(head + jnp.minimum(places, taken - 1)) % count]
        tile = work(
            *jax.tree.map(lambda x: x[chosen], (search, frames)),
            jnp.where(waiting > size, size // 3, 0),
        )
        search = jax.tree.map(lambda whole, part: whole.at[chosen].set(part), search, tile)
        again = (tile.status == _RUNNING) & (places < taken)
        ends = jnp.where(again, (head + waiting + again.cumsum() - 1) % count, count)
        return (
            search,
            ring.at[ends].set(chosen, mode="drop"),
            (head + taken) % count,
            waiting - taken + again.sum(),
        )

    start = (
        search,
        jnp.arange(count),
        jnp.array(0),
        jnp.array(count if real is None else real, int),
    )
    return jax.lax.while_loop(lambda state: state[3] > 0, take_tile, start)[0]


def take_steps(
    start: Pose, problem: Problem, steps: int, damping: Array | float
) -> tuple[Pose, Float[Array, "*batch joints 3"]]:
    """Plain Gauss-Newton steps, differentiated as they are, for a problem that keeps changing.

    It works on one tile, and also gives the joints' positions.
    """
    stepper = stepper_for(problem)
    rule = StepRule(None, damping * jnp.ones(1, start.angles.dtype))
    state = jax.lax.fori_loop(0, steps, lambda _, s: stepper.step(s, rule)[0], stepper.enter(start))
    return stepper.leave(state), stepper.positions(state)


def has_converged(pose: Pose, problem: Problem, tolerance: float) -> Bool[Array, " *batch"]:
    """Whether a Newton step from `pose` would be under `tolerance`."""

    def work(pose: Pose, frames: Frames) -> Array:
        stepper, one = stepper_for(problem.at(frames)), jnp.ones(1, pose.angles.dtype)
        _, progress = stepper.step(stepper.enter(pose), StepRule(one, _LEAST_DAMPING * one))
        return progress.is_convex & (progress.size < tolerance)

    return map_tiles(work, (pose, problem.frames), len(problem.batch), problem.count)
