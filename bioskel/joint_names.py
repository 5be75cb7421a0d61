"""Reads the many spellings of a joint's name as one."""

import re
import unicodedata
from collections.abc import Sequence

_SIDES = {"left": "left", "l": "left", "right": "right", "r": "right"}
_CENTRAL = {
    "spine_base": "spinebase pelvis hipcenter hipcentre midhip hips root",
    "spine": "spine",
    "spine_mid": "spinemid",
    "spine_navel": "spinenavel spinenaval",
    "spine_chest": "spinechest",
    "spine_shoulder": "spineshoulder",
    "shoulder_centre": "shouldercenter shouldercentre thorax",
    "neck": "neck",
    "head": "head",
    "nose": "nose",
}
_PAIRED = {
    "shoulder": "shoulder shldr",
    "elbow": "elbow",
    "wrist": "wrist",
    "hand": "hand",
    "index": "index",
    "pinky": "pinky",
    "hip": "hip",
    "knee": "knee",
    "ankle": "ankle",
    "foot": "foot footindex toe toes bigtoe toebase",
    "ear": "ear",
}
# Animation rigs name a joint after the bone that starts there, and their "shoulder" is a clavicle.
_PAIRED_IN_RIGS = {
    "shoulder": "arm upperarm uparm shldr",
    "elbow": "forearm lowerarm lowarm",
    "wrist": "hand",
    "hip": "upleg upperleg thigh",
    "knee": "leg lowerleg lowleg shin calf",
    "ankle": "foot",
    "foot": "toe toes toebase ball",
}
KNOWN_NAMES = (*_CENTRAL, *(f"{part}_{side}" for part in _PAIRED for side in ("left", "right")))


def plain(text: str) -> str:
    """Lower-case letters and digits alone, without accents.

    >>> plain(" Épaule_Gauche ")
    'epaulegauche'
    """
    return "".join(c for c in unicodedata.normalize("NFKD", text).casefold() if c.isalnum())


def _spellings(paired: dict[str, str]) -> dict[str, str]:
    table = {word: name for name, words in _CENTRAL.items() for word in words.split()}
    for part, words in paired.items():
        for word in words.split():
            for mark, side in _SIDES.items():
                table[mark + word] = table[word + mark] = f"{part}_{side}"
    return table


_ANATOMICAL, _RIG = _spellings(_PAIRED), _spellings(_PAIRED_IN_RIGS)


def canonical_names(names: Sequence[str]) -> tuple[str, ...]:
    """One known name for each of `names`, or "" where there is none.

    >>> canonical_names(["LKnee", "RIGHT_FOOT_INDEX", "RAnkle", "Wrist.L", "tail"])
    ('knee_left', 'foot_right', 'ankle_right', 'wrist_left', '')
    """
    words = [plain(re.sub(r".*:", "", name)) for name in names]
    is_rig = any(_RIG.get(word, "").startswith("elbow") for word in words)
    found = [(_RIG if is_rig else _ANATOMICAL).get(word, "") for word in words]
    # A limb with one joint past its elbow or knee ends at the wrist or ankle, whatever its name.
    for end, joint in (("hand_", "wrist_"), ("foot_", "ankle_")):
        if not any(name.startswith(joint) for name in found):
            found = [name.replace(end, joint) for name in found]
    return tuple(found)
