"""The commands' jobs as functions. docs/python.md has examples."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bioskel.errors import InputError
from bioskel.exports import writers
from bioskel.files import replacing
from bioskel.options import ReadOptions, RecoveryOptions, TrainOptions
from bioskel.pipeline import recover_recordings
from bioskel.reading import check_options, read_array, read_file
from bioskel.recording import Recording
from bioskel.recovered import Recovered

if TYPE_CHECKING:
    from bioskel.recognition.evaluate import Metrics
    from bioskel.recognition.predict import Prediction

Source = Recording | Path | str | np.ndarray


def read(source: Source, **options: Any) -> Recording:
    """A file, or an array shaped like a `.npy` input. `options` are ReadOptions' fields."""
    if isinstance(source, Recording):
        return source
    check_options(reading := ReadOptions(**options))
    if isinstance(source, Path | str):
        return read_file(Path(source), reading)
    return read_array(np.asarray(source), reading)


def recover(source: Source, **options: Any) -> Recovered:
    """`options` are RecoveryOptions' fields. To set ReadOptions, pass the result of `read`."""
    return next(recover_recordings([read(source)], RecoveryOptions(**options)))[1]


def save(recovered: Recovered, path: Path | str) -> None:
    """As .npz, .csv, .bvh or .trc, by the name's ending. It replaces a file of that name."""
    path = Path(path)
    format: Any = path.suffix.lower().lstrip(".")
    if format not in ("npz", "csv", "bvh", "trc"):
        raise InputError(f"{path}: the name must end in .npz, .csv, .bvh or .trc")
    for ending, write in writers(recovered, format).items():
        with replacing(path.with_name(path.stem + ending)) as file:
            write(file)


def encode(recording: Recording, recovered: Recovered) -> dict[str, np.ndarray]:
    """The motion images `jea` and `jedm`, and the vector `mcstv`."""
    from bioskel.encoding import motion_images

    return motion_images(recording, recovered)


def view(recording: Recording, recovered: Recovered, path: Path | str) -> None:
    """As .html, .gif or .png, by the name's ending."""
    from bioskel.viewer import write_view

    write_view(recording, recovered, Path(path))


def train(data: Path | str, out: Path | str, dataset: Any = "folder", **options: Any) -> "Metrics":
    """`options` are the fields of TrainOptions, ReadOptions and RecoveryOptions."""
    from bioskel.recognition.train import train

    reading, recovery = (
        {name: options.pop(name) for name in kind.__dataclass_fields__ if name in options}
        for kind in (ReadOptions, RecoveryOptions)
    )
    training = TrainOptions(dataset, Path(data), Path(out), **options)
    return train(training, ReadOptions(**reading), RecoveryOptions(**recovery))


def predict(run: Path | str, *sources: Source, timeline: bool = False) -> "list[Prediction]":
    """Files and arrays are read with the options that the run was trained with."""
    from bioskel.recognition.predict import Predictor

    predictor = Predictor(Path(run))
    options = vars(predictor.read_options(ReadOptions()))
    return list(predictor.predict_each((read(s, **options) for s in sources), timeline=timeline))
