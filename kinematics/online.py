"""Recovery from past frames only (eq. 5-8): each pose is a small step from the one before.

A Kalman filter on each joint predicts where it should be, which exposes swaps and wrong limbs.
The body is then fitted to the filtered joints, and the fit is fed back into the filter.
"""

from collections import deque
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from kinematics.clips import LONGEST_BRIDGED_GAP
from kinematics.detection import bone_error
from kinematics.devices import COMPILER_OPTIONS
from kinematics.first_guess import first_guess
from kinematics.forward import forward_kinematics, rest_pose
from kinematics.gauss_newton import GaussNewton
from kinematics.limits import HEALTHY_LIMITS, Limits
from kinematics.objective import make_objective, recovery_loss
from kinematics.observation import Motion, Observation, mask_lost, shows_body, with_derived
from kinematics.priors import IMPORTANCE, RANGE, WOBBLE
from kinematics.rotations import dot
from kinematics.skeleton import JOINT_COUNT, MIRROR, PARENT_OR_SELF, Pose
from kinematics.statistics import estimate_noise, observed_lengths, summarise_lengths
from kinematics.swaps import ARMS, LEGS, LOWER_LEGS

_REMEMBERED_FRAMES, _NOISE_FRAMES, _REFRESH_FRAMES = 240, 40, 8
_SOLVER = GaussNewton(steps=3)
_COASTING_SECONDS = 0.2
_AGITATION = 2.0  # velocity diffusion of a still joint, m^2/s^3
_AGITATION_PER_SPEED = 8.0
_GATE = 5.0
_BONE_SLACK = 0.02
_LONGEST_SWAP = 1.0
_SWAP_MARGIN = 0.7
_STEADINESS = 1.0
_FEEDBACK = 0.5


class LivePose(NamedTuple):
    """One frame of a Motion."""

    positions: Float[np.ndarray, "23 3"]
    angles: Float[np.ndarray, "23 3"]
    root_rotation: Float[np.ndarray, "3 3"]
    valid: Bool[np.ndarray, "23"]
    present: bool


class _Filter(NamedTuple):
    position: Float[Array, "23 3"]
    velocity: Float[Array, "23 3"]
    covariance: Float[Array, "3 23"]  # position's variance, their covariance, velocity's variance
    swapped_for: Float[Array, "3"]
    pose: Pose


class _Frame(NamedTuple):
    positions: Float[Array, "23 3"]
    confidence: Float[Array, "23"]
    step: Float[Array, ""]
    variance: Float[Array, ""]
    bone_lengths: Float[Array, "23"]
    bone_spread: Float[Array, "23"]
    restart: Bool[Array, ""]


def _predict(state: _Filter, frame: _Frame) -> _Filter:
    dt, (p, c, v) = frame.step, state.covariance
    keep = jnp.exp(-dt / _COASTING_SECONDS)
    q = _AGITATION + _AGITATION_PER_SPEED * dot(state.velocity, state.velocity)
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


def _unswap(state: _Filter, frame: _Frame) -> tuple[_Frame, Array, Bool[Array, "23"]]:
    moved, durations = jnp.zeros(JOINT_COUNT, bool), []
    for group, so_far in zip((LEGS, LOWER_LEGS, ARMS), state.swapped_for, strict=True):
        seen, expected = (x[group[::2]] - x[group[1::2]] for x in (frame.positions, state.position))
        as_is, turned = (
            jnp.nansum(jnp.sqrt(dot(x, x))) for x in (seen - expected, seen + expected)
        )
        looks_swapped = (turned < _SWAP_MARGIN * as_is) & ~frame.restart
        durations.append(jnp.where(looks_swapped, so_far + frame.step, 0.0))
        # A lasting swap means that it was the filter that had the sides wrong.
        swap = looks_swapped & (so_far < _LONGEST_SWAP) & np.isin(np.arange(JOINT_COUNT), group)
        frame = frame._replace(
            positions=jnp.where(swap[:, None], frame.positions[MIRROR], frame.positions),
            confidence=jnp.where(swap, frame.confidence[MIRROR], frame.confidence),
        )
        moved ^= swap
    return frame, jnp.stack(durations), moved


def _advance(
    state: _Filter, frame: _Frame, limits: Float[Array, "23 3 2"]
) -> tuple[_Filter, tuple[Array, ...]]:
    state = _predict(state, frame)
    frame, swapped_for, swapped = _unswap(state, frame)
    seen, (p, c, v) = frame.confidence > 0, state.covariance
    innovation = jnp.where(seen[:, None], frame.positions - state.position, 0.0)
    surprise = dot(innovation, innovation) / (_GATE**2 * (p + frame.variance))
    misfit = bone_error(frame.positions, frame.bone_lengths) ** 2
    misfit /= 9 * (frame.bone_spread**2 + _BONE_SLACK**2)
    belief = 1 / (1 + (surprise + jnp.maximum(misfit, misfit[PARENT_OR_SELF] / 2)) ** 2) ** 2
    gain = (
        frame.confidence
        * belief
        / (frame.confidence * belief * p + frame.variance + (1 - belief) * p)
    )
    position = state.position + (gain * p)[:, None] * innovation
    velocity = jnp.where(frame.restart, 0.0, state.velocity + (gain * c)[:, None] * innovation)
    left = jnp.maximum(1 - gain * p, frame.variance / (p + frame.variance))
    covariance = jnp.stack([p * left, c * left, v - gain * c**2])

    known = covariance[0] < 1.0
    weights = IMPORTANCE * known * frame.variance / (frame.variance + covariance[0])
    steady = jnp.where(frame.restart, 0.0, _STEADINESS * frame.variance / WOBBLE**2)
    stiffness = steady + frame.variance / RANGE**2
    preferred = state.pose.angles * steady / stiffness
    # Two starts race: the last pose, and a fresh guess that can free a limb from a wrong minimum.
    objective = make_objective(
        jnp.stack([position] * 2), frame.bone_lengths, weights, preferred, stiffness
    )
    starts = (state.pose, first_guess(position, known, limits))
    poses = _SOLVER(jax.tree.map(lambda *x: jnp.stack(x), *starts), objective, limits)
    warm, fresh = recovery_loss(poses, objective)
    pose = jax.tree.map(lambda x: x[(frame.restart | (fresh < 0.8 * warm)).astype(int)], poses)
    placed = forward_kinematics(pose, frame.bone_lengths)
    position = jnp.where(known[:, None], position + _FEEDBACK * (placed - position), placed)
    valid = (frame.confidence >= 0.5) & (belief > 0.25) & ~swapped
    return _Filter(position, velocity, covariance, swapped_for, pose), (placed, valid)


