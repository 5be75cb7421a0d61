"""Names a rig's nodes. Rigs agree on limbs' names, so the rest go by their place in the tree."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from bioskel.data.joint_names import canonical_names
from bioskel.errors import FileFault

# A hand, foot or head that is this much shorter than the bone before it is only a stub.
_STUB = 0.1
# How far from its place a node of the spine may be, as a share of the trunk's length.
_SPINE_SLACK = {"neck": 0.35, "spine_mid": 0.25}
_SPINE_NAMES = ("spine", "spine_mid", "spine_navel", "spine_chest", "shoulder_centre", "neck")
_LIMBS = (("elbow", "wrist", "hand"), ("knee", "ankle", "foot"))


def name_rig(
    spelled: Sequence[str], parents: list[int], pose: Float[np.ndarray, "nodes 3"]
) -> tuple[str, ...] | None:
    """Our name for each node, or None if the rig holds several bodies."""
    try:
        names = list(canonical_names(spelled))
    except FileFault:
        return None
    lines = [_ancestors(node, parents) for node in range(len(names))]
    with np.errstate(invalid="ignore", over="ignore"):
        for side in ("left", "right"):
            for limb in _LIMBS:
                _name_extremity(names, lines, pose, *(f"{part}_{side}" for part in limb))
        trunk = [f"{part}_{side}" for part in ("hip", "shoulder") for side in ("left", "right")]
        if set(trunk) <= set(names) and "spine_shoulder" not in names:
            named = [node for node, name in enumerate(spelled) if name]  # not End Sites
            _name_spine(names, lines, pose, [names.index(name) for name in trunk], named)
    return tuple(names)


def _ancestors(node: int, parents: list[int]) -> list[int]:
    chain = []
    while (node := parents[node]) >= 0:
        chain.append(node)
    return chain


def _name_extremity(
    names: list[str], lines: list[list[int]], pose: np.ndarray, middle: str, base: str, end: str
) -> None:
    if middle in names and base in names and end not in names:
        start = names.index(base)
        shortest = _STUB * np.linalg.norm(pose[start] - pose[names.index(middle)])
        for node, line in enumerate(lines):
            if start in line[:2] and np.linalg.norm(pose[node] - pose[start]) > shortest:
                names[node] = end
                return


def _name_spine(
    names: list[str], lines: list[list[int]], pose: np.ndarray, trunk: list[int], named: list[int]
) -> None:
    hips, shoulders = pose[trunk[:2]].mean(0), pose[trunk[2:]].mean(0)
    length = np.linalg.norm(shoulders - hips)
    left, right = (lines[node] for node in trunk[2:])
    shared = [node for node in left if node in right]
    if "head" not in names and shared:
        # The head is the farthest joint of the branch that leaves the chest between the arms.
        arms = {*trunk[2:], *left, *right} - set(shared)
        inner = [k for k in named if shared[0] in lines[k] and not arms & {k, *lines[k]}]
        rise = (pose[inner] - shoulders) @ (shoulders - hips) / (length**2 + 1e-12)
        if len(inner) and _SPINE_SLACK["neck"] / 2 < rise.max() < 1:
            names[inner[int(rise.argmax())]] = "head"
    spine = (lines[names.index("head")] if "head" in names else shared)[:-1]
    names[:] = ["" if name in _SPINE_NAMES else name for name in names]
    for name, place in (("neck", shoulders), ("spine_mid", (hips + shoulders) / 2)):
        misses = np.linalg.norm(pose[spine] - place, axis=-1)
        if len(spine) and misses.min() < _SPINE_SLACK[name] * length:
            names[spine.pop(int(misses.argmin()))] = name
