"""Workarounds that let XLA make good CPU kernels of small scans and sums."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import count
from math import prod
from operator import add
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Jaxpr, JaxprEqn

_SHORT_SUM = 16


def kernel_scan(step: Callable[..., Any], start: Any, rows: Any, reverse: bool = False) -> Any:
    """`lax.scan`, for a step of elementwise operations and slices, as one kernel.

    Otherwise XLA (0.10, 0.11) launches each operation alone, and does not vectorise those that
    read a slice. It aborts on such a kernel if an argument goes unused, as one that it finds
    constant does. So barriers hide the arguments, and the kernel is made to read each one.
    Derivatives take the plain scan.
    """
    # Under `grad`, repeating a step is quicker than stacking all that it computes.
    scan = partial(
        jax.lax.scan, jax.checkpoint(step, prevent_cse=False), start, rows, reverse=reverse
    )
    closed, shapes = jax.make_jaxpr(scan, return_shape=True)()

    def plain(*arguments: Any) -> Any:
        return jax.core.eval_jaxpr(closed.jaxpr, arguments)

    @jax.jit
    def reading_all(*arguments: Any) -> Any:
        # Whole rows: the frames may lie on several devices, and a kernel cannot gather them.
        return plain(*arguments), [x[(0,) * (x.ndim - 1)] > 0 for x in arguments]

    def kernel(*arguments: Any) -> Any:
        results, read = reading_all(*jax.lax.optimization_barrier(arguments))
        read = set_xla_metadata(read, xla_cpu_small_call="true", inlineable="false")
        return [jax.lax.optimization_barrier((x, read))[0] for x in results]

    chosen = differentiated_as(plain, kernel) if all(x.size for x in closed.consts) else plain
    return jax.tree.unflatten(jax.tree.structure(shapes), chosen(*closed.consts))


def differentiated_as(plain: Callable[..., Any], fast: Callable[..., Any]) -> Callable[..., Any]:
    """Of two forms of one function, `fast`; but under `grad` or `jvp`, `plain`."""

    def jvp(primals: Any, tangents: Any) -> Any:
        leaves, structure = jax.tree.flatten(primals)
        zero = jax.custom_derivatives.SymbolicZero
        moving = {k: x for k, x in enumerate(jax.tree.leaves(tangents)) if type(x) is not zero}

        def of_moving(chosen: dict[int, Any]) -> Any:
            return plain(*jax.tree.unflatten(structure, map(chosen.get, count(), leaves)))

        return jax.jvp(of_moving, ({k: leaves[k] for k in moving},), (moving,))

    function = jax.custom_jvp(fast)
    function.defjvp(jvp, symbolic_zeros=True)
    return function


def with_short_sums_unrolled(jaxpr: Jaxpr) -> Jaxpr:
    """XLA (0.10, 0.11) hands a batch of three-term sums to a library that is 100 times slower."""

    def unrolled(step: JaxprEqn, *arguments: Any) -> Any:
        if inner := step.params.get("jaxpr"):
            return jax.core.eval_jaxpr(
                with_short_sums_unrolled(inner.jaxpr), inner.consts, *arguments
            )
        terms = jnp.moveaxis(arguments[0], axes := step.params["axes"], range(len(axes)))
        return reduce(add, terms.reshape(-1, *terms.shape[len(axes) :]))

    def terms(step: Any) -> int:
        return prod(step.invars[0].aval.shape[k] for k in step.params["axes"])

    def rewrite(step: JaxprEqn) -> JaxprEqn:
        name, types = step.primitive.name, [x.aval for x in step.invars]
        if name != "jit" and not (name == "reduce_sum" and 0 < terms(step) <= _SHORT_SUM):
            return step
        (call,) = jax.make_jaxpr(jax.jit(partial(unrolled, step)))(*types).eqns
        return call.replace(invars=step.invars, outvars=step.outvars)

    return jaxpr.replace(eqns=list(map(rewrite, jaxpr.eqns)))
