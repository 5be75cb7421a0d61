"""Reads the many spellings of a joint's name as one."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from bioskel.errors import FileFault

# In each list of words, the first that a file has is used.
_CENTRAL = {
    "spine_base": "spinebase pelvis hipcenter hipcentre midhip hips root",
    "spine": "spine",
    "spine_mid": "spinemid midspine",
    "spine_navel": "spinenavel spinenaval spine1",
    "spine_chest": "spinechest spine2",
    "spine_shoulder": "spineshoulder",
    "shoulder_centre": "shouldercenter shouldercentre centershoulder thorax",
    "neck": "neck neck01",
    "head": "head",
    "nose": "nose",
}
_UPPER_ARM = "upperarm uparm uarm armupper humerus shldrbend"
_FOREARM = "forearm lowerarm lowarm loarm farm armlower radius forearmbend"
_THIGH = "upleg upperleg legupper thigh femur thighbend"
_SHANK = "lowerleg lowleg loleg leglower shin calf tibia"
_KNUCKLE = "handmiddle1 middle1 middle01 mid1 middleproximal handend handendsite handtip"
_TOES = "footindex toebase toe toes bigtoe ball toe0 footend footendsite foottip"
# A limb's joints, if it has an elbow or a knee by that name, and if not. Animation rigs name a
# joint after the bone that starts there, and their "shoulder" is a clavicle.
_LIMBS = {
    "elbow": (
        {"shoulder": f"arm shoulder shldr {_UPPER_ARM}", "elbow": "elbow", "wrist": "wrist hand"},
        {"shoulder": f"{_UPPER_ARM} arm shldr shoulder", "elbow": _FOREARM, "wrist": "hand wrist"},
    ),
    "knee": (
        {"hip": f"hip {_THIGH} leg", "knee": "knee", "ankle": "ankle foot"},
        {"knee": f"{_SHANK} leg", "hip": f"{_THIGH} leg hip", "ankle": "ankle foot"},
    ),
}
_ENDS = {
    "hand": f"hand {_KNUCKLE}",
    "index": "index",
    "pinky": "pinky",
    "foot": f"foot {_TOES}",
    "ear": "ear",
}
_SIDES = {"left": "left", "l": "left", "right": "right", "r": "right"}
_PAIRED = [*(table for tables in _LIMBS.values() for table in tables), _ENDS]
KNOWN_NAMES = (
    *_CENTRAL,
    *dict.fromkeys(f"{part}_{side}" for t in _PAIRED for part in t for side in ("left", "right")),
)
# From a spelling to its word and side.
_SPELLINGS = {word: (word, "") for words in _CENTRAL.values() for word in words.split()} | {
    spelling: (word, side)
    for table in _PAIRED
    for word in " ".join(table.values()).split()
    for mark, side in _SIDES.items()
    for spelling in (mark + word, word + mark)
}
_LONGEST_SPELLING, _LONGEST_NAME = max(map(len, _SPELLINGS)), 80
_FILLERS = ("joint", "jnt", "bone")
# Of several sets of columns for the same joints, which hold positions.
_POSITION = re.compile("world|global|pos|3d")
_NO_POSITION = re.compile("vel|acc|rot|quat|ori|euler|angle|colou?r|depth|pix|image|2d|norm|^q$")
_FEWEST_JOINTS = 4

_Found = dict[tuple[str, str], int]


def plain(text: str) -> str:
    """Lower-case letters and digits alone, without accents.

    >>> plain(" Épaule_Gauche ")
    'epaulegauche'
    """
    return "".join(c for c in unicodedata.normalize("NFKD", text).casefold() if c.isalnum())


def words_of(name: str) -> list[str]:
    """
    >>> words_of("mixamorig:LeftUpLeg.X (mm)")
    ['mixamorig', 'left', 'up', 'leg', 'x', 'mm']
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z])", " ", name)
    return [word for part in re.split(r"[\s_.:/|()\[\]-]+", spaced) if (word := plain(part))]


def holds_positions(label: str) -> int:
    """How likely coordinates with this label are to be positions: 0 is not at all."""
    if _NO_POSITION.search(label):
        return 0
    return 4 if "world" in label else 3 if not label else 2 if _POSITION.search(label) else 1


