"""A person's bone lengths and zero, measured once; and a user's own limits and constants."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np
from jaxtyping import Float

from bioskel.data.measured import ANGLE_NAMES
from bioskel.data.recording import Recording
from bioskel.data.recovered_arrays import NO_ZERO
from bioskel.errors import FileFault, InputError, blaming
from bioskel.io.journal import write_own
from bioskel.io.text import read_json
from bioskel.options import RecoveryOptions
from bioskel.runtime.console import warn
from kinematics import (
    AAOS_LIMITS,
    DISTINCT_JOINTS,
    HEALTHY_LIMITS,
    HUMAN,
    JOINT_NAMES,
    PARENTS,
    Joint,
    Limits,
    RecoveryConfig,
    estimate_bone_lengths,
)

Zero = Float[np.ndarray, " named_angles"]

FORMAT_VERSION = 1
_MOST_SMOOTHING = 10
_BONES = JOINT_NAMES[Joint.SPINE_MID : DISTINCT_JOINTS]
_LIMIT_TABLES = {"healthy": HEALTHY_LIMITS, "aaos": AAOS_LIMITS}
_RETIRED = """
    anatomy_rate ankle_give bone_slack cauchy_slack depth_camera_error doubt_per_scatter
    drift_cost
    first_acceleration floor_depth floor_stiffness full_slow_error jitter_allowance jump_per_travel
    least_acceleration least_opposition least_penalty least_trust model_error most_jump_cost
    most_pair_cost over_relaxation planted_speed real_activity real_wrong_rate rebuilding
    smoothing_rounds tremor_seconds whole_body_share wrong_step_sigmas
"""
"""Constants of 0.2.0, which its runs' config files may name."""


def calibrate(recordings: Iterable[Recording]) -> tuple[Float[np.ndarray, "23"], list[str]]:
    """Bone lengths over all frames of each recording's first body, and the bones never seen."""
    recordings = list(recordings)
    positions = np.concatenate([each.positions[0] for each in recordings])
    seen = np.any(
        [each.tracked & np.isfinite(each.positions[0, ..., 0]).any(0) for each in recordings], 0
    )
    measured = dict(zip(JOINT_NAMES, seen & seen[PARENTS], strict=True))
    return estimate_bone_lengths(positions), [bone for bone in _BONES if not measured[bone]]


def calibrated_body(
    measured: Float[np.ndarray, "bodies 23"], calibrated: Float[np.ndarray, "23"]
) -> int:
    """A calibration is one person's: whoever's bones are nearest to it."""
    return int(abs(measured - calibrated).sum(-1).argmin())


def save_calibration(
    bone_lengths: Float[np.ndarray, "23"], guessed: list[str], zero: Mapping[str, float], path: Path
) -> None:
    lengths = {bone: round(float(bone_lengths[JOINT_NAMES.index(bone)]), 5) for bone in _BONES}
    content = {"format_version": FORMAT_VERSION, "bone_lengths_m": lengths}
    content |= {"not_measured": guessed} if guessed else {}
    content |= {"standing_degrees": {name: round(x, 2) for name, x in zero.items()}} if zero else {}
    write_own(path, lambda file: file.write(json.dumps(content, indent=2).encode() + b"\n"))


def load_calibration(path: Path) -> Float[np.ndarray, "23"]:
    with blaming(path):
        match read_json(path):
            case {"format_version": int(version)} if version > FORMAT_VERSION:
                raise FileFault(f"has format {version}; upgrade bioskel to read it")
            case {"format_version": int(), "bone_lengths_m": dict(stored)}:
                lengths = [stored.get(bone) for bone in _BONES]
            case _:
                raise FileFault("was not written by bioskel calibrate")
        for bone, length in zip(_BONES, lengths, strict=True):
            if not isinstance(length, int | float) or not 0 < length < 2:
                raise FileFault(f"{bone} is {length}; it must be a length from 0 to 2 metres")
    return np.array([0.0, *lengths, lengths[-1], lengths[-1]], np.float32)


def load_zero(path: Path) -> Zero:
    """Of a file that `load_calibration` has accepted: in radians, and NaN where it has none."""
    with blaming(path):
        if not isinstance(zero := read_json(path).get("standing_degrees", {}), dict):
            raise FileFault("standing_degrees must map angles' names to degrees")
        for name, value in zero.items():
            if name not in ANGLE_NAMES:
                raise FileFault(f"no angle is named {name!r}; use {', '.join(ANGLE_NAMES)}")
            if not isinstance(value, int | float) or not abs(value) <= 180:
                raise FileFault(f"{name} is {value}; it must be from -180 to 180 degrees")
    return np.radians([zero.get(name, np.nan) for name in ANGLE_NAMES])


def _is_range(pair: object) -> bool:
    return isinstance(pair, list) and [isinstance(x, int | float) for x in pair] == [True, True]


def load_limits(name: str) -> Limits:
    if name in _LIMIT_TABLES:
        return _LIMIT_TABLES[name]
    if not Path(name).is_file():
        raise InputError(f"--limits {name}: neither a file nor one of {', '.join(_LIMIT_TABLES)}")
    with blaming(name):
        ranges = read_json(Path(name))
        if not isinstance(ranges, dict) or not all(map(_is_range, ranges.values())):
            raise FileFault('expected pairs of numbers, as in {"knee_flexion": [0, 120]}')
        try:
            return np.asarray(HUMAN.with_ranges(ranges).limits)
        except ValueError as error:
            raise FileFault(error) from error


def load_config(path: Path) -> RecoveryConfig:
    """The defaults, changed by a JSON object. A table in it changes only the names that it has."""
    defaults = asdict(RecoveryConfig())
    with blaming(path):
        if not isinstance(changes := read_json(path), dict):
            raise FileFault('expected an object such as {"braking": 0, "wobble": {"knee": 0.1}}')
        for name in sorted(set(changes) & set(_RETIRED.split())):
            warn(f"warning: {path}: recovery no longer has {name}, so that is ignored")
            del changes[name]
        if unknown := sorted(set(changes) - set(defaults)):
            raise FileFault(f"no constant is named {unknown[0]!r}; use {', '.join(defaults)}")
        for name, value in changes.items():
            is_table = isinstance(value, dict) and isinstance(defaults[name], dict)
            defaults[name] = defaults[name] | value if is_table else value
        config = RecoveryConfig(**defaults)
        try:
            config.check(HUMAN.tree)
        except ValueError as error:
            raise FileFault(error) from error
    return config


def load_options(
    options: RecoveryOptions,
) -> tuple[Limits, Float[np.ndarray, "23"] | None, Zero, RecoveryConfig | None]:
    """The limits, and the bone lengths, the standing zero and the config if files give them."""
    if options.smoothing is not None and not 0 <= options.smoothing <= _MOST_SMOOTHING:
        raise InputError(f"--smoothing {options.smoothing:g}: must be from 0 to {_MOST_SMOOTHING}")
    if options.smoothing is not None and options.method != "robust":
        raise InputError(f"--smoothing: does not apply to --method {options.method}")
    lengths = None if options.calibration is None else load_calibration(options.calibration)
    zero = NO_ZERO.copy() if options.calibration is None else load_zero(options.calibration)
    config = None if options.config is None else load_config(options.config)
    return load_limits(options.limits), lengths, zero, config
