"""How much of a recording was believed."""

from dataclasses import dataclass

import numpy as np

from bioskel.recording import Recording
from bioskel.recovered import Recovered
from kinematics import ANGLE_INDEX, Joint

_MEASURED = np.isin(list(Joint), range(Joint.SPINE_MID, Joint.GIRDLE_LEFT))
_ANGLES = tuple(np.transpose(list(ANGLE_INDEX.values())))
# An angle sits at a limit if it is there in this share of the frames.
_SITTING_SHARE = 0.05


@dataclass(frozen=True)
class Quality:
    mended_percent: float
    """Of the joints that the tracker has, while the person is present."""
    longest_gap_seconds: float
    """The longest time for which one of those joints was inferred, absences included."""
    residual_mm: float
    """The mean distance from believed joints to their recovered places."""
    at_limit: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"{self.mended_percent:.1f}% of joints mended, longest gap "
            f"{self.longest_gap_seconds:.2f} s, residual {self.residual_mm:.0f} mm, "
            f"at a limit: {', '.join(self.at_limit) or 'none'}"
        )


def assess(recording: Recording, recovered: Recovered) -> Quality:
    measured = _MEASURED & recording.tracked
    valid = recovered.valid[..., measured]
    miss = (recovered.positions - recording.positions)[:, :, measured][valid]
    frames, step = np.arange(valid.shape[1])[:, None], 1 / recovered.fps
    times = np.r_[recording.times[0] - step, recording.times]
    since_valid = times[frames + 1] - times[np.maximum.accumulate(valid * (frames + 1), axis=1)]
    angles, limits = recovered.angles[recovered.present][:, *_ANGLES], recovered.limits[_ANGLES]
    sitting = ((angles <= limits[:, 0]) | (angles >= limits[:, 1])).mean(0) >= _SITTING_SHARE
    return Quality(
        mended_percent=float(100 * (1 - valid[recovered.present].mean())),
        longest_gap_seconds=float(since_valid.max()),
        residual_mm=float(1000 * np.linalg.norm(miss, axis=-1).mean()) if len(miss) else np.nan,
        at_limit=tuple(name for name, sits in zip(ANGLE_INDEX, sitting, strict=True) if sits),
    )


def quality_line(recording: Recording, recovered: Recovered, output: str) -> str:
    notes = f" [{'; '.join(recording.notes)}]" if recording.notes else ""
    return f"{recording.path} -> {output}: {assess(recording, recovered)}{notes}"
