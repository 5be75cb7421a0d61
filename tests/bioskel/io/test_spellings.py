"""The same squat, in the shapes and under the names that trackers and their users give it."""

import json

import numpy as np
import pytest

import bioskel
from bioskel import InputError
from kinematics import Joint, joints
from tests.files import (
    NAMES,
    POINTS,
    Y_DOWN,
    assert_is_the_squat,
    c3d_bytes,
    npy,
    rig,
    table,
    wide,
    written,
)
from tests.support import error_mm, in_layout, take

KINECT = in_layout(POINTS, "kinect25")
LANDMARKS = in_layout(Y_DOWN, "mediapipe33")
FRAMES = np.arange(len(POINTS))


def with_extras(points, before=(), after=()):
    rng = np.random.default_rng(0)
    values = {"state": lambda s: np.full(s, 2), "score": lambda s: rng.uniform(0.6, 1, s)}
    values |= {"turn": lambda s: rng.normal(size=s) / 2, "number": lambda s: np.indices(s)[1]}
    parts = [[values[kind]((*points.shape[:2], 1)) for kind in side] for side in (before, after)]
    return np.concatenate([*parts[0], points, *parts[1]], -1).reshape(len(points), -1)


BARE = {
    "states": with_extras(KINECT, after=["state"]),
    "states first": with_extras(KINECT, before=["state"]),
    "numbered joints": with_extras(KINECT, before=["number"]),
    "quaternions": with_extras(KINECT, after=["turn"] * 4),
    "quaternions first": with_extras(KINECT, before=["turn"] * 4),
    "quaternions and states": with_extras(KINECT, after=["turn"] * 4 + ["state"]),
    "frame numbers": np.c_[FRAMES, with_extras(in_layout(POINTS, "kinect20"))],
    "frame numbers and states": np.c_[
        FRAMES, with_extras(in_layout(POINTS, "kinect20"), after=["state"])
    ],
    "100 columns of 33 joints": np.c_[FRAMES / 25, with_extras(in_layout(POINTS, "mediapipe33"))],
    "96 columns of 24 joints": with_extras(in_layout(POINTS, "smpl24"), after=["score"]),
    "frame, time and id": np.c_[FRAMES, 40 * FRAMES, 0 * FRAMES + 7, with_extras(KINECT)],
    "a label last": np.c_[with_extras(KINECT), 0 * FRAMES + 3],
    "pandas' column numbers": np.r_[[np.arange(75)], with_extras(KINECT)],
}


@pytest.mark.parametrize("name", BARE)
def test_tables_without_a_header(name, tmp_path):
    assert_is_the_squat(bioskel.read(written(tmp_path, "a.csv", table(BARE[name]))))


def test_arrays_with_more_values_or_flattened():
    assert_is_the_squat(bioskel.read(BARE["quaternions"].reshape(12, 25, 7)))
    assert_is_the_squat(bioskel.read(KINECT.reshape(12, 75)))


def cells(pattern):
    return [[pattern.format(*p) for p in frame[:21]] for frame in POINTS]


SPREAD = [cell for name in NAMES for cell in (name, "", "")]
FLAT = POINTS[:, :21].reshape(12, -1)
HEADERS = {
    "a name for each triple": table([NAMES, *FLAT]),
    "names with gaps": table([SPREAD, *FLAT], ";"),
    "triples in cells": table([NAMES, *cells("{} {} {}")], "\t"),
    "Unity's vectors": table(
        [["time", *NAMES], *([k / 25, *r] for k, r in enumerate(cells('"({}, {}, {})"')))]
    ),
    "a row of axes": table([SPREAD, [*"XYZ"] * 21, *FLAT]),
    "Vicon's": table(
        [
            ["Trajectories"],
            ["", *(f"Anna:{n}" if n else "" for n in SPREAD)],
            ["Frame", *"XYZ" * 21],
            ["", *["mm"] * 63],
            *np.c_[FRAMES, 1000 * FLAT],
        ]
    ),
    "pixels beside positions": table(
        [
            [f"{n}_{field}" for n in NAMES for field in (*"xyz", "color_x", "color_y")],
            *np.concatenate([POINTS[:, :21], 500 * POINTS[:, :21, :2]], -1).reshape(12, -1),
        ]
    ),
    "orientations before positions": table(
        [
            [
                f"{n}.{kind}.{a}"
                for n in NAMES
                for kind in ("Orientation", "Position")
                for a in "XYZ"
            ],
            *np.concatenate([POINTS[:, :21] ** 2, POINTS[:, :21]], -1).reshape(12, -1),
        ]
    ),
    "inches": wide(POINTS / 0.0254, "{joint} {axis} (in)"),
    "numbered names": wide(names=[f"{k}_{name}" for k, name in enumerate(NAMES)]),
    **{
        affix: wide(heading=affix)
        for affix in ("body_{joint}_{axis}", "PoseLandmark.{joint}.{axis}")
    },
}


