"""NTU RGB+D `.skeleton` files."""

import csv
from contextlib import suppress
from io import BytesIO
from itertools import chain
from pathlib import Path

import numpy as np
from jaxtyping import Float

from bioskel.errors import FileFault, parsing
from bioskel.io.clock import steady_clock
from bioskel.io.readers.bodies import Sighting, gather_bodies
from bioskel.io.readers.confidence import from_levels
from bioskel.io.text import read_lines
from bioskel.io.tracks import MOST_BODIES, Tracks, check_size

_JOINTS, _JOINT_FIELDS, _BODY_FIELDS = 25, 12, 10
_HAND_STATE_FIELDS = [3, 5]


def _numbers(text: bytes) -> Float[np.ndarray, "joints 4"]:
    """Each joint's x, y, z and tracking state. Of the parsers at hand, pandas' is twice as fast."""
    import pandas as pd

    table = pd.read_csv(
        BytesIO(text),
        sep=" ",
        header=None,
        usecols=(0, 1, 2, _JOINT_FIELDS - 1),
        low_memory=False,
        dtype=float,
        quoting=csv.QUOTE_NONE,
    )
    return table.to_numpy()


def _joints(lines: list[str], ends: list[int]) -> Float[np.ndarray, "bodies 25 4"]:
    """Of the bodies that end on these lines. One at a time is slow, but finds a fault's place."""
    bodies = [lines[end - _JOINTS : end] for end in ends]
    text = "\n".join(chain.from_iterable(bodies)).encode()
    spaces = np.count_nonzero(np.frombuffer(text, np.uint8) == ord(" "))
    with suppress(ValueError):
        is_regular = spaces == (_JOINT_FIELDS - 1) * _JOINTS * len(ends)
        if is_regular and not np.isnan(numbers := _numbers(text)).any():
            return numbers.reshape(-1, _JOINTS, 4)
    found = []
    for end, body in zip(ends, bodies, strict=True):
        rows = [line.split() for line in body]
        if any(len(row) != _JOINT_FIELDS for row in rows):
            raise FileFault(f"truncated: a joint above line {end} lacks values")
        with parsing(f"a joint above line {end} is damaged"):
            found.append(np.array([[*row[:3], row[-1]] for row in rows], float))
    return np.array(found)


def read_ntu(path: Path) -> Tracks:
    lines = read_lines(path)
    position = 0

    def take(count: int = 1) -> str:
        """The last of the next lines."""
        nonlocal position
        position += count
        if position > len(lines):
            raise FileFault(f"truncated after {len(lines)} lines")
        return lines[position - 1]

    def take_count(what: str) -> int:
        text = take()
        if not text.isdecimal() or len(text) > 20:
            raise FileFault(f"line {position} should be a count of {what}, not {text[:30]!r}")
        return int(text)

    frames = take_count("frames")
    check_size(1, frames, _JOINTS)
    headers, ends = [], []
    for frame in range(frames):
        if (bodies := take_count("bodies")) > MOST_BODIES:
            raise FileFault(f"line {position} claims {bodies} bodies")
        for _ in range(bodies):
            header = take().split()
            if len(header) != _BODY_FIELDS or take_count("joints") != _JOINTS:
                raise FileFault(f"line {position} does not start a body of {_JOINTS} joints")
            take(_JOINTS)
            headers.append((frame, header))
            ends.append(position)
    if not ends:
        raise FileFault("no body in any frame")
    with parsing("a body's hand state is damaged"):
        hands = np.array([[header[k] for k in _HAND_STATE_FIELDS] for _, header in headers], float)
    numbers = np.dstack([_joints(lines, ends), hands[:, None].repeat(_JOINTS, 1)])
    # The identity stays text: it is near 7.2e16, where a float64 confuses bodies.
    sightings = [Sighting(frame, x[0], numbers[k]) for k, (frame, x) in enumerate(headers)]
    values, identities = gather_bodies(sightings, frames)
    return Tracks(
        values[..., :3],
        layout="kinect25",
        units="m",
        clock=steady_clock(frames, 30),
        confidence=from_levels(values[..., 3]),
        identities=identities,
        has_ghosts=True,
        hand_states=np.nan_to_num(values[:, :, 0, 4:]).clip(0, 4).astype(np.int8),
    )
