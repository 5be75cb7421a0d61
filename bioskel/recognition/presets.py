"""The presets, and the recogniser that each one's settings make."""

from dataclasses import fields, replace
from typing import Any

import jax

from bioskel.errors import InputError
from bioskel.options import TrainOptions
from bioskel.recognition.images import Augmentation
from bioskel.recognition.lesson import Recogniser
from bioskel.recognition.settings import MtslSettings, ResNetSettings, Settings
from kinematics import Limits

PRESETS: dict[str, Settings] = {
    "fast": ResNetSettings(
        streams=("jea", "jedm", "jedm-raw", "coordinates", "coordinates-raw"),
        frames=16,
        epochs=40,
        fewest_steps=3000,
        batch=32,
        optimizer="adamw",
        rate=6e-3,
        weight_decay=0.3,
        width=128,
        blocks=3,
        noise=0.3,
        dropout=0.1,
        label_smoothing=0.1,
        shortest_crop=0.85,
        augmentation=Augmentation(
            mirror=0.3,
            back_to_front=0.3,
            tilt=0.2,
            turn=0.8,
            stretch=0.1,
            joint_shift=0.01,
            angle_shift=0.1,
        ),
    ),
    "paper": ResNetSettings(
        streams=("jea-xyz", "jedm"),
        frames=224,
        epochs=60,
        batch=64,
        optimizer="sgd",
        rate=0.015,
        weight_decay=1e-4,
        depth=34,
    ),
    "chao": MtslSettings(modalities=("mcstv", "mstm")),
    "combined": MtslSettings(modalities=("jea", "jedm", "mcstv", "mstm")),
}
_TUNABLE = [
    each.name
    for each in fields(TrainOptions)
    if each.name in {*ResNetSettings.__dataclass_fields__, *MtslSettings.__dataclass_fields__}
]
_NOT_FOR = {"fast": {"depth", "weights"}, "paper": {"width", "blocks", "noise", "dropout"}}
_RANGES = {
    **dict.fromkeys(("label_smoothing", "dropout"), (0, 0.9)),
    **dict.fromkeys(("weight_decay", "noise"), (0, 100)),
    "rate": (1e-9, 100),
    "frames": (4, 1024),
    "width": (1, 2048),
    "blocks": (0, 64),
}


def choose_settings(options: TrainOptions) -> Settings:
    preset = PRESETS[options.preset]
    changes = {name: value for name in _TUNABLE if (value := getattr(options, name)) is not None}
    allowed = {field.name for field in fields(preset)} - _NOT_FOR.get(options.preset, set())
    for name, value in changes.items():
        flag = "--" + name.replace("_", "-")
        if name not in allowed:
            raise InputError(f"{flag}: does not apply to --preset {options.preset}")
        if name in ("epochs", "batch", "key_energy") and not value > 0:
            raise InputError(f"{flag} {value}: must be positive")
        if name in _RANGES and not _RANGES[name][0] <= value <= _RANGES[name][1]:
            raise InputError(
                f"{flag} {value}: must be from {_RANGES[name][0]} to {_RANGES[name][1]}"
            )
    if changes.get("frames", 0) % 4:
        raise InputError(f"--frames {options.frames}: must be a multiple of 4")
    if options.streams is not None and not 0 < len(set(options.streams)) == len(options.streams):
        raise InputError("--streams: name at least one, and each only once")
    if not 0 <= options.seed < 2**32:
        raise InputError(f"--seed {options.seed}: must be from 0 to {2**32 - 1}")
    if isinstance(preset, ResNetSettings):
        changes.setdefault("precision", "float32" if jax.default_backend() == "cpu" else "bfloat16")
        if "epochs" in changes:
            changes["fewest_steps"] = 1
        if depth := changes.get("depth", preset.depth):
            source = changes.get("weights", f"timm/resnet{depth}.tv_in1k")
            changes["weights"] = None if source == "none" else source
    return replace(preset, **changes)


def settings_from_json(values: dict[str, Any]) -> Settings:
    values = {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}
    if "modalities" in values:
        return MtslSettings(**values)
    values["augmentation"] = Augmentation(**values["augmentation"])
    return ResNetSettings(**values)


def make_recogniser(settings: Settings, classes: int, limits: Limits, seed: int) -> Recogniser:
    # Each kind brings a second or two of imports that the other has no use for.
    if isinstance(settings, MtslSettings):
        from bioskel.recognition.mtsl_recogniser import MtslRecogniser

        return MtslRecogniser(settings, classes, limits)
    from bioskel.recognition.resnet_recogniser import ResNetRecogniser

    return ResNetRecogniser(settings, classes, limits, seed)
