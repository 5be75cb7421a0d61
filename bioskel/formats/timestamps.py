"""Recognises a time column and its unit."""

import re
from collections.abc import Iterable

import numpy as np

from bioskel.joint_names import plain

_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "microseconds"), 1e-6),
    "ns": 1e-9,
}
_TIME = re.compile(f"(?:timestamp|time|t|(?=seconds))({'|'.join(_SECONDS)})?")


def find_time_key(keys: Iterable[str]) -> str | None:
    return next((key for key in keys if _TIME.fullmatch(plain(key))), None)


def to_seconds(values: np.ndarray, key: str) -> np.ndarray:
    """By the unit in `key`, or else the one that gives between 2 and 2,000 frames a second."""
    match = _TIME.fullmatch(plain(key))
    if match and match[1]:
        return values * _SECONDS[match[1]]
    step = np.median(np.diff(values)) if len(values) > 1 else 0.0
    if step == 1:
        # Whole numbers in a row count frames; only --fps can say how long one is.
        return np.full(len(values), np.nan)
    return values * next((unit for unit in (1.0, 1e-3, 1e-6) if step * unit <= 0.5), 1e-9)
