"""BVH for Blender and other animation tools: in metres, y up, at rest a T-pose facing +z."""

from collections.abc import Iterator
from typing import IO

import numpy as np
from jaxtyping import Float

from bioskel.io.bvh_rig import DECIMALS, HIPS, ROOT_OFFSET, Bone
from bioskel.io.marks import marked
from bioskel.io.writers.exported import ExportedBody
from bioskel.io.writers.tables import blocks
from kinematics import PARENTS, REST_DIRECTIONS, Joint, joints
from kinematics.model.clinical import Rotations, continuous_zxy

_CHANNELS = "Zrotation Xrotation Yrotation"
_END_SITE_METRES = 0.03
_LOCKED = np.radians(0.003)
_TO_BVH = np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]])


# Each joint's axes in the T-pose, on the file's axes: the arms are raised sideways, palms down.
_T_POSE = np.tile(_TO_BVH, (len(Joint), 1, 1))
for _joints, _sign in zip(
    joints("shoulder", "elbow", "wrist", "hand").reshape(-1, 2).T, (1, -1), strict=True
):
    _T_POSE[_joints] = _TO_BVH @ [[1, 0, 0], [0, 0, -_sign], [0, _sign, 0]]


def _rest_place(bone: Bone, lengths: Float[np.ndarray, "23"]) -> Float[np.ndarray, "3"]:
    def place(joint: int) -> np.ndarray:
        if (parent := PARENTS[joint]) < 0:
            return np.zeros(3)
        return place(parent) + _T_POSE[parent] @ REST_DIRECTIONS[joint] * lengths[joint]

    return (place(bone.joint) + place(bone.joint if bone.toward is None else bone.toward)) / 2


def _hierarchy(bone: Bone, parent: Bone | None, lengths: Float[np.ndarray, "23"]) -> Iterator[str]:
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


def _channels(bone: Bone, above: np.ndarray, turns: np.ndarray) -> Iterator[np.ndarray]:
    """`turns` take each joint from the T-pose to its pose."""
    own: Rotations = above.mT @ turns[:, bone.joint]
    yield np.degrees(continuous_zxy(own, _LOCKED))
    for child in bone.children:
        yield from _channels(child, turns[:, bone.joint], turns)


def write_bvh(export: ExportedBody, file: IO[bytes]) -> None:
    upright, lengths = export.body.upright, export.recovered.bone_lengths[export.number]
    rate, frames = export.even_frames()
    lines = ["HIERARCHY", *_hierarchy(HIPS, None, lengths), "MOTION"]
    lines += [f"Frames: {len(frames)}", f"Frame Time: {1 / rate:.8f}", ""]
    file.write("\n".join(lines).encode())
    # A pose that is held through an absence is worked out once.
    rows, row_of = np.unique(export.rows_at(frames), return_inverse=True)
    turns = _TO_BVH @ export.between(upright.rotations, rows) @ _T_POSE.mT
    root = export.between(upright.positions[:, Joint.SPINE_BASE], rows) @ _TO_BVH.T
    poses = np.hstack([root, *_channels(HIPS, np.eye(3), turns)]).round(DECIMALS - 1)
    pattern, bones = " ".join([f"%.{DECIMALS}f"] * poses.shape[1]), [x.joint for x in HIPS.walk()]
    for block in blocks(len(frames)):
        values = poses[row_of[block]]
        values[:, 3::3] = marked(values[:, 3::3], export.states(frames[block])[:, bones], DECIMALS)
        file.write("".join(pattern % tuple(row) + "\n" for row in values.tolist()).encode())


def write_notes(export: ExportedBody, file: IO[bytes]) -> None:
    file.write(f"{export.statement}\n".encode())
