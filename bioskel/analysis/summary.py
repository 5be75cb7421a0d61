"""Each angle's range, peaks, repetitions and speed, from its whole recovered curve."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bioskel.analysis.repetitions import find_repetitions, peak_directions
from bioskel.data.clinical.angles import COLUMN, SIDES, BodyAngles
from kinematics.temporal.timeline import longest_step

# An inferred extreme that is more degrees past the measured frames gets a note.
_WORTH_A_WORD = 3
# Two sides are compared where both are tracked, if that is this share of each one's frames.
_LEAST_OVERLAP = 0.5


@dataclass(frozen=True)
class AngleSummary:
    """Degrees and seconds; NaN for what cannot be said. docs/report.md defines each."""

    angle: str
    min: float = np.nan
    max: float = np.nan
    range: float = np.nan
    repetitions: float = np.nan
    peak_mean: float = np.nan
    peak_sd: float = np.nan
    peak_speed: float = np.nan
    left_minus_right_range: float = np.nan
    left_minus_right_max: float = np.nan
    min_uncertainty: float = np.nan
    max_uncertainty: float = np.nan
    range_uncertainty: float = np.nan
    min_time_s: float = np.nan
    max_time_s: float = np.nan
    measured_percent: float = 0.0
    note: str = ""
    measured_range: float = np.nan
    peak_direction: str = ""
    inferred: tuple[str, ...] = ()
    """The names of the figures above that rest on an inferred frame."""
    assumed: str = ""


def _course(body: BodyAngles, name: str) -> tuple[np.ndarray, np.ndarray]:
    tracked = body.tracked[:, COLUMN[name]]
    return body.degrees[tracked, COLUMN[name]], body.upright.times[tracked]


def _summarise(name: str, body: BodyAngles, direction: int, frames: int) -> AngleSummary:
    degrees, times = _course(body, name)
    at = body.tracked[:, COLUMN[name]], COLUMN[name]
    measured, noise, bias = body.measured[at], body.noise[at], body.bias[at]
    low, high = degrees.argmin(), degrees.argmax()
    repetitions, steps = find_repetitions(degrees, times, direction), np.diff(times)
    # One that the recording cuts off has not shown its peak.
    peaks = repetitions[(repetitions > 0) & (repetitions < len(times) - 1)]
    speeds = np.r_[np.where(steps <= longest_step(times), abs(np.diff(degrees) / steps), -1), -1]
    fastest = speeds.argmax()
    rests_on = {"min": [low], "max": [high], "range": [low, high], "peak_mean": peaks}
    rests_on |= {"peak_speed": [fastest, fastest + 1]} if speeds[fastest] >= 0 else {}

    notes = [] if measured.any() else ["every frame is inferred"]
    if measured.any():
        ends = degrees[measured].min(), degrees[measured].max()
        if max(ends[0] - degrees[low], degrees[high] - ends[1]) > _WORTH_A_WORD:
            notes.append(f"the measured frames span {ends[0]:.0f} to {ends[1]:.0f}")
        if count := (~measured[peaks]).sum():
            notes.append(f"inferred peaks: {count} of {len(peaks)}")
    return AngleSummary(
        angle=name,
        min=degrees[low],
        max=degrees[high],
        range=degrees[high] - degrees[low],
        repetitions=len(repetitions),
        peak_mean=degrees[peaks].mean() if len(peaks) else np.nan,
        peak_sd=degrees[peaks].std(ddof=1) if len(peaks) > 1 else np.nan,
        peak_speed=speeds[fastest] if speeds[fastest] >= 0 else np.nan,
        min_uncertainty=np.hypot(noise[low], bias[low]),
        max_uncertainty=np.hypot(noise[high], bias[high]),
        range_uncertainty=np.hypot(noise[low], noise[high]),
        min_time_s=times[low],
        max_time_s=times[high],
        measured_percent=100 * measured.sum() / frames,
        note="; ".join(notes),
        measured_range=np.ptp(degrees[measured]) if measured.any() else np.nan,
        peak_direction=("max" if direction > 0 else "min") if len(peaks) else "",
        inferred=tuple(figure for figure, used in rests_on.items() if not measured[used].all()),
    )


def _compared(rows: list[AngleSummary], body: BodyAngles) -> list[AngleSummary]:
    """The left and right rows with their differences, over the very same frames."""
    columns = [COLUMN[row.angle] for row in rows]
    both = body.tracked[:, columns].all(-1)
    overlap, note = both.sum() / body.tracked[:, columns].sum(0).max(), ""
    if overlap < _LEAST_OVERLAP:
        note = "not compared: the two sides are seldom tracked together"
    else:
        degrees, measured = body.degrees[both][:, columns], body.measured[both][:, columns]
        lows, highs = (measured[x(degrees, 0), [0, 1]].all() for x in (np.argmin, np.argmax))
        inferred = ["left_minus_right_range"] * (not (lows and highs))
        inferred += ["left_minus_right_max"] * (not highs)
        rows = [
            replace(
                row,
                left_minus_right_range=np.subtract(*np.ptp(degrees, axis=0)),
                left_minus_right_max=np.subtract(*degrees.max(0)),
                inferred=(*row.inferred, *inferred),
            )
            for row in rows
        ]
        if overlap < 1:
            note = f"the sides are compared in the {both.sum()} frames in which both are tracked"
    return [replace(row, note="; ".join(filter(None, [row.note, note]))) for row in rows]


def summarise(
    body: BodyAngles, frames: int, assumed: Mapping[str, str] | None = None
) -> list[AngleSummary]:
    """`frames` is the recording's count, with those in which the body is absent. `assumed` says
    what each angle's figures depend on."""
    rows = {name: AngleSummary(name, note="not tracked") for name in COLUMN}
    kinds = dict.fromkeys(name.removesuffix("_left").removesuffix("_right") for name in COLUMN)
    for kind in kinds:
        names = [kind] if kind in COLUMN else [f"{kind}_{side}" for side in SIDES]
        names = [name for name in names if body.tracked[:, COLUMN[name]].any()]
        directions = peak_directions([_course(body, name) for name in names])
        found = [_summarise(x, body, way, frames) for x, way in zip(names, directions, strict=True)]
        for row in _compared(found, body) if len(found) == 2 else found:
            rows[row.angle] = replace(row, assumed=(assumed or {}).get(row.angle, ""))
    return list(rows.values())
