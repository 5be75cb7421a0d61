"""Recovered motion on the tracker's own joints, with those that the model lacks."""

import numpy as np
from jaxtyping import Bool, Float

from bioskel.data.layouts import Layout
from bioskel.data.recovered import Recovered
from bioskel.io.reading import Source
from kinematics import DISTINCT_JOINTS, PARENTS, Joint, median

Vectors = Float[np.ndarray, "frames 3"]
# Metres by which a joint's distance from its anchor may differ from the usual, and be believed.
_SLACK = 0.04


def _unit(vectors: Vectors) -> Vectors:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


def _turned(vectors: Vectors, start: Vectors, end: Vectors) -> Vectors:
    """By the least turn from `start` to `end`, as two reflections."""
    for normal in (_unit(_unit(start) + _unit(end)), _unit(end)):
        vectors = vectors - 2 * normal * (vectors * normal).sum(-1, keepdims=True)
    return vectors


def _carried(
    joint: Vectors,
    seen: Float[np.ndarray, "frames 23 3"],
    mended: Float[np.ndarray, "frames 23 3"],
    valid: Bool[np.ndarray, "frames 23"],
) -> Vectors:
    """A hand tip, say, goes along with the nearest bone. Where it is lost or far off, it keeps its
    place on that bone from the nearest good frame."""
    apart = np.linalg.norm(joint[:, None] - seen[:, :DISTINCT_JOINTS], axis=-1)
    usual = np.where(np.isfinite(apart).any(0), median(apart), np.inf)
    anchor = int(usual.argmin())
    other = PARENTS[anchor] if anchor else Joint.SPINE_MID
    bone = np.nan_to_num(seen[:, anchor] - seen[:, other], nan=0.0)
    near = np.abs(apart[:, anchor] - usual[anchor]) <= _SLACK
    good = next(
        (
            np.flatnonzero(x)
            for x in (near & valid[:, anchor], np.isfinite(apart[:, anchor]))
            if x.any()
        ),
        None,
    )
    if good is None:
        return np.full_like(joint, np.nan)
    nearest = good[np.interp(np.arange(len(joint)), good, np.arange(len(good))).round().astype(int)]
    now = mended[:, anchor] - mended[:, other]
    then = np.where(bone.any(-1, keepdims=True), bone, now)[nearest]
    return mended[:, anchor] + _turned((joint - seen[:, anchor])[nearest], then, now)


def on_trackers_joints(
    points: Float[np.ndarray, "frames joints 3"],
    layout: Layout,
    mended: Float[np.ndarray, "frames 23 3"],
    valid: Bool[np.ndarray, "frames 23"],
) -> Float[np.ndarray, "frames joints 3"]:
    """Read again, these give the `mended` joints but the root. One never tracked stays NaN."""
    seen, blends = layout.to_model(points), layout.matrix[layout.tracked]
    placed = np.empty_like(points)
    for joint, shares in enumerate(layout.matrix.T):
        placed[:, joint] = (
            mended[:, shares.argmax()]
            if shares.max() == 1 and layout.tracked[shares.argmax()]
            else _carried(points[:, joint], seen, mended, valid)
        )
    # Where the model's joint is a blend, the joints in it move as little as makes it right.
    miss = np.nan_to_num(mended - layout.to_model(placed))[:, layout.tracked]
    is_free = layout.matrix.max(0) < 1
    return placed + np.linalg.pinv(blends * is_free) @ miss


def put_back(
    recovered: Recovered, source: Source, slots: Float[np.ndarray, "slots all joints 3"]
) -> None:
    """Replaces each recovered person in the tracker's `slots`, in its units."""
    for body, places in enumerate(source.slots):
        there = np.flatnonzero(places >= 0)
        frames, points = source.frames[there], source.points[places[there], there] * source.scale
        arrays = recovered.positions[body, frames], recovered.valid[body, frames]
        placed = on_trackers_joints(points, source.layout, *arrays)
        slots[places[there], frames] = np.nan_to_num(placed) / source.scale