@pytest.mark.parametrize("name", HEADERS)
def test_headers(name, tmp_path):
    assert_is_the_squat(bioskel.read(written(tmp_path, "a.csv", HEADERS[name])))


def marks(frame):
    return [dict(zip("xyz", p), visibility=0.9, presence=0.9) for p in frame.tolist()]


MEDIAPIPE = {
    "a list of people": [[marks(f)] for f in LANDMARKS],
    "lists of landmarks": [marks(f) for f in LANDMARKS],
    "the protocol buffer": [{"landmark": marks(f)} for f in LANDMARKS],
    "the Tasks result": [
        {"pose_landmarks": [marks(f / 3 + 0.5)], "pose_world_landmarks": [marks(f)]}
        for f in LANDMARKS
    ],
    "JavaScript's": {
        "frames": [{"worldLandmarks": [marks(f)], "landmarks": []} for f in LANDMARKS]
    },
    "wrapped": {"frames": [{"pose_world_landmarks": {"landmark": marks(f)}} for f in LANDMARKS]},
    "by frame number": {str(k): marks(f) for k, f in enumerate(LANDMARKS)},
    "by name": [dict(zip(NAMES, marks(f))) for f in Y_DOWN],
    "plain lists": LANDMARKS.tolist(),
}


@pytest.mark.parametrize("name", MEDIAPIPE)
def test_mediapipe_json(name, tmp_path):
    assert_is_the_squat(
        bioskel.read(written(tmp_path, "a.json", json.dumps(MEDIAPIPE[name]))), Y_DOWN
    )


def test_mediapipe_as_json_lines_an_array_and_a_long_table(tmp_path):
    scored = np.pad(LANDMARKS, ((0, 0), (0, 0), (0, 1)), constant_values=0.9)
    rows = ([k, j, *p] for k, frame in enumerate(scored) for j, p in enumerate(frame))
    for name, content in {
        "a.jsonl": "\n".join(map(json.dumps, MEDIAPIPE["the protocol buffer"])),
        "a.npy": npy(scored),
        "a.csv": table([["frame", "index", *"xyz", "visibility"], *rows]),
    }.items():
        assert_is_the_squat(recording := bioskel.read(written(tmp_path, name, content)), Y_DOWN)
        assert recording.confidence[0, 0, Joint.KNEE_LEFT] == pytest.approx(0.9)


LEVELS = np.full((12, 25, 1), 2)
LEVELS[3, Joint.KNEE_LEFT], LEVELS[5, Joint.KNEE_LEFT] = 0, 1
LEVELLED = np.concatenate([KINECT, LEVELS], -1)


def levelled_table(field, words=(0, 1, 2)):
    header = [f"{name}_{end}" for name in NAMES for end in (*"xyz", field)]
    rows = ([c for p in f[:21] for c in (*p[:3], words[int(p[3])])] for f in LEVELLED)
    return table([header, *rows])


def levelled_azure():
    levels = np.full((12, 32), 2)
    levels[3, 19], levels[5, 19] = 0, 1
    bodies = zip((1000 * in_layout(Y_DOWN, "azure32")).tolist(), levels.tolist())
    frames = [
        {"bodies": [{"body_id": 1, "joint_positions": p, "confidence_levels": c}]}
        for p, c in bodies
    ]
    return json.dumps({"frames": frames})


STATES = {
    "state.csv": levelled_table("TrackingState"),
    "words.csv": levelled_table("TrackingState", ("NotTracked", "Inferred", "Tracked")),
    "level.csv": levelled_table("confidence_level"),
    "confidence.csv": levelled_table("confidence"),
    "bare.csv": table(LEVELLED.reshape(12, -1)),
    "a.npy": npy(LEVELLED),
    "azure.json": levelled_azure(),
    "a.npz": None,
}


@pytest.mark.parametrize("name", STATES)
def test_level_0_is_lost_and_level_1_is_inferred(name, tmp_path):
    if STATES[name] is None:
        np.savez(tmp_path / name, positions=KINECT, confidence=LEVELS[..., 0])
    else:
        written(tmp_path, name, STATES[name])
    recording = bioskel.read(tmp_path / name)
    knee = (0, slice(3, 6), Joint.KNEE_LEFT)
    assert np.isnan(recording.positions[knee][:, 0]).tolist() == [True, False, False]
    np.testing.assert_allclose(recording.confidence[knee][1:], [1, 0.3])


