import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

import bioskel
from bioskel import InputError
from bioskel.data.layouts import LAYOUTS
from bioskel.io.readers import read_tracks
from bioskel.io.readers.depth import read_depth
from kinematics import Joint, joints
from tests.files import (
    LIMBS,
    NAMES,
    POINTS,
    Y_DOWN,
    c3d_bytes,
    matlab,
    npy,
    npz,
    table,
    trc,
    wide,
    workbook,
    written,
)
from tests.support import in_layout, ntu_text, take


def long():
    rows = ([k * 40, n, *p.tolist(), 0.9] for k, f in enumerate(POINTS) for n, p in zip(NAMES, f))
    return table([["timestamp_ms", "landmark", "x_m", "y_m", "z_m", "visibility"], *rows])


def azure():
    bodies = [
        [{"body_id": 1 + k // 6, "joint_positions": (1000 * p).tolist()}]
        for k, p in enumerate(in_layout(Y_DOWN, "azure32"))
    ]
    return json.dumps(
        {"frames": [{"timestamp_usec": k * 40_000, "bodies": b} for k, b in enumerate(bodies)]}
    )


def mediapipe(points=Y_DOWN):
    marks = [
        [dict(zip("xyz", p), visibility=0.9) for p in f]
        for f in in_layout(points, "mediapipe33").tolist()
    ]
    return json.dumps({"frames": [{"landmarks": frame} for frame in marks]})


def msrc():
    rows = (
        [k * 40_000, *np.c_[p, np.ones(20)].ravel()]
        for k, p in enumerate(in_layout(POINTS, "kinect20"))
    )
    return table(rows, " ").replace("\n", "\r\n")


BVH = """HIERARCHY
ROOT Hips
{
  OFFSET 0 0 0
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT Left Leg {
    OFFSET 1 0 0
    CHANNELS 4 Yposition Yrotation Xrotation Zrotation
    End Site
    {
      OFFSET 0 -2 0
    }
  }
}
MOTION
Frames: 2
Frame Time: 0.04
0 0 0 0 0 0 0 0 0 0
5 0 0 90 0 0 3 0 90 0
"""
SAMPLES = {
    "wide.csv": wide(),
    "long.csv": long(),
    "P1_1_1_p01.csv": msrc(),
    "a.trc": trc(),
    "ucla.json": json.dumps({"skeletons": in_layout(POINTS, "kinect20").tolist(), "label": 1}),
    "azure.json": azure(),
    "mediapipe.json": mediapipe(),
    "a.skeleton": ntu_text({72057594037931101: in_layout(POINTS, "kinect25")}),
    "a_skeleton3D.txt": table(
        np.pad(in_layout(POINTS, "msr20").reshape(-1, 3), ((0, 0), (0, 1))), " "
    ),
    "a.npy": npy(in_layout(POINTS, "kinect25")),
    "a.npz": npz(npy(in_layout(POINTS, "smpl22"))),
    "a.c3d": c3d_bytes(1000 * POINTS[:, :21], NAMES, fps=25),
    "a.xlsx": workbook({"notes": "none", "take": wide()}),
    "a_skeleton.mat": matlab(d_skel=in_layout(POINTS, "utd20").transpose(1, 2, 0)),
    "bare.txt": table(np.c_[np.arange(12), in_layout(POINTS, "kinect20").reshape(12, -1)], " "),
    "names.txt": table([NAMES, *([" ".join(map(str, p)) for p in f[:21]] for f in POINTS)], "\t"),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_gives_the_same_person(name, tmp_path):
    recording = bioskel.read(written(tmp_path, name, SAMPLES[name]))
    y_down = name in ("azure.json", "mediapipe.json")
    expected = (Y_DOWN if y_down else POINTS)[None, :, LIMBS]
    np.testing.assert_allclose(recording.positions[:, :, LIMBS], expected, atol=1e-5)
    assert recording.up.tolist() == [0, -1 if y_down else 1, 0] and not recording.mirrored
    if name.endswith((".csv", ".trc", ".c3d", ".xlsx", "azure.json")):
        np.testing.assert_allclose(np.diff(recording.times), 0.04)


@pytest.mark.parametrize("name", ["azure.json", "a.trc"])
def test_stating_a_files_own_unit_changes_nothing(name, tmp_path):
    path = written(tmp_path, name, SAMPLES[name])
    np.testing.assert_array_equal(
        bioskel.read(path, units="mm").positions, bioskel.read(path).positions
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("unit", "scale"), [("m", 1), ("cm", 100), ("mm", 1000), ("in", 1 / 0.0254)]
)
def test_layout_units_and_up_are_worked_out_and_said(layout, unit, scale):
    z_up = POINTS[..., [2, 0, 1]]
    recording = bioskel.read(scale * in_layout(z_up, layout))
    np.testing.assert_allclose(recording.positions[0][:, LIMBS], z_up[:, LIMBS], atol=1e-9)
    assert recording.notes[:2] == (f"layout {layout}", f"units {unit}")
    assert recording.up.tolist() == [0, 0, 1]


def test_joints_that_a_tracker_lacks_are_inferred_and_marked():
    recovered = bioskel.recover(in_layout(take(), "coco17"))
    assert not recovered.valid[..., joints("hand", "foot", "neck", "spine_mid")].any()
    assert recovered.valid[..., LIMBS].all() and np.isfinite(recovered.positions).all()
    assert np.linalg.norm(recovered.positions[0] - take(), axis=-1)[:, LIMBS].mean() < 0.01


def test_mirrored_data_keeps_its_axes_and_its_knees():
    plain, mirror = (in_layout(take() * [sign, 1, 1], "kinect25") for sign in (1, -1))
    assert "mirrored" in " ".join(bioskel.read(mirror).notes)
    expected, recovered = bioskel.recover(plain), bioskel.recover(mirror)
    np.testing.assert_allclose(recovered.angles, expected.angles, atol=1e-3)
    np.testing.assert_allclose(recovered.positions * [-1, 1, 1], expected.positions, atol=1e-4)
    assert recovered.degrees("knee_flexion_left").max() > 90


def test_a_mapping_file_names_joints_by_column_or_by_number(tmp_path):
    names = [f"Gelenk {name[::-1]} ü" for name in NAMES]
    by_name = written(tmp_path, "names.json", json.dumps(dict(zip(NAMES, names))))
    by_number = written(
        tmp_path, "numbers.json", json.dumps({n: 20 - k for k, n in enumerate(NAMES)})
    )
    path = written(tmp_path, "a.csv", wide(names=names))
    with pytest.raises(InputError, match="--layout"):
        bioskel.read(path)
    for recording in (
        bioskel.read(path, layout=str(by_name)),
        bioskel.read(POINTS[:, 20::-1], layout=str(by_number)),
    ):
        np.testing.assert_allclose(recording.positions[0, :, 1:21], POINTS[:, 1:21])


AS_SAVED = {
    "semicolons and decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda t: "".join(
        '"' + line.replace(",", '","').replace(".", ",") + '"\n' for line in t.splitlines()
    ),
    "tabs": lambda t: t.replace(",", "\t"),
    "byte-order mark and CRLF": lambda t: "\ufeff" + t.replace("\n", "\r\n"),
    "upper case": str.upper,
    "blank rows": lambda t: t.replace("\n", "\n\n") + ",,,\n",
    "tabs and a line of spaces": lambda t: t.replace(",", "\t") + "   \n",
    "a title": lambda t: "Séance 3, café\n\n" + t,
    "spaces": lambda t: t.replace(",", " , ").replace("_", " "),
    "trailing delimiters": lambda t: t.replace("\n", ",\n"),
    "no last newline": str.rstrip,
    "Windows-1252": lambda t: ("Séance à 20°\n" + t).encode("cp1252"),
    "UTF-16": lambda t: t.replace(",", "\t").encode("utf-16"),
    "carriage returns": lambda t: t.replace("\n", "\r"),
}


@pytest.mark.parametrize("change", AS_SAVED)
@pytest.mark.parametrize("name", ["wide.csv", "long.csv"])
def test_tables_as_people_save_them(name, change, tmp_path):
    clean = bioskel.read(written(tmp_path, name, SAMPLES[name]))
    saved = bioskel.read(written(tmp_path, "é x.CSV", AS_SAVED[change](SAMPLES[name])))
    np.testing.assert_allclose(saved.positions, clean.positions, atol=1e-12)
    np.testing.assert_allclose(saved.times, clean.times)


@pytest.mark.parametrize("heading", ["{axis}_{joint}", "{joint}.{axis} (m)", "{joint}{axis}"])
def test_headings_and_empty_cells(heading, tmp_path):
    points = POINTS.copy()
    points[3, Joint.HEAD] = points[5] = np.nan
    recording = bioskel.read(written(tmp_path, "a.csv", wide(points, heading)))
    np.testing.assert_allclose(recording.positions[0, :, 1:21], points[:, 1:21])


def test_without_a_time_column_an_empty_row_is_a_lost_frame(tmp_path):
    points = POINTS.copy()
    points[5] = np.nan
    text = "".join(line.partition(",")[2] + "\n" for line in wide(points).splitlines())
    np.testing.assert_allclose(
        bioskel.read(written(tmp_path, "a.csv", text)).positions[0, :, 1:21], points[:, 1:21]
    )


def test_ntu_reads_alike_however_it_is_spaced_and_names_a_damaged_line(tmp_path):
    text = ntu_text({1: in_layout(POINTS, "kinect25")})
    plain, tabbed = (
        bioskel.read(written(tmp_path, "a.skeleton", x)) for x in (text, text.replace(" ", " \t"))
    )
    np.testing.assert_allclose(tabbed.positions, plain.positions, atol=1e-12)
    for end, cause in ((" 0 0 0 2", "lacks values"), (" 0 0 0 0 x", "is damaged")):
        with pytest.raises(bioskel.InputError, match=f"above line 29 {cause}"):
            bioskel.read(written(tmp_path, "a.skeleton", text.replace(" 0 0 0 0 2", end, 1)))


def test_ntu_keeps_two_people_apart_and_drops_the_ghost(tmp_path):
    first, second = (in_layout(take(name, frames=12), "kinect25") for name in ("squat", "kick"))
    second = second + [1.5, 0, 0]
    second[:2] = np.nan
    bodies = {
        72057594037931100: first[[0] * 12] + 3,
        72057594037931101: first,
        72057594037931102: second,
    }
    recording = bioskel.read(written(tmp_path, "a.skeleton", ntu_text(bodies)))
    np.testing.assert_allclose(
        recording.positions[:, :, LIMBS], np.stack([first, second])[:, :, LIMBS], atol=1e-5
    )
    assert recording.hand_states[0, 0].tolist() == [2, 3] and "ghost" in recording.notes[0]


def test_bvh_channels_apply_in_their_order_on_any_joint(tmp_path):
    tracks = read_tracks(written(tmp_path, "a.bvh", BVH))
    np.testing.assert_allclose(tracks.points[0, 1], [[5, 0, 0], [2, 1, 0], [2, 1, -2]], atol=1e-12)


def test_depth_reads_alike_from_mat_and_bin(tmp_path):
    depth = np.arange(24, dtype="<i4").reshape(2, 3, 4)
    savemat(tmp_path / "a.mat", {"depth": depth.transpose(1, 2, 0)})
    raw = np.array([2, 4, 3], "<i4").tobytes() + depth.tobytes()
    for path in (tmp_path / "a.mat", written(tmp_path, "a.bin", raw)):
        np.testing.assert_array_equal(read_depth(path), depth)
    with pytest.raises(ValueError, match="truncated"):
        read_depth(written(tmp_path, "a.bin", raw[:-4]))


def absurd_npy():
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**12, 20, 3)}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), header)
    return buffer.getvalue()


