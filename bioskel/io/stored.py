"""Opens a recovered `.npz` for a report or a page, with what the flags say about it."""

from dataclasses import replace
from pathlib import Path

from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.errors import FileFault, blaming
from bioskel.io.assuming import with_flags
from bioskel.io.calibration import calibrated_body, load_options
from bioskel.io.clock import retimed
from bioskel.io.finding import is_recovered
from bioskel.io.recovered_file import load_recovered
from bioskel.io.vertical import axis_vector
from bioskel.options import ReadOptions, RecoveryOptions


def _check_reading(recovered: Recovered, read: ReadOptions) -> None:
    """These shaped the recovery, so another choice cannot be applied afterwards."""
    notes = recovered.assumptions.notes
    chosen = {"handedness": "left" if recovered.mirrored else "right"} | {
        flag: notes[flag].removeprefix(f"{flag} ")
        for flag in ("units", "layout")
        if notes.get(flag, "").startswith(f"{flag} ")
    }
    for flag, value in chosen.items():
        if getattr(read, flag) not in (None, value):
            raise FileFault(f"was recovered with --{flag} {value}; recover the raw recording again")


def stored_pair(
    path: Path, read: ReadOptions, recovery: RecoveryOptions
) -> tuple[Recording, Recovered] | None:
    """None for any other file, or if `recovery` asks for it to be recovered another way."""
    is_stored = path.suffix.lower() == ".npz" and is_recovered(path)
    if not is_stored or replace(recovery, calibration=None) != RecoveryOptions():
        return None
    recovered = load_recovered(path)
    with blaming(path):
        _check_reading(recovered, read)
    assumptions = with_flags(recovered.assumptions, read)
    recovered = replace(recovered, assumptions=assumptions, up=axis_vector(assumptions.up))
    if read.fps is not None:
        times = retimed(recovered.times, read.fps)
        recovered = replace(recovered, times=times, assumptions=assumptions.noting(rate=None))
    if recovery.calibration is not None:
        _, lengths, zero, _ = load_options(recovery)
        body = 0 if lengths is None else calibrated_body(recovered.bone_lengths, lengths)
        assumptions = recovered.assumptions.calibrating(body, len(recovered.present))
        recovered = replace(recovered, standing_zero=zero, assumptions=assumptions)
    return recovered.as_recording(path), recovered
