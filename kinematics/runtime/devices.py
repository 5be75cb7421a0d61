"""Spreads work over devices."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from kinematics.runtime.xla import compiling_for

Result = TypeVar("Result")
_AXIS = "devices"


def sharded(
    function: Callable[..., Any], axis: int = 0, devices: Sequence[Any] | None = None
) -> Callable[..., Any]:
    """Compiles `function(split, shared)` to run on each device's share of `split` along `axis`.

    The default is all local devices. `axis` must be a multiple of their number. The result can be
    called under `jit` and `grad`.
    """
    mesh = Mesh(np.array(devices or jax.local_devices()), (_AXIS,))
    split = PartitionSpec(*[None] * axis, _AXIS)
    specs = (split, PartitionSpec())

    @wraps(function)
    def on_each(*arguments: Any) -> Any:
        with compiling_for(mesh.devices[0].platform):
            return function(*arguments)

    return jax.jit(
        jax.shard_map(on_each, mesh=mesh, in_specs=specs, out_specs=split, check_vma=False)
    )


def replicated(values: Result, devices: Sequence[Any]) -> Result:
    """Puts what `sharded` calls share on the devices once, in place of on each call."""
    return jax.device_put(values, NamedSharding(Mesh(np.array(devices), (_AXIS,)), PartitionSpec()))
