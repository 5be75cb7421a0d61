"""Spreads independent work over devices."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec

AXIS = "devices"
# JAX 0.10's newer CPU code generator leaves the solver's loops scalar, at a third of the speed.
_OLD_JAX = jax.__version_info__ < (0, 11)
COMPILER_OPTIONS = {"xla_cpu_use_fusion_emitters": False} if _OLD_JAX else {}


def sharded(
    function: Callable[..., Any], axis: int = 0, devices: Sequence[Any] | None = None
) -> Callable[..., Any]:
    """Compiles `function(split, shared)` to run on each device's share of `split` along `axis`.

    The default is all local devices. `axis` must be a multiple of their number.
    """
    mesh = Mesh(np.array(devices or jax.local_devices()), (AXIS,))
    split = PartitionSpec(*[None] * axis, AXIS)
    mapped = jax.shard_map(
        function, mesh=mesh, in_specs=(split, PartitionSpec()), out_specs=split, check_vma=False
    )
    return jax.jit(mapped, compiler_options=COMPILER_OPTIONS)
