"""Before and after, as a strip of moments or an animation."""

from typing import IO

import numpy as np
from jaxtyping import Bool, Float
from PIL import Image, ImageDraw, ImageFont

from bioskel.data.recording import Recording
from bioskel.data.recovered import ALREADY_RECOVERED, Recovered
from bioskel.viewer.scene import BONE_COLOURS, MENDED, Scene, make_scene
from kinematics import PARENTS

_YAW = np.radians(40)
_TO_SCREEN = np.array([[np.sin(_YAW), 0.0], [np.cos(_YAW), 0.0], [0.0, -1.0]])
_OVERSAMPLING = 3
_STRIP_MOMENTS, _GIF_FPS, _GIF_SECONDS = 8, 25, 20


def _panel(
    points: Float[np.ndarray, "bodies 23 2"],
    mended: Bool[np.ndarray, "bodies 23"],
    size: tuple[int, int],
) -> Image.Image:
    """`points` are in pixels."""
    image = Image.new("RGB", (size[0] * _OVERSAMPLING, size[1] * _OVERSAMPLING), "white")
    draw = ImageDraw.Draw(image)
    for body, marks in zip(np.clip(points, -1e4, 1e4) * _OVERSAMPLING, mended, strict=True):
        for joint, parent in enumerate(PARENTS):
            if parent >= 0 and np.isfinite(bone := body[[parent, joint]]).all():
                draw.line(bone.ravel().tolist(), BONE_COLOURS[joint], 3 * _OVERSAMPLING)
        for point in body[marks]:
            draw.circle(point.tolist(), 4 * _OVERSAMPLING, MENDED)
    return image.reduce(_OVERSAMPLING)


def _panel_pairs(scene: Scene, size: tuple[int, int]) -> list[list[Image.Image]]:
    """For each frame, its raw and recovered panels, following the people across the floor."""
    raw, placed = scene.raw @ _TO_SCREEN, scene.recovered @ _TO_SCREEN
    across = (scene.centre @ _TO_SCREEN)[..., 0]
    centre = np.nansum(across, 0) / np.maximum(np.isfinite(across).sum(0), 1)
    shift = np.c_[centre, np.zeros(len(centre))][:, None]
    reach = np.nanmax(np.abs(placed - shift), (0, 1, 2), initial=0.5)
    scale = min(0.48 * size[0] / reach[0], 0.82 * size[1] / reach[1])
    raw, placed = ((each - shift) * scale + [size[0] / 2, 0.94 * size[1]] for each in (raw, placed))
    return [
        [
            _panel(raw[:, k], scene.mended[:, k] & False, size),
            _panel(placed[:, k], scene.mended[:, k], size),
        ]
        for k in range(len(scene.frames))
    ]


def _sheet(
    rows: list[list[Image.Image]], places: list[tuple[int, int]], recording: Recording
) -> Image.Image:
    before = "as stored" if ALREADY_RECOVERED in recording.notes else "as tracked"
    sheet = Image.fromarray(
        np.vstack([np.hstack([np.asarray(panel) for panel in row]) for row in rows])
    )
    for place, title in zip(places, (before, "recovered (red: mended)"), strict=True):
        ImageDraw.Draw(sheet).text(place, title, "black", ImageFont.load_default(15))
    return sheet


def write_strip(recording: Recording, recovered: Recovered, file: IO[bytes]) -> None:
    """From each eighth of the recording, the frame in which most was mended."""
    shown, size = np.flatnonzero(recovered.present.any(0)), (190, 300)
    mended = (~recovered.valid & recovered.observed).sum((0, 2))
    parts = np.array_split(shown, min(_STRIP_MOMENTS, len(shown)))
    scene = make_scene(recording, recovered, np.array([p[mended[p].argmax()] for p in parts]))
    rows = [list(row) for row in zip(*_panel_pairs(scene, size), strict=True)]
    _sheet(rows, [(8, 4), (8, size[1] + 4)], recording).save(file, "png")


def write_gif(recording: Recording, recovered: Recovered, file: IO[bytes]) -> None:
    """In real time, or sped up to fit 20 seconds."""
    times, size = recovered.times, (260, 300)
    count = int(min(np.ptp(times), _GIF_SECONDS) * _GIF_FPS) + 1
    frames = np.searchsorted(times, np.linspace(times[0], times[-1], count)).clip(0, len(times) - 1)
    pairs = _panel_pairs(make_scene(recording, recovered, frames), size)
    first, *rest = (
        _sheet([pair], [(8, 4), (size[0] + 8, 4)], recording).quantize(
            32, Image.Quantize.FASTOCTREE
        )
        for pair in pairs
    )
    first.save(file, "gif", save_all=True, append_images=rest, duration=1000 // _GIF_FPS, loop=0)
