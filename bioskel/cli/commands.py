"""The `bioskel` command. Each command imports what it needs itself, so that --help is instant."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from json import dumps
from pathlib import Path
from typing import Any

import tyro
from tyro.conf import Positional

from bioskel.cli.startup import start_jax
from bioskel.errors import InputError, refuse_urls
from bioskel.options import Axes, Format, ReadOptions, RecoveryOptions, TrainOptions, is_levelled
from bioskel.runtime.console import say, warn
from bioskel.runtime.stopping import INTERRUPTED, stopping_on_signals

_READ, _RECOVERY = ReadOptions(), RecoveryOptions()


def demo(out: Path = Path("bioskel-demo")) -> int:
    """Simulate movements, spoil them, recover them, train and predict. Needs no download.

    Args:
        out: The folder to write to.
    """
    start_jax(device_per_core=False)
    from bioskel.cli.demo import demo

    demo(out)
    return 0


def _motion_files(format: Format, axes: Axes, _: Any, recovered: Any) -> Any:
    from bioskel.io.writers import writers

    return writers(recovered, format, axes)


def recover(
    inputs: Positional[list[Path]],
    out: Path,
    format: Format = "npz",
    axes: Axes = "floor",
    read: ReadOptions = _READ,
    recovery: RecoveryOptions = _RECOVERY,
) -> int:
    """Turn noisy skeletons into valid motion. Run again, it skips what is finished.

    Args:
        inputs: Recordings, or folders of them. CTR-GCN's and ST-GCN's files keep their own form.
        out: The folder to write to.
        format: The kind of file to write.
        axes: For bvh, trc, mot and c3d. floor: level, and standing on the floor. input: only
            turned so that y is up.
    """
    start_jax(device_per_core=True)
    from bioskel.cli.batch import process_files
    from bioskel.io.writers import suffixes

    tally = process_files(
        inputs,
        out,
        partial(_motion_files, format, axes),
        suffixes(format),
        read,
        recovery,
        variant=axes,
        rewrites_packed=format == "npz",
        levelled=is_levelled(format, axes),
    )
    return tally.finish()


def fuse(
    inputs: Positional[list[Path]],
    out: Path,
    offsets: tuple[float, ...] | None = None,
    axes: Axes = "floor",
    read: ReadOptions = _READ,
    recovery: RecoveryOptions = _RECOVERY,
) -> int:
    """Make one motion from several cameras' recordings of a take. Needs no calibration or clock.

    Args:
        inputs: The recordings, or a folder of them. The first gives the axes and the frames.
        out: The file to write, in the format of its ending.
        offsets: For each recording after the first, how many seconds later it starts, to within
            0.3. Needed only where the movement repeats exactly.
        axes: For bvh, trc, mot and c3d. floor: level, and standing on the floor. input: only
            turned so that y is up.
    """
    start_jax(device_per_core=True)
    from bioskel.analysis.quality import quality_line
    from bioskel.io.files import refuse_overwriting
    from bioskel.io.finding import find_recordings
    from bioskel.io.journal import write_own
    from bioskel.io.reading import check_options, read_file
    from bioskel.io.saving import files_for, format_of
    from bioskel.recovery.fusion import fuse_recordings

    format_of(out)
    check_options(read)
    paths = find_recordings(inputs)
    refuse_overwriting(out, paths)
    fused = fuse_recordings([read_file(path, read) for path in paths], recovery, offsets)
    for path, write in files_for(fused, out, axes).items():
        write_own(path, write)
    for camera in fused.cameras:
        say(str(camera))
        for doubt in camera.doubts:
            warn(f"warning: {camera.path}: {doubt}")
    views = "1 view" if len(paths) == 1 else f"{len(paths)} views"
    people = f" of {len(fused.positions)} people" if len(fused.positions) > 1 else ""
    pooled = replace(fused.recording, path=Path(views + people))
    say(quality_line(pooled, fused, str(out), is_levelled(format_of(out), axes)))
    return 0


def encode(
    inputs: Positional[list[Path]],
    out: Path,
    read: ReadOptions = _READ,
    recovery: RecoveryOptions = _RECOVERY,
) -> int:
    """Write motion images: JEA, JEDM and MCSTV, and MSTM where there is a depth file.

    Args:
        inputs: Recordings, or folders of them.
        out: The folder to write to.
    """
    start_jax(device_per_core=True)
    from bioskel.cli.batch import process_files
    from bioskel.encoding.images import encoded_files
    from bioskel.io.depth import find_depth

    return process_files(
        inputs, out, encoded_files, (".images.npz", ".png"), read, recovery, find_depth
    ).finish()


def calibrate(
    out: Path,
    inputs: Positional[tuple[Path, ...]] = (),
    standing: Path | None = None,
    zero_every_angle: bool = False,
    read: ReadOptions = _READ,
) -> int:
    """Measure one person's bone lengths, and the zero of their angles, for --calibration.

    Args:
        out: The JSON file to write.
        inputs: Recordings of the person, or folders of them.
        standing: A recording of the person standing still, arms hanging. It refines the zero of
            the spine, neck, shoulder girdles and ankles by up to 8 degrees.
        zero_every_angle: Make every joint angle of that recording 0, which hides a contracture.
    """
    from bioskel.cli.calibration import calibrate_files

    return calibrate_files(inputs, standing, zero_every_angle, out, read)


def report(
    inputs: Positional[list[Path]],
    out: Path,
    read: ReadOptions = _READ,
    recovery: RecoveryOptions = _RECOVERY,
) -> int:
    """Tabulate ranges, repetitions and steps, in summary.csv and index.html.

    Args:
        inputs: Recordings, raw or recovered, or folders of them.
        out: The folder to write to.
    """
    start_jax(device_per_core=True)
    from bioskel.cli.batch import Tally
    from bioskel.viewer.reporting import write_report

    tally = Tally()
    if entries := write_report(inputs, out, read, recovery, tally.fail, say):
        say(f"{len(entries)} reported, {tally.failed} failed; open {out / 'index.html'}")
    return int(tally.failed > 0)


def train(
    options: TrainOptions, read: ReadOptions = _READ, recovery: RecoveryOptions = _RECOVERY
) -> int:
    """Train an action classifier, and score it on the data set's test clips."""
    start_jax(device_per_core=False)
    from bioskel.runtime import hosts

    with hosts.joined():
        from bioskel.recognition.train import train

        return int(bool(train(options, read, recovery, when_alone=hosts.part).unreadable))


