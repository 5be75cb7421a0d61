"""Trackers' joint orders, and how their joints map onto the model's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float

from bioskel.data.joint_names import exact_names
from bioskel.errors import FileFault
from kinematics import JOINT_NAMES

Blend = dict[str, float]


def _both(part: str, weight: float) -> Blend:
    return {f"{part}_left": weight, f"{part}_right": weight}


# Trackers disagree about the torso, so each model joint there is a blend of tracked joints. The
# first rule whose joints the tracker has is used. False marks a stand-in for a joint that it lacks.
_NECK_BASES, _HEADS = ("shoulder_centre", "neck"), ({"head": 1.0}, _both("ear", 0.5), {"nose": 1.0})
_COLLARS: list[tuple[Blend, bool]] = [
    ({"spine_shoulder": 1.0}, True),
    *(({base: 0.5} | _both("shoulder", 0.25), True) for base in _NECK_BASES),
    (_both("shoulder", 0.5), False),
]
_RULES: dict[str, list[tuple[Blend, bool]]] = {
    "spine_base": [(_both("hip", 0.5), True)],
    "spine_mid": [
        ({"spine_mid": 1.0}, True),
        ({"spine": 0.6, "shoulder_centre": 0.4}, True),
        ({"spine_navel": 0.5, "spine_chest": 0.5}, True),
        (_both("hip", 0.25) | _both("shoulder", 0.25), False),
    ],
    "neck": [
        ({"neck": 1.0, "spine_shoulder": 0.0}, True),
        *(
            ({j: 0.75 * w for j, w in base.items()} | {j: w / 4 for j, w in head.items()}, False)
            for base in (*({name: 1.0} for name in _NECK_BASES), _both("shoulder", 0.5))
            for head in _HEADS
        ),
    ],
    "head": [(head, "nose" not in head) for head in _HEADS],
    **{name: _COLLARS for name in ("spine_shoulder", "girdle_left", "girdle_right")},
    **{
        f"hand_{side}": [
            ({f"hand_{side}": 1.0}, True),
            ({f"index_{side}": 0.5, f"pinky_{side}": 0.5}, True),
        ]
        for side in ("left", "right")
    },
}
# A whole body, an upper half or a lower half.
_ENOUGH = [
    {*_both(a, 1), *_both(b, 1)}
    for a, b in (("hip", "shoulder"), ("shoulder", "elbow"), ("hip", "knee"))
]
# The tracker's joints from which a model joint is made, where those are not just itself.
_MADE_FROM = {"head": ("head", "nose", *_both("ear", 1))} | {
    f"hand_{side}": (f"hand_{side}", f"index_{side}", f"pinky_{side}") for side in ("left", "right")
}


@dataclass(frozen=True)
class Layout:
    """A tracker's joints in order, by their known names; "" for one that the model does not use."""

    name: str
    joints: tuple[str, ...]

    def __post_init__(self) -> None:
        if not any(needed <= set(self.joints) for needed in _ENOUGH):
            missing = sorted(_ENOUGH[0] - set(self.joints))
            raise FileFault(
                f"no joint is recognised as {' or '.join(missing)}; "
                "name the joints in a mapping file and pass it as --layout"
            )

    @property
    def has_trunk(self) -> bool:
        return _ENOUGH[0] <= set(self.joints)

    def without(self, joints: Sequence[str]) -> "Layout":
        """As if the tracker lacked these joints of the model."""
        gone = {name for joint in joints for name in _MADE_FROM.get(joint, (joint,))}
        return Layout(self.name, tuple("" if name in gone else name for name in self.joints))

    @cached_property
    def _mapping(self) -> tuple[Float[np.ndarray, "23 joints"], Bool[np.ndarray, "23"]]:
        matrix = np.zeros((len(JOINT_NAMES), len(self.joints)))
        tracked = np.zeros(len(JOINT_NAMES), bool)
        for row, joint in enumerate(JOINT_NAMES):
            for blend, is_tracked in _RULES.get(joint, [({joint: 1.0}, True)]):
                if set(blend) <= set(self.joints):
                    matrix[row, [self.joints.index(name) for name in blend]] = list(blend.values())
                    tracked[row] = is_tracked
                    break
        return matrix, tracked

    @cached_property
    def _is_whole(self) -> bool:
        return bool(self.matrix.any(-1).all())

    @property
    def matrix(self) -> Float[np.ndarray, "23 joints"]:
        """Each of the model's joints as a blend of the tracker's; zeros if it cannot be made."""
        return self._mapping[0]

    @property
    def tracked(self) -> Bool[np.ndarray, "23"]:
        """The model's joints that this tracker measures."""
        return self._mapping[1]

    def to_model(self, values: Float[np.ndarray, "*b joints k"]) -> Float[np.ndarray, "*b 23 k"]:
        """Maps positions onto the model. A joint is NaN if any that it is made from is."""
        matrix = self.matrix
        if self._is_whole and np.isfinite(values).all():
            return matrix @ values
        lost = ~np.isfinite(values.sum(-1, keepdims=True))
        spoiled = ((matrix > 0).astype(float) @ lost > 0) | ~matrix.any(-1, keepdims=True)
        return np.where(spoiled, np.nan, matrix @ np.where(lost, 0.0, values))


