"""Everything that defines a recogniser. A run folder stores these."""

from dataclasses import dataclass
from typing import Literal

from bioskel.options import Fusion, Precision, Stream
from bioskel.recognition.images import Augmentation


@dataclass(frozen=True)
class ResNetSettings:
    streams: tuple[Stream, ...]
    frames: int
    epochs: int
    batch: int
    optimizer: Literal["sgd", "adamw"]
    rate: float
    weight_decay: float
    depth: int | None = None
    """An ImageNet ResNet's; None is the compact ResNet along time."""
    weights: str | None = None
    width: int = 128
    blocks: int = 3
    noise: float = 0.0
    dropout: float = 0.0
    label_smoothing: float = 0.0
    fewest_steps: int = 1
    """Small data sets need more epochs."""
    shortest_crop: float = 1.0
    augmentation: Augmentation = Augmentation()
    fusion: Fusion = "average"
    precision: Precision = "float32"


@dataclass(frozen=True)
class MtslSettings:
    modalities: tuple[Literal["jea", "jedm", "mcstv", "mstm"], ...]
    key_energy: float = 0.9
    skeletons: Literal["raw", "recovered"] = "recovered"


Settings = ResNetSettings | MtslSettings
