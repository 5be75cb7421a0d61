"""Everything that defines a recogniser. A run folder stores these, and TrainOptions set them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil, sqrt
from typing import Literal

import numpy as np

from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.encoding import clip_features
from bioskel.io.depth import KEY_ENERGY
from bioskel.options import People, Precision, StreamFusion
from bioskel.recognition import format_1
from encoders.augmentation import Augmentation

# Rounding lets sets of about the same size, such as folds, share a compiled program.
_STEPS_FOR_ONE_CLIP, _ROUND_STEPS = 160, 500


@dataclass(frozen=True)
class _OnTables:
    feature_version: int = field(default=2, kw_only=True)
    """1 for a model that began in a run of format 1."""

    @property
    def tabulate(self) -> Callable[[Recording, Recovered, slice], np.ndarray]:
        return format_1.tabulate if self.feature_version == 1 else clip_features.tabulate


@dataclass(frozen=True)
class ResNetSettings(_OnTables):
    streams: tuple[str, ...]
    frames: int
    epochs: int
    batch: int
    optimizer: Literal["sgd", "adamw"]
    rate: float
    weight_decay: float
    people: People
    context: bool
    network: str | None = None
    """A plugin's name. Without it and `depth`, the compact ResNet along time."""
    depth: int | None = None
    """An ImageNet ResNet's."""
    weights: str | None = None
    width: int = 128
    blocks: int = 3
    pooling: bool = True
    noise: float = 0.0
    dropout: float = 0.0
    label_smoothing: float = 0.0
    fewest_steps: int | None = 1
    """None lets it follow the number of training clips."""
    augmentation: Augmentation = Augmentation()
    fusion: StreamFusion = "average"
    precision: Precision = "float32"

    def steps(self, clips: int) -> int:
        """How long training is. A small set needs more passes than a large one, but fewer steps."""
        by_size = _ROUND_STEPS * ceil(_STEPS_FOR_ONE_CLIP * sqrt(clips) / _ROUND_STEPS)
        return max(ceil(self.epochs * clips / self.batch), self.fewest_steps or by_size)


@dataclass(frozen=True)
class MtslSettings(_OnTables):
    modalities: tuple[Literal["jea", "jedm", "mcstv", "mstm"], ...]
    key_energy: float = KEY_ENERGY
    skeletons: Literal["raw", "recovered"] = "recovered"


Settings = ResNetSettings | MtslSettings
