"""Finite differences over frames that may be irregular or lost."""

from typing import Any

import numpy as np
from jaxtyping import Float

from kinematics.runtime.xla import array_library


def velocities(
    values: Float[Any, "*shape"],
    times: Float[Any, "*#batch frames"],
    axis: int = -3,
    longest_step: float = np.inf,
) -> Float[Any, "*shape"]:
    """The change of `values` per second, at each frame, with no smoothing.

    Between two neighbours it is the central difference, which is exact for a parabola at any
    spacing. Beside one it is one-sided. A lost (NaN) value, and one with no neighbour, gives NaN.

    Args:
        axis: The frames' axis. The default suits positions and angles: (..., frames, joints, 3).
        longest_step: Frames that are more seconds apart are no neighbours, nor are those whose
            time does not increase, as in padding.
    """
    xp = array_library(values, times)
    values, times = xp.asarray(values), array_library(times).asarray(times)
    if not -values.ndim <= axis < values.ndim:
        raise ValueError(f"values: shape {values.shape}, which has no axis {axis} for the frames")
    axis %= values.ndim
    leading = values.shape[: axis + 1]
    fits = all(a in (1, b) for a, b in zip(times.shape[::-1], leading[::-1], strict=False))
    if not (fits and times.ndim <= len(leading) and times.shape[-1:] == leading[-1:]):
        raise ValueError(
            f"times: shape {times.shape}; expected {leading} or {leading[-1:]}, "
            f"for values of shape {values.shape} with frames on axis {axis}"
        )
    # Subtracted before JAX rounds them to float32, in which a clock's date hides the steps.
    steps = times[..., 1:] - times[..., :-1]
    steps = steps.reshape(*steps.shape[:-1], *[1] * (values.ndim - axis - 1), steps.shape[-1])
    values = xp.moveaxis(values, axis, -1)
    known = xp.isfinite(values)
    linked = known[..., 1:] & known[..., :-1] & (steps > 0) & (steps <= longest_step)
    # NaN is kept out of the arithmetic, where it would spoil the gradient.
    steps = xp.where(linked, steps, 1.0)
    slopes = xp.diff(xp.where(known, values, 0.0)) / steps

    def both_sides(by_step: Any) -> Any:
        padded = xp.pad(xp.where(linked, by_step, 0.0), [(0, 0)] * (values.ndim - 1) + [(1, 1)])
        return padded[..., :-1] + padded[..., 1:]

    weights = both_sides(1 / steps)
    mean = both_sides(slopes / steps) / xp.where(weights > 0, weights, 1.0)
    return xp.moveaxis(xp.where(weights > 0, mean, np.nan), -1, axis)
