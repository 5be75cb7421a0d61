"""Sets JAX up for a command. Call it before anything computes."""

import atexit
import gc
import os
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

_MOST_CPU_DEVICES = 16
_UNREADABLE = r"Error reading persistent compilation cache entry for '(\w+)'"


def start_jax(device_per_core: bool) -> None:
    """Turns on the compilation cache, and says how many devices the CPU is.

    Recovery is many small loops, which use several cores best as separate devices. Training is
    large matrix products, which one device already spreads over the cores.
    """
    # Importing and tracing make millions of objects; the usual collections of them cost 0.5 s.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    import jax

    from bioskel.io.files import cache_folder
    from kinematics.runtime.workers import core_count

    if jax.config.values["jax_compilation_cache_dir"] is None:
        with suppress(OSError):  # A read-only home only costs compile time.
            (folder := cache_folder() / "compiled").mkdir(parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
            _heal_on_warning(folder)
    chosen = "JAX_NUM_CPU_DEVICES" in os.environ or "device_count" in os.getenv("XLA_FLAGS", "")
    if device_per_core and not chosen:
        with suppress(RuntimeError):  # Called from a program that has already started JAX.
            jax.config.update("jax_num_cpu_devices", min(core_count(), _MOST_CPU_DEVICES))


def _heal_on_warning(folder: Path) -> None:
    """Deletes a truncated entry of the compilation cache. JAX only warns of it and compiles again,
    in every run."""
    show = warnings.showwarning

    def heal(message: Warning | str, *arguments: Any, **options: Any) -> None:
        if not (program := re.match(_UNREADABLE, str(message))):
            return show(message, *arguments, **options)
        # The warning names the program, but not which of its entries.
        for entry in folder.glob(f"{program[1]}-*-cache"):
            with suppress(OSError):
                entry.unlink()

    warnings.showwarning = heal