KINECT = in_layout(POINTS, "kinect20")
HIP_CENTRED = Y_DOWN - Y_DOWN[:, joints("hip")].mean(1, keepdims=True)
SCORES = np.random.default_rng(0).uniform(0.3, 1, (12, 17, 1))
PIXELS = np.concatenate([in_layout(Y_DOWN, "coco17")[..., :2] * 150 + [320, 240], SCORES], -1)
BAD = [
    ("a.npy", b"", "empty"),
    ("a.npy", npy(KINECT)[:-50], "truncated"),
    ("a.npy", npy(KINECT[0]), r"shape \(20, 3\)"),
    ("a.npy", npy(KINECT[:, :19]), "19 joints"),
    ("a.npy", npy(KINECT * np.nan), "no body"),
    ("a.npy", npy(KINECT * 0), "no body"),
    ("a.npy", npy(KINECT * [1, 1, 0]), "not 3D"),
    ("a.npy", npy(KINECT * 7), "--units"),
    ("a.npy", npy(KINECT[:, np.random.default_rng(0).permutation(20)]), "order"),
    ("a.npy", npy(np.array([{}], object)), "pickle"),
    ("a.npy", absurd_npy(), "limit"),
    ("a.npz", npz(absurd_npy()), "limit"),
    ("a.npz", npz(npy(KINECT))[:-30], "truncated"),
    (
        "a.npy",
        npy(in_layout(POINTS, "h36m17") @ [[0.7, 0.7, 0], [-0.7, 0.7, 0], [0, 0, 1]]),
        "--up",
    ),
    ("a.json", SAMPLES["ucla.json"][:-90], "truncated"),
    ("a.json", mediapipe(HIP_CENTRED * 0.4 + [0.5, 0.5, 0]), "image-normalised"),
    ("a.json", "[" * 100_000, "invalid JSON"),
    ("a.csv", wide()[:-40], "truncated"),
    ("a.csv", wide().replace("0.04,", "0.04,x", 1), "line 3, column 2"),
    ("a.csv", wide().replace("\n0.08,", "\n0.0,"), "line 4: the time steps back"),
    ("a.npy", npy(PIXELS), "2D"),
    ("a.npy", npy(PIXELS / [640, 480, 1]), "2D"),
    ("a.npy", npy(PIXELS[..., :2]), "2D"),
    ("a.npy", npy(np.stack([KINECT + 0.01 * k for k in range(12)])), "batch of clips"),
    ("a.npy", npy(in_layout(HIP_CENTRED * 300 + [320, 240, 0], "mediapipe33")), "pixels"),
    ("a.csv", wide(np.random.default_rng(0).normal(size=POINTS.shape) ** 3), "proportions"),
    ("a.csv", wide(names=[p + n for p in ("a_", "b_") for n in NAMES[4:15]]), "same joints as"),
    ("a.xlsx", b"PK no workbook", "not an .xlsx"),
    ("a.c3d", SAMPLES["a.c3d"][:-2000], "truncated"),
    ("a.csv", wide().replace("_z", "_w"), "not 3D"),
    ("a.trc", trc().replace("\t12\t", "\t99\t"), "truncated"),
    ("a.trc", trc().replace("\t12\t", "\t99999999999\t"), "limit"),
    ("a.skeleton", SAMPLES["a.skeleton"][:-200], "truncated"),
    ("a.skeleton", "99999999999\n1\n", "limit"),
    ("a.skeleton", "2\n0\n0\n", "no body"),
    ("a.bvh", BVH[:-9], "truncated"),
    ("a.bvh", BVH.replace("Frames: 2", "Frames: 99999999999"), "limit"),
    ("a.mp4", "film", "not a kind"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BAD, ids=[f"{n} {c}" for n, _, c in BAD])
def test_bad_input_gets_one_line_with_the_file_and_the_cause(name, content, cause, tmp_path):
    with pytest.raises(InputError) as raised:
        bioskel.read(path := written(tmp_path, name, content))
    raised.match(f"^{tmp_path}/{name}: .*{cause}")
    assert "\n" not in str(raised.value) and path.exists()


@pytest.mark.parametrize("name", [*SAMPLES, "a.bvh"])
@given(data=st.data())
def test_damage_is_refused_or_read_but_never_crashes(name, data, tmp_path_factory):
    content = (SAMPLES | {"a.bvh": BVH})[name]
    content = content if isinstance(content, bytes) else content.encode()
    start = data.draw(st.integers(0, len(content)))
    end = data.draw(st.sampled_from([start + 1, start + 40, len(content)]))
    patch = data.draw(st.sampled_from([b"", b"\n", b",", b"9e999", b'"', b"\xff", b"}", b"-"]))
    path = written(tmp_path_factory.getbasetemp(), name, content[:start] + patch + content[end:])
    try:
        recording = bioskel.read(path)
    except InputError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)
    else:
        assert not np.isinf(recording.positions).any() and (np.diff(recording.times) > 0).all()


