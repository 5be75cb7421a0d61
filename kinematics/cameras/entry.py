"""From several cameras' observations of one take to each person's one motion."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from kinematics.cameras.angles import gaps_from_most
from kinematics.cameras.judging import MOST_ANGLE_DEVIATIONS, Mismatch
from kinematics.cameras.matching import Match, match
from kinematics.cameras.placing import Placement, follow_sides
from kinematics.cameras.pooling import Pooled, pool
from kinematics.cameras.sides import first_is_wrong
from kinematics.cameras.view import View, make_view
from kinematics.model.body import HUMAN, Joint
from kinematics.recovery import prior
from kinematics.recovery.config import RecoveryConfig
from kinematics.recovery.observation import Motion, Observation, shows_body
from kinematics.recovery.setup import Setup

REFLECTION = np.array([1.0, 1.0, -1.0])

Recover = Callable[[Iterable[Observation], RecoveryConfig], Iterator[Motion]]


class Footage(NamedTuple):
    """One camera's recording."""

    bodies: Sequence[Observation]
    tracked: Bool[np.ndarray, "23"]
    mirrored: bool
    """It was read through a mirror."""
    near: float | None = None
    """About when it begins, on the first camera's clock."""


class Finding(NamedTuple):
    """What was found about one camera."""

    match: Match | None
    """None for the first."""
    travels: bool
    miss: float
    """Its joints' median distance from the pooled ones, in metres."""
    worst_miss: float
    """The 95th percentile of that distance, for the limbs' joint in which it is largest."""
    worst_joint: Joint
    dispute: str | None
    """The angles in which it differs from most other views by more than their uncertainty."""
    outvoted: float
    """The share of its joints that the others overruled."""
    exchanged: float
    """The share of its frames in which its left and right were exchanged back."""


class Fusion(NamedTuple):
    observations: list[Observation]
    """Each person's pooled joints. The first camera's people come first."""
    motions: list[Motion]
    reflected: bool
    """The first camera was a mirror image, so both lists are on its axes times REFLECTION."""
    findings: list[Finding]


class CameraMismatch(Mismatch):
    """`camera` is the odd one out, and `other` the one that it was compared with."""

    def __init__(self, camera: int, other: int, cause: Mismatch) -> None:
        super().__init__(str(cause))
        self.camera, self.other = camera, other


class _Sight(NamedTuple):
    """A view on the first camera's frames, and still on its own axes."""

    camera: int
    view: View
    placement: Placement

    def placed(self) -> View:
        return self.view._replace(
            track=self.placement.apply(self.view.track),
            depth_axis=self.placement.rotation @ self.view.depth_axis,
            scatter=self.placement.scale * self.view.scatter,
        )


def _join(people: list[list[_Sight]], camera: int, bodies: list[View], near: float | None) -> Match:
    """Adds a camera's sights to each person's, and the people whom only it sees."""
    known = [sights[0].placed() for sights in people]
    found = match(known, bodies, near, [[x.placed() for x in each[1:]] for each in people])
    times = known[0].times
    for body, view in enumerate(bodies):
        view = view._replace(times=times, track=view.at(found.timing.own_times))
        if (person := found.pairs.get(body)) is not None:
            placed = follow_sides(known[person].track, view.track, found.placement, times)
            people[person].append(_Sight(camera, view, placed))
        elif view.track.present.any():
            placed = found.placement._replace(
                exchanged=np.full(len(times), found.timing.lead.exchanged)
            )
            people.append([_Sight(camera, view, placed)])
    return found


def _agree(first: list[View], other: list[View]) -> bool:
    try:
        return match(first, other).is_sure
    except Mismatch:
        return False


def _gather(
    views: list[list[View]], footage: Sequence[Footage]
) -> tuple[list[list[_Sight]], list[Match | None]]:
    """Each person's sights, and how each camera was matched."""
    as_it_is = Placement(np.eye(3), 1.0, np.zeros(3), np.zeros(len(views[0][0].times), bool))
    people = [[_Sight(0, view, as_it_is)] for view in views[0]]
    matches: list[Match | None] = [None] * len(views)
    refusals: dict[int, Mismatch] = {}
    for camera, bodies in enumerate(views[1:], 1):
        try:
            matches[camera] = _join(people, camera, bodies, footage[camera].near)
        except Mismatch as cause:
            refusals[camera] = cause
    if not any(matches):
        is_odd = len(views) > 2 and all(_agree(views[1], bodies) for bodies in views[2:])
        raise CameraMismatch(*((0, 1) if is_odd else (1, 0)), refusals[1])
    # The cameras that were matched meanwhile may show that the first was the one in error.
    for camera in refusals:
        try:
            matches[camera] = _join(people, camera, views[camera], footage[camera].near)
        except Mismatch as cause:
            raise CameraMismatch(camera, 0, cause) from cause
    return people, matches