_compiled_advance = jax.jit(_advance, compiler_options=COMPILER_OPTIONS)


class OnlineRecovery:
    """One frame in, one pose out. Construction compiles, so the first frame is not slow.

    Without `bone_lengths`, they are medians over the last 240 frames, and so change slightly.
    """

    def __init__(
        self, limits: Limits = HEALTHY_LIMITS, bone_lengths: Float[np.ndarray, "23"] | None = None
    ) -> None:
        self._limits, self._calibrated = jnp.asarray(limits, jnp.float32), bone_lengths
        self._lengths: deque[np.ndarray] = deque(maxlen=_REMEMBERED_FRAMES)
        self._recent: deque[tuple[np.ndarray, float]] = deque(maxlen=_NOISE_FRAMES)
        self._sightings, self._last_time, self._last_sighting = 0, -np.inf, -np.inf
        self._variance, self._origin = 0.0, np.zeros(3)
        self.bone_lengths, self._spread = summarise_lengths(np.full((1, JOINT_COUNT), np.nan))
        if bone_lengths is not None:
            self.bone_lengths = bone_lengths
        rest, zeros = rest_pose(), jnp.zeros((JOINT_COUNT, 3))
        state = _Filter(zeros, zeros, zeros.T, zeros[0], rest)
        self._state = jax.tree.map(lambda x: x.astype(jnp.float32), state)
        standing = np.asarray(forward_kinematics(rest, self.bone_lengths))
        self._held = self._solve(standing, np.ones(JOINT_COUNT), 1.0, restart=True)

    def update(
        self,
        positions: Float[ArrayLike, "23 3"],
        time: float,
        confidence: Float[np.ndarray, "23"] | None = None,
    ) -> LivePose:
        """`positions` in metres, NaN where lost, at `time` in seconds."""
        if np.shape(positions) != (JOINT_COUNT, 3):
            raise ValueError(f"positions have shape {np.shape(positions)}; expected (23, 3)")
        if not time > self._last_time:
            raise ValueError(f"time {time} is not after the last frame's, {self._last_time}")
        points, weights = mask_lost(positions, confidence)
        step, self._last_time = time - self._last_time, time
        restart = time - self._last_sighting > LONGEST_BRIDGED_GAP
        if shows_body(points):
            self._last_sighting = time
            self._learn(points, time)
            if restart:
                self._origin = np.nanmean(points, 0)
        elif restart:
            return self._held._replace(valid=np.zeros(JOINT_COUNT, bool), present=False)
        self._held = self._solve(points, weights, min(step, 1.0), restart)
        return self._held

    def _learn(self, positions: Float[np.ndarray, "23 3"], time: float) -> None:
        self._lengths.append(observed_lengths(positions))
        self._recent.append((positions, time))
        self._sightings += 1
        # The two estimates take turns, so that no frame pays for both.
        early, turn = self._sightings <= 2 * _REFRESH_FRAMES, self._sightings % _REFRESH_FRAMES
        if early or turn == 0:
            lengths, self._spread = summarise_lengths(np.array(self._lengths))
            self.bone_lengths = lengths if self._calibrated is None else self._calibrated
        if early or turn == _REFRESH_FRAMES // 2:
            noise = estimate_noise(*map(np.array, zip(*self._recent, strict=True)))
            self._variance = float(np.mean(noise.sigma**2))

    def _solve(
        self, points: np.ndarray, weights: np.ndarray, step: float, restart: bool
    ) -> LivePose:
        variance = max(self._variance, 1e-5)
        values = (points - self._origin, weights, step, variance, self.bone_lengths, self._spread)
        frame = _Frame._make([*(np.asarray(x, np.float32) for x in values), np.bool_(restart)])
        self._state, (placed, valid) = _compiled_advance(self._state, frame, self._limits)
        pose = self._state.pose
        return LivePose(
            (np.asarray(placed) + self._origin).astype(np.float32),
            np.asarray(pose.angles),
            np.asarray(pose.root_rotation),
            with_derived(np.array(valid)),
            present=True,
        )


def recover_online(
    observation: Observation,
    limits: Limits = HEALTHY_LIMITS,
    bone_lengths: Float[np.ndarray, "23"] | None = None,
) -> Motion:
    """Plays a recording through OnlineRecovery. `bone_lengths` in the result are the last ones."""
    online, (positions, times, confidence) = OnlineRecovery(limits, bone_lengths), observation
    poses = [
        online.update(positions[k], time, None if confidence is None else confidence[k])
        for k, time in enumerate(times)
    ]
    return Motion._make([*map(np.array, zip(*poses, strict=True)), online.bone_lengths])
