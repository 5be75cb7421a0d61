"""Reads the clips of one array alike. Alone, a short or odd one can look mirrored or turned."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bioskel.data.layouts import USUAL_UP
from bioskel.errors import FileFault
from bioskel.io import conventions
from bioskel.io.reading import trace
from bioskel.io.tracks import Tracks
from bioskel.options import ReadOptions

_CLIPS_SAMPLED = 200
# The tracker's usual vertical is kept if this share of the clips stand along it: the rest may lie.
_UPRIGHT_SHARE = 0.2


class SharedOptions(NamedTuple):
    options: ReadOptions
    notes: tuple[str, ...]
    """What was worked out."""


class _Vote(NamedTuple):
    layout: str
    units: str | None
    up: str
    handedness: str | None
    """None if the clip looks as likely either way."""


def _vote(tracks: Tracks, options: ReadOptions) -> _Vote:
    recording, source = trace(tracks, options, Path())
    units = next((unit for unit, size in conventions.METRES.items() if size == source.scale), None)
    up, poses = recording.up, conventions.sample_frames(recording.positions)
    # Straight legs look mirrored neither as they are nor in a mirror.
    is_left, is_right = (conventions.is_mirrored(sign * poses, sign * up) for sign in (1, -1))
    handedness = "left" if is_left else "right" if is_right else None
    return _Vote(source.layout.name, units, recording.assumptions.up, handedness)


def _commonest(values: Sequence[str | None]) -> Any:
    counts = Counter(filter(None, values))
    return max(sorted(counts, reverse=True), key=counts.__getitem__, default=None)


def decide_options(clips: Sequence[Callable[[], Tracks]], stated: ReadOptions) -> SharedOptions:
    """`stated`, with the layout, units, up axis and handedness that most clips show. Each of
    `clips` loads one, and only an evenly spread sample is loaded."""
    votes = []
    for index in np.linspace(0, len(clips) - 1, min(len(clips), _CLIPS_SAMPLED)).astype(int):
        with suppress(FileFault):  # It is named when it is read for its own sake.
            votes.append(_vote(clips[index](), stated))
    if not votes:
        return SharedOptions(stated, ())
    layout, units, up, handedness = map(_commonest, zip(*votes, strict=True))
    usual = USUAL_UP.get(layout)
    if sum(vote.up == usual for vote in votes) >= _UPRIGHT_SHARE * len(votes):
        up = usual
    found = {"layout": layout, "units": units, "up": up, "handedness": handedness or "right"}
    found = {name: value for name, value in found.items() if getattr(stated, name) is None}
    worked_out = ", ".join(f"{name} {value}" for name, value in found.items())
    notes = (f"{worked_out}, decided for all the clips from {len(votes)}",) if found else ()
    return SharedOptions(replace(stated, **found), notes)
