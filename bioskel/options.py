"""Settings shared by the commands and the Python API. Imports nothing slow."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from bioskel.checking import Checked

DEFAULT_FPS = 30.0
FRAME_RATES = (1.0, 2000.0)

Units = Literal["m", "cm", "mm", "in"]
Axis = Literal["x", "y", "z", "+x", "+y", "+z", "-x", "-y", "-z"]
TrackerName = Literal["anatomical", "kinect-v1", "kinect-v2", "mediapipe", "msr-action3d", "smpl"]
KindName = Literal["unknown", "motion-capture", "depth-camera", "kinect-v2", "video", "mediapipe"]
Format = Literal["npz", "csv", "bvh", "trc", "mot", "c3d"]
Axes = Literal["floor", "input"]
Precision = Literal["float32", "bfloat16"]
StreamFusion = Literal["average", "maximum", "weighted", "joint"]
People = Literal["apart", "average"]
DatasetName = Literal[
    "nw-ucla", "msrc12", "ntu60", "ntu120", "msr-action3d", "utd-mhad", "folder", "arrays"
]


@dataclass(frozen=True)
class ReadOptions(Checked):
    """How to read recordings. What is left out is taken from the file or worked out."""

    layout: str | None = None
    """Joint order: kinect20, kinect25, azure32, mediapipe33, h36m17, coco17, smpl24 and the others
    in docs/files.md, or a JSON mapping file."""
    fps: float | None = None
    """Frames a second; replaces the file's timestamps. Without either, 30."""
    units: Units | None = None
    """The unit of the coordinates."""
    up: Axis | None = None
    """The axis that is exactly vertical. Write a negative one as --up=-y. Leave it out for a
    tilted camera, which is then levelled."""
    handedness: Literal["right", "left"] | None = None
    """The handedness of the axes; mirrored data is left-handed."""
    tracker: TrackerName | None = None
    """Whose way of placing the spine, neck and toes gives the angles' zero."""
    tracker_kind: KindName | None = None
    """How the tracker errs, which chooses recovery's corrections. video is 3D from one ordinary
    camera, mediapipe its world landmarks, and unknown gets no correction."""


@dataclass(frozen=True)
class RecoveryOptions(Checked):
    """How to recover motion."""

    method: Literal["robust", "online", "paper", "frame"] = "robust"
    """robust: the whole clip at once. online: past frames only. paper: eq. 2 of Nie et al.
    frame: a plain fit of each frame."""
    limits: str = "healthy"
    """Joint limits: healthy, aaos, or a JSON file of ranges in degrees."""
    calibration: Path | None = None
    """Bone lengths, and any standing zero, from `bioskel calibrate`."""
    smoothing: float | None = None
    """A factor on how strongly `robust` smooths: 0 for none, 2 for more. The default is 1."""
    solver: Literal["gauss-newton", "adam", "sgd", "lbfgs"] = "gauss-newton"
    """What fits the poses in the offline methods. The others are Optax's, and far slower."""
    config: Path | None = None
    """A JSON file that changes recovery's constants; see docs/extending.md."""


