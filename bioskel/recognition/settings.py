"""Everything that defines a recogniser. A run folder stores these, and TrainOptions set them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.encoding import clip_features
from bioskel.io.depth import KEY_ENERGY
from bioskel.options import Fusion, People, Precision
from bioskel.recognition import format_1
from encoders.augmentation import Augmentation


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
    fewest_steps: int = 1
    augmentation: Augmentation = Augmentation()
    fusion: Fusion = "average"
    precision: Precision = "float32"


@dataclass(frozen=True)
class MtslSettings(_OnTables):
    modalities: tuple[Literal["jea", "jedm", "mcstv", "mstm"], ...]
    key_energy: float = KEY_ENERGY
    skeletons: Literal["raw", "recovered"] = "recovered"


Settings = ResNetSettings | MtslSettings
