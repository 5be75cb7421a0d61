"""Averages along one recording's frames, on the host."""

from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d

from kinematics.recovery.observation import LONGEST_BRIDGED_GAP
from kinematics.recovery.statistics import FRAME_SECONDS

Times = Float[np.ndarray, " frames"]


def frame_seconds(times: Times) -> float:
    return float(np.median(np.diff(times))) if len(times) > 1 else FRAME_SECONDS


def longest_step(times: Times) -> float:
    """Frames that are more seconds apart have a pause between them."""
    return max(LONGEST_BRIDGED_GAP, 2 * frame_seconds(times))


def blurred(values: np.ndarray, seconds: float, times: Times) -> np.ndarray:
    """Along the first axis, by a Gaussian of that standard deviation."""
    return gaussian_filter1d(np.asarray(values, float), seconds / frame_seconds(times), axis=0)


def mean_nearby(values: np.ndarray, weights: Any, seconds: float, times: Times) -> np.ndarray:
    total, weight = (blurred(x, seconds, times) for x in (values * weights, weights))
    return total / (weight + 1e-9)
