"""BVH for Blender and other animation tools: in metres, y up, at rest a T-pose facing +z."""

from collections.abc import Iterator
from itertools import repeat
from typing import IO, NamedTuple

import numpy as np
from jaxtyping import Float

from bioskel.analysis.angles import BodyAngles
from bioskel.recovered import Recovered
from kinematics import PARENTS, REST_DIRECTIONS, Joint, joints

# BVH has no place for a comment, so these zeros are how we know a file for ours.
ROOT_OFFSET = "OFFSET 0.0 0.00 0.000"
_CHANNELS = "Zrotation Xrotation Yrotation"
_END_SITE_METRES = 0.03
_TO_BVH = np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]])


class _Bone(NamedTuple):
    name: str
    joint: int
    """Our joint whose axes it has."""
    children: tuple["_Bone", ...] = ()
    toward: int | None = None
    """For one that only splits a bone of ours: it lies halfway from `joint` to this."""


def _chain(side: str, names: str, parts: str) -> _Bone:
    bones: tuple[_Bone, ...] = ()
    for name, part in reversed(list(zip(names.split(), parts.split(), strict=True))):
        bones = (_Bone(side.title() + name, joints(f"{part}_{side}")[0], bones),)
    return bones[0]


_ARMS, _LEGS = (
    tuple(_chain(side, names, parts) for side in ("left", "right"))
    for names, parts in (
        ("Shoulder Arm ForeArm Hand HandMiddle1", "girdle shoulder elbow wrist hand"),
        ("UpLeg Leg Foot ToeBase", "hip knee ankle foot"),
    )
)
_NECK = _Bone(
    "Neck", Joint.SPINE_SHOULDER, (_Bone("Neck1", Joint.NECK, (_Bone("Head", Joint.HEAD),)),)
)
_CHEST = _Bone("Spine2", Joint.SPINE_MID, (_NECK, *_ARMS), Joint.SPINE_SHOULDER)
_SPINE = _Bone(
    "Spine", Joint.SPINE_BASE, (_Bone("Spine1", Joint.SPINE_MID, (_CHEST,)),), Joint.SPINE_MID
)
_HIPS = _Bone("Hips", Joint.SPINE_BASE, (_SPINE, *_LEGS))

# Each joint's axes in the T-pose, on the file's axes: the arms are raised sideways, palms down.
_T_POSE = np.tile(_TO_BVH, (len(Joint), 1, 1))
for _joints, _sign in zip(
    joints("shoulder", "elbow", "wrist", "hand").reshape(-1, 2).T, (1, -1), strict=True
):
    _T_POSE[_joints] = _TO_BVH @ [[1, 0, 0], [0, 0, -_sign], [0, _sign, 0]]


def _rest_place(bone: _Bone, lengths: Float[np.ndarray, "23"]) -> Float[np.ndarray, "3"]:
    def place(joint: int) -> np.ndarray:
        if (parent := PARENTS[joint]) < 0:
            return np.zeros(3)
        return place(parent) + _T_POSE[parent] @ REST_DIRECTIONS[joint] * lengths[joint]

    return (place(bone.joint) + place(bone.joint if bone.toward is None else bone.toward)) / 2


def _hierarchy(
    bone: _Bone, parent: _Bone | None, lengths: Float[np.ndarray, "23"]
) -> Iterator[str]:
    def offset(vector: np.ndarray) -> str:
        return "OFFSET " + " ".join(f"{value:.6f}" for value in vector)

    if parent is None:
        inside = [ROOT_OFFSET, f"CHANNELS 6 Xposition Yposition Zposition {_CHANNELS}"]
    else:
        step = _rest_place(bone, lengths) - _rest_place(parent, lengths)
        inside = [offset(step), f"CHANNELS 3 {_CHANNELS}"]
        if not bone.children:
            tip = step * _END_SITE_METRES / np.linalg.norm(step)
            inside += ["End Site", "{", f"\t{offset(tip)}", "}"]
    inside += [line for child in bone.children for line in _hierarchy(child, bone, lengths)]
    yield from (f"{'JOINT' if parent else 'ROOT'} {bone.name}", "{")
    yield from (f"\t{line}" for line in inside)
    yield "}"


def _channels(bone: _Bone, above: np.ndarray, turns: np.ndarray) -> Iterator[np.ndarray]:
    """`turns` take each joint from the T-pose to its pose."""
    from scipy.spatial.transform import Rotation

    own = Rotation.from_matrix(above.mT @ turns[:, bone.joint])
    yield np.degrees(np.unwrap(own.as_euler("ZXY", suppress_warnings=True), axis=0))
    for child in bone.children:
        yield from _channels(child, turns[:, bone.joint], turns)


def write_bvh(recovered: Recovered, number: int, body: BodyAngles, file: IO[bytes]) -> None:
    upright, frames = body.upright, len(recovered.times)
    lines = ["HIERARCHY", *_hierarchy(_HIPS, None, recovered.bone_lengths[number]), "MOTION"]
    lines += [f"Frames: {frames}", f"Frame Time: {1 / recovered.fps:.8f}", ""]
    file.write("\n".join(lines).encode())
    root = upright.positions[:, Joint.SPINE_BASE] @ _TO_BVH.T
    rows = np.hstack([root, *_channels(_HIPS, np.eye(3), _TO_BVH @ upright.rotations @ _T_POSE.mT)])
    pattern = " ".join(["%.5f"] * rows.shape[1]) + "\n"
    # A pose that is held through an absence is worked out once.
    for row, count in zip(rows, np.bincount(upright.nearest(np.arange(frames))), strict=True):
        file.writelines(repeat((pattern % tuple(row)).encode(), count))