@given(seed=st.integers(0, 999), frames=st.integers(1, 4), change=st.sampled_from(list(AS_SAVED)))
def test_any_numbers_survive_a_table(seed, frames, change, tmp_path_factory):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(frames, 21, 3)) * 10.0 ** rng.integers(-6, 4)
    points[rng.random((frames, 21)) < 0.2] = np.nan
    path = written(tmp_path_factory.getbasetemp(), "b.csv", AS_SAVED[change](wide(points)))
    if np.isfinite(points).any():
        np.testing.assert_allclose(read_tracks(path).points[0], points, rtol=1e-9)


@pytest.mark.parametrize("layout", [None, "kinect20"])
def test_one_limb_out_of_proportion_is_noted_and_two_are_refused(layout):
    def stretched(*arms):
        points = KINECT.copy()
        for shoulder in arms:
            upper_arm = points[:, [shoulder + 1]] - points[:, [shoulder]]
            points[:, shoulder + 1 : shoulder + 4] += upper_arm
        return points

    recording = bioskel.read(stretched(4), layout=layout)
    assert "on one side, the upper arm is 2.0 times" in str(recording.notes)
    np.testing.assert_allclose(recording.positions[0, :, Joint.KNEE_LEFT], KINECT[:, 13], atol=1e-5)
    with pytest.raises(InputError, match="not in kinect20 order"):
        bioskel.read(stretched(4, 8), layout=layout)
