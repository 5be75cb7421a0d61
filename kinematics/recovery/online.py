"""Recovery from past frames only (eq. 5-8): each pose is a small step from the one before.

A Kalman filter on each joint predicts where it should be, which exposes swaps and wrong limbs.
The body is then fitted to the filtered joints, and the fit is fed back into the filter.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from kinematics.costs import AnyCost, point_targets
from kinematics.model.body import HUMAN
from kinematics.model.forward import forward_kinematics, rest_pose
from kinematics.model.rotations import dot
from kinematics.model.skeleton import Limits, Pose, Skeleton
from kinematics.recovery.batch import describe
from kinematics.recovery.config import RecoveryConfig
from kinematics.recovery.correction import AVERAGES, estimate_bias
from kinematics.recovery.gaps import with_middle_joints
from kinematics.recovery.kinds import TrackerKind
from kinematics.recovery.observation import (
    Motion,
    Observation,
    enough_seen,
    mask_lost,
    with_derived,
)
from kinematics.recovery.outliers import bone_misfit, is_valid
from kinematics.recovery.setup import Setup
from kinematics.recovery.swaps import Group, exchanged, groups, swap_costs, swapped_rate
from kinematics.recovery.tracker import Tracker
from kinematics.recovery.uncertainty import angle_uncertainty
from kinematics.runtime.forks import refuse_broken_fork
from kinematics.runtime.programs import Program
from kinematics.solvers.first_guess import first_guess
from kinematics.solvers.gauss_newton import take_steps
from kinematics.solvers.problem import Frames, Problem
from kinematics.temporal.timeline import LONGEST_BRIDGED_GAP
from kinematics.temporal.two_states import Costs, forward_step

_REMEMBERED_FRAMES, _REFRESH_FRAMES = 240, 16
_STEPS = 3


class LivePose(NamedTuple):
    """One frame of a Motion."""

    positions: Float[np.ndarray, "joints 3"]
    angles: Float[np.ndarray, "joints 3"]
    root_rotation: Float[np.ndarray, "3 3"]
    valid: Bool[np.ndarray, " joints"]
    present: bool
    angle_uncertainty: Float[np.ndarray, "joints 3"]


class _Labelling(NamedTuple):
    """For each group of joints that may be swapped."""

    log_odds: Float[Array, " *groups"]
    """Of being swapped, given the past."""
    across: Float[Array, "*groups pairs 3"]
    age: Float[Array, "*groups pairs"]


class _Filter(NamedTuple):
    position: Float[Array, "joints 3"]
    velocity: Float[Array, "joints 3"]
    covariance: Float[Array, "3 joints"]  # position's variance, their covariance, velocity's
    labellings: _Labelling
    pose: Pose
    memory: list[Array]
    """For each of the prior's averages in turn, its fading sums, and last their weight."""


class _Frame(NamedTuple):
    positions: Float[Array, "joints 3"]
    confidence: Float[Array, " joints"]
    step: Float[Array, ""]
    variance: Float[Array, ""]
    tracker: Tracker
    origin: Float[Array, "3"]
    restart: Bool[Array, ""]


def _predict(state: _Filter, frame: _Frame, config: RecoveryConfig) -> _Filter:
    dt, (p, c, v) = frame.step, state.covariance
    keep = jnp.exp(-dt / config.coasting_seconds)
    q = config.agitation + config.agitation_per_speed * dot(state.velocity, state.velocity)
    grown = jnp.stack(
        [
            p + 2 * dt * c + dt**2 * v + q * dt**3 / 3,
            keep * (c + dt * v) + q * dt**2 / 2,
            keep**2 * v + q * dt,
        ]
    )
    return state._replace(
        position=state.position + dt * state.velocity,
        velocity=keep * state.velocity,
        covariance=jnp.where(frame.restart, jnp.array([[100.0], [0.0], [1.0]]), grown),
    )


def _unswap(
    state: _Filter, frame: _Frame, setup: Setup
) -> tuple[_Frame, _Labelling, Bool[Array, " joints"]]:
    """The forward half of the whole clip's forward-backward algorithm."""
    config = setup.config

    def mend(swapped: Array, each: tuple[Group, _Labelling]) -> tuple[Array, _Labelling]:
        (group, last), (positions, confidence, *_) = each, exchanged(frame, swapped, setup.tree)
        (across, seen), age = group.across(positions, confidence), last.age + frame.step
        usable = seen & (age <= jnp.where(seen, age, LONGEST_BRIDGED_GAP).min())
        misses = [dot(x, x) for x in (across - last.across, across + last.across)]
        stay, switch = swap_costs(misses, age, usable, frame.variance, config)
        own = frame.step * swapped_rate(group, positions, confidence, setup)
        odds = forward_step(last.log_odds, Costs(stay, stay, switch, own))
        odds = jnp.where(frame.restart, -config.swap_cost / 2, odds)
        labelling = _Labelling(odds, jnp.where(seen[:, None], across, last.across), age * ~seen)
        return swapped ^ group.members(odds > 0, setup.tree), labelling

    each = groups(setup.tree, mirrored=False), state.labellings
    swapped, labellings = jax.lax.scan(mend, jnp.zeros(len(setup.tree), bool), each)
    return exchanged(frame, swapped, setup.tree), labellings, swapped


