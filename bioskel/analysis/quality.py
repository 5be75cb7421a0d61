"""How much of a recording was believed."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool

from bioskel.data.clinical.zero import describe_zero
from bioskel.data.measured import name_parts
from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered, check_pair
from bioskel.runtime.console import bracketed
from kinematics import ANGLE_INDEX, DISTINCT_JOINTS, Joint
from kinematics.model.rotations import length

_DISTINCT = np.isin(list(Joint), range(Joint.SPINE_MID, DISTINCT_JOINTS))
# An angle sits at a limit if it is there in this share of the frames.
_SITTING_SHARE = 0.05


@dataclass(frozen=True)
class Quality:
    """The figures of a recording's quality line."""

    mended_percent: float
    """Of the joints that are tracked, while the person is present."""
    longest_gap_seconds: float
    """The longest time for which one of those was inferred, absent or not recorded."""
    residual_mm: float
    """The mean distance from believed joints to their recovered places."""
    at_limit: tuple[str, ...]
    not_tracked: tuple[str, ...] = ()
    """The parts that some body never shows."""

    def __str__(self) -> str:
        lacking = f", not tracked: {', '.join(self.not_tracked)}" if self.not_tracked else ""
        return (
            f"{self.mended_percent:.1f}% of joints mended, longest gap "
            f"{self.longest_gap_seconds:.2f} s, residual {self.residual_mm:.0f} mm, "
            f"at a limit: {', '.join(self.at_limit) or 'none'}{lacking}"
        )


def _longest_gap(valid: Bool[np.ndarray, "frames joints"], times: np.ndarray, step: float) -> float:
    frames = np.flatnonzero(valid.any(-1))
    moments = np.concatenate([times[:1] - step, times[frames], times[-1:] + step])[:, None]
    edge = np.ones((1, valid.shape[1]), bool)
    last_valid = np.where(np.concatenate([edge, valid[frames], edge]), moments, -np.inf)
    waits = moments[1:] - np.maximum.accumulate(last_valid)[:-1]
    return float(waits.max(initial=step) - step)


def assess(recording: Recording, recovered: Recovered) -> Quality:
    """How much of the recording was mended, and how far the rest was moved."""
    check_pair(recording, recovered)
    tracked = recovered.observed.any(1) & recording.tracked & _DISTINCT
    valid, present, step = recovered.valid, recovered.present, 1 / recovered.fps
    counted = present[..., None] & tracked[:, None]
    miss = length(recovered.positions[present] - recording.positions[present])
    miss = miss[(valid & counted)[present]]
    gaps = [
        _longest_gap(v[:, t], recovered.times, step) for v, t in zip(valid, tracked, strict=True)
    ]
    sitting = (recovered.at_limit(present) & recovered.angle_measured[present]).mean(
        0
    ) >= _SITTING_SHARE
    return Quality(
        mended_percent=100 * (1 - len(miss) / max(int(counted.sum()), 1)),
        longest_gap_seconds=max(gaps),
        residual_mm=float(1000 * miss.mean()) if len(miss) else np.nan,
        at_limit=tuple(name for name, at in ANGLE_INDEX.items() if sitting[at]),
        not_tracked=name_parts(~tracked.all(0)),
    )


def notes_on(recording: Recording, recovered: Recovered, levelled: bool = True) -> tuple[str, ...]:
    """All that was worked out or assumed. Gravity matters only to an output that is `levelled`."""
    gravity = (str(recovered.gravity),) if levelled else ()
    notes = dict.fromkeys([*recording.notes, *recovered.assumptions.notes.values()])
    kind = recovered.assumptions.tracker_kind
    named = (f"tracker kind {kind.label}",) if kind else ()
    return (*notes, *named, describe_zero(recovered), *gravity)


def quality_line(
    recording: Recording, recovered: Recovered, output: str, levelled: bool = True
) -> str:
    notes = bracketed(notes_on(recording, recovered, levelled))
    return f"{recording.path} -> {output}: {assess(recording, recovered)}{notes}"
