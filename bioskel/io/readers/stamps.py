"""Recognises columns of times and of frame numbers by their names, and reads written times."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from bioskel.data.joint_names import plain
from bioskel.io.clock import Clock

_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nsec", "nanos", "nanoseconds"), 1e-9),
    "100ns": 1e-7,
}
_UNIT = f"(?:in)?({'|'.join(_SECONDS)})?"
_TIME = re.compile(f"(?:timestamp|time|t|(?=seconds)){_UNIT}")
# These may hold something else, such as how long a frame took, so they count only if they rise.
_LIKELY_TIME = re.compile(f".*?(?:timestamp|time|timecode|elapsed|ticks|date|clock|^(?=.)){_UNIT}")
_FRAME = re.compile("frames?(id|index|idx|number|num|nr|no|count)?")
_TIME_OF_DAY = re.compile(
    r"(?P<day>.*?)(?<![\d:])(?:(?P<h>\d+):)?(?P<m>\d\d?):(?P<s>\d\d)"
    r"(?:(?:[.,]|:(?=\d{3}))(?P<fraction>\d+)|[:;]\d\d)?\s*(?P<half>[ap]m)?[\s\w+:-]*",
    re.IGNORECASE,
)


def find_frame_key(keys: Iterable[str]) -> str | None:
    return next((key for key in keys if _FRAME.fullmatch(plain(key))), None)


def time_keys(keys: Sequence[str]) -> list[tuple[str, bool]]:
    """The names that may be of times, the best first, and whether each surely is."""
    sure = [(key, True) for key in keys if _TIME.fullmatch(plain(key))]
    return sure[:1] or [(key, False) for key in keys if _LIKELY_TIME.fullmatch(plain(key))]


def choose_clock(
    clocks: Iterable[tuple[Clock, bool]], series: np.ndarray | None = None
) -> Clock | None:
    """The first of `time_keys`' columns that is sure, or that rises as one of `series` goes on."""
    for clock, is_sure in clocks:
        values = clock.values if series is None else clock.values[series == series[0]]
        if is_sure or (not clock.fault and (np.diff(values) >= 0).all() and values[0] < values[-1]):
            return clock
    return None


def stated_unit(key: str) -> float | None:
    match = _TIME.fullmatch(plain(key)) or _LIKELY_TIME.fullmatch(plain(key))
    return _SECONDS[match[1]] if match and match[1] else None


def written_seconds(texts: Sequence[str]) -> np.ndarray:
    """Dates with times, or times of day, as seconds from the first. NaN is what is neither."""
    import pandas as pd

    if re.match(r"\d{4}-\d\d-\d\d[T ]\d", texts[0]):
        moments = pd.to_datetime(pd.Series(texts), format="ISO8601", utc=True, errors="coerce")
        if moments.notna().all():
            return (moments - moments[0]).dt.total_seconds().to_numpy()
    # The order of day and month is unknown, and not needed: a change of date is a midnight.
    seconds, days, today = np.full(len(texts), np.nan), 0, None
    for index, text in enumerate(texts):
        if match := _TIME_OF_DAY.fullmatch(text[:64]):
            days, today = days + (today not in (None, match["day"])), match["day"]
            hours = int(match["h"] or 0)
            if match["half"]:
                hours = hours % 12 + 12 * (match["half"].lower() == "pm")
            minutes = 60 * (24 * days + hours) + int(match["m"])
            seconds[index] = 60 * minutes + float(f"{match['s']}.{match['fraction'] or 0}")
    return seconds - seconds[np.isfinite(seconds).argmax()]