def _settle_sides(people: list[list[_Sight]], footage: Sequence[Footage]) -> bool:
    """Relabels the sights in place, and tells whether the first camera is a mirror image."""
    verdicts = [
        first_is_wrong(
            [sight.view.track for sight in sights],
            [sight.placement for sight in sights[1:]],
            [footage[sight.camera].mirrored for sight in sights],
            sights[0].view.times,
        )
        for sights in people
    ]
    reflected = any(is_mirror for _, is_mirror in verdicts)
    for sights, (is_wrong, _) in zip(people, verdicts, strict=True):
        for k, sight in enumerate(sights):
            exchanged = sight.placement.exchanged ^ (is_wrong | reflected)
            sights[k] = sight._replace(placement=sight.placement._replace(exchanged=exchanged))
    return reflected


def _dispute(camera: int, people: list[list[_Sight]]) -> str | None:
    gaps = [
        gaps_from_most([x.placed() for x in sights if x is not own], own.placed())
        for sights in people
        for own in sights
        if own.camera == camera and len(sights) > 1
    ]
    worst = max(gaps, key=lambda each: each.worst_limb, default=None)
    if worst is None or worst.worst_limb <= MOST_ANGLE_DEVIATIONS:
        return None
    return worst.describe(worst.worst_limb)


def _worst_miss(misses: Float[np.ndarray, "frames 23"]) -> tuple[float, Joint]:
    """Of the joints that every tracker has."""
    known = {Joint(k): misses[np.isfinite(misses[:, k]), k] for k in prior.JOINTS}
    return max((float(np.percentile(x, 95)) if len(x) else 0.0, k) for k, x in known.items())


def _finding(camera: int, found: Match | None, pairs: list[tuple[list[_Sight], Pooled]]) -> Finding:
    own = [
        (sight, pooled.misses[k], pooled.outvoted[k])
        for sights, pooled in pairs
        for k, sight in enumerate(sights)
        if sight.camera == camera
    ]
    misses = np.concatenate([miss[np.isfinite(miss)] for _, miss, _ in own])
    sides = np.concatenate([x.placement.exchanged[x.view.track.present] for x, *_ in own])
    worst_miss, worst_joint = max(_worst_miss(miss) for _, miss, _ in own)
    return Finding(
        match=found,
        travels=own[0][0].view.travels,
        miss=float(np.median(misses)) if len(misses) else 0.0,
        worst_miss=worst_miss,
        worst_joint=worst_joint,
        dispute=_dispute(camera, [sights for sights, _ in pairs]),
        outvoted=sum(int(x.sum()) for *_, x in own) / max(len(misses), 1),
        exchanged=float(sides.sum() / max(len(sides), 1)),
    )


def fuse(
    footage: Sequence[Footage], config: RecoveryConfig, alone: Recover, together: Recover
) -> Fusion:
    """On the first camera's axes and frames. Raises CameraMismatch for one that fits no other.

    Args:
        alone: Recovers each view on its own, at its own scale.
        together: Solves the pooled observations.
    """
    setup = Setup.checked(HUMAN, config=config)
    motions = alone((body for each in footage for body in each.bodies), config)
    views = [
        [make_view(x, next(motions), each.tracked, setup) for x in each.bodies] for each in footage
    ]
    people, matches = _gather(views, footage)
    reflected = _settle_sides(people, footage)
    pairs = [(sights, pool([x.placed() for x in sights], config)) for sights in people]
    findings = [_finding(camera, found, pairs) for camera, found in enumerate(matches)]
    pools = [pooled for _, pooled in pairs if shows_body(pooled.observation.positions).any()]
    observations = [
        x._replace(positions=x.positions * (REFLECTION if reflected else 1))
        for x in (pooled.observation for pooled in pools)
    ]
    solved = [
        motion._replace(angle_uncertainty=pooled.angle_uncertainty.astype(np.float32))
        for motion, pooled in zip(together(observations, config), pools, strict=True)
    ]
    return Fusion(observations, solved, reflected, findings)
