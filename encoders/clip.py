"""A person's clip in a form that no longer depends on the camera, and as one table of numbers.

These take NumPy's arrays or JAX's, so that an exported model computes what training did.
"""

from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Float

from encoders.body_frame import clip_axes, estimate_up, tracked_axes
from encoders.motion_images import body_height
from kinematics import DISTINCT_JOINTS, HUMAN, Joint, joints

_OUT_OF_REACH = 4.0
_LEAST_HEIGHT = 0.3


class Clip(NamedTuple):
    """What a stream is given. All but `limits` have a first axis of frames."""

    positions: Any
    """(21, 3) metres from the pelvis's mean place, on the person's axes: forward, left, up."""
    raw_positions: Any
    """The same from the tracker's joints alone, with nothing taken from recovery."""
    angles: Any
    """(23, 3) radians."""
    gravity: Any
    """(3,) on the pelvis's axes."""
    height: Any
    raw_height: Any
    step: Any
    """Seconds from one frame to the next."""
    nearness: Any
    """(2,) of the other person, from pelvis to pelvis and from a hand to any joint: 1 is touching,
    and 0 is 4 m away or absent."""
    hand_states: Any
    present: Any
    limits: Any = None


_POINTS = (DISTINCT_JOINTS, 3)
_SHAPES = (_POINTS, _POINTS, (len(Joint), 3), (3,), (), (), (), (2,), (2,), ())
_WIDTHS = [prod(shape) for shape in _SHAPES]
_EDGES = [0, *accumulate(_WIDTHS)]
_FIELD_OF_COLUMN = np.repeat(Clip._fields[:-1], _WIDTHS)
COLUMN_COUNT = len(_FIELD_OF_COLUMN)
_IS_DISCRETE = np.isin(_FIELD_OF_COLUMN, ("hand_states", "present"))
_IS_STEP, _IS_PRESENT = (name == _FIELD_OF_COLUMN for name in ("step", "present"))


def unpack(table: Any) -> Clip:
    """Views of a table's columns, with any leading axes."""
    spans = zip(_EDGES[:-1], _EDGES[1:], _SHAPES, strict=True)
    clip = Clip(*(table[..., a:b].reshape(*table.shape[:-1], *shape) for a, b, shape in spans))
    return clip._replace(hand_states=clip.hand_states.astype(int), present=clip.present > 0)


def pack(clip: Clip) -> Float[ArrayLike, "frames columns"]:
    """One person's table. A field without an axis of frames holds throughout."""
    xp, frames = clip.positions.__array_namespace__(), clip.positions.shape[0]
    parts = (
        xp.broadcast_to(xp.asarray(field, xp.float32), (frames, *shape)).reshape(frames, -1)
        for field, shape in zip(clip[:-1], _SHAPES, strict=True)
    )
    return xp.concatenate(list(parts), -1)


def describe(
    tracked: Any, recovered: Any, up: Any, mirrored: bool, step: Any, shown: Any = slice(None)
) -> Clip:
    """One person, alone. `tracked` is (frames, 23, 3) with no gaps, and `recovered` maps
    `positions`, `angles`, `root_rotation`, `bone_lengths` and `hand_states` to their arrays.
    The axes are those of the frames that are `shown`."""
    xp, positions, rotations = (
        tracked.__array_namespace__(),
        recovered["positions"],
        recovered["root_rotation"],
    )

    def on_axes(points: Any, axes: Any) -> Any:
        return (points[:, :DISTINCT_JOINTS] - points[shown, Joint.SPINE_BASE].mean(0)) @ axes

    own_up, seen = estimate_up(positions[shown], up), tracked[shown]
    bones = xp.linalg.norm(seen - seen[:, HUMAN.tree.parent_or_self], axis=-1)
    middle = xp.asarray(seen.shape[0] // 2)
    return Clip(
        positions=on_axes(positions, clip_axes(rotations[shown], own_up)),
        raw_positions=on_axes(tracked, tracked_axes(seen, estimate_up(seen, up), mirrored)),
        angles=recovered["angles"],
        gravity=-own_up @ rotations,
        height=body_height(recovered["bone_lengths"]),
        raw_height=xp.maximum(body_height(xp.sort(bones, 0)[middle]), _LEAST_HEIGHT),
        step=step,
        nearness=0.0,
        hand_states=recovered["hand_states"],
        present=True,
    )


def nearness(
    own: Float[np.ndarray, "frames 23 3"], other: Float[np.ndarray, "frames 23 3"]
) -> Float[np.ndarray, "frames 2"]:
    pelvises = np.linalg.norm(own[:, Joint.SPINE_BASE] - other[:, Joint.SPINE_BASE], axis=-1)
    hands = np.linalg.norm(own[:, joints("hand"), None] - other[:, None], axis=-1).min((1, 2))
    return np.maximum(1 - np.stack([pelvises, hands], -1) / _OUT_OF_REACH, 0)


class Place(NamedTuple):
    """Where a table lies among rows that hold many, one person's frames after another's."""

    start: Any
    bodies: Any
    frames: Any


def resample(table: Any, shares: Float[np.ndarray, " samples"], bodies: int) -> Any:
    """The clip at `shares` of its length, held still before 0 and after 1. Up to `bodies`, absent
    copies of the first person are added."""
    place = Place(0, *map(table.__array_namespace__().asarray, table.shape[:2]))
    return resample_at(table.reshape(-1, COLUMN_COUNT), place, shares, bodies)


def resample_at(rows: Any, place: Place, shares: Any, bodies: int) -> Any:
    """`resample`, for the table at `place` in `rows`."""
    xp, last = rows.__array_namespace__(), place.frames - 1
    is_there = xp.arange(bodies) < place.bodies
    first_rows = (place.start + xp.arange(bodies) * is_there * place.frames)[:, None]
    moments = shares.clip(0, 1) * last
    before = moments.astype(int)
    weight = (moments - before)[:, None].astype(np.float32)
    weight = xp.where(_IS_DISCRETE, weight.round(), weight)
    earlier, later = (rows[first_rows + xp.minimum(before + k, last)] for k in (0, 1))
    stride = xp.maximum(last, 1) * (shares[-1] - shares[0]) / (len(shares) - 1)
    sampled = slowed(earlier * (1 - weight) + later * weight, stride)
    return sampled * (is_there[:, None, None] | ~_IS_PRESENT)


def without(table: Any, field: str) -> Any:
    """With zeros for one of Clip's fields."""
    return table * (field != _FIELD_OF_COLUMN)


def slowed(table: Any, factor: Any) -> Any:
    """The same frames, `factor` times as far apart."""
    xp = table.__array_namespace__()
    return table * xp.where(_IS_STEP, factor, 1).astype(np.float32)
