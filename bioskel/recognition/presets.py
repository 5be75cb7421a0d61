"""The presets, and what the options make of them."""

from dataclasses import asdict, fields, replace
from typing import Any

import jax

from bioskel.errors import InputError
from bioskel.options import TrainOptions
from bioskel.recognition.settings import MtslSettings, ResNetSettings, Settings
from encoders.augmentation import Augmentation

_AUGMENTATION = Augmentation(
    shortest_crop=0.6,
    hold=0.6,
    time_warp=0.4,
    limb_swap=0.3,
    mirror=0.3,
    back_to_front=0.3,
    tilt=0.15,
    turn=0.5,
    stretch=0.1,
    joint_shift=0.02,
    angle_shift=0.1,
)
PRESETS: dict[str, Settings] = {
    "fast": ResNetSettings(
        streams=("jea", "jedm", "jedm-raw", "coordinates", "coordinates-raw", "bones"),
        frames=16,
        epochs=40,
        fewest_steps=None,
        batch=32,
        optimizer="adamw",
        rate=6e-3,
        weight_decay=0.2,
        people="apart",
        context=True,
        dropout=0.1,
        label_smoothing=0.1,
        augmentation=_AUGMENTATION,
    ),
    "paper": ResNetSettings(
        streams=("jea-xyz", "jedm"),
        frames=224,
        epochs=60,
        batch=64,
        optimizer="sgd",
        rate=0.015,
        weight_decay=1e-4,
        people="average",
        context=False,
        depth=34,
        augmentation=replace(_AUGMENTATION, back_to_front=0.0, turn=0.0),
    ),
    "chao": MtslSettings(modalities=("mcstv", "mstm"), skeletons="raw"),
    "combined": MtslSettings(modalities=("jea", "jedm", "mcstv", "mstm"), skeletons="raw"),
}
_AMOUNTS = {each.name for each in fields(Augmentation)}
_TUNABLE = _AMOUNTS | {
    each.name for kind in (ResNetSettings, MtslSettings) for each in fields(kind)
}
_COMPACT_ONLY, _IMAGENET_ONLY = (
    {"width", "blocks", "pooling", "noise", "dropout"},
    {"depth", "weights"},
)
# What a trained network's weights depend on.
_BUILT_IN = {"streams", "network", "width", "blocks", "pooling", "context", *_IMAGENET_ONLY}
_FINE_TUNING_STEPS, _FINE_TUNING_RATE = 600, 1 / 3
_RANGES = {
    **dict.fromkeys(("label_smoothing", "dropout"), (0, 0.9)),
    **dict.fromkeys(("weight_decay", "noise"), (0, 100)),
    **dict.fromkeys(("mirror", "back_to_front", "limb_swap", "stretch", "joint_shift"), (0, 1)),
    **dict.fromkeys(("hold", "time_warp", "tilt", "turn", "angle_shift"), (0, 10)),
    "shortest_crop": (0.05, 1),
    "rate": (1e-9, 100),
    "frames": (4, 1024),
    "width": (1, 2048),
    "blocks": (0, 64),
}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _check_values(options: TrainOptions, changes: dict[str, Any]) -> None:
    for name, value in changes.items():
        if name in ("epochs", "fewest_steps", "batch", "key_energy") and not value > 0:
            raise InputError(f"{_flag(name)} {value}: must be positive")
        if name in _RANGES and not _RANGES[name][0] <= value <= _RANGES[name][1]:
            low, high = _RANGES[name]
            raise InputError(f"{_flag(name)} {value}: must be from {low} to {high}")
    if changes.get("frames", 0) % 4:
        raise InputError(f"--frames {options.frames}: must be a multiple of 4")
    for name in ("streams", "modalities", "seeds"):
        if (names := getattr(options, name)) is not None and not 0 < len(set(names)) == len(names):
            raise InputError(f"--{name}: name at least one, and each only once")
    for seed in (options.seed, *(options.seeds or ())):
        if not 0 <= seed < 2**32:
            raise InputError(f"--seed {seed}: must be from 0 to {2**32 - 1}")


def _settable(base: Settings, network: str | None) -> set[str]:
    names = set(asdict(base))
    if isinstance(base, MtslSettings):
        return names
    if network or base.network:
        return (names | _AMOUNTS) - _COMPACT_ONLY - _IMAGENET_ONLY
    return (names | _AMOUNTS) - (_COMPACT_ONLY if base.depth else _IMAGENET_ONLY)


def _for_fine_tuning(earlier: Settings, changes: dict[str, Any]) -> ResNetSettings:
    if not isinstance(earlier, ResNetSettings):
        raise InputError("--start-from: needs a run of --preset fast or paper")
    for name in sorted(_BUILT_IN & set(changes)):
        if changes[name] != getattr(earlier, name):
            raise InputError(f"{_flag(name)}: is fixed by the run that --start-from names")
    usual = PRESETS["paper" if earlier.depth else "fast"]
    assert isinstance(usual, ResNetSettings)
    return replace(
        earlier,
        rate=earlier.rate * _FINE_TUNING_RATE,
        epochs=usual.epochs // 4,
        fewest_steps=usual.fewest_steps or _FINE_TUNING_STEPS,
    )


def choose_settings(options: TrainOptions, earlier: Settings | None = None) -> Settings:
    """The preset's, or those of the `earlier` run that is fine-tuned, with the options' changes."""
    changes = {
        n: value for n, value in vars(options).items() if n in _TUNABLE and value is not None
    }
    _check_values(options, changes)
    base = PRESETS[options.preset] if earlier is None else _for_fine_tuning(earlier, changes)
    if unfit := sorted(set(changes) - _settable(base, options.network)):
        what = f"--preset {options.preset}" + " with --network" * bool(options.network)
        raise InputError(f"{_flag(unfit[0])}: does not apply to {'that run' if earlier else what}")
    if isinstance(base, MtslSettings):
        return replace(base, **changes)
    amounts = {name: changes.pop(name) for name in _AMOUNTS & set(changes)}
    changes.setdefault("precision", "float32" if jax.default_backend() == "cpu" else "bfloat16")
    if "epochs" in changes:
        changes.setdefault("fewest_steps", 1)
    if options.network or earlier:
        changes |= {"weights": None, "depth": None if options.network else base.depth}
    elif depth := changes.get("depth", base.depth):
        source = changes.get("weights", f"timm/resnet{depth}.tv_in1k")
        changes["weights"] = None if source == "none" else source
    return replace(base, augmentation=replace(base.augmentation, **amounts), **changes)


def settings_from_json(values: dict[str, Any]) -> Settings:
    values = {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}
    if "modalities" in values:
        return MtslSettings(**values)
    values["augmentation"] = Augmentation(**values["augmentation"])
    return ResNetSettings(**values)