def test_a_c3d_files_gaps_are_lost_joints(tmp_path):
    points = POINTS[:, :21].copy()
    points[4, Joint.WRIST_LEFT] = np.nan
    assert_is_the_squat(
        bioskel.read(written(tmp_path, "a.c3d", c3d_bytes(1000 * points, NAMES, 25))), points
    )


def rig_names(trunk, limbs, pattern, sides=("Left", "Right")):
    names = dict(zip(("spine_base", "spine_mid", "spine_shoulder", "head"), trunk))
    parts = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle", "foot")
    for side, mark in zip(("left", "right"), sides):
        names |= {
            f"{part}_{side}": pattern.format(s=mark, n=n) for part, n in zip(parts, limbs.split())
        }
    return {joint: name for joint, name in names.items() if name}


TRUNK, USUAL = ("Hips", "Spine", "Neck", "Head"), "Arm ForeArm Hand UpLeg Leg Foot ToeBase"
BIPED = "UpperArm Forearm Hand Thigh Calf Foot Toe0"
RIGS = {
    "Mixamo": rig_names([f"mixamorig{n}" for n in TRUNK], USUAL, "mixamorig{s}{n}"),
    "Biped": rig_names([f"Bip01 {n}" for n in TRUNK], BIPED, "Bip01 {s} {n}", "LR"),
    "Character Creator": rig_names([f"CC_Base_{n}" for n in TRUNK], BIPED, "CC_Base_{s}_{n}", "LR"),
    "Rigify": rig_names(
        ("DEF-spine", "DEF-spine.002", "DEF-spine.004", "DEF-spine.006"),
        "upper_arm forearm hand thigh shin foot toe",
        "DEF-{n}.{s}",
        "LR",
    ),
    "ASF": rig_names(TRUNK, "humerus radius hand femur tibia foot toes", "{s}{n}", "lr"),
    "LowArm": rig_names(TRUNK, "Shoulder LowArm Hand UpLeg LowLeg Foot Toe", "{s}{n}"),
    "clavicles' names": rig_names(TRUNK, "arm elbow wrist leg knee ankle toe", "{s} {n}"),
    "odd ends": rig_names(
        (*TRUNK[:3], "torso_skull"), "Shoulder Elbow Wrist Hip Knee Ankle Zeh", "{s}{n}", "lr"
    ),
    "one spine, no neck": rig_names(("Hips", "Spine", "", "Head"), USUAL, "{s}{n}"),
}


@pytest.mark.parametrize("name", RIGS)
def test_rigs(name, tmp_path):
    assert_is_the_squat(recording := bioskel.read(written(tmp_path, "a.bvh", rig(RIGS[name]))))
    ends, recovered = joints("head", "foot"), bioskel.recover(recording)
    np.testing.assert_allclose(recording.positions[0][:, ends], POINTS[:, ends], atol=1e-6)
    assert np.median(error_mm(recovered.positions[0, :, Joint.HEAD], POINTS[:, Joint.HEAD])) < 10
    assert np.degrees(np.abs(recovered.angles[0, :, joints("girdle")])).max() < 15


def test_a_mapping_file_may_use_a_rigs_own_names(tmp_path):
    mapping = written(tmp_path, "map.json", json.dumps(RIGS["ASF"]))
    assert_is_the_squat(bioskel.read(written(tmp_path, "a.bvh", rig(RIGS["ASF"])), layout=mapping))


@pytest.mark.parametrize("joint", ["head", "wrist_left", "knee_right"])
def test_a_named_joint_far_from_the_body_is_left_out(joint, tmp_path):
    points = POINTS.copy()
    points[:, joints(joint)] += [0, 0, 3]
    recording = bioskel.read(written(tmp_path, "a.csv", wide(points)))
    recovered = bioskel.recover(recording)
    assert joint in recording.notes[0] and not recovered.valid[..., joints(joint)].any()
    assert (
        error_mm(recovered.positions[0], POINTS)[:, joints("knee_left", "wrist_right")].max() < 30
    )


@pytest.mark.parametrize("mirror", [1, -1])
@pytest.mark.parametrize(
    ("movement", "kept", "shown", "hidden"),
    [
        (
            "wave",
            ("head", "shoulder", "elbow", "wrist"),
            "elbow_flexion_right",
            "knee_flexion_right",
        ),
        ("kick", ("hip", "knee", "ankle", "foot"), "knee_flexion_right", "elbow_flexion_right"),
    ],
)
def test_half_a_body(movement, kept, shown, hidden, mirror, tmp_path):
    points, chosen = take(movement) * [mirror, 1, 1], joints(*kept)
    text = wide(points[:, chosen], names=[NAMES[k] for k in chosen])
    half, whole = bioskel.recover(written(tmp_path, "a.csv", text)), bioskel.recover(points, fps=25)
    np.testing.assert_allclose(half.degrees(shown), whole.degrees(shown), atol=2)
    assert np.isnan(half.degrees(hidden)).all() and np.isnan(half.degrees("spine_flexion")).all()


