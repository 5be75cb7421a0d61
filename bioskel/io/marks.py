"""How our own files keep what was not measured, and what was assumed, for reading back.

BVH and TRC have no place for a joint's state, so it is an extra last decimal of one of its numbers.
"""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from bioskel.data.assumptions import Assumptions

MEASURED, INFERRED, UNTRACKED = range(3)
NOTES_SUFFIX = ".bioskel.txt"
"""Of the file beside a BVH, which has no place for text either."""

_CONFIDENCE = np.array([1.0, 0.3, 0.0])
_OPENING_BYTES = 1 << 15


def joint_states(valid: np.ndarray, observed: np.ndarray) -> Int[np.ndarray, "..."]:
    return np.where(observed, np.where(valid, MEASURED, INFERRED), UNTRACKED)


def marked(values: np.ndarray, states: np.ndarray, decimals: int) -> Float[np.ndarray, "..."]:
    """Written with so many `decimals`, their last is the state.

    >>> [f"{x:.4f}" for x in marked(np.array([1.23456, -0.5]), np.array([INFERRED, UNTRACKED]), 4)]
    ['1.2351', '-0.5002']
    """
    return np.copysign(abs(values).round(decimals - 1) + states / 10**decimals, values)


def confidence_in(values: np.ndarray, decimals: int) -> Float[np.ndarray, "..."]:
    """Of `marked` values."""
    return confidence_of(np.rint(abs(np.nan_to_num(values)) * 10**decimals) % 10)


def confidence_of(states: np.ndarray) -> Float[np.ndarray, "..."]:
    """A digit that is no state comes from editing, and says nothing."""
    return _CONFIDENCE[np.where(states <= UNTRACKED, states, MEASURED).astype(int)]


def stored_assumptions(path: Path) -> Assumptions | None:
    """Those that a CSV, TRC, C3D or BVH file of ours states."""
    holder = path.with_suffix(NOTES_SUFFIX) if path.suffix.lower() == ".bvh" else path
    with suppress(FileNotFoundError), holder.open("rb") as file:
        if line := re.search(rb"tracker: [ !#-+\--~]+", file.read(_OPENING_BYTES)):
            return Assumptions.from_text(line[0].decode().strip())
    return None
