"""A run's folder: `run.json` says what was trained, and the recogniser's model lies beside it."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from bioskel.datasets.folds import Fold
from bioskel.errors import FileFault, InputError, blaming, parsing
from bioskel.io.files import replacing
from bioskel.options import DatasetName, ReadOptions, RecoveryOptions
from bioskel.recognition import format_1, format_2
from bioskel.recognition.interface import Recogniser
from bioskel.recognition.plugins import Plugins, plugin_digests
from bioskel.recognition.presets import settings_from_json
from bioskel.recognition.settings import MtslSettings, Settings
from bioskel.runtime.console import warn

FORMAT_VERSION = 3
_FILE = "run.json"
_REPEATS = ("seed-*", "fold-*", "fold-*/seed-*")


@dataclass(frozen=True)
class Run:
    """The contents of `run.json`."""

    dataset: DatasetName
    protocol: str | None
    data_digest: str
    validate: bool
    seed: int
    settings: Settings
    classes: list[str]
    read: ReadOptions
    recovery: RecoveryOptions
    option_files: dict[str, str]
    """The text of the files that `read` and `recovery` name, which the folder has copies of."""
    limits: list[Any] = field(compare=False)
    """In radians, as the images were scaled by them."""
    data: str = field(compare=False)
    """Empty for arrays in memory."""
    plugins: dict[str, str] = field(default_factory=dict)
    """A digest of the source of each stream or network of the user's."""
    start_from: str | None = None
    """A digest of the run that was fine-tuned, or of the folder of `--weights`."""
    fold: Fold | None = None
    clip_seconds: list[float] = field(default_factory=list, compare=False)
    """The median and longest duration of the training clips."""
    training_digests: list[str] = field(default_factory=list, compare=False)
    learned: dict[str, Any] | None = field(default=None, compare=False)
    """None until training has finished."""

    def options(self, folder: Path) -> tuple[ReadOptions, RecoveryOptions]:
        """With files pointing at the folder's own copies."""
        copies: dict[str, Any] = {name: str(folder / f"{name}.json") for name in self.option_files}
        layout = copies.pop("layout", self.read.layout)
        return replace(self.read, layout=layout), replace(self.recovery, **copies)

    def untrained(self, plugins: Plugins) -> Recogniser:
        limits = np.array(self.limits, np.float32)
        # Each kind brings a second or two of imports that the other has no use for.
        if isinstance(self.settings, MtslSettings):
            from bioskel.recognition.mtsl_recogniser import MtslRecogniser

            return MtslRecogniser(self.settings, len(self.classes), limits)
        from bioskel.recognition.resnet_recogniser import ResNetRecogniser

        return ResNetRecogniser(self.settings, len(self.classes), limits, self.seed, plugins)

    def recogniser(self, folder: Path, plugins: Plugins) -> Recogniser:
        if self.learned is None:
            raise InputError(f"{folder}: training has not finished; run its command again")
        for name, digest in plugin_digests(self.settings, plugins).items():
            if len({digest, self.plugins.get(name, "")} - {""}) > 1:
                warn(f"warning: {name} has been edited since {folder} was trained")
        recogniser = self.untrained(plugins)
        with blaming(folder):
            recogniser.load(folder, self.learned)
        return recogniser


def as_json(content: object) -> bytes:
    return json.dumps(content, indent=1, default=str).encode() + b"\n"


def write_json(path: Path, content: object) -> None:
    if jax.process_index() == 0:
        with replacing(path) as file:
            file.write(as_json(content))


def save_run(run: Run, folder: Path) -> None:
    write_json(folder / _FILE, {"format_version": FORMAT_VERSION, **asdict(run)})
    for name, text in run.option_files.items():
        write_json(folder / f"{name}.json", json.loads(text))


def load_run(folder: Path) -> Run:
    if not (folder / _FILE).is_file():
        runs = sorted(path.parent for x in _REPEATS for path in folder.glob(f"{x}/{_FILE}"))
        cause = f"name one of its runs, such as {runs[0]}" if runs else f"it has no {_FILE}"
        raise InputError(f"{folder}: not a run folder; {cause}")
    with blaming(folder / _FILE), parsing():
        values = json.loads((folder / _FILE).read_bytes())
        if (version := values.pop("format_version")) > FORMAT_VERSION:
            raise FileFault(f"has format {version}; upgrade bioskel to read it")
        if version == 1:
            format_1.migrate(values)
        if version <= 2:
            format_2.migrate(values)
        values["settings"] = settings_from_json(values["settings"])
        values["read"] = ReadOptions(**values["read"])
        values["recovery"] = RecoveryOptions(**values["recovery"])
        values["fold"] = Fold(*fold) if (fold := values.get("fold")) else None
        return Run(**values)


def earlier_run(run: Run, folder: Path) -> Run | None:
    """This same run, if `folder` already holds it. Anything else there is refused."""
    with blaming(folder):
        if not folder.exists() or all(path.name.startswith(".") for path in folder.iterdir()):
            return None
    if not (folder / _FILE).exists():
        raise InputError(f"{folder}: is not empty and not a run; choose another --out")
    earlier = load_run(folder)
    wanted, found = (json.loads(json.dumps(asdict(each), default=str)) for each in (run, earlier))
    compared = (name for name, about in Run.__dataclass_fields__.items() if about.compare)
    if differing := [name for name in compared if wanted[name] != found[name]]:
        raise InputError(f"{folder}: holds a run with other {differing[0]}; choose another --out")
    return earlier
