"""Lays pieces of any lengths into rows, and maps a function over those.

For concrete arrays, the rows of each call always have one shape, so one compiled program serves
every length. Under JAX's transformations, the batch's own shape is used.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Int

from kinematics.runtime.devices import replicated, sharded
from kinematics.runtime.programs import Program
from kinematics.runtime.xla import is_for_cpu

# Frames on each device in a call, but at least one row. Small work takes an accelerator's few.
_CPU_FRAMES, _FEW_FRAMES, _MANY_FRAMES = 1, 2048, 1 << 17
_CPU_FRAMES_TOGETHER = 2048
_OPEN_ROWS = 8


class Cells(NamedTuple):
    """What lies in each cell of the rows."""

    piece: Int[Any, "rows width"]
    place: Int[Any, "rows width"]
    """The frame's number within its piece; 0 in padding."""
    is_used: Bool[Any, "rows width"]


def _cells(piece: Any, firsts: Any, lengths: Any) -> Cells:
    place = np.arange(piece.size, dtype=np.int32).reshape(piece.shape) - firsts[piece]
    is_used = (place >= 0) & (place < lengths[piece])
    return Cells(piece, place * is_used, is_used)


class Traced(NamedTuple):
    """A row for each piece."""

    setup: Any

    def lay_out(self, lengths: Any, width: int, longest: int, align: int = 1) -> tuple[Cells, Any]:
        """The cells, and each piece's first one, which is a multiple of `align`."""
        width = -(-min(width, longest) // align) * align
        order = jnp.argsort(lengths == 0)
        firsts = width * jnp.argsort(order)
        piece = jnp.broadcast_to(order[:, None], (len(order), width))
        return _cells(piece, firsts, jnp.asarray(lengths)), firsts

    def map(self, function: Callable[..., Any], fill: Callable[..., Any], cells: Cells) -> Any:
        """`function(fill(cells), setup)`, for some rows at a time."""
        rows, width = cells.piece.shape
        groups = -(-rows * width // _CPU_FRAMES_TOGETHER) if is_for_cpu() else 1
        if groups == 1:
            return function(fill(cells), self.setup)
        size = -(-rows // groups)
        grouped = jax.tree.map(lambda x: jnp.resize(x, (groups, size, width)), cells)
        results = jax.lax.map(lambda group: function(fill(group), self.setup), grouped)
        return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), results)


@cache
def program_of(function: Callable[..., Any], devices: tuple[Any, ...]) -> Program:
    return Program(sharded(function, 0, devices), devices)


class Packed(NamedTuple):
    """Short pieces share a row."""

    setup: Any
    devices: Sequence[Any]

    def lay_out(self, lengths: Any, width: int, longest: int, align: int = 1) -> tuple[Cells, Any]:
        firsts, filled = np.zeros(len(lengths), int), [0]
        sizes = (-(-lengths // align) * align).tolist()
        for piece in (pieces := np.flatnonzero(lengths)).tolist():
            rows = range(max(len(filled) - _OPEN_ROWS, 0), len(filled))
            if (row := next((k for k in rows if filled[k] + sizes[piece] <= width), None)) is None:
                row = len(filled)
                filled.append(0)
            firsts[piece], filled[row] = row * width + filled[row], filled[row] + sizes[piece]
        latest = np.zeros(len(filled) * width, int)
        latest[firsts[pieces]] = firsts[pieces]
        owner = np.zeros_like(latest)
        owner[firsts[pieces]] = pieces
        by_cell = owner[np.maximum.accumulate(latest)].reshape(-1, width)
        return _cells(by_cell, firsts, lengths), firsts

    def map(self, function: Callable[..., Any], fill: Callable[..., Any], cells: Cells) -> Any:
        (count, width), frames = cells.piece.shape, _CPU_FRAMES
        if self.devices[0].platform != "cpu":
            is_small = count * width <= _FEW_FRAMES * len(self.devices)
            frames = _FEW_FRAMES if is_small else _MANY_FRAMES
        rows = max(frames // width, 1) * len(self.devices)
        program = program_of(function, tuple(self.devices))
        cells = jax.tree.map(lambda x: np.pad(x, ((0, -count % rows), (0, 0))), cells)
        # Calls return at once, so the next rows are filled while the devices work.
        with jax.enable_x64(False):
            setup = replicated(self.setup, self.devices)
            calls = [
                program(fill(some), setup, users_code=self.setup.has_users_code)
                for k in range(0, count, rows)
                for some in [Cells._make(x[k : k + rows] for x in cells)]
            ]
        return jax.tree.map(lambda *parts: np.concatenate(parts), *calls)


Runner = Traced | Packed
