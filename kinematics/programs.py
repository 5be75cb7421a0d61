"""Keeps traced programs beside JAX's compilation cache, which spares compiling but not tracing."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import jaxlib.version
import numpy as np

from kinematics.sources import KINEMATICS, source_digest

_SEAL_BYTES = hashlib.sha256().digest_size
# Those of JAX's settings that change what is traced or exported, or how it rounds.
_SETTINGS = (
    "jax_enable_x64",
    "jax_explicit_x64_dtypes",
    "jax_numpy_dtype_promotion",
    "jax_default_matmul_precision",
    "jax_disable_jit",
    "jax_use_shardy_partitioner",
    "jax_export_calling_convention_version",
)


def jax_state() -> tuple[object, ...]:
    """The loaded libraries' versions and JAX's settings, for the keys of caches."""
    versions = jax.__version__, jaxlib.version.__version__, np.__version__
    return *versions, *map(jax.config.values.get, _SETTINGS)


def remembered(
    function: Callable[..., Any], arguments: tuple[Any, ...], devices: Sequence[Any], name: str
) -> Callable[..., Any]:
    """`function`, for arguments like these, giving its results' leaves. All else that it depends
    on must follow from this package's source, the devices and its `name`."""
    leaves, structure = jax.tree.flatten(arguments)

    def flat(*leaves: Any) -> list[Any]:
        return jax.tree.leaves(function(*jax.tree.unflatten(structure, leaves)))

    folder = jax.config.values["jax_compilation_cache_dir"]
    is_on = folder and "://" not in folder and jax.config.values["jax_enable_compilation_cache"]
    if not is_on or (source := source_digest(KINEMATICS)) is None:
        return lambda *arguments: flat(*jax.tree.leaves(arguments))
    shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in leaves]
    key = repr((devices[0].device_kind, len(devices), source, jax_state(), structure, shapes))
    path, content = Path(folder, f"{name}-{hashlib.sha256(key.encode()).hexdigest()}-traced"), b""
    with suppress(OSError):
        content = path.read_bytes()
    seal, program = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
    if hashlib.sha256(program).digest() != seal:
        with jax.default_device(devices[0]):
            program = bytes(jax.export.export(jax.jit(flat))(*shapes).serialize())
        if source_digest(KINEMATICS):  # Tracing may have loaded a file that was edited meanwhile.
            with suppress(OSError):  # A file that is cut short breaks its seal, and is made again.
                path.write_bytes(hashlib.sha256(program).digest() + program)
    exported = jax.export.deserialize(bytearray(program))
    return lambda *arguments: exported.call(*jax.tree.leaves(arguments))
