"""BVH animation. Read here because real files put position channels on any joint, which the
common readers refuse."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from jaxtyping import Float

from bioskel.errors import FileFault, parsing
from bioskel.io.bvh_rig import DECIMALS, HIPS, ROOT_OFFSET
from bioskel.io.clock import Clock
from bioskel.io.marks import confidence_in
from bioskel.io.readers.rigs import name_rig
from bioskel.io.text import read_text
from bioskel.io.tracks import Tracks, check_size
from kinematics import DISTINCT_JOINTS, JOINT_NAMES

_MOTION = re.compile(r"MOTION\s+Frames:\s*(\d{1,20})\s+Frame\s+Time:\s*(\S+)", re.IGNORECASE)
_STATEMENT = re.compile(
    r"(?:ROOT|JOINT)[ \t]+(?P<name>[^\n{]+)|(?P<end>End\s+Site)|(?P<close>})"
    r"|OFFSET(?P<offset>(?:\s+[^\s{}]+){3})"
    r"|CHANNELS\s+\d+(?P<channels>(?:\s+[XYZ](?:position|rotation))*)",
    re.IGNORECASE,
)
_OWN_JOINTS = {
    bone.name: JOINT_NAMES[bone.joint]
    if bone.toward is None and bone.joint < DISTINCT_JOINTS
    else ""
    for bone in HIPS.walk()
}


@dataclass
class _Node:
    name: str
    parent: int
    offset: np.ndarray = field(default_factory=lambda: np.zeros(3))
    channels: list[str] = field(default_factory=list)


def _parse_hierarchy(text: str) -> list[_Node]:
    nodes: list[_Node] = []
    inside = -1
    for statement in _STATEMENT.finditer(text):
        if statement["name"] or statement["end"]:
            nodes.append(_Node((statement["name"] or "").strip(), inside))
            inside = len(nodes) - 1
            check_size(1, 1, len(nodes))
        elif inside < 0:
            raise FileFault(f"{statement[0].split()[0]} stands outside any joint")
        elif statement["close"]:
            inside = nodes[inside].parent
        elif statement["offset"]:
            with parsing("an OFFSET is damaged"):
                nodes[inside].offset = np.array(statement["offset"].split(), float)
        else:
            nodes[inside].channels = statement["channels"].lower().split()
    if inside >= 0 or not nodes:
        raise FileFault("the hierarchy is empty, or its braces do not close")
    return nodes


def _place(nodes: list[_Node], motion: np.ndarray) -> Float[np.ndarray, "frames nodes 3"]:
    from scipy.spatial.transform import Rotation

    columns, points = iter(motion.T), np.zeros((len(motion), len(nodes), 3))
    # The spare last entry is the root's parent, -1.
    turns = [np.eye(3)] * (len(nodes) + 1)
    for index, node in enumerate(nodes):
        offset, turn = np.tile(node.offset, (len(motion), 1)), turns[node.parent]
        for channel, values in zip(node.channels, columns, strict=False):
            if channel.endswith("position"):
                offset[:, "xyz".index(channel[0])] = values
            else:
                turn = turn @ Rotation.from_euler(channel[0], values[:, None], True).as_matrix()
        base = points[:, node.parent] if node.parent >= 0 else 0.0
        points[:, index] = base + (turns[node.parent] @ offset[..., None])[..., 0]
        turns[index] = turn
    return points


def _rest_pose(nodes: list[_Node]) -> Float[np.ndarray, "nodes 3"]:
    points = np.zeros((len(nodes), 3))
    for index, node in enumerate(nodes[1:], 1):
        points[index] = points[node.parent] + node.offset
    return points


def _as_own(tracks: Tracks, nodes: list[_Node], motion: np.ndarray) -> Tracks:
    """Our own rig has the model's very joints, and each one's state in its first rotation."""
    confidence = np.ones(tracks.points.shape[:3])
    confidence[0][:, [bool(node.name) for node in nodes]] = confidence_in(motion[:, 3::3], DECIMALS)
    joints = tuple(_OWN_JOINTS.get(node.name, "") for node in nodes)
    return replace(tracks, joints=joints, units="m", confidence=confidence)


def read_bvh(path: Path) -> Tracks:
    text = read_text(path)
    header = _MOTION.search(text)
    if header is None:
        raise FileFault("truncated, or not BVH: no MOTION, Frames and Frame Time")
    nodes, frames = _parse_hierarchy(text[: header.start()]), int(header[1])
    check_size(1, frames, len(nodes))
    width = sum(len(node.channels) for node in nodes)
    lines = text[header.end() :].strip().splitlines()
    if not 0 < frames <= len(lines) or len(lines[-1].split()) != width:
        raise FileFault(f"truncated: expected {frames} frames of {width} values")
    with parsing():
        motion, step = np.loadtxt(lines, ndmin=2), float(header[2])
    if not len(motion) or motion.shape[1] != width:
        raise FileFault(f"truncated: expected {frames} frames of {width} values")
    lost = ~(np.abs(motion).max(-1) < 1e9)
    with np.errstate(invalid="ignore", over="ignore"):
        points = _place(nodes, np.where(lost[:, None], 0.0, motion))
    names = tuple(node.name for node in nodes)
    joints = name_rig(names, [node.parent for node in nodes], points[lost.argmin()])
    points[lost] = np.nan
    clock = Clock(np.arange(len(points), dtype=float), step) if 0 < step < np.inf else None
    tracks = Tracks(points[None], names, joints, units="any", clock=clock, level_up="+y")
    has_own_rig = list(filter(None, names)) == list(_OWN_JOINTS) and width == 3 + 3 * len(
        _OWN_JOINTS
    )
    if has_own_rig and ROOT_OFFSET in text[: header.start()]:
        return _as_own(tracks, nodes, motion)
    return replace(tracks, rest_pose=_rest_pose(nodes))
