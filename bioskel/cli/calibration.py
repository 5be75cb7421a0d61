"""The `calibrate` command."""

from collections.abc import Sequence
from pathlib import Path

from bioskel.analysis.standing import refined_zero, whole_zero
from bioskel.cli.batch import Tally
from bioskel.cli.startup import start_jax
from bioskel.errors import InputError, blaming
from bioskel.io.calibration import calibrate, save_calibration
from bioskel.io.files import refuse_overwriting
from bioskel.io.finding import find_recordings
from bioskel.io.reading import check_options, read_each, read_file
from bioskel.options import ReadOptions, RecoveryOptions
from bioskel.recovery.pipeline import Recoverer
from bioskel.runtime.console import say


def calibrate_files(
    inputs: Sequence[Path],
    standing: Path | None,
    zero_every_angle: bool,
    out: Path,
    read: ReadOptions,
) -> int:
    check_options(read)
    if zero_every_angle and standing is None:
        raise InputError("--zero-every-angle: needs a trial, as --standing")
    trial = None if standing is None else read_file(standing, read)
    paths, tally = find_recordings([*inputs, *([standing] if standing else [])]), Tally()
    refuse_overwriting(out, paths)
    if not (recordings := list(read_each(paths, read, tally.fail))):
        return 1
    for recording in recordings:
        say(f"{recording.path}: [{'; '.join(recording.notes) or 'read as the file says'}]")
    (lengths, guessed), zero = calibrate(recordings), dict[str, float]()
    if trial is not None:
        start_jax(device_per_core=True)
        recoverer = Recoverer.of(RecoveryOptions(), None)._replace(bone_lengths=lengths)
        motions = list(recoverer.run(trial.observations(), recoverer.config))
        with blaming(trial.path):
            stood = recoverer.assemble(trial, motions)
            zero, posture = (whole_zero(stood), {}) if zero_every_angle else refined_zero(stood)
        if posture:
            listed = ", ".join(f"{name} {degrees:.0f}" for name, degrees in posture.items())
            say(f"{trial.path}: kept as the person's own posture, in degrees: {listed}")
    save_calibration(lengths, guessed, zero, out)
    found = f"bone lengths from {sum(len(each.times) for each in recordings)} frames"
    found += f", and the zero of {len(zero)} angles" if zero else ""
    say(f"{out}: {found}" + (f"; not measured: {', '.join(guessed)}" if guessed else ""))
    return int(tally.failed > 0)
