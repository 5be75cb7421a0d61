"""Anatomically valid motion and action labels from noisy 3D skeletons."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bioskel.analysis.quality import assess  # noqa: F401
    from bioskel.api import (  # noqa: F401
        embed,
        encode,
        evaluate,
        export,
        fuse,
        predict,
        read,
        recover,
        report,
        save,
        train,
        view,
    )
    from bioskel.data.layouts import LAYOUTS  # noqa: F401
    from bioskel.data.recording import Recording  # noqa: F401
    from bioskel.data.recovered import Recovered  # noqa: F401
    from bioskel.datasets import Clips  # noqa: F401
    from bioskel.errors import InputError  # noqa: F401
    from bioskel.io.recovered_file import load_recovered  # noqa: F401

__version__ = "0.2.0"

# This package's snapshot for `kinematics.runtime.sources`, which cannot be imported without JAX.
_FILES_AT_IMPORT = {path: path.stat() for path in Path(__file__).parent.rglob("[!.]*.py")}

# Loaded on first use, so that the command's --help does not wait for JAX.
_HOMES = {
    **dict.fromkeys(("read", "recover", "fuse", "report", "save", "encode", "view"), "api"),
    **dict.fromkeys(("train", "evaluate", "predict", "embed", "export"), "api"),
    "Clips": "datasets",
    "InputError": "errors",
    "LAYOUTS": "data.layouts",
    "assess": "analysis.quality",
    "Recording": "data.recording",
    "Recovered": "data.recovered",
    "load_recovered": "io.recovered_file",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"bioskel has no {name!r}; it has {', '.join(_HOMES)}")
    return getattr(import_module(f"bioskel.{_HOMES[name]}"), name)