def evaluate(
    run: Positional[Path],
    data: Path | None = None,
    out: Path | None = None,
    plugins: tuple[Path, ...] = (),
    read: ReadOptions = _READ,
) -> int:
    """Score a finished run again.

    Args:
        run: The run's folder.
        data: The data set, if not the one trained from.
        out: A folder for the metrics, and for each clip's scores and embedding.
        plugins: The Python files with the run's own streams or network.
    """
    start_jax(device_per_core=False)
    from bioskel.io.journal import write_own
    from bioskel.recognition.evaluate import evaluate, summarise
    from bioskel.recognition.plugins import load_plugins
    from bioskel.recognition.report import report_files

    scored = evaluate(run, data, read, load_plugins(plugins))
    summarise(scored.metrics)
    if out is not None:
        for name, write in report_files(scored).items():
            write_own(out / name, write)
    return int(bool(scored.metrics.unreadable))


def export(
    run: Positional[Path], out: Path, layout: str | None = None, plugins: tuple[Path, ...] = ()
) -> int:
    """Write a finished run as one StableHLO program, which JAX runs without bioskel.

    Args:
        run: The run's folder.
        out: The file to write.
        layout: The joint order that the program takes, if the run was trained without --layout.
        plugins: The Python files with the run's own streams or network.
    """
    start_jax(device_per_core=False)
    from bioskel.api import export

    export(run, out, layout, plugins)
    say(f"{run} -> {out}")
    return 0


def predict(
    run: Positional[Path],
    inputs: Positional[list[Path]],
    json: bool = False,
    timeline: bool = False,
    plugins: tuple[Path, ...] = (),
    read: ReadOptions = _READ,
) -> int:
    """Label recordings. A long, untrimmed one also gets a timeline.

    Args:
        run: The run's folder.
        inputs: Recordings, or folders of them.
        json: Print one JSON list, with every class's score.
        timeline: Give a timeline for short recordings too.
        plugins: The Python files with the run's own streams or network.
    """
    start_jax(device_per_core=False)
    from bioskel.cli.batch import Tally
    from bioskel.io.finding import find_recordings
    from bioskel.io.reading import read_each
    from bioskel.recognition.plugins import load_plugins
    from bioskel.recognition.predict import Predictor

    predictor, tally = Predictor(run, load_plugins(plugins)), Tally()
    recordings = read_each(find_recordings(inputs), predictor.read_options(read), tally.fail)
    predictions = predictor.predict_each(recordings, tally.fail, timeline)
    if json:
        print(dumps([asdict(prediction) for prediction in predictions], indent=1))
    else:
        for prediction in predictions:
            for line in prediction.lines():
                say(line)
    return int(tally.failed > 0)


def view(
    input: Positional[Path],
    out: Path,
    read: ReadOptions = _READ,
    recovery: RecoveryOptions = _RECOVERY,
) -> int:
    """Show a recording beside its recovery.

    Args:
        input: One recording.
        out: An .html page, a .gif animation or a .png strip.
    """
    start_jax(device_per_core=False)
    from bioskel.analysis.quality import quality_line
    from bioskel.io.reading import check_options, read_file
    from bioskel.io.stored import stored_pair
    from bioskel.recovery.pipeline import recover_recordings
    from bioskel.viewer import check_destination, write_view

    check_destination(out, input)
    check_options(read)
    pair = stored_pair(input, read, recovery) or next(
        recover_recordings([read_file(input, read)], recovery)
    )
    write_view(*pair, out)
    say(quality_line(*pair, str(out)))
    return 0


_COMMANDS: dict[str, Callable[..., int]] = {
    command.__name__: command
    for command in (
        *(demo, recover, fuse, report, encode, view, calibrate),
        *(train, evaluate, predict, export),
    )
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        refuse_urls(*(x.partition("=")[2] if x.startswith("--") else x for x in arguments))
        with stopping_on_signals():
            return tyro.extras.subcommand_cli_from_dict(
                _COMMANDS,
                prog="bioskel",
                description="Anatomically valid motion and action labels from noisy 3D skeletons.",
                args=arguments,
                config=(tyro.conf.OmitArgPrefixes, tyro.conf.DisallowNone),
            )
    except InputError as error:
        warn(f"error: {error}")
        return 1
    except MemoryError:
        warn("error: not enough memory; what was finished is kept")
        return 1
    except KeyboardInterrupt:
        warn(INTERRUPTED)
        return 130
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
