"""Coordinates and a marker set for OpenSim's full-body model by Rajagopal et al. (2016)."""

from typing import IO
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
from jaxtyping import Float

from bioskel.analysis.angles import COLUMN, SIDES, BodyAngles
from bioskel.io.writers.markers import PELVIS_MARKERS, RIGHT_HIP, TO_OPENSIM
from bioskel.io.writers.tables import blocks, write_rows
from bioskel.recovered import Recovered
from kinematics import REST_DIRECTIONS, Joint, joints
from kinematics.model.clinical import Rotations, pitched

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
# A ball joint's coordinates, and our angle that tells whether they were measured.
_BALLS = {
    "hip": (("hip_flexion", "hip_adduction", "hip_rotation"), "hip_flexion"),
    "shoulder": (("arm_flex", "arm_add", "arm_rot"), "shoulder_flexion"),
}


def _zxy_degrees(rotations: Rotations) -> Float[np.ndarray, "3 frames"]:
    """Every ball joint of the model turns about its z, then x, then y."""
    from scipy.spatial.transform import Rotation

    turns = Rotation.from_matrix(TO_OPENSIM @ rotations @ TO_OPENSIM.T)
    return np.degrees(np.unwrap(turns.as_euler("ZXY", suppress_warnings=True), axis=0)).T


def _coordinates(recovered: Recovered, number: int, body: BodyAngles) -> dict[str, np.ndarray]:
    upright, shown = body.upright, body.measured.max(0)
    size = recovered.bone_lengths[number, joints("knee", "ankle")].sum() / 2 / _LEG
    hips = upright.positions[:, joints("hip")].mean(1)
    place = (hips - body.pelvis @ (size * _HIPS @ TO_OPENSIM)) @ TO_OPENSIM.T
    names = ("tilt", "list", "rotation", "tx", "ty", "tz")
    found = {
        f"pelvis_{name}": x
        for name, x in zip(names, [*_zxy_degrees(body.pelvis), *place.T], strict=True)
    }
    if shown[COLUMN["trunk_flexion"]]:
        lumbar = (f"lumbar_{name}" for name in ("extension", "bending", "rotation"))
        found |= dict(zip(lumbar, _zxy_degrees(body.pelvis.mT @ body.chest), strict=True))
    for side in SIDES[::-1]:
        signs = np.array([1, -1, -1] if side == "left" else [1, 1, 1])[:, None]
        for (joint, (triple, ours)), base in zip(
            _BALLS.items(), (body.pelvis, body.chest), strict=True
        ):
            if shown[COLUMN[f"{ours}_{side}"]]:
                own = base.mT @ upright.rotations[:, joints(f"{joint}_{side}")[0]]
                found |= {
                    f"{name}_{side[0]}": x
                    for name, x in zip(triple, signs * _zxy_degrees(own), strict=True)
                }
        for name, ours in _HINGES.items():
            if shown[column := COLUMN[f"{ours}_{side}"]]:
                found[f"{name}_{side[0]}"] = body.degrees[:, column]
    return found


def write_mot(recovered: Recovered, number: int, body: BodyAngles, file: IO[bytes]) -> None:
    """Degrees and metres. A coordinate that the recording never shows has no column."""
    coordinates = _coordinates(recovered, number, body)
    lines = [
        "bioskel",
        "version=1",
        f"nRows={len(recovered.times)}",
        f"nColumns={1 + len(coordinates)}",
    ]
    lines += ["inDegrees=yes", "endheader", "\t".join(["time", *coordinates]), ""]
    file.write("\n".join(lines).encode())
    values = np.stack(list(coordinates.values()), -1)
    for block in blocks(recovered):
        rows = np.c_[recovered.times[block], values[body.upright.nearest(block)]]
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


def write_marker_set(recovered: Recovered, number: int, body: BodyAngles, file: IO[bytes]) -> None:
    document = Element("OpenSimDocument", Version="40000")
    markers = SubElement(SubElement(document, "MarkerSet", name="bioskel"), "objects")
    for name, (bone, place) in _marker_places(recovered, number, body).items():
        marker = SubElement(markers, "Marker", name=name)
        SubElement(marker, "socket_parent_frame").text = f"/bodyset/{bone}"
        SubElement(marker, "location").text = " ".join(f"{x:.4f}" for x in place)
        SubElement(marker, "fixed").text = "true"
    indent(document)
    ElementTree(document).write(file, "UTF-8", xml_declaration=True)
