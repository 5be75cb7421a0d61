"""Coordinates and a marker set for OpenSim's full-body model by Rajagopal et al. (2016)."""

from collections.abc import Iterator
from typing import IO
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
from jaxtyping import Float

from bioskel.data.clinical.angles import COLUMN, SIDES, BodyAngles
from bioskel.data.recovered import Recovered
from bioskel.io.writers.exported import Exported
from bioskel.io.writers.markers import PELVIS_MARKERS, RIGHT_HIP, TO_OPENSIM
from bioskel.io.writers.tables import blocks, write_rows
from kinematics import REST_DIRECTIONS, Joint, joints
from kinematics.model.clinical import Rotations, continuous_zxy, pitched

# In the generic model, in metres: the hips' centre in the pelvis, the shoulders' in the torso, the
# ankle in the right heel, and the length of the leg.
_HIPS, _SHOULDERS = RIGHT_HIP * [1, 1, 0], np.array([0.0032, 0.3715, 0])
_ANKLE, _LEG = np.array([0.0488, 0.042, -0.0079]), 0.806
# Our joints that are the origins of the model's bodies.
_ORIGINS = {
    "hip": "femur",
    "knee": "tibia",
    "ankle": "talus",
    "shoulder": "humerus",
    "elbow": "ulna",
    "wrist": "hand",
}
_HINGES = {
    "knee_angle": "knee_flexion",
    "ankle_angle": "ankle_dorsiflexion",
    "elbow_flex": "elbow_flexion",
}
# Each ball joint's coordinates, with our angle that tells whether each was tracked.
_BALLS = {
    "hip": {
        "hip_flexion": "hip_flexion",
        "hip_adduction": "hip_abduction",
        "hip_rotation": "hip_internal_rotation",
    },
    "shoulder": {
        "arm_flex": "shoulder_flexion",
        "arm_add": "shoulder_abduction",
        "arm_rot": "shoulder_internal_rotation",
    },
}
_LUMBAR = {"extension": "spine_flexion", "bending": "spine_bend", "rotation": "spine_rotation"}
# The model's shoulder locks with the arm level at the side.
_LOCKED = np.radians(10)


def _zxy_degrees(rotations: Rotations) -> Float[np.ndarray, "3 frames"]:
    """Every ball joint of the model turns about its z, then x, then y."""
    return np.degrees(continuous_zxy(TO_OPENSIM @ rotations @ TO_OPENSIM.T, _LOCKED)).T


def _coordinates(export: Exported) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each one's name, the angle of ours that it rests on, and its course."""
    body, upright = export.body, export.body.upright
    size = export.recovered.bone_lengths[export.number, joints("knee", "ankle")].sum() / 2 / _LEG
    hips = upright.positions[:, joints("hip")].mean(1)
    place = (hips - body.pelvis @ (size * _HIPS @ TO_OPENSIM)) @ TO_OPENSIM.T
    names = ("tilt", "list", "rotation", "tx", "ty", "tz")
    for name, course in zip(names, [*_zxy_degrees(body.pelvis), *place.T], strict=True):
        yield f"pelvis_{name}", "pelvis_tilt", course
    lumbar = _zxy_degrees(body.pelvis.mT @ body.chest)
    for (name, ours), course in zip(_LUMBAR.items(), lumbar, strict=True):
        yield f"lumbar_{name}", ours, course
    for side in SIDES[::-1]:
        signs = np.array([1, -1, -1] if side == "left" else [1, 1, 1])[:, None]
        for (joint, triple), base in zip(_BALLS.items(), (body.pelvis, body.chest), strict=True):
            own = base.mT @ upright.rotations[:, joints(f"{joint}_{side}")[0]]
            for (name, ours), course in zip(triple.items(), signs * _zxy_degrees(own), strict=True):
                yield f"{name}_{side[0]}", f"{ours}_{side}", course
        for name, ours in _HINGES.items():
            yield f"{name}_{side[0]}", f"{ours}_{side}", body.degrees[:, COLUMN[f"{ours}_{side}"]]


def write_mot(export: Exported, file: IO[bytes]) -> None:
    """Degrees and metres. A coordinate that is never tracked has no column, unless it places the
    body. The format has no blanks, so the title says how much of the others was measured."""
    body, times, courses, shares = export.body, export.recovered.times, {}, []
    for name, ours, course in _coordinates(export):
        if body.tracked[:, COLUMN[ours]].any() or name.startswith("pelvis"):
            courses[name] = course
            if (count := body.measured[:, COLUMN[ours]].sum()) < len(times):
                shares.append(f"{name} {100 * count // len(times)}%")
    title = f"bioskel {export.statement}" + f" | measured: {'; '.join(shares)}" * bool(shares)
    lines = [title, "version=1", f"nRows={len(times)}", f"nColumns={1 + len(courses)}"]
    lines += ["inDegrees=yes", "endheader", "\t".join(["time", *courses]), ""]
    file.write("\n".join(lines).encode())
    values = np.stack(list(courses.values()), -1)
    for block in blocks(len(times)):
        rows = np.c_[times[block], values[body.upright.nearest(block)]]
        write_rows(file, rows, ["%.6f"] * rows.shape[1], "\t", "NaN")


def _marker_places(
    recovered: Recovered, number: int, body: BodyAngles
) -> dict[str, tuple[str, np.ndarray]]:
    """Each marker's body, and its place there. The spine's and the toes' are this tracker's own."""
    upright, lengths = body.upright, recovered.bone_lengths[number]
    lumbar = upright.positions[0, Joint.SPINE_MID] - upright.positions[0, joints("hip")].mean(0)
    places = {
        "spine_mid": ("pelvis", _HIPS + TO_OPENSIM @ (lumbar @ body.pelvis[0])),
        "spine_shoulder": ("torso", _SHOULDERS + [0, 0.03, 0]),
    }
    for side in SIDES:
        places |= {
            f"{joint}_{side}": (f"{bone}_{side[0]}", np.zeros(3))
            for joint, bone in _ORIGINS.items()
        }
        [foot], flat = joints(f"foot_{side}"), -np.radians(body.zero[f"ankle_dorsiflexion_{side}"])
        toe = pitched(np.eye(3)[None], flat)[0] @ REST_DIRECTIONS[foot] * lengths[foot]
        ankle = _ANKLE * [1, 1, -1 if side == "left" else 1]
        places[f"foot_{side}"] = (f"calcn_{side[0]}", ankle + TO_OPENSIM @ toe)
    seen = recovered.observed[number].any(0)
    places = {name: place for name, place in places.items() if seen[joints(name)[0]]}
    spines = {name: ("pelvis", np.array(place)) for name, place in PELVIS_MARKERS.items()}
    return places | (spines if seen[joints("hip")].all() else {})


def write_marker_set(export: Exported, file: IO[bytes]) -> None:
    document = Element("OpenSimDocument", Version="40000")
    markers = SubElement(SubElement(document, "MarkerSet", name="bioskel"), "objects")
    for name, (bone, place) in _marker_places(export.recovered, export.number, export.body).items():
        marker = SubElement(markers, "Marker", name=name)
        SubElement(marker, "socket_parent_frame").text = f"/bodyset/{bone}"
        SubElement(marker, "location").text = " ".join(f"{x:.4f}" for x in place)
        SubElement(marker, "fixed").text = "true"
    indent(document)
    ElementTree(document).write(file, "UTF-8", xml_declaration=True)