def _layout(name: str, order: str) -> Layout:
    return Layout(name, exact_names(order.split()))


_LIMBS = (
    "lshoulder lelbow lwrist lhand rshoulder relbow rwrist rhand "
    "lhip lknee lankle lfoot rhip rknee rankle rfoot"
)
_SMPL = (
    "pelvis lhip rhip spinenavel lknee rknee spinechest lankle rankle - lfoot rfoot neck - - head "
    "lshoulder rshoulder lelbow relbow lwrist rwrist"
)
_COCO = (
    "nose - - lear rear lshoulder rshoulder lelbow relbow lwrist rwrist "
    "lhip rhip lknee rknee lankle rankle"
)
_BODY_25 = (
    "nose neck rshoulder relbow rwrist lshoulder lelbow lwrist midhip rhip rknee rankle "
    "lhip lknee lankle - - rear lear lfoot - - rfoot - -"
)
# Of each hand's 15 joints, the middle finger's knuckle stands for the hand.
_FINGERS = " ".join(f"- - - {side}hand" + " -" * 11 for side in "lr")
_KINECT_V2 = f"spinebase spinemid neck head {_LIMBS} spineshoulder"
LAYOUTS = {
    name: _layout(name, order)
    for name, order in {
        "kinect20": f"hipcentre spine shouldercentre head {_LIMBS}",
        "kinect21": _KINECT_V2,
        "kinect25": f"{_KINECT_V2} - - - -",
        "azure32": "pelvis spinenavel spinechest neck - lshoulder lelbow lwrist lhand - - "
        "- rshoulder relbow rwrist rhand - - lhip lknee lankle lfoot rhip rknee rankle rfoot "
        "head nose - lear - rear",
        "mediapipe33": "nose - - - - - - lear rear - - lshoulder rshoulder lelbow relbow lwrist "
        "rwrist lpinky rpinky lindex rindex - - lhip rhip lknee rknee lankle rankle "
        "- - lfoot rfoot",
        "h36m17": "pelvis rhip rknee rankle lhip lknee lankle spinemid thorax nose head "
        "lshoulder lelbow lwrist rshoulder relbow rwrist",
        "coco17": _COCO,
        "halpe26": f"{_COCO} - neck midhip lfoot rfoot - - - -",
        "body25": _BODY_25,
        "spin49": _BODY_25 + " -" * 24,
        "smpl22": _SMPL,
        "smpl24": f"{_SMPL} lhand rhand",
        "smpl45": f"{_SMPL} lhand rhand" + " -" * 21,
        "smplh52": f"{_SMPL} {_FINGERS}",
        "smplx55": f"{_SMPL} - - - {_FINGERS}",
        "smplx127": f"{_SMPL} - - - {_FINGERS}" + " -" * 72,
        "msr20": "lshoulder rshoulder shouldercentre spinemid lhip rhip hipcentre lelbow relbow "
        "lwrist rwrist lhand rhand lknee rknee lankle rankle lfoot rfoot head",
        "utd20": f"head shouldercentre spine hipcentre {_LIMBS}",
        "bioskel23": f"{_KINECT_V2} - -",
    }.items()
}
# The up axis of each tracker's own coordinates, for clips whose posture does not show it.
USUAL_UP = dict.fromkeys(
    ("kinect20", "kinect21", "kinect25", "msr20", "utd20"), "+y"
) | dict.fromkeys(("azure32", "mediapipe33"), "-y")
