"""Turns what a file says about time into each frame's seconds. Frames keep their order."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from bioskel.errors import FileFault
from bioskel.options import DEFAULT_FPS, FRAME_RATES

_YEAR = 365.25 * 86400
# Seconds in each unit that clocks count in, and the years from which its clocks count.
_UNITS = {
    "seconds": (1.0, (1970,)),
    "milliseconds": (1e-3, (1970, 1)),
    "microseconds": (1e-6, (1970,)),
    "100 ns ticks": (1e-7, (1970, 1601, 1)),
    "nanoseconds": (1e-9, (1970,)),
    "days": (86400.0, (1900,)),
}
_USUAL_FPS = 25.0
_RECENT_YEARS = (2000, 2060)

Seconds = Float[np.ndarray, " frames"]


class Clock(NamedTuple):
    """A column of times or of frame numbers, as the file has it."""

    values: Float[np.ndarray, " frames"]
    unit: float | None = None
    """Seconds in one, if the file says."""
    lines: Int[np.ndarray, " frames"] | None = None
    """Where each value stands in a table."""
    fault: str | None = None
    """Why the values could not be read. Only --fps lets that pass."""
    note: str | None = None
    """Says so, if the file has no times and these are assumed."""

    def find_fault(self, what: str) -> str | None:
        if self.fault:
            return self.fault
        lost = ~np.isfinite(self.values)
        if lost.any():
            return f"{self._place(int(lost.argmax()))} has no {what}"
        if (back := np.diff(self.values) < 0).any():
            before, after = self.values[(frame := int(back.argmax()) + 1) - 1 : frame + 1]
            return f"{self._place(frame)}: the {what} steps back from {before:.15g} to {after:.15g}"
        return None

    def _place(self, frame: int) -> str:
        return f"frame {frame}" if self.lines is None else f"line {self.lines[frame]}"


def steady_clock(frames: int, fps: float) -> Clock:
    if not fps > 0:
        return Clock(np.zeros(frames), fault=f"the frame rate is given as {fps:g}")
    return Clock(np.arange(frames) / fps, 1.0)


def frame_times(
    frames: int, clock: Clock | None, counter: Clock | None, fps: float | None
) -> tuple[Seconds, list[str]]:
    """Increasing seconds, and what was guessed to get them."""
    notes = []
    if fps is None and clock is not None:
        _refuse(clock.find_fault("time"))
        values = _spread_repeats(clock.values)
        if values is None:
            notes.append("the timestamps are too coarse to use")
        elif clock.unit is None and _counts_frames(clock.values, values):
            counter = counter or clock
        else:
            return _in_seconds(clock, values)
    numbers: np.ndarray | None = None
    if counter is not None:
        fault = counter.find_fault("frame number")
        _refuse(fault if fps is None else None)
        numbers = None if fault else _spread_repeats(counter.values)
        notes += [f"frames taken in the file's order, as {fault}"] if fault else []
    if fps is None:
        notes.append(f"{DEFAULT_FPS:g} frames/s assumed (see --fps)")
    elif counter is None and clock is not None and (fault := clock.find_fault("time")):
        notes.append(f"frames taken in the file's order, as {fault}")
    times = (np.arange(frames) if numbers is None else numbers) / (fps or DEFAULT_FPS)
    return (
        times if (np.diff(times) > 0).all() else np.arange(frames) / (fps or DEFAULT_FPS)
    ), notes


def retimed(times: Seconds, fps: float) -> Seconds:
    """As `frame_times` gives them with `fps`. Times that count frames keep the frames they skip."""
    counts = (times - times[0]) / (np.diff(times).min() if len(times) > 1 else 1)
    is_counted = abs(counts - counts.round()).max() < 1e-3
    return (counts.round() if is_counted else np.arange(len(times))) / fps


def _refuse(fault: str | None) -> None:
    if fault:
        raise FileFault(f"{fault}; mend that, or give --fps to take the frames in the file's order")


def _counts_frames(written: np.ndarray, spread: np.ndarray) -> bool:
    is_whole = len(written) > 1 and (written == written.round()).all()
    return bool(is_whole and np.median(np.diff(spread)) == 1)


def _in_seconds(clock: Clock, values: np.ndarray) -> tuple[Seconds, list[str]]:
    notes = [] if values is clock.values else ["repeated timestamps spread evenly"]
    notes += [clock.note] if clock.note else []
    if len(values) < 2:
        return values * (clock.unit or 0.0), notes
    step, unit = float(np.median(np.diff(values))), clock.unit
    if unit is None:
        unit = _UNITS[name := _guess_unit(step, values[0])][0]
        notes.append(f"time in {name}, {1 / (step * unit):.3g} frames/s")
    if not FRAME_RATES[0] <= (rate := 1 / (step * unit)) <= FRAME_RATES[1]:
        raise FileFault(f"the timestamps give {rate:.3g} frames a second; give --fps")
    times = values * unit
    if not (np.diff(times) > 0).all():
        raise FileFault("the timestamps are too large to tell frames apart; give --fps")
    return times, notes


def _guess_unit(step: float, first: float) -> str:
    """The unit that gives a possible rate and a recent date, or else the most usual rate."""

    def doubt(name: str) -> tuple[bool, bool, bool, float]:
        unit, epochs = _UNITS[name]
        rate, years = 1 / (step * unit), first * unit / _YEAR
        is_date = any(_RECENT_YEARS[0] < epoch + years < _RECENT_YEARS[1] for epoch in epochs)
        is_possible = FRAME_RATES[0] <= rate <= FRAME_RATES[1]
        return not is_possible, not is_date, name == "days", abs(np.log(rate / _USUAL_FPS))

    return min(_UNITS, key=doubt)


def _spread_repeats(values: np.ndarray) -> np.ndarray | None:
    """Frames that share a stamp share out the time up to the next. None if that is unknown."""
    starts = np.flatnonzero(np.r_[True, np.diff(values) > 0])
    if len(starts) == len(values):
        return values
    if len(starts) < 3:
        return None
    stamps, counts = values[starts], np.diff(np.r_[starts, len(values)])
    spans = np.diff(stamps)
    # The first and last ticks of a coarse clock are only partly recorded.
    step = np.median(spans[1:] / counts[1:-1])
    if 2 * len(starts) <= len(values):
        slope, offset = np.polyfit(starts[1:], stamps[1:] - stamps[0], 1)
        if np.abs(slope * starts[1:] + offset + stamps[0] - stamps[1:]).max() < slope:
            return stamps[0] + offset + slope * np.arange(len(values))
        if spans[0] <= 1.5 * np.median(spans):
            stamps[0] = max(stamps[0], stamps[1] - step * counts[0])
    spacing = np.r_[np.diff(stamps) / counts[:-1], step]
    spacing = np.where(spacing > 1.5 * step, step, spacing)
    run = np.repeat(np.arange(len(starts)), counts)
    return stamps[run] + spacing[run] * (np.arange(len(values)) - starts[run])
