"""The commands' jobs as functions. docs/python.md has examples.

Options are named as the commands' flags, which `bioskel COMMAND --help` explains.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bioskel.checking import checked, from_keywords, with_options
from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered, check_pair
from bioskel.errors import InputError, refuse_urls
from bioskel.io.reading import check_options, read_array, read_file
from bioskel.io.saving import save as save
from bioskel.options import DatasetName, ReadOptions, RecoveryOptions, TrainOptions
from bioskel.recovery.pipeline import recover_recordings
from kinematics import Cost, RecoveryConfig

if TYPE_CHECKING:
    from bioskel.analysis.findings import Findings
    from bioskel.datasets import Clips
    from bioskel.recognition.evaluate import Metrics, Scored
    from bioskel.recognition.plugins import Plugin
    from bioskel.recognition.predict import Prediction, Predictor
    from bioskel.recognition.repeats import Summary
    from bioskel.recovery.fusion import Fused
    from bioskel.viewer.notebook import InlinePage

Source = Recording | Path | str | np.ndarray
_with_recovery_options = with_options(
    ReadOptions, RecoveryOptions, config=RecoveryConfig | Path | None
)


def _read(source: Source, options: ReadOptions) -> Recording:
    if isinstance(source, Recording):
        return source
    check_options(options)
    if isinstance(source, Path | str):
        return read_file(Path(source), options)
    return read_array(source, options)


@with_options(ReadOptions)
def read(source: Source, **options: Any) -> Recording:
    """Reads a file, or an array of shape (frames, joints, 3) or (bodies, frames, joints, 3).

    An option that is left out is taken from the file or worked out, as the `notes` then say.
    `bioskel recover --help` explains each.
    """
    refuse_urls(source)
    [reading] = from_keywords(options, ReadOptions)
    if isinstance(source, Recording) and reading != ReadOptions():
        raise InputError(f"{source.path}: is already read; give the options with its file or array")
    return _read(source, reading)


def _recovery_options(
    options: dict[str, Any],
) -> tuple[RecoveryConfig | None, ReadOptions, RecoveryOptions]:
    config = options.pop("config") if isinstance(options.get("config"), RecoveryConfig) else None
    reading, recovery = from_keywords(options, ReadOptions, RecoveryOptions)
    return config, reading, recovery


@_with_recovery_options
def recover(source: Source, *, costs: Sequence[Cost] = (), **options: Any) -> Recovered:
    """The anatomically valid motion of a recording, a file or an array.

    `bioskel recover --help` explains the options. `config` may also be a RecoveryConfig, and
    `costs` see the recording on right-handed axes.
    """
    config, reading, recovery = _recovery_options(options)
    return next(recover_recordings([read(source, **vars(reading))], recovery, config, costs))[1]


@_with_recovery_options
def fuse(
    sources: Sequence[Source], *, offsets: Sequence[float] | None = None, **options: Any
) -> "Fused":
    """One motion from several cameras' recordings of a take. The options are those of `recover`.

    `offsets` say about how many seconds after the first recording each other one starts. An offset
    that may be wrong, or a limb about which two views disagree, raises a UserWarning.
    """
    from bioskel.recovery.fusion import fuse_recordings

    if not isinstance(sources, list | tuple):
        raise InputError("fuse takes a list of recordings, files or arrays")
    refuse_urls(*sources)
    config, reading, recovery = _recovery_options(options)
    recordings = [read(source, **vars(reading)) for source in sources]
    fused = fuse_recordings(recordings, recovery, offsets, config)
    for camera in fused.cameras:
        for doubt in camera.doubts:
            warnings.warn(f"{camera.path}: {doubt}", stacklevel=2)
    return fused


@with_options(ReadOptions, RecoveryOptions)
def report(
    inputs: Sequence[Path | str] | Path | str, out: Path | str, **options: Any
) -> "list[Findings]":
    """Writes tables and pages of angles and gait into the folder `out`, and gives their figures.
    A recording that cannot be used raises a UserWarning."""
    from bioskel.viewer.reporting import write_report

    reading, recovery = from_keywords(options, ReadOptions, RecoveryOptions)
    inputs = [inputs] if isinstance(inputs, Path | str) else list(inputs)
    refuse_urls(*inputs, out)
    return write_report(
        inputs, Path(out), reading, recovery, lambda error: warnings.warn(str(error), stacklevel=2)
    )


def encode(
    recording: Recording, recovered: Recovered, streams: Sequence[str | Callable] | None = None
) -> dict[str, np.ndarray]:
    """The motion images `jea` and `jedm`, and the vector `mcstv`. With `streams`, their images
    instead, each (people, rows, frames, channels)."""
    from bioskel.encoding.images import motion_images, stream_images
    from bioskel.recognition.plugins import streams_by_name

    check_pair(recording, recovered)
    if streams is None:
        return motion_images(recording, recovered)
    return stream_images(recording, recovered, streams_by_name(streams))


def view(
    recording: Recording, recovered: Recovered, path: Path | str | None = None
) -> "InlinePage | None":
    """Writes the two side by side as .html, .gif or .png, by the name's ending. With no path, it
    gives the page, which a notebook shows inline."""
    from bioskel.viewer import write_view
    from bioskel.viewer.notebook import InlinePage

    check_pair(recording, recovered)
    if path is None:
        return InlinePage.of(recording, recovered)
    refuse_urls(path)
    write_view(recording, recovered, Path(path))
    return None


@with_options(
    TrainOptions,
    ReadOptions,
    RecoveryOptions,
    streams=Sequence[str | Callable] | None,
    network=str | Callable | None,
    plugins=Sequence[Path | str | Callable],
)
def train(
    data: "Path | str | Clips", out: Path | str, dataset: DatasetName = "folder", **options: Any
) -> "Metrics | Summary":
    """Trains a recogniser into the run folder `out`, and gives its metrics, or with `seeds` or
    `folds` their Summary. `bioskel train --help` explains the options. `streams`, `network` and
    `plugins` also take callables."""
    from bioskel.datasets import Clips
    from bioskel.recognition.plugins import take_plugins
    from bioskel.recognition.train import train

    clips, plugins = data if isinstance(data, Clips) else None, take_plugins(options)
    where = {"dataset": "arrays", "data": "Clips"} if clips else {"dataset": dataset, "data": data}
    chosen = from_keywords(
        options | where | {"out": out}, TrainOptions, ReadOptions, RecoveryOptions
    )
    return train(chosen[0], chosen[1], chosen[2], plugins, clips)


@with_options(ReadOptions)
def evaluate(
    run: Path | str,
    data: "Path | str | Clips | None" = None,
    plugins: "Sequence[Plugin]" = (),
    **options: Any,
) -> "Scored":
    """The `metrics` on the run's test clips or on `data`, and each clip's `verdicts`."""
    from bioskel.datasets import Clips
    from bioskel.recognition.evaluate import evaluate
    from bioskel.recognition.plugins import load_plugins

    refuse_urls(run)
    [reading], source = (
        from_keywords(options, ReadOptions),
        checked("data", data, Path | Clips | None),
    )
    return evaluate(Path(run), source, reading, load_plugins(plugins))


def _with_recordings(
    run: Path | str, sources: Sequence[Source], plugins: "Sequence[Plugin]"
) -> "tuple[Predictor, Iterator[Recording]]":
    from bioskel.recognition.plugins import load_plugins
    from bioskel.recognition.predict import Predictor

    refuse_urls(run, *sources)
    predictor = Predictor(Path(run), load_plugins(plugins))
    options = predictor.read_options(ReadOptions())
    return predictor, (_read(source, options) for source in sources)


def predict(
    run: Path | str, *sources: Source, timeline: bool = False, plugins: "Sequence[Plugin]" = ()
) -> "list[Prediction]":
    """The action in each source. Files and arrays are read with the run's own options."""
    predictor, recordings = _with_recordings(run, sources, plugins)
    return list(predictor.predict_each(recordings, timeline=timeline))


def embed(run: Path | str, *sources: Source, plugins: "Sequence[Plugin]" = ()) -> np.ndarray:
    """(sources, features): what the run's last layer sees of each whole recording."""
    predictor, recordings = _with_recordings(run, sources, plugins)
    return np.array(list(predictor.embed_each(recordings)))


def export(
    run: Path | str, out: Path | str, layout: str | None = None, plugins: "Sequence[Plugin]" = ()
) -> None:
    """Writes the run as one program for `jax.export.deserialize`."""
    from bioskel.recognition.export import export_run
    from bioskel.recognition.plugins import load_plugins

    refuse_urls(run, out, layout)
    export_run(Path(run), Path(out), layout, load_plugins(plugins))