def _advance(state: _Filter, frame: _Frame, setup: Setup) -> tuple[_Filter, tuple[Array, ...]]:
    config, tracker = setup.config, frame.tracker
    state = _predict(state, frame, config)
    frame, labellings, swapped = _unswap(state, frame, setup)
    seen, (p, c, v) = frame.confidence > 0, state.covariance
    innovation = jnp.where(seen[:, None], frame.positions - state.position, 0.0)
    surprise = dot(innovation, innovation) / (config.gate_sigmas**2 * (p + frame.variance))
    misfit = bone_misfit(
        frame.positions, frame.confidence, tracker.bone_lengths, tracker.bone_spread, setup
    )
    sigmas = config.bone_sigmas + tracker.has_slow_error * (
        config.real_bone_sigmas - config.bone_sigmas
    )
    misfit = jnp.maximum(misfit, misfit[setup.tree.parent_or_self] / 2) / sigmas**2
    belief = 1 / (1 + (surprise + misfit) ** 2) ** 2
    # A joint with no past is better placed by a doubtful sighting than by none.
    taken = jnp.where(p < 1.0, belief, 1.0)
    weight = frame.confidence * taken
    gain = weight / (weight * p + frame.variance + (1 - taken) * p)
    position = state.position + (gain * p)[:, None] * innovation
    velocity = jnp.where(frame.restart, 0.0, state.velocity + (gain * c)[:, None] * innovation)
    left = jnp.maximum(1 - gain * p, frame.variance / (p + frame.variance))
    covariance = jnp.stack([p * left, c * left, v - gain * c**2])

    known = covariance[0] < 1.0
    weights = setup.importance * known * frame.variance / (frame.variance + covariance[0])
    steadiness = 1 + tracker.has_slow_error * (config.online_steadiness - 1)
    springs = setup.angle_prior(state.pose.angles, frame.variance, steadiness * ~frame.restart)
    memory: list[Array] = []

    def average(values: Array, seconds: float) -> Array:
        past = ~frame.restart * jnp.exp(-frame.step / seconds) * state.memory[len(memory)]
        memory.append(sums := past + jnp.append(values, 1.0))
        return sums[:-1] / sums[-1]

    change, doubt = estimate_bias(
        position, frame.confidence * belief, known, tracker, setup, average
    )
    frames = Frames(tracker.bone_lengths, point_targets(position + change, weights), springs)
    completed = with_middle_joints(position + change, known, tracker.bone_lengths, setup.tree)
    guess = first_guess(*completed, setup.skeleton)
    # Two starts race: the last pose, and a fresh guess that can free a limb from a wrong minimum.
    starts = jax.tree.map(lambda *x: jnp.stack(x), state.pose, guess)

    def race(starts: Pose, problem: Problem) -> tuple[Pose, Array]:
        poses, places = take_steps(starts, problem, _STEPS, config.damping)
        warm, fresh = problem.cost(poses)
        winner = (frame.restart | (fresh < 0.8 * warm)).astype(int)
        return jax.tree.map(lambda x: x[winner], (poses, places))

    twice = jax.tree.map(
        lambda x: jnp.stack([x, x]), frames._replace(data=((),) * len(setup.costs))
    )
    pose, placed = setup.fit(race, starts, twice, frame.origin)
    # Feeding a real tracker's corrected joints back would have them corrected twice.
    feedback = config.feedback * (1 - tracker.has_slow_error)
    position = jnp.where(known[:, None], position + feedback * (placed - position), placed)
    valid = with_derived(is_valid(frame.confidence, belief, swapped), setup.tree)
    uncertainty = angle_uncertainty(pose.angles, covariance[0].clip(0, 1), doubt, tracker, setup)
    return _Filter(position, velocity, covariance, labellings, pose, memory), (
        placed,
        valid,
        uncertainty,
    )


_compiled_advance = Program(_advance)


