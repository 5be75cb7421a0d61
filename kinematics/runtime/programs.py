"""Compiles a function once for good: the executable is kept on disk for later runs.

JAX's own cache would have to be turned on for the user's whole process, and spares no tracing.
"""

import hashlib
import os
import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4

import jax
import jaxlib.version
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from numpy._core._multiarray_umath import __cpu_features__

from kinematics.runtime.forks import refuse_broken_fork
from kinematics.runtime.sources import KINEMATICS, source_digest
from kinematics.runtime.xla import compiler_options

_SEAL_BYTES = hashlib.sha256().digest_size
# Those of JAX's settings that change what is traced or compiled, or how it rounds.
_SETTINGS = (
    "jax_enable_x64",
    "jax_explicit_x64_dtypes",
    "jax_numpy_dtype_promotion",
    "jax_default_matmul_precision",
    "jax_disable_jit",
    "jax_use_shardy_partitioner",
    "jax_disable_most_optimizations",
)


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bioskel"
    return Path(os.environ.get("BIOSKEL_CACHE") or default)


def jax_state() -> tuple[object, ...]:
    """The loaded libraries' versions and JAX's settings, for the keys of caches."""
    versions = jax.__version__, jaxlib.version.__version__, np.__version__
    return *versions, *map(jax.config.values.get, _SETTINGS)


class Program:
    """`jax.jit(function)` for concrete arrays, compiled once for each kind of arguments.

    The function must belong to this package, whose source identifies it. If the arguments bring
    `users_code` with them, it is traced in each run, and known by what that gives.
    """

    def __init__(self, function: Callable[..., Any], devices: Sequence[Any] | None = None) -> None:
        self._function, self._devices = function, devices
        self._loaded: dict[Any, Callable[..., Any]] = {}
        self._compiling = Lock()

    def __call__(self, *arguments: Any, users_code: bool = False) -> Any:
        refuse_broken_fork()
        leaves, structure = jax.tree.flatten(arguments)
        leaves = [x if isinstance(x, jax.Array) else np.asarray(x) for x in leaves]
        if jax.config.values["jax_disable_jit"]:
            return self._function(*arguments)
        devices = tuple(self._devices or jax.device_put(np.int8(0)).devices())
        types = tuple(map(jax.typeof, leaves))
        with self._compiling:
            if (kind := (structure, types, devices, jax_state())) not in self._loaded:
                self._loaded[kind] = self._load(leaves, structure, devices, users_code)
        return self._loaded[kind](*leaves)

    def _load(
        self, leaves: list[Any], structure: Any, devices: tuple[Any, ...], users_code: bool
    ) -> Callable[..., Any]:
        def call(*leaves: Any) -> Any:
            return self._function(*jax.tree.unflatten(structure, leaves))

        # What JAX (0.10) takes from its own cache loses its code when stored again. So it gets a
        # name that it cannot find there.
        call.__name__ = name = f"{self._function.__name__}_{uuid4().hex}"
        flat = jax.jit(call, keep_unused=True)
        work = repr((structure, list(map(jax.typeof, leaves))))
        if lowered := flat.lower(*leaves) if users_code else None:
            work = lowered.as_text().replace(name, "")
        path = self._path(work, devices)
        if path and (stored := _read(path)):
            code, inputs, outputs = pickle.loads(stored)
            return deserialize_and_load(code, inputs, outputs, devices[0].client, devices)
        executable = (lowered or flat.lower(*leaves)).compile(compiler_options(devices[0].platform))
        # Tracing may have loaded a file that was edited meanwhile.
        if path and source_digest(KINEMATICS):
            # A user's cost may hold a callback, which cannot be stored.
            with suppress(OSError, ValueError, NotImplementedError, pickle.PicklingError):
                _write(path, pickle.dumps(serialize(executable)))
        return executable

    def _path(self, work: Any, devices: tuple[Any, ...]) -> Path | None:
        source, folder = source_digest(KINEMATICS), cache_folder() / "programs"
        if source is None or not jax.config.values["jax_enable_compilation_cache"]:
            return None
        machine = [(x.id, x.device_kind, x.client.platform_version) for x in devices]
        key = (source, work, jax_state(), machine, __cpu_features__, os.getenv("XLA_FLAGS"))
        return (
            folder / f"{self._function.__name__}-{hashlib.sha256(repr(key).encode()).hexdigest()}"
        )


def _read(path: Path) -> bytes | None:
    """None if the file is damaged. Loading it runs its code, so it must also be the user's own."""
    with suppress(OSError):
        content, is_own = path.read_bytes(), path.stat().st_uid == getattr(os, "getuid", int)()
        if is_own and hashlib.sha256(content[_SEAL_BYTES:]).digest() == content[:_SEAL_BYTES]:
            return content[_SEAL_BYTES:]
    return None


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(hashlib.sha256(content).digest() + content)
