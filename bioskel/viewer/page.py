"""One recording's page. web/page.js and its neighbours draw what is packed here."""

import base64
import io
from collections.abc import Sequence
from math import ceil
from typing import IO

import numpy as np
from scipy.ndimage import binary_dilation

from bioskel.analysis.quality import assess, notes_on
from bioskel.data.measured import ANGLE_NAMES
from bioskel.data.recording import Recording
from bioskel.data.recovered import ALREADY_RECOVERED, Recovered
from bioskel.encoding.images import motion_images, write_png
from bioskel.viewer.html import document
from bioskel.viewer.scene import BONE_COLOURS, MENDED, make_scene
from kinematics import ANGLE_INDEX, DISTINCT_JOINTS, JOINT_NAMES, PARENTS

# Over all bodies. A frame takes 0.8 kB, and browsers refuse a string of over 500 MB.
_MOST_FRAMES, _IMAGE_COLUMNS = 250_000, 2000
_UNSEEN = -32768
# These read as the solver's do, so its limits apply to them.
_LIMITED = ("knee_flexion", "elbow_flexion", "wrist", "hip_abduction")


def _packed(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(np.ascontiguousarray(values, dtype).tobytes()).decode()


def _millimetres(points: np.ndarray, centres: np.ndarray) -> str:
    steps = np.round(1000 * (points - np.nan_to_num(centres)[:, :, None])).clip(-32000, 32000)
    return _packed(np.nan_to_num(steps, nan=_UNSEEN), "<i2")


def _picture(image: np.ndarray) -> str:
    write_png(image[:, :: ceil(image.shape[1] / _IMAGE_COLUMNS)], buffer := io.BytesIO())
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def _frames_shown(recovered: Recovered) -> tuple[np.ndarray, list[str]]:
    """All that fit; else those with somebody in them, thinned if they must be."""
    most, count = _MOST_FRAMES // len(recovered.present), len(recovered.times)
    if count <= most:
        return np.arange(count), []
    frames = np.flatnonzero(binary_dilation(recovered.present.any(0)))
    stride = ceil(len(frames) / most)
    return frames[::stride], [f"one frame in {stride} is shown"] if stride > 1 else []


def write_html(
    recording: Recording, recovered: Recovered, file: IO[bytes], opening: Sequence[str] = ()
) -> None:
    """`opening` names the angle that is shown first, if not the left knee's."""
    frames, notes = _frames_shown(recovered)
    scene, images = make_scene(recording, recovered, frames), motion_images(recording, recovered)
    curves = []
    for present, body in zip(recovered.present[:, frames], recovered.body_angles, strict=True):
        rows = body.upright.nearest(frames)
        degrees = np.where(body.tracked[rows] & present[:, None], body.degrees[rows], np.nan)
        curves.append((degrees.T, np.nan_to_num(body.uncertainty[rows].T), body.measured[rows].T))
    angles, doubts, measured = map(np.array, zip(*curves, strict=True))
    zero = recovered.body_angles[0].zero
    data = {
        "name": recording.path.name,
        "summary": "; ".join(
            [str(assess(recording, recovered)), *notes_on(recording, recovered), *notes]
        ),
        "hasRaw": ALREADY_RECOVERED not in recording.notes,
        "bodies": len(scene.raw),
        "numbers": _packed(frames, "<i4"),
        "times": _packed(recovered.times[frames], "<f8"),
        "pauses": np.unique(np.searchsorted(frames, np.flatnonzero(recovered.holes) + 1)).tolist(),
        "parents": PARENTS.tolist(),
        "joints": JOINT_NAMES[:DISTINCT_JOINTS],
        "colours": BONE_COLOURS,
        "mendedColour": MENDED,
        "centres": _packed(scene.centre, "<f4"),
        "raw": _millimetres(scene.raw, scene.centre),
        "recovered": _millimetres(scene.recovered, scene.centre),
        "unseen": _UNSEEN,
        "mended": _packed(scene.mended, "u1"),
        "names": ANGLE_NAMES,
        "opening": next(iter(opening), "knee_flexion_left"),
        "angles": _packed(angles, "<f4"),
        "doubts": _packed(doubts.round(), "u1"),
        "measured": _packed(measured, "u1"),
        "limits": {
            name: (np.degrees(recovered.limits[at]) - zero.get(name, 0.0)).tolist()
            for name, at in ANGLE_INDEX.items()
            if name.startswith(_LIMITED)
        },
        "images": {name: _picture(images[name][:, frames]) for name in ("jea", "jedm")},
    }
    file.write(document("page.html", ("recording.js", "stage.js", "charts.js", "page.js"), data))
