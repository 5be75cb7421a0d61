"""Which joints and angles a recording really shows, so that no output passes off the rest."""

import numpy as np
from jaxtyping import Bool, Float

from kinematics import (
    ANGLE_INDEX,
    DISTINCT_JOINTS,
    HUMAN,
    JOINT_NAMES,
    LONGEST_BRIDGED_GAP,
    Joint,
    joints,
)

Joints = Bool[np.ndarray, "bodies frames 23"]

GRAVITY_ANGLES = (
    *(f"pelvis_{way}" for way in ("tilt", "obliquity", "rotation")),
    *(f"trunk_{way}" for way in ("flexion", "bend", "rotation")),
)
ANGLE_NAMES = (
    *ANGLE_INDEX,
    *(f"shoulder_{way}_{side}" for way in ("flexion", "abduction") for side in ("left", "right")),
    *GRAVITY_ANGLES,
    "knee_valgus_left",
    "knee_valgus_right",
)
"""The solver's, and then those that are worked out from them. Stored files rely on this order."""

# For an angle whose name starts so, the joints that must all be measured; of "a|b", either.
# A knee or elbow that is lost still has to join its neighbours.
# A limb's joints are on the angle's side, unless they end in "s".
_NEEDS = {
    "pelvis": "hips shoulders",
    "trunk": "hips shoulders",
    "spine_rotation": "hips shoulders",
    "spine": "hips spine_mid shoulders",
    "neck": "shoulders neck|head",
    "head": "shoulders neck head",
    "girdle": "spine_shoulder shoulder",
    "shoulder_internal_rotation": "shoulders elbow wrist",
    "shoulder": "shoulders elbow",
    "elbow": "shoulder wrist",
    "wrist": "elbow wrist hand",
    "hip_internal_rotation": "hips knee ankle",
    "hip": "hips knee",
    "knee_valgus": "hips knee ankle",
    "knee": "hip ankle",
    "ankle": "knee ankle foot",
}
_PLURALS = {"foot": "feet"}


def _requirements(angle: str) -> list[np.ndarray]:
    side = angle.rpartition("_")[2]
    needs = next(needs for start, needs in _NEEDS.items() if angle.startswith(start))
    found = []
    for need in needs.split():
        if need.endswith("s"):
            found += list(joints(need.removesuffix("s"))[:, None])
        else:
            found.append(
                joints(*(n if n in JOINT_NAMES else f"{n}_{side}" for n in need.split("|")))
            )
    return found


_PAIRS = [(k, any_of) for k, name in enumerate(ANGLE_NAMES) for any_of in _requirements(name)]
_ANY_OF = np.transpose([np.isin(list(Joint), any_of) for _, any_of in _PAIRS])
_NEEDED_BY = np.array([np.arange(len(ANGLE_NAMES)) == k for k, _ in _PAIRS])
_ANGLE_AT = np.zeros((len(Joint), 3), int)
_ANGLE_AT[tuple(np.transpose(list(ANGLE_INDEX.values())))] = range(len(ANGLE_INDEX))


def observed_joints(seen: Joints, times: Float[np.ndarray, " frames"]) -> Joints:
    """`seen`, and the gaps in it that are short enough for recovery to bridge."""
    if (observed := seen.copy()).all():
        return observed
    for body, joint in np.argwhere(seen.any(1) & ~seen.all(1)):
        sightings = times[seen[body, :, joint]]
        # A gap at either end has a sighting on one side only, so it may be half as long.
        bounds = np.r_[2 * times[0] - sightings[0], sightings, 2 * times[-1] - sightings[-1]]
        gap = np.diff(bounds)[np.searchsorted(sightings, times)]
        observed[body, :, joint] |= gap <= LONGEST_BRIDGED_GAP
    return observed


def shown_angles(real: Bool[np.ndarray, "frames 23"]) -> Bool[np.ndarray, "frames angles"]:
    """Which of ANGLE_NAMES these joints show."""
    # Most frames show the same joints as the one before.
    is_new = np.ones(len(real), bool)
    is_new[1:] = (real[1:] != real[:-1]).any(-1)
    return ~(~(real[is_new] @ _ANY_OF) @ _NEEDED_BY)[is_new.cumsum() - 1]


def measured_angles(real: Joints) -> Bool[np.ndarray, "bodies frames 23 3"]:
    """`real` are the observed joints, without stand-ins for those that the tracker lacks."""
    measured, shown = np.zeros((*real.shape, 3), bool), real.any(-1)
    measured[shown] = shown_angles(real[shown])[:, _ANGLE_AT] & HUMAN.tree.movable
    return measured


def name_parts(chosen: Bool[np.ndarray, "23"]) -> tuple[str, ...]:
    """
    >>> name_parts(np.isin(np.arange(23), joints("head", "foot", "hand_left")))
    ('head', 'left hand', 'feet')
    """
    names = [name for name in JOINT_NAMES[:DISTINCT_JOINTS] if chosen[JOINT_NAMES.index(name)]]
    # Few trackers have both ends of the neck, and none has the base of our spine.
    skipped = ("spine_base", "spine_shoulder", *["neck"] * ("spine_shoulder" not in names))
    names = [name.removesuffix("_mid") for name in names if name not in skipped]
    parts = []
    for name in names:
        part, _, side = name.rpartition("_")
        if side not in ("left", "right"):
            parts.append(name)
        elif {f"{part}_left", f"{part}_right"} <= set(names):
            parts.append(_PLURALS.get(part, f"{part}s"))
        else:
            parts.append(f"{side} {part}")
    return tuple(dict.fromkeys(parts))
