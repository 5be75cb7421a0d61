"""A person's bone lengths, measured once and reused; and a user's own joint limits."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from jaxtyping import Float

from bioskel.errors import InputError, blaming
from bioskel.files import replacing
from bioskel.recording import Recording
from kinematics import (
    AAOS_LIMITS,
    HEALTHY_LIMITS,
    JOINT_NAMES,
    Joint,
    Limits,
    estimate_bone_lengths,
    limits_from_degrees,
)

FORMAT_VERSION = 1
_BONES = JOINT_NAMES[Joint.SPINE_MID : Joint.GIRDLE_LEFT]
_LIMIT_TABLES = {"healthy": HEALTHY_LIMITS, "aaos": AAOS_LIMITS}


def calibrate(recordings: Iterable[Recording]) -> Float[np.ndarray, "23"]:
    """Bone lengths over all frames of each recording's first body."""
    return estimate_bone_lengths(np.concatenate([each.positions[0] for each in recordings]))


def save_calibration(bone_lengths: Float[np.ndarray, "23"], path: Path) -> None:
    lengths = {bone: round(float(bone_lengths[JOINT_NAMES.index(bone)]), 5) for bone in _BONES}
    content = {"format_version": FORMAT_VERSION, "bone_lengths_m": lengths}
    with replacing(path) as file:
        file.write(json.dumps(content, indent=2).encode() + b"\n")


def load_calibration(path: Path) -> Float[np.ndarray, "23"]:
    with blaming(path):
        if b'"bone_lengths_m"' not in (text := Path(path).read_bytes()):
            raise ValueError("was not written by bioskel calibrate")
        content = json.loads(text)
        if content["format_version"] > FORMAT_VERSION:
            raise ValueError(f"has format {content['format_version']}; upgrade bioskel to read it")
        lengths = [content["bone_lengths_m"].get(bone) for bone in _BONES]
        for bone, length in zip(_BONES, lengths, strict=True):
            if not isinstance(length, int | float) or not 0 < length < 2:
                raise ValueError(f"{bone} is {length}; it must be a length from 0 to 2 metres")
    return np.array([0.0, *lengths, lengths[-1], lengths[-1]], np.float32)


def _is_range(pair: object) -> bool:
    return isinstance(pair, list) and [isinstance(x, int | float) for x in pair] == [True, True]


def load_limits(name: str) -> Limits:
    if name in _LIMIT_TABLES:
        return _LIMIT_TABLES[name]
    if not Path(name).is_file():
        raise InputError(f"--limits {name}: neither a file nor one of {', '.join(_LIMIT_TABLES)}")
    with blaming(name):
        ranges = json.loads(Path(name).read_bytes())
        if not isinstance(ranges, dict) or not all(map(_is_range, ranges.values())):
            raise ValueError('expected pairs of numbers, as in {"knee_flexion": [0, 120]}')
        return limits_from_degrees(ranges, HEALTHY_LIMITS)