def test_one_arm_is_not_enough(tmp_path):
    chosen = joints("shoulder_left", "elbow_left", "wrist_left", "head")
    with pytest.raises(InputError, match="no joint is recognised as hip_left"):
        bioskel.read(
            written(tmp_path, "a.csv", wide(POINTS[:, chosen], names=[NAMES[k] for k in chosen]))
        )


def marker_file(folder, places):
    """`places` maps a name, with {} for its side, to the joints that it lies midway between. A
    name ending in a sign lies 5 cm further out or in."""
    names, columns = [], []
    for side, mark, outward in (("left", "L", 0.05), ("right", "R", -0.05)):
        for name, parts in (each.split("=") for each in places.split()):
            shift = outward * (parts.count("+") - parts.count("-"))
            ends = joints(*(f"{part}_{side}" for part in parts.strip("+-").split(",")))
            names.append(name.format(mark))
            columns.append(POINTS[:, ends].mean(1) + [shift, 0, 0])
    return written(folder, "a.csv", wide(np.stack(columns, 1), names=names))


ARMS = "{}Shoulder=shoulder {}Elbow=elbow {}Wrist=wrist"
LEGS = "{}Hip=hip {}Knee=knee {}Ankle=ankle"
RIG_ARMS = "{}UpperArm=shoulder {}ForeArm=elbow {}Hand=wrist"
PELVIS = "{}.ASIS=hip+"


@pytest.mark.parametrize(
    ("places", "cause"),
    [
        (f"{PELVIS} {{}}_HJC=hip {{}}_knee=knee+ {RIG_ARMS}", "skin markers .* no hip joints"),
        (f"{PELVIS} {ARMS} {{}}Thigh=hip,knee+ {{}}Knee=knee+", "LThigh is the middle of a limb"),
        (f"{PELVIS} {LEGS} {{}}Humerus=shoulder,elbow {{}}Forearm=elbow,wrist", "LForearm is the"),
        (f"{PELVIS} {ARMS} {LEGS} {{}}KneeMedial=knee-", "LKnee has a medial partner"),
        (f"{PELVIS} {{}}Thigh=hip,knee {{}}Tibia=knee,knee,ankle", "too far from the pelvis"),
        (f"{ARMS} {{}}Thigh=hip,knee {{}}Knee=knee {{}}Ankle=ankle", "LThigh is the middle"),
        (f"{ARMS} {LEGS} {{}}Arm=shoulder,elbow", "LArm is the middle"),
        (f"{ARMS} {{}}Huefte=hip {{}}Knee=knee {{}}Ankle=ankle", "no joint is hip_left"),
        (f"{ARMS} {{}}Huefte=hip {{}}Knie=knee {{}}Fuss=ankle", "as a knee, yet .*LFuss"),
        (f"{ARMS} {{}}Hip=hip {{}}Knie=knee {{}}Fuss=ankle", "as a knee, yet .*LFuss"),
    ],
)
def test_markers_and_limbs_under_unknown_names_are_refused(places, cause, tmp_path):
    with pytest.raises(InputError, match=f"(?i){cause}.*mapping file"):
        bioskel.read(marker_file(tmp_path, places))


@pytest.mark.parametrize(
    "places",
    [
        f"{ARMS} {LEGS} {PELVIS} {{}}_knee_study=knee+ {{}}_mknee_study=knee-",
        f"{ARMS} {LEGS} {PELVIS} {{}}KneeLat=knee+ {{}}KneeMed=knee-",
        f"{ARMS} {LEGS} {{}}UpperArm=shoulder,elbow {{}}Forearm=elbow,wrist {{}}Thigh=hip,knee",
        f"{RIG_ARMS} {{}}Thigh=hip {{}}Shin=knee {{}}Foot=ankle {PELVIS}",
    ],
)
def test_joints_are_read_from_among_markers(places, tmp_path):
    assert_is_the_squat(bioskel.read(marker_file(tmp_path, places)))


def test_legs_are_read_under_an_upper_body_with_unknown_names(tmp_path):
    recording = bioskel.read(marker_file(tmp_path, f"{LEGS} {{}}Schulter=shoulder"))
    assert "not recognised: lschulter, rschulter" in recording.notes[0]
