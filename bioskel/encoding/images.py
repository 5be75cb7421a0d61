"""A recording's motion images, as arrays and as pictures."""

from collections.abc import Mapping
from functools import partial
from typing import IO

import numpy as np
from jaxtyping import Float
from PIL import Image

import encoders
from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.encoding.clip_features import MOST_BODIES, tabulate
from bioskel.io.depth import KEY_ENERGY, depth_maps, find_depth
from bioskel.io.journal import Writer
from encoders.clip import unpack
from encoders.encoder import Encoder
from encoders.motion_images import ENCODED_JOINTS
from encoders.streams import STREAMS, Stream

FORMAT_VERSION = 1
_FRAMES_AT_ONCE, _GRAVITY_ROWS = 128, 3


def motion_images(recording: Recording, recovered: Recovered) -> dict[str, np.ndarray]:
    """`jea` (56, frames, 3) and `jedm` (210, frames), from 0 to 1 and black while nobody is there,
    and `mcstv` (frames, 3) in metres on the clip's own axes."""
    table = tabulate(recording, recovered, trim=False)
    frames, streams = table.shape[1], {name: STREAMS[name] for name in ("jea", "jedm")}
    encode = Encoder(streams, recovered.limits, averages_people=True)
    # Columns are independent, so fixed chunks spare each new length a compilation.
    padding = ((0, MOST_BODIES - len(table)), (0, -frames % _FRAMES_AT_ONCE), (0, 0))
    padded = np.pad(table, padding, "edge")
    padded[len(table) :, :, -1] = 0
    chunks = [
        encode(padded[None, :, k : k + _FRAMES_AT_ONCE]) for k in range(0, frames, _FRAMES_AT_ONCE)
    ]
    jea, jedm = (np.concatenate([c[name] for c in chunks], 3)[0, 0, :, :frames] for name in streams)
    # Repeating the last frame adds no travel, so the padding leaves the limbs' weights alone.
    vector = np.asarray(encoders.mcstv(unpack(padded[0]).positions))[:frames]
    # An angle that nobody's joints show is dark, as a locked one is.
    shown = recovered.angle_measured.max(0)[:, ENCODED_JOINTS].reshape(frames, -1).T
    jea[_GRAVITY_ROWS : _GRAVITY_ROWS + len(shown)] *= shown[..., None]
    return {"jea": jea, "jedm": jedm[..., 0], "mcstv": vector}


def stream_images(
    recording: Recording, recovered: Recovered, streams: Mapping[str, Stream]
) -> dict[str, np.ndarray]:
    """(people, rows, frames, channels) from each stream."""
    images = Encoder(streams, recovered.limits)(tabulate(recording, recovered, trim=False)[None])
    return {name: np.asarray(image[0]) for name, image in images.items()}


def write_png(image: Float[np.ndarray, "rows columns *channels"], file: IO[bytes]) -> None:
    Image.fromarray(np.round(255 * image).astype(np.uint8)).save(file, "png")


def encoded_files(recording: Recording, recovered: Recovered) -> dict[str, Writer]:
    arrays = motion_images(recording, recovered)
    pictures = {"jea": arrays["jea"], "jedm": arrays["jedm"]}
    if depth := find_depth(recording.path):
        arrays["mstm"] = depth_maps(recording, depth, KEY_ENERGY)
        pictures |= dict(
            zip(("mstm-width", "mstm-height", "mstm-depth"), arrays["mstm"], strict=True)
        )
    files: dict[str, Writer] = {
        f".{name}.png": partial(write_png, each) for name, each in pictures.items()
    }
    files[".images.npz"] = lambda file: np.savez(
        file, allow_pickle=False, format_version=FORMAT_VERSION, **arrays
    )
    return files
