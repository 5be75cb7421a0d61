"""Checks that the points recognised by name are joint centres, and that they are the whole body."""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np
from jaxtyping import Float

from bioskel.data.joint_names import canonical_names, plain
from bioskel.data.layouts import Layout
from bioskel.errors import FileFault
from bioskel.io import conventions
from kinematics import median

Sample = Float[np.ndarray, "frames points 3"]

_SIDES = ("left", "right")
# In the plain spellings of markers on bony landmarks.
_PELVIC = re.compile("(?<!b)[ap]sis|[lr]([ap]si|ias|ips)$")
_LANDMARK = re.compile(
    f"{_PELVIC.pattern}|sacr|acromi|troch|malleol|condyl|lateral|medial|(lat|med)$"
    "|(^[lr]|left|right)m(knee|ankle|elbow|wrist)"
)
_MEDIAL, _LATERAL = re.compile("med(ial)?|m(?=knee|ankle|elbow|wrist)"), re.compile("lat(eral)?")
# A hip's centre is a quarter of a thigh from the pelvis's markers; a marker on the thigh is as far
# from them as from the knee.
_HIP_TO_PELVIS = 0.6
# As a share of the lower one. A thigh or an upper arm is about as long, and half of it is not.
_SHORTEST_UPPER_BONE = 0.75
# Metres on an adult. Fingers, heels and the face are nearer than this to some known joint.
_BEYOND_REACH = 0.35
_MAPPING = "in a mapping file, and pass it as --layout"


def _matching(names: Sequence[str], pattern: re.Pattern[str]) -> list[int]:
    return [k for k, name in enumerate(names) if pattern.search(plain(name))]


def _distances(sample: Sample, starts: Sequence[int], ends: Sequence[int]) -> np.ndarray:
    """From each start to whichever end is usually nearest. NaN for one that is never seen."""
    apart = np.linalg.norm(sample[:, starts, None] - sample[:, None, ends], axis=-1)
    return np.fmin.reduce(median(apart), -1)


def _some(names: Sequence[str]) -> str:
    return ", ".join([*names[:4], *["..."] * (len(names) > 4)])


def refuse_skin_markers(names: Sequence[str], sample: Sample) -> None:
    """A marker set has names such as L_knee and L_forearm too, for points on the skin. Beside
    markers on bony landmarks, joints are believed only if nothing shows them to be markers."""
    place = {joint: k for k, joint in enumerate(canonical_names(names)) if joint}
    landmarks = [names[k] for k in _matching(names, _LANDMARK)]
    evidence = _why_markers(names, place, sample) if len(landmarks) > 1 else None
    if evidence := evidence or _starts_midway(names, place, sample):
        examples = f" ({_some(landmarks)})" if landmarks else ""
        raise FileFault(
            f"holds skin markers{examples}, and {evidence}; bioskel reads joint centres, so "
            f"export those, or name any that it has {_MAPPING}"
        )


def _starts_midway(names: Sequence[str], place: dict[str, int], sample: Sample) -> str | None:
    """Before a "knee", a "thigh" may be the hip or a marker halfway down. Its length tells."""
    for parts, side in product((("hip", "knee", "ankle"), ("shoulder", "elbow", "wrist")), _SIDES):
        if all(f"{part}_{side}" in place for part in parts):
            root, middle, end = (place[f"{part}_{side}"] for part in parts)
            is_mixed = parts[0] not in plain(names[root]) and parts[1] in plain(names[middle])
            upper, lower = _distances(sample, [root, end], [middle])
            if is_mixed and upper < _SHORTEST_UPPER_BONE * lower:
                return f"{names[root]} is the middle of a limb, not a joint"
    return None


def _why_markers(names: Sequence[str], place: dict[str, int], sample: Sample) -> str | None:
    if not {"hip_left", "hip_right"} <= set(place):
        return "no hip joints"
    limbs = {
        names[k]: part in plain(names[k])
        for joint, k in place.items()
        if (part := joint.partition("_")[0]) in ("hip", "knee", "elbow")
    }
    # A rig names every joint for the bone that starts there.
    if any(limbs.values()) and not all(limbs.values()):
        return f"{min(limbs, key=limbs.__getitem__)} is the middle of a limb, not a joint"
    medial, lateral = (
        {side.sub("", plain(name)) for name in names if side.search(plain(name))}
        for side in (_MEDIAL, _LATERAL)
    )
    for name in limbs:
        if plain(name) in medial - lateral:
            return f"{name} has a medial partner, so it is the outer side of its joint"
    if (pelvis := _matching(names, _PELVIC)) and "knee_left" in place:
        hip = [place["hip_left"]]
        thigh = _distances(sample, hip, [place["knee_left"]])
        if _distances(sample, hip, pelvis) > _HIP_TO_PELVIS * thigh:
            return f"{names[hip[0]]} is too far from the pelvis to be a hip"
    return None


def _unknown_limbs(names: Sequence[str], layout: Layout, sample: Sample) -> list[str]:
    """The unrecognised points that lie far from every recognised one, if there are several."""
    others = [k for k, joint in enumerate(layout.joints) if names[k] and not joint]
    known = [k for k, joint in enumerate(layout.joints) if joint]
    if len(others) < 2:
        return []
    size = conventions.body_size(conventions.span_sizes(layout.to_model(sample)))
    far = np.array(others)[_distances(sample, others, known) > _BEYOND_REACH * size]
    return [names[k] for k in far] if len(far) > 1 else []


def check_missed_limbs(names: Sequence[str], layout: Layout, sample: Sample) -> tuple[str, ...]:
    """Refuses a limb without its root, and legs under unknown names. Legs are measured rightly
    without the upper body, so that under unknown names gets a note."""
    joints, fix = set(layout.joints), f"name the joints {_MAPPING}"
    for middle, root in (("knee", "hip"), ("elbow", "shoulder")):
        for side in _SIDES:
            if f"{middle}_{side}" in joints and f"{root}_{side}" not in joints:
                raise FileFault(f"has {middle}_{side}, but no joint is {root}_{side}; {fix}")
    has_knee = not joints.isdisjoint(f"knee_{side}" for side in _SIDES)
    if (has_knee and layout.has_trunk) or not (far := _unknown_limbs(names, layout, sample)):
        return ()
    if not has_knee:
        raise FileFault(
            f"no joint is recognised as a knee, yet it has more of the body ({_some(far)}); {fix}"
        )
    return (f"not recognised: {_some(far)} (see --layout)",)
