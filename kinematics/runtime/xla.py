"""Every workaround for XLA, each with the version that needs it."""

from collections.abc import Sequence
from functools import partial, reduce
from math import factorial
from operator import add
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import get_opaque_trace_state
from jaxtyping import Array, Float

Result = TypeVar("Result")

compiling_for = jax.make_user_context(None)
"""`with compiling_for("gpu")` gives what is traced inside the forms that suit that platform."""


def is_for_cpu() -> bool:
    chosen = compiling_for.value or jax.config.values["jax_default_device"]
    return getattr(chosen, "platform", chosen or jax.default_backend()) == "cpu"


def repeatable(platform: str) -> dict[str, bool]:
    """Compiler options. A GPU would time its kernels to choose them, and add up in any order."""
    return {"xla_gpu_deterministic_ops": True} if platform == "gpu" else {}


def compiler_options(platform: str) -> dict[str, Any]:
    """For our own programs."""
    if platform != "cpu":
        return repeatable(platform)
    # Their kernels are too small to gain from several threads.
    options = {
        "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
        "xla_cpu_multi_thread_eigen": False,
        "xla_cpu_parallel_codegen_split_count": 2,
    }
    if jax.__version_info__ >= (0, 11):
        return options
    # The older emitters, which JAX 0.11 lacks, take a third off compiling and a tenth off speed.
    return options | {"xla_cpu_use_fusion_emitters": False}


def is_eager() -> bool:
    """Whether no `jit`, `vmap` or `grad` is at work, not even on what a function closes over."""
    state = get_opaque_trace_state()
    with jax.core.eval_context():
        return state == get_opaque_trace_state()


def array_library(*values: Any) -> Any:
    """NumPy unless a value is JAX's, which would compile anew for each length of clip."""
    is_plain = all(type(value) is np.ndarray for value in values)
    has_jax = not is_plain and any(isinstance(x, jax.Array) for x in jax.tree.leaves(values))
    return jnp if has_jax else np


def ramp(value: Any, start: Any, end: Any) -> Any:
    """0 up to `start`, and 1 from `end`."""
    return array_library(value, start).clip((value - start) / (end - start), 0, 1)


def sum_of_products(a: Any, b: Any, axis: int) -> Any:
    """`(a * b).sum(axis)` for a short axis. XLA's CPU reductions do not fuse (0.10, 0.11)."""
    return (_unrolled if array_library(a, b) is np else _unrolled_for_jax)(a, b, axis)


def _unrolled(a: Any, b: Any, axis: int) -> Any:
    def term(k: int) -> Any:
        index = (..., k, *[slice(None)] * ~axis)
        return a[index] * b[index]

    return reduce(add, map(term, range(a.shape[axis])))


_unrolled_for_jax = jax.custom_jvp(jax.jit(_unrolled, static_argnums=2), nondiff_argnums=(2,))


@partial(_unrolled_for_jax.defjvp, symbolic_zeros=True)
def _product_rule(axis: int, primals: Any, tangents: Any) -> Any:
    """A plain sum, since the transpose of each slice would be a kernel to compile."""
    pairs = zip(tangents, primals[::-1], strict=True)
    terms = [x * y for x, y in pairs if not isinstance(x, jax.custom_derivatives.SymbolicZero)]
    return _unrolled_for_jax(*primals, axis), reduce(add, terms).sum(axis)


def inner(a: Array | np.ndarray, b: Array) -> Array:
    """Contracts the first axes, unrolled as `sum_of_products` is."""
    return reduce(add, (a[k] * b[k] for k in range(len(a))))


def product(a: Array, b: Array) -> Array:
    """Of matrices on the first two axes."""
    return inner(jnp.swapaxes(a, 0, 1)[:, :, None], b[:, None])


def adjugate(matrix: Float[Array, "3 3 *batch"]) -> tuple[Array, Array]:
    """Of a symmetric matrix, with its determinant. A stored program cannot call LAPACK."""
    rows = [jnp.cross(matrix[k - 2], matrix[k - 1], axis=0) for k in range(3)]
    return jnp.stack(rows), inner(matrix[0], rows[0])


def stored(values: Result) -> Result:
    """Makes XLA compute `values` once. For a CPU it would copy their formula into each reader."""
    if not is_for_cpu():
        return values
    if jax.__version_info__ >= (0, 11):
        return jax.tree.map(jax.lax.optimization_barrier, values)
    return jax.tree.map(lambda x: _as_costly(x) if x.dtype.kind == "f" else x, values)


@jax.custom_jvp
@jax.jit
def _as_costly(values: Array) -> Array:
    """JAX 0.10 drops barriers too early, but never copies a division. LLVM then drops this one."""
    bits = jax.lax.bitcast_convert_type(values, f"int{8 * values.dtype.itemsize}")
    return values / ((bits | 1) & 1).astype(values.dtype)


_as_costly.defjvps(lambda tangent, *_: tangent)


def _polynomial(coefficients: Sequence[float], x: Array) -> Array:
    return reduce(
        lambda total, c: total * x + c, coefficients[-2::-1], jnp.full_like(x, coefficients[-1])
    )


_SINE = [(-1) ** k / factorial(2 * k + 1) for k in range(7)]
_COSINE = [(-1) ** k / factorial(2 * k) for k in range(7)]
_ARCTANGENT = [(-1) ** k / (2 * k + 1) for k in range(7)]


@jax.custom_jvp
def sin_cos(angle: Float[Array, " *b"]) -> tuple[Float[Array, " *b"], Float[Array, " *b"]]:
    """On a CPU, XLA (0.10, 0.11) calls libm for each element, 15 times slower than these series."""
    if angle.dtype != jnp.float32:
        return jnp.sin(angle), jnp.cos(angle)
    half_turns = jnp.round(angle / np.pi)
    x, sign = angle - np.pi * half_turns, 1 - 2 * (half_turns - 2 * jnp.floor(half_turns / 2))
    return sign * x * _polynomial(_SINE, x * x), sign * _polynomial(_COSINE, x * x)


@sin_cos.defjvp
def _turn_sin_cos(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Any, Any]:
    sin, cos = sin_cos(primals[0])
    return (sin, cos), (cos * tangents[0], -sin * tangents[0])


def arctan2(y: Float[Array, " *b"], x: Float[Array, " *b"]) -> Float[Array, " *b"]:
    """To 1e-6, for the same reason as `sin_cos`. It is zero, and smooth, at the origin."""
    # Each bisection halves the angle, which brings it into the series' reach.
    along, across = jnp.abs(x), y
    for _ in range(2):
        along += jnp.sqrt(along**2 + across**2 + 1e-18)
    angle = 4 * across / along * _polynomial(_ARCTANGENT, (across / along) ** 2)
    return jnp.where(x < 0, jnp.where(y < 0, -np.pi, np.pi) - angle, angle)
