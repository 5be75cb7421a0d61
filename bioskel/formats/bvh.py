"""BVH animation. Read here because real files put position channels on any joint, which the
common readers refuse."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from jaxtyping import Float

from bioskel.joint_names import canonical_names
from bioskel.recording import Tracks, check_size

_MOTION = re.compile(r"MOTION\s+Frames:\s*(\d+)\s+Frame\s+Time:\s*(\S+)", re.IGNORECASE)
_STATEMENT = re.compile(
    r"(?:ROOT|JOINT)[ \t]+(?P<name>[^\n{]+)|(?P<end>End\s+Site)|(?P<close>})"
    r"|OFFSET(?P<offset>(?:\s+[^\s{}]+){3})"
    r"|CHANNELS\s+\d+(?P<channels>(?:\s+[XYZ](?:position|rotation))*)",
    re.IGNORECASE,
)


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
            raise ValueError(f"{statement[0].split()[0]} stands outside any joint")
        elif statement["close"]:
            inside = nodes[inside].parent
        elif statement["offset"]:
            nodes[inside].offset = np.array(statement["offset"].split(), float)
        else:
            nodes[inside].channels = statement["channels"].lower().split()
    if inside >= 0 or not nodes:
        raise ValueError("the hierarchy is empty, or its braces do not close")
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


def read_bvh(path: Path) -> Tracks:
    text = path.read_text(encoding="utf-8-sig")
    header = _MOTION.search(text)
    if header is None:
        raise ValueError("truncated, or not BVH: no MOTION, Frames and Frame Time")
    nodes, frames = _parse_hierarchy(text[: header.start()]), int(header[1])
    check_size(1, frames, len(nodes))
    width = sum(len(node.channels) for node in nodes)
    lines = text[header.end() :].strip().splitlines()
    if not 0 < frames <= len(lines) or len(lines[-1].split()) != width:
        raise ValueError(f"truncated: expected {frames} frames of {width} values")
    points = _place(nodes, np.loadtxt(lines, ndmin=2))
    spelled = [node.name for node in nodes]
    names = list(canonical_names(spelled))
    # An unrecognised rig keeps its own names, for a mapping file to refer to.
    if {"head", "hip_left", "hip_right", "shoulder_left", "shoulder_right"} <= set(names):
        _name_by_place(names, [node.parent for node in nodes], points[0])
        spelled = names
    times = np.arange(len(points)) * float(header[2])
    return Tracks(points[None], names=tuple(spelled), units="any", times=times)


def _name_by_place(names: list[str], parents: list[int], pose: np.ndarray) -> None:
    """Rigs agree on limbs' names but not on spines' or extremities', so those go by position."""
    for side in ("left", "right"):
        for joint, end in ((f"wrist_{side}", f"hand_{side}"), (f"ankle_{side}", f"foot_{side}")):
            if joint in names and end not in names:
                start = names.index(joint)
                below = [k for k in range(len(names)) if start in _ancestors(k, parents)[:2]]
                reach = np.linalg.norm(pose[below] - pose[start], axis=-1)
                if len(below) and reach.max() > 0:
                    names[below[int(np.argmax(reach > 0))]] = end
    if "spine_shoulder" in names:
        return
    hips, shoulders = (
        (pose[names.index(f"{part}_left")] + pose[names.index(f"{part}_right")]) / 2
        for part in ("hip", "shoulder")
    )
    spine = _ancestors(names.index("head"), parents)[:-1]
    for node in spine:
        names[node] = ""
    for name, place in (("neck", shoulders), ("spine_mid", (hips + shoulders) / 2)):
        if spine:
            names[spine.pop(int(np.linalg.norm(pose[spine] - place, axis=-1).argmin()))] = name


def _ancestors(node: int, parents: list[int]) -> list[int]:
    chain = []
    while (node := parents[node]) >= 0:
        chain.append(node)
    return chain