def _under_shared_affixes(names: Sequence[str]) -> _Found:
    """The spellings that stand between the prefix and the suffix that most joints share."""
    groups: dict[tuple[str, str], _Found] = defaultdict(dict)
    for index, name in enumerate(names):
        for start in range(len(name)):
            for stop in range(start + 1, min(start + _LONGEST_SPELLING, len(name)) + 1):
                if meaning := _SPELLINGS.get(name[start:stop]):
                    groups[name[:start], name[stop:]].setdefault(meaning, index)
    most = max(map(len, groups.values()), default=0)
    ranks = {
        affixes: (holds_positions("".join(affixes)), len(found))
        for affixes, found in groups.items()
        if len(found) >= 0.8 * most
    }
    best = [affixes for affixes, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1 and most >= _FEWEST_JOINTS:
        sets = " and ".join("...".join(affixes) for affixes in best[:2])
        raise FileFault(f"has the same joints as {sets}; choose with a mapping file as --layout")
    return groups[best[0]] if best else {}


def _find_words(names: Sequence[str]) -> _Found:
    spelled = [plain(name)[-_LONGEST_NAME:] for name in names]
    found = _under_shared_affixes(spelled)
    if len(found) < 2 * _FEWEST_JOINTS:  # Some exporters number their joints: "11_left_shoulder".
        unnumbered = _under_shared_affixes([re.sub(r"\d", "", name) for name in spelled])
        found = max(found, unnumbered, key=len)
    # A few joints may have affixes of their own, as "torso_head" and "lToeJoint" do.
    for index in sorted(set(range(len(names))) - set(found.values())):
        words = [word for word in words_of(names[index][-_LONGEST_NAME:]) if word not in _FILLERS]
        for start in range(len(words)):
            if meaning := _SPELLINGS.get("".join(words[start:])):
                found.setdefault(meaning, index)
            if meaning or words[start] in _SIDES:
                break
    return found


def canonical_names(names: Sequence[str]) -> tuple[str, ...]:
    """One known name for each of `names`, or "" where there is none.

    >>> canonical_names(["LKnee", "RIGHT_FOOT_INDEX", "RAnkle", "Wrist.L", "tail"])
    ('knee_left', 'foot_right', 'ankle_right', 'wrist_left', '')
    >>> canonical_names(["Bip01 L Thigh", "Bip01 L Calf", "Bip01 L Foot"])
    ('hip_left', 'knee_left', 'ankle_left')
    """
    return _canonical_names(tuple(names))


@lru_cache(64)
def _canonical_names(names: tuple[str, ...]) -> tuple[str, ...]:
    # Of two that are spelled alike the shorter wins: "__UpLeg_L" is a helper above "UpLeg_L".
    order = sorted(range(len(names)), key=lambda index: len(names[index]))
    found = _find_words([names[index] for index in order])
    return _resolve({meaning: order[place] for meaning, place in found.items()}, len(names))


def exact_names(spellings: Sequence[str]) -> tuple[str, ...]:
    """As `canonical_names`, for plain spellings with nothing around them."""
    found = {_SPELLINGS[each]: index for index, each in enumerate(spellings) if each != "-"}
    return _resolve(found, len(spellings))


def _resolve(found: _Found, count: int) -> tuple[str, ...]:
    words, known = {word for word, _ in found}, [""] * count

    def take(table: dict[str, str], side: str) -> None:
        for part, choices in table.items():
            places = (found.get((word, side)) for word in choices.split())
            index = next((k for k in places if k is not None and not known[k]), None)
            if index is not None:
                known[index] = f"{part}_{side}" if side else part

    # Between an elbow and a wrist, a forearm is a point on that bone, and starts no bone of a rig.
    is_rig = not words.isdisjoint(_FOREARM.split()) and not {"elbow", "wrist"} <= words
    take(_CENTRAL, "")
    for side in ("left", "right"):
        for hinge, (by_joint, by_bone) in _LIMBS.items():
            has_bone = not words.isdisjoint(by_bone[hinge].split())
            take(by_bone if hinge not in words or (is_rig and has_bone) else by_joint, side)
        take(_ENDS, side)
    return tuple(known)
