"""The body's centre of mass, from assumed shares of its mass."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from kinematics.model.body import HUMAN
from kinematics.model.skeleton import Skeleton
from kinematics.runtime.xla import array_library


class Segment(NamedTuple):
    """A part of the body, between two joints. Names without a side stand for both sides."""

    start: str
    end: str
    mass: float
    """Of one side, in any unit that all the segments share."""
    centre: float
    """Where its centre of mass lies: 0 at `start`, and 1 at `end`."""


# De Leva (1996), table 4: percent of the body's mass and the centre, for women and then for men.
# The model lacks some of his landmarks. So the head's centre is taken at the head joint and the
# foot's halfway along its bone, and the trunk's three centres are placed on the model's two spine
# bones, at his shares of the whole trunk's length.
_DE_LEVA = (
    ("neck", "head", (6.68, 1.0), (6.94, 1.0)),
    ("spine_shoulder", "spine_mid", (15.45, 0.128), (15.96, 0.220)),
    ("spine_mid", "spine_base", (14.65, 0.012), (16.33, 0.117)),
    ("spine_mid", "spine_base", (12.47, 0.690), (11.17, 0.811)),
    ("shoulder", "elbow", (2.55, 0.5754), (2.71, 0.5772)),
    ("elbow", "wrist", (1.38, 0.4559), (1.62, 0.4574)),
    ("wrist", "hand", (0.56, 0.7474), (0.61, 0.7900)),
    ("hip", "knee", (14.78, 0.3612), (14.16, 0.4095)),
    ("knee", "ankle", (4.81, 0.4416), (4.33, 0.4459)),
    ("ankle", "foot", (1.29, 0.5), (1.37, 0.5)),
)
DE_LEVA = {
    "female": tuple(Segment(start, end, *female) for start, end, female, _ in _DE_LEVA),
    "male": tuple(Segment(start, end, *male) for start, end, _, male in _DE_LEVA),
    "average": tuple(Segment(a, b, *np.mean(both, 0).tolist()) for a, b, *both in _DE_LEVA),
}
"""Averages over young adults. A child, or anyone of another build, needs segments of their own."""


def mass_shares(segments: Sequence[Segment], skeleton: Skeleton) -> Float[np.ndarray, " joints"]:
    """Each joint's weight in the centre of mass. They sum to 1."""
    shares = np.zeros(len(skeleton.tree))
    for start, end, mass, centre in segments:
        if not (0 <= mass < np.inf and np.isfinite(centre)):
            raise ValueError(f"{start} to {end}: cannot have mass {mass} and centre {centre}")
        starts, ends = np.broadcast_arrays(skeleton.joints(start), skeleton.joints(end))
        np.add.at(shares, starts, mass * (1 - centre))
        np.add.at(shares, ends, mass * centre)
    if not shares.sum() > 0:
        raise ValueError("the segments have no mass")
    return shares / shares.sum()


def centre_of_mass(
    positions: Float[Any, "*batch joints 3"],
    segments: Sequence[Segment] = DE_LEVA["average"],
    skeleton: Skeleton = HUMAN,
) -> Float[Any, "*batch 3"]:
    """The mass-weighted mean of the segments' centres; NaN if a joint that they need is.

    The default segments are assumed population averages, and no measurement of this person.
    """
    xp, shares = array_library(positions), mass_shares(segments, skeleton)
    if (positions := xp.asarray(positions)).shape[-2:] != (len(shares), 3):
        raise ValueError(f"positions: shape {positions.shape}; expected (..., {len(shares)}, 3)")
    used = np.flatnonzero(shares)
    return (shares[used, None] * positions[..., used, :]).sum(-2)
