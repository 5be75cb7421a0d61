"""Settings shared by the commands and the Python API. Imports nothing slow."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Units = Literal["m", "cm", "mm"]
Axis = Literal["x", "y", "z", "+x", "+y", "+z", "-x", "-y", "-z"]
Format = Literal["npz", "csv", "bvh", "trc"]
Fusion = Literal["average", "maximum", "weighted", "joint"]
Stream = Literal["jea", "jea-xyz", "jedm", "jedm-raw", "coordinates", "coordinates-raw"]
DatasetName = Literal["nw-ucla", "msrc12", "ntu60", "ntu120", "msr-action3d", "utd-mhad", "folder"]


@dataclass(frozen=True)
class ReadOptions:
    """How to read recordings. What is left out is taken from the file or worked out."""

    layout: str | None = None
    """Joint order: kinect20, kinect25, azure32, mediapipe33, h36m17, coco17, msr20, utd20,
    bioskel23, or a JSON mapping file."""
    fps: float | None = None
    """Frames a second; replaces the file's timestamps. Without either, 30."""
    units: Units | None = None
    """The unit of the coordinates."""
    up: Axis | None = None
    """The axis that points up. Write a negative one as --up=-y."""
    handedness: Literal["right", "left"] | None = None
    """The handedness of the axes; mirrored data is left-handed."""


@dataclass(frozen=True)
class RecoveryOptions:
    """How to recover motion."""

    method: Literal["robust", "online", "paper", "frame"] = "robust"
    """robust: the whole clip at once. online: past frames only. paper: eq. 2 of Nie et al.
    frame: a plain fit of each frame."""
    limits: str = "healthy"
    """Joint limits: healthy, aaos, or a JSON file of ranges in degrees."""
    calibration: Path | None = None
    """Bone lengths from `bioskel calibrate`, in place of each recording's own."""
