"""Keeps traced programs beside JAX's compilation cache, which spares compiling but not tracing."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax

_SEAL_BYTES = hashlib.sha256().digest_size


@cache
def source_digest(folder: Path) -> str:
    """Changes with a package's code and weights, so that nothing cached outlives what made it."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".py", ".npz"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def remembered(
    function: Callable[..., Any], arguments: tuple[Any, ...], devices: Sequence[Any], name: str
) -> Callable[..., Any]:
    """`function`, for arguments like these, giving its results' leaves. All else that it depends
    on must follow from this package's source, the devices and its `name`."""
    leaves, structure = jax.tree.flatten(arguments)

    def flat(*leaves: Any) -> list[Any]:
        return jax.tree.leaves(function(*jax.tree.unflatten(structure, leaves)))

    folder = jax.config.values["jax_compilation_cache_dir"]
    if not folder or "://" in folder or not jax.config.values["jax_enable_compilation_cache"]:
        return lambda *arguments: flat(*jax.tree.leaves(arguments))
    shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in leaves]
    versions = jax.__version__, source_digest(Path(__file__).parent), jax.enable_x64.value
    key = repr((devices[0].device_kind, len(devices), versions, structure, shapes))
    path, content = Path(folder, f"{name}-{hashlib.sha256(key.encode()).hexdigest()}-traced"), b""
    with suppress(OSError):
        content = path.read_bytes()
    seal, program = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
    if hashlib.sha256(program).digest() != seal:
        with jax.default_device(devices[0]):
            program = bytes(jax.export.export(jax.jit(flat))(*shapes).serialize())
        with suppress(OSError):  # A file that is cut short breaks its seal, and is made again.
            path.write_bytes(hashlib.sha256(program).digest() + program)
    exported = jax.export.deserialize(bytearray(program))
    return lambda *arguments: exported.call(*jax.tree.leaves(arguments))
