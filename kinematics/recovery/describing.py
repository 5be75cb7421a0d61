"""Describes observations as a tape needs them. On the host, clips of like length share the work."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from kinematics.model.rotations import compose, rotate
from kinematics.model.tree import Tree
from kinematics.recovery.config import Setup
from kinematics.recovery.floor import Floor, find_floor
from kinematics.recovery.observation import Observation, mask_lost, with_derived
from kinematics.recovery.sensor import Facts, size_up
from kinematics.recovery.statistics import MOST_SAMPLES, count_of, thinned
from kinematics.recovery.tape import Results, Tape
from kinematics.runtime.xla import array_library

SHORTEST_BATCH = 16


class Constants(NamedTuple):
    """What holds for a whole clip."""

    facts: Facts
    floor: Floor
    centre: Float[Any, "... 3"]
    axes: Float[Any, "... 3 3"]

    def on_own_axes(self, results: Results, tree: Tree) -> Results:
        positions = rotate(self.axes[..., None, :, :], results.positions)
        return results._replace(
            positions=positions + self.centre[..., None, :],
            root_rotation=compose(self.axes, results.root_rotation),
            valid=with_derived(results.valid, tree),
        )


class Described(NamedTuple):
    """An observation on its noise's own axes, and centred, so that float32 loses nothing."""

    positions: Float[Any, "frames ... joints 3"]
    confidence: Float[Any, "frames ... joints"]
    constants: Constants


class Member(NamedTuple):
    """One clip of a batch that was described."""

    positions: Float[np.ndarray, "padded joints 3"]
    confidence: Float[np.ndarray, "padded joints"]
    numbers: Float[np.ndarray, " numbers"]
    """Its constants in one row, which costs far less to move about."""
    batch: Constants
    index_in_batch: int

    @property
    def bone_lengths(self) -> Float[np.ndarray, " joints"]:
        return self.batch.facts.bone_lengths[self.index_in_batch].copy()

    def as_constants(self, numbers: Float[np.ndarray, "... numbers"]) -> Constants:
        leaves, structure = jax.tree.flatten(self.batch)
        parts = np.split(numbers, np.cumsum([x[0].size for x in leaves[:-1]]), -1)
        shapes = (numbers.shape[:-1] + x.shape[1:] for x in leaves)
        return jax.tree.unflatten(structure, map(np.reshape, parts, shapes))


def describe(
    points: Float[Any, "frames *clips joints 3"],
    confidence: Float[Any, "frames *clips joints"],
    times: Float[Any, "frames *clips"],
    bone_lengths: Any,
    setup: Setup,
) -> Described:
    """`points` and `confidence` are from `mask_lost`."""
    xp, seen, some = array_library(points, confidence), confidence > 0, thinned(len(times))
    placed = seen[..., setup.tree.same_place]
    centre = points.sum(0, dtype=float).sum(-2) / count_of(placed, points, (0, -1))[..., None]
    centre = centre.astype(np.float32) if xp is np else centre
    points = (points - centre[..., None, :]).astype(centre.dtype) * placed[..., None]
    facts, axes = size_up(points, seen, times, bone_lengths, setup)
    # Transposed, so that frames stay innermost.
    by_clip = xp.moveaxis(points, (0, -1), (-1, -2))
    positions = xp.moveaxis(axes.mT[..., None, :, :] @ by_clip, (-1, -2), (0, -1))
    floor = find_floor(positions[some], seen[some], setup.tree)
    # Motion capture needs no help from a floor, and might be harmed by a wrong one.
    floor = floor._replace(certainty=floor.certainty * facts.realism)
    return Described(positions, confidence, Constants(facts, floor, centre, axes))


def _padded_length(frames: int) -> int:
    """It follows from the clip alone, so that no rounding depends on the others."""
    step = max(SHORTEST_BATCH, 1 << max(frames.bit_length() - 3, 0))
    padded = -(-frames // step) * step
    return padded if padded < MOST_SAMPLES else frames


def describe_all(
    observations: Sequence[Observation], bone_lengths: Any, setup: Setup
) -> list[Member]:
    alike, found = defaultdict(list), {}
    for k, (positions, times, _) in enumerate(observations):
        alike[_padded_length(len(times)), np.result_type(positions, np.float32)].append(k)
    for (frames, real), members in alike.items():
        shape = (frames, len(members), len(setup.tree))
        positions, confidence = np.zeros((*shape, 3), real, "F"), np.zeros(shape, np.float32, "F")
        times = np.full(shape[:2], np.nan, order="F")
        for clip, own in enumerate(observations[k] for k in members):
            at = slice(len(own.times)), clip
            positions[at], times[at] = own.positions, own.times
            confidence[at] = 1.0 if own.confidence is None else own.confidence
        batch = describe(*mask_lost(positions, confidence, setup.tree), times, bone_lengths, setup)
        leaves = [x.reshape(len(members), -1) for x in jax.tree.leaves(batch.constants)]
        numbers = np.concatenate(leaves, -1, dtype=np.float32)
        for clip, k in enumerate(members):
            tracks = batch.positions[:, clip], batch.confidence[:, clip]
            found[k] = Member(*tracks, numbers[clip], batch.constants, clip)
    return [found[k] for k in range(len(observations))]


def as_one_row(
    described: Described,
    times: Float[Any, " frames"],
    present: Bool[Array, " frames"],
    starts: Bool[Array, " frames"],
) -> Tape:
    """The whole observation as a tape, for JAX to trace. Absent frames have no confidence."""
    positions, confidence, constants = described
    begun = jnp.maximum.accumulate(jnp.where(starts | ~present, jnp.arange(len(times)), 0))
    constants = jax.tree.map(lambda x: jnp.broadcast_to(x, (len(times), *jnp.shape(x))), constants)
    tape = Tape(positions, confidence, times - times[begun], *constants[:2])
    return jax.tree.map(lambda x: jnp.asarray(x, float)[:, None], tape)
