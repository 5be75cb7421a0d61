"""One simulated squat, written as the files that users have."""

import csv
import io
import warnings
import zipfile

import c3d
import numpy as np
from openpyxl import Workbook
from scipy.io import savemat

from kinematics import JOINT_NAMES, PARENTS, joints
from tests.support import take

POINTS = take(frames=12).round(4)
LIMBS = joints("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
NAMES = JOINT_NAMES[:21]
Y_DOWN = POINTS * [1, -1, -1]


def written(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def table(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def wide(points=POINTS, heading="{joint}_{axis}", names=NAMES):
    header = ["time", *(heading.format(joint=n, axis=a) for n in names for a in "xyz")]
    rows = ([round(k / 25, 2), *p[: len(names)].ravel().tolist()] for k, p in enumerate(points))
    return table([header, *rows]).replace("nan", "")


def npz(member):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("positions.npy", member)
    return buffer.getvalue()


def matlab(**arrays):
    savemat(buffer := io.BytesIO(), arrays)
    return buffer.getvalue()


def workbook(sheets):
    """`sheets` maps a name to CSV text."""

    def cell(text):
        try:
            return float(text)
        except ValueError:
            return text or None

    book = Workbook()
    book.remove(book.active)
    for name, text in sheets.items():
        sheet = book.create_sheet(name)
        for row in csv.reader(text.splitlines()):
            sheet.append([cell(each) for each in row])
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def c3d_bytes(millimetres, names, fps):
    writer = c3d.Writer(point_rate=fps)
    writer.set_point_labels(list(names))
    for frame in millimetres:
        residual = -np.isnan(frame[:, :1]).astype(float)
        points = np.c_[np.nan_to_num(frame), residual, residual].astype(np.float32)
        writer.add_frames([(points, np.zeros((0, 0)))])
    with warnings.catch_warnings(action="ignore"):
        writer.write(buffer := io.BytesIO())
    return buffer.getvalue()


def rig(names, points=POINTS):
    """A BVH file. `names` maps the model's joints that it has to their names, parents first."""
    index = {name: JOINT_NAMES.index(name) for name in names}

    def parent(name):
        above = JOINT_NAMES[PARENTS[JOINT_NAMES.index(name)]]
        return above if above in names else parent(above)

    columns = []

    def node(name, above):
        columns.append(points[:, index[name]] - (points[:, index[above]] if above else 0))
        lines = [f"{'JOINT' if above else 'ROOT'} {names[name]}", "{", "OFFSET 0 0 0"]
        lines.append("CHANNELS 3 Xposition Yposition Zposition")
        for child in list(names)[1:]:
            lines += node(child, name) if parent(child) == name else []
        return [*lines, "}"]

    head = ["HIERARCHY", *node("spine_base", None), "MOTION", f"Frames: {len(points)}"]
    return "\n".join([*head, "Frame Time: 0.04", table(100 * np.hstack(columns), " ")])


def assert_is_the_squat(recording, points=POINTS):
    np.testing.assert_allclose(recording.positions[:, :, LIMBS], points[None, :, LIMBS], atol=1e-5)


def trc(points=POINTS):
    header = [["PathFileType", 4], ["DataRate", "NumFrames", "Units"], [25, len(points), "mm"]]
    header += [["Frame#", "Time", *(c for n in NAMES for c in (n, "", ""))], ["", "", "X1"], []]
    return table(
        header + [[k + 1, k / 25, *(1000 * p[:21]).ravel()] for k, p in enumerate(points)], "\t"
    )