class OnlineRecovery:
    """One frame in, one pose out. Construction compiles, so the first frame is not slow.

    Without `bone_lengths`, they are measured over the last 240 frames, and so change slightly.
    """

    def __init__(
        self,
        limits: Limits | None = None,
        bone_lengths: ArrayLike | None = None,
        *,
        config: RecoveryConfig | None = None,
        costs: Sequence[AnyCost] = (),
        skeleton: Skeleton = HUMAN,
        tracker_kind: TrackerKind = TrackerKind.AUTO,
    ) -> None:
        refuse_broken_fork()
        self._setup, self._calibrated = Setup.checked(skeleton, limits, config), bone_lengths
        self._setup = self._setup.with_costs(costs, None)[0]
        self._on_device, joints = jax.tree.map(jnp.asarray, self._setup), len(skeleton.tree)
        self._recent: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_REMEMBERED_FRAMES)
        self._sightings, self._last_time, self._last_sighting = 0, -np.inf, -np.inf
        self._origin, self._named_kind = np.zeros(3), tracker_kind
        rest, zeros = rest_pose(skeleton=skeleton), jnp.zeros((joints, 3))
        pairs = np.zeros((*groups(skeleton.tree, mirrored=False).left.shape, 3), np.float32)
        labellings = _Labelling._make([pairs[:, 0, 0], pairs, pairs[..., 0]])
        memory = [jnp.zeros(size + 1) for size in AVERAGES]
        self._state = _Filter(zeros, zeros, zeros.T, labellings, rest, memory)
        standing = np.asarray(forward_kinematics(rest, skeleton=skeleton), float)
        self._describe([(standing, np.ones(joints), 0.0)])
        self._held = self._solve(standing, np.ones(joints), 1.0, restart=True)

    def update(
        self,
        positions: Float[ArrayLike, "joints 3"],
        time: float,
        confidence: Float[np.ndarray, " joints"] | None = None,
    ) -> LivePose:
        """`positions` in metres, NaN where lost, at `time` in seconds."""
        if np.shape(positions) != (expected := (len(self._setup.tree), 3)):
            raise ValueError(f"positions have shape {np.shape(positions)}; expected {expected}")
        if not time > self._last_time:
            raise ValueError(f"time {time} is not after the last frame's, {self._last_time}")
        points, weights = mask_lost(np.asarray(positions), confidence, self._setup.tree)
        step, self._last_time = time - self._last_time, time
        restart = time - self._last_sighting > LONGEST_BRIDGED_GAP
        if enough_seen(weights > 0):
            self._last_sighting = time
            self._learn(points, weights, time)
            if restart:
                self._origin = points[weights > 0].mean(0)
        elif restart:
            return self._held._replace(valid=np.zeros(len(points), bool), present=False)
        self._held = self._solve(points, weights, min(step, 1.0), restart)
        return self._held

    def _learn(self, points: np.ndarray, confidence: np.ndarray, time: float) -> None:
        self._recent.append((points, confidence, time))
        self._sightings += 1
        if self._sightings <= _REFRESH_FRAMES or self._sightings % _REFRESH_FRAMES == 0:
            self._describe(self._recent)

    def _describe(self, frames: Sequence[tuple[np.ndarray, np.ndarray, float]]) -> None:
        points, confidence, times = _stacked(frames)
        recent = Observation(points, times, confidence, self._named_kind)
        tracker = describe(recent, self._setup, _REMEMBERED_FRAMES)
        if self._calibrated is not None:
            tracker = tracker._replace(bone_lengths=np.asarray(self._calibrated, np.float32))
        self.tracker_kind = TrackerKind(tracker.kind)
        self._tracker = jax.tree.map(jnp.asarray, tracker)
        self.bone_lengths, self._variance = tracker.bone_lengths, tracker.jitter_variance

    def _solve(
        self, points: np.ndarray, weights: np.ndarray, step: float, restart: bool
    ) -> LivePose:
        values = (
            np.asarray(x, np.float32)
            for x in (points - self._origin, weights, step, self._variance)
        )
        frame = _Frame._make([*values, self._tracker, np.float32(self._origin), np.bool_(restart)])
        self._state, (placed, valid, uncertainty) = _compiled_advance(
            self._state, frame, self._on_device, users_code=bool(self._setup.costs)
        )
        pose = self._state.pose
        return LivePose(
            (np.asarray(placed) + self._origin).astype(np.float32),
            np.asarray(pose.angles),
            np.asarray(pose.root_rotation),
            np.asarray(valid),
            present=True,
            angle_uncertainty=np.asarray(uncertainty),
        )


def _stacked(rows: Sequence[Sequence[Any]]) -> Any:
    return [np.array(column) for column in zip(*rows, strict=True)]


def recover_online(
    observation: Observation,
    limits: Limits | None = None,
    bone_lengths: ArrayLike | None = None,
    *,
    config: RecoveryConfig | None = None,
    costs: Sequence[AnyCost] = (),
    skeleton: Skeleton = HUMAN,
) -> Motion:
    """Plays a recording through OnlineRecovery. `bone_lengths` in the result are the last ones."""
    positions, times, confidence, kind = observation
    online = OnlineRecovery(
        limits,
        bone_lengths,
        config=config,
        costs=costs,
        skeleton=skeleton,
        tracker_kind=TrackerKind(int(kind)),
    )
    if positions is None:
        raise ValueError("online recovery needs 3D positions")
    poses = [
        online.update(positions[k], time, None if confidence is None else confidence[k])
        for k, time in enumerate(times)
    ]
    *tracks, uncertainty = _stacked(poses)
    return Motion._make([*tracks, online.bone_lengths, uncertainty, np.int32(online.tracker_kind)])
