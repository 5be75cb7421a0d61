"""Users' costs as pytrees, so that `jit` and `grad` see the values that they close over.

`jax.closure_convert` would not do: it leaves concrete arrays in the program, which then compiles
again whenever one changes.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Jaxpr, Literal, Var
from jaxtyping import Array, Float

from kinematics.costs import AnyCost, PerAngle, PerFrame, PerJoint
from kinematics.model.skeleton import Pose, Skeleton
from kinematics.runtime.kernels import with_short_sums_unrolled


@dataclass(frozen=True)
class _Traced:
    """Equal for one function traced alike, so that its compiled solver is used again."""

    function: Hashable
    text: str
    jaxpr: Jaxpr = field(compare=False)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class OpenCost:
    """A cost on `joints`, on `angles` (joint and hinge), or with neither on the whole pose."""

    values: list[Any]
    numbers: list[Any]
    """Its plain Python numbers, which may then change without compiling."""
    traced: _Traced = field(metadata={"static": True})
    joints: tuple[int, ...] = field(default=(), metadata={"static": True})
    angles: tuple[tuple[int, int], ...] = field(default=(), metadata={"static": True})
    takes_rotation: bool = field(default=False, metadata={"static": True})

    def __call__(self, pose: Pose, positions: Array, rotations: Array, data: Any) -> Array:
        """One frame's residuals, with a row for each of its joints or angles if it has any."""
        if self.angles:
            return jax.vmap(self.local)(pose.angles[*np.array(self.angles, np.int32).T], data)
        if self.joints:
            placed = (positions, rotations) if self.takes_rotation else positions
            at = np.array(self.joints, np.int32)
            return jax.vmap(self.local)(jax.tree.map(lambda x: x[at], placed), data)
        return self._evaluate(pose, positions, data)

    def local(self, state: Any, data: Any) -> Float[Array, " residuals"]:
        """Of one joint or angle, with zero for each residual that missing data spoils."""
        gaps = [jnp.isnan(x).ravel() for x in jax.tree.leaves(data) if x.dtype.kind == "f"]
        if not gaps:
            return self._evaluate(state, data)
        # Masking alone would leave NaN in the gradient. Ones are safe to divide by.
        filled = self._evaluate(state, jax.tree.map(lambda x: jnp.where(x != x, 1, x), data))
        raw = jax.lax.stop_gradient(self._evaluate(state, data))
        # The second case is a function that masks NaN by itself.
        spoiled = jnp.isnan(raw) | ((raw == 0) & (filled != 0))
        missing = jnp.concatenate(gaps)
        return jnp.where(missing.all() | (missing.any() & spoiled), 0, filled)

    def _evaluate(self, *arguments: Any) -> Float[Array, " residuals"]:
        constants = self.values + jax.lax.stop_gradient(self.numbers)
        parts = jax.core.eval_jaxpr(self.traced.jaxpr, constants, *jax.tree.leaves(arguments))
        return jnp.concatenate([jnp.ravel(part) for part in parts])


def position_residuals(
    costs: Sequence[OpenCost], data: Sequence[Any], positions: Float[Array, "joints 3"]
) -> Float[Array, "joints residuals"]:
    """One frame's `per_joint` costs that take no rotation, at positions free of any body."""
    columns = [positions[:, :0]]
    for cost, own in zip(costs, data, strict=True):
        if cost.joints and not cost.takes_rotation:
            at = np.array(cost.joints, np.int32)
            rows = jax.vmap(cost.local)(positions[at], own)
            columns.append(jnp.zeros((len(positions), rows.shape[1]), rows.dtype).at[at].set(rows))
    return jnp.concatenate(columns, 1)


def open_costs(
    costs: Sequence[AnyCost], skeleton: Skeleton, batch: tuple[int, ...]
) -> tuple[tuple[OpenCost, ...], tuple[Any, ...]]:
    """Each cost, and its data, whose arrays start with the `batch` axes."""
    opened = [_open(cost, skeleton, batch) for cost in costs]
    return tuple(cost for cost, _ in opened), tuple(data for _, data in opened)


def _open(cost: AnyCost, skeleton: Skeleton, batch: tuple[int, ...]) -> tuple[OpenCost, Any]:
    tree, touched, meaning = skeleton.tree, dict[str, Any](), "the batch"
    vector, matrix, table = np.zeros(3), np.zeros((3, 3)), np.zeros((len(tree), 3))
    state: tuple[Any, ...] = (Pose._make([vector, matrix, table]), table)
    if isinstance(cost, PerJoint):
        joints = tuple(tree.joints(*cost.joints or tree.names).tolist())
        if len(set(joints)) < len(joints):
            raise ValueError(f"per_joint names a joint twice in {cost.joints}")
        touched = {"joints": joints, "takes_rotation": cost.rotation}
        state = (vector, matrix) if cost.rotation else (vector,)
        batch, meaning = (*batch, len(joints)), "the batch and its joints"
    elif isinstance(cost, PerAngle):
        touched = {"angles": tree.angles(*cost.angles or tree.angle_index)}
        state = (np.zeros(()),)
        batch, meaning = (*batch, len(touched["angles"])), "the batch and its angles"
    elif not isinstance(cost, PerFrame):
        cost = PerFrame(cost, ())

    def one_item(x: Any) -> jax.ShapeDtypeStruct:
        if x.shape[: len(batch)] != batch:
            raise ValueError(
                f"a cost's data has shape {x.shape}; it must start with {batch}, for {meaning}"
            )
        return jax.ShapeDtypeStruct(x.shape[len(batch) :], jax.dtypes.canonicalize_dtype(x.dtype))

    data = jax.tree.map(lambda x: x if isinstance(x, jax.Array) else np.asarray(x), cost.data)
    return OpenCost(*_trace(cost.function, *state, *jax.tree.map(one_item, data)), **touched), data


def _trace(function: Callable[..., Any], *arguments: Any) -> tuple[list[Any], list[Any], _Traced]:
    # A new function each time: JAX would remember what this one closed over before.
    trace = jax.make_jaxpr(lambda *arguments: function(*arguments))
    closed, key = trace(*arguments), function
    try:
        hash(function)
    except TypeError:  # A callable tuple or dataclass of arrays.
        key = trace
    numbers: dict[Var, Any] = {}

    def as_input(atom: Any) -> Any:
        kind = atom.aval
        if isinstance(atom, Literal) and jnp.issubdtype(kind.dtype, jnp.floating):
            numbers[variable := Var(kind)] = np.asarray(atom.val, kind.dtype)
            return variable
        return atom

    jaxpr = with_short_sums_unrolled(closed.jaxpr)
    steps = [step.replace(invars=list(map(as_input, step.invars))) for step in jaxpr.eqns]
    jaxpr = jaxpr.replace(constvars=[*jaxpr.constvars, *numbers], eqns=steps)
    return list(closed.consts), list(numbers.values()), _Traced(key, str(jaxpr), jaxpr)
