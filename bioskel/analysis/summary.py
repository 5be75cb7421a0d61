"""Each angle's range, peaks, repetitions and speed."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from bioskel.analysis.angles import COLUMN, SIDES, BodyAngles
from bioskel.analysis.repetitions import find_repetitions
from kinematics.recovery.timeline import longest_step

# A twist was not seen if it is less sure than these degrees, and its limb is bent by less.
_UNSURE, _STRAIGHT = 12, 35
_OVERHEAD, _LEAST_TWIST_SHARE = 140, 0.25
_BENT_AT = {"shoulder_internal_rotation": "elbow_flexion", "hip_internal_rotation": "knee_flexion"}
_WORTH_A_WORD = 3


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


def is_trusted(body: BodyAngles) -> np.ndarray:
    """The frames and angles that may set a peak."""
    trusted = body.believed.copy()
    for (twist, bend), side in product(_BENT_AT.items(), SIDES):
        own, below = COLUMN[f"{twist}_{side}"], COLUMN[f"{bend}_{side}"]
        trusted[:, own] &= ~(body.uncertainty[:, own] > _UNSURE) | (
            body.degrees[:, below] > _STRAIGHT
        )
    # Overhead, a turn of the arm cannot be told from a change of its plane.
    for side in SIDES:
        swing = body.degrees[
            :, [COLUMN[f"shoulder_{way}_{side}"] for way in ("flexion", "abduction")]
        ]
        trusted[:, COLUMN[f"shoulder_internal_rotation_{side}"]] &= np.hypot(*swing.T) < _OVERHEAD
    return trusted


def _summarise(name: str, body: BodyAngles, trusted: np.ndarray, frames: int) -> AngleSummary:
    measured = body.measured[:, COLUMN[name]]
    if not measured.any():
        return AngleSummary(name, note="not tracked")
    if name.startswith(tuple(_BENT_AT)) and trusted[measured].mean() < _LEAST_TWIST_SHARE:
        return AngleSummary(name, note="not seen: the limb is straight, overhead or guessed")
    times, trusted = body.upright.times[measured], trusted[measured]
    degrees, doubt = (x[measured, COLUMN[name]] for x in (body.degrees, body.uncertainty))
    notes = [] if trusted.any() else ["every frame is guessed"]
    counted = trusted if trusted.any() else ~trusted
    low, high = (
        int(pick(np.where(counted, degrees, np.nan))) for pick in (np.nanargmin, np.nanargmax)
    )
    for extreme, own in ((degrees.min(), low), (degrees.max(), high)):
        if abs(extreme - degrees[own]) > _WORTH_A_WORD:
            notes.append(f"guessed frames reach {extreme:.0f}")

    peaks = find_repetitions(degrees, times)
    seen = degrees[peaks[counted[peaks]]]
    if len(seen) < len(peaks):
        notes.append(f"guessed peaks left out of the mean: {len(peaks) - len(seen)}")
    steps = np.diff(times)
    is_step = counted[1:] & counted[:-1] & (steps <= longest_step(times))
    return AngleSummary(
        angle=name,
        min=degrees[low],
        max=degrees[high],
        range=degrees[high] - degrees[low],
        repetitions=len(peaks),
        peak_mean=seen.mean() if len(seen) else np.nan,
        peak_sd=seen.std(ddof=1) if len(seen) > 1 else np.nan,
        peak_speed=abs(np.diff(degrees) / steps)[is_step].max() if is_step.any() else np.nan,
        min_uncertainty=doubt[low],
        max_uncertainty=doubt[high],
        range_uncertainty=np.hypot(doubt[low], doubt[high]),
        min_time_s=times[low],
        max_time_s=times[high],
        measured_percent=100 * trusted.sum() / frames,
        note="; ".join(notes),
    )


def summarise(body: BodyAngles, frames: int) -> list[AngleSummary]:
    """`frames` is the recording's count, with those in which the body is absent."""
    trusted = is_trusted(body)
    rows = {name: _summarise(name, body, trusted[:, k], frames) for name, k in COLUMN.items()}
    for name, row in list(rows.items()):
        kind, _, side = name.rpartition("_")
        if side in ("left", "right"):
            left, right = rows[f"{kind}_left"], rows[f"{kind}_right"]
            rows[name] = replace(
                row,
                left_minus_right_range=left.range - right.range,
                left_minus_right_max=left.max - right.max,
            )
    return list(rows.values())