@dataclass(frozen=True)
class TrainOptions(Checked):
    """What to train on, and how. Settings that are left out come from the preset."""

    dataset: DatasetName
    data: Path
    """The data set's folder, or CTR-GCN's .npz."""
    out: Path
    """The run folder. The same command again resumes it."""
    preset: Literal["fast", "paper", "chao", "combined"] = "fast"
    """fast: compact ResNets. paper: Nie et al.'s ResNet-34. chao: MCSTV and MSTM fused by MTSL.
    combined: JEA, JEDM, MCSTV and MSTM fused by MTSL."""
    seed: int = 0
    seeds: tuple[int, ...] | None = None
    """Train with each, in subfolders, and give the mean and spread."""
    folds: int | None = None
    """Cross-validate over this many folds of subjects, in subfolders, and give the mean and spread.
    With --validate, the test clips take no part."""
    start_from: Path | None = None
    """A finished run to fine-tune, in place of a preset. The classes may differ."""
    plugins: tuple[Path, ...] = ()
    """Python files that define streams or a network of your own."""
    protocol: str | None = None
    """cross-subject, cross-view, cross-setup, as1, as2 or as3, where the data set has it.
    mixed-subjects lets one person be in both the training and the test clips."""
    validate: bool = False
    """Hold out part of the training side and report on that alone, to choose settings."""
    streams: tuple[str, ...] | None = None
    """fast, paper: the images to train on: jea, jea-xyz, jedm, coordinates, bones, mcstv, any of
    the last four with -raw, or a plugin's function."""
    network: str | None = None
    """fast, paper: a plugin's class, in place of the ResNet."""
    people: People | None = None
    """fast, paper: two people are seen one by one, or as the paper's mean of their images."""
    context: bool | None = None
    """fast, paper: whether images also show the clip's duration and the other person's nearness."""
    fusion: StreamFusion | None = None
    """fast, paper: how the streams are combined."""
    epochs: int | None = None
    """fast, paper: passes over the training clips."""
    fewest_steps: int | None = None
    """fast, paper: a small data set gets more epochs, up to this many steps. For fast, the default
    grows with the set's size."""
    batch: int | None = None
    """fast, paper: clips in each step, over all devices."""
    optimizer: Literal["sgd", "adamw"] | None = None
    """fast, paper."""
    rate: float | None = None
    """fast, paper: the highest learning rate."""
    weight_decay: float | None = None
    """fast, paper."""
    label_smoothing: float | None = None
    """fast, paper."""
    frames: int | None = None
    """fast, paper: the columns of a motion image, a multiple of 4."""
    width: int | None = None
    """fast: the channels of each network."""
    blocks: int | None = None
    """fast: its residual blocks."""
    pooling: bool | None = None
    """fast: whether time is halved between them."""
    noise: float | None = None
    """fast: the noise added to its whitened inputs."""
    dropout: float | None = None
    """fast: the share of its inputs that is blanked."""
    shortest_crop: float | None = None
    """fast, paper: the least share of a clip that a training crop keeps."""
    hold: float | None = None
    """fast, paper: the longest wait added at either end, as a share of the clip."""
    time_warp: float | None = None
    """fast, paper: how unevenly a crop is paced; 0.4 varies its speed by about 40%."""
    limb_swap: float | None = None
    """fast, paper: the chance that the arms, and that the legs, come from a classmate."""
    mirror: float | None = None
    """fast, paper: the chance of a left-right mirror."""
    back_to_front: float | None = None
    """fast, paper: the chance of a front-back mirror, as when Kinect takes a back for a front."""
    tilt: float | None = None
    """fast, paper: radians. This and the next four are standard deviations, drawn once a clip."""
    turn: float | None = None
    """fast, paper: radians about the vertical."""
    stretch: float | None = None
    """fast, paper: a share of each axis."""
    joint_shift: float | None = None
    """fast, paper: metres."""
    angle_shift: float | None = None
    """fast, paper: radians."""
    depth: Literal[18, 34, 50, 101, 152] | None = None
    """paper: the ResNet's layers."""
    weights: str | None = None
    """paper: a Hugging Face model, a folder with model.safetensors, or none."""
    precision: Precision | None = None
    """fast, paper: the default is bfloat16 on accelerators, and float32 on CPUs."""
    modalities: tuple[Literal["jea", "jedm", "mcstv", "mstm"], ...] | None = None
    """chao, combined: what is fused."""
    key_energy: float | None = None
    """chao, combined: the share of motion energy that MSTM keeps; 1 keeps all."""
    skeletons: Literal["raw", "recovered"] | None = None
    """chao, combined: which skeletons MCSTV and JEDM use; raw by default."""


def override(base: ReadOptions, changes: ReadOptions) -> ReadOptions:
    return replace(base, **{name: v for name, v in vars(changes).items() if v is not None})


def is_levelled(format: Format, axes: Axes) -> bool:
    """Whether such an output depends on where gravity was found."""
    return format == "csv" or (format != "npz" and axes == "floor")
