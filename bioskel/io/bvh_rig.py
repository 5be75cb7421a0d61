"""The rig of the BVH files that we write: a T-pose facing +z, with the usual names."""

from collections.abc import Iterator
from typing import NamedTuple

from kinematics import Joint, joints

# BVH has no place for a comment, so these zeros are how we know a file for ours.
ROOT_OFFSET = "OFFSET 0.0 0.00 0.000"
DECIMALS = 6


class Bone(NamedTuple):
    name: str
    joint: int
    """Our joint whose axes it has."""
    children: tuple["Bone", ...] = ()
    toward: int | None = None
    """For one that only splits a bone of ours: it lies halfway from `joint` to this."""

    def walk(self) -> Iterator["Bone"]:
        """Itself and all below it, in the file's order."""
        yield self
        for child in self.children:
            yield from child.walk()


def _chain(side: str, names: str, parts: str) -> Bone:
    bones: tuple[Bone, ...] = ()
    for name, part in reversed(list(zip(names.split(), parts.split(), strict=True))):
        bones = (Bone(side.title() + name, joints(f"{part}_{side}")[0], bones),)
    return bones[0]


_ARMS, _LEGS = (
    tuple(_chain(side, names, parts) for side in ("left", "right"))
    for names, parts in (
        ("Shoulder Arm ForeArm Hand HandMiddle1", "girdle shoulder elbow wrist hand"),
        ("UpLeg Leg Foot ToeBase", "hip knee ankle foot"),
    )
)
_NECK = Bone(
    "Neck", Joint.SPINE_SHOULDER, (Bone("Neck1", Joint.NECK, (Bone("Head", Joint.HEAD),)),)
)
_CHEST = Bone("Spine2", Joint.SPINE_MID, (_NECK, *_ARMS), Joint.SPINE_SHOULDER)
_SPINE = Bone(
    "Spine", Joint.SPINE_BASE, (Bone("Spine1", Joint.SPINE_MID, (_CHEST,)),), Joint.SPINE_MID
)
HIPS = Bone("Hips", Joint.SPINE_BASE, (_SPINE, *_LEGS))
