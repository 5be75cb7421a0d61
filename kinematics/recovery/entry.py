"""The ways in to recovery. They check, pad and slice; `batch.py` does the rest."""

from collections.abc import Iterable, Iterator, Sequence
from math import prod
from typing import Any, Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Float

from kinematics.costs import AnyCost
from kinematics.model.body import HUMAN
from kinematics.model.skeleton import Limits, Skeleton
from kinematics.model.tree import Tree
from kinematics.recovery.batch import Clips, describe, end_to_end, recover_clips
from kinematics.recovery.config import RecoveryConfig
from kinematics.recovery.kinds import TrackerKind
from kinematics.recovery.observation import Motion, Observation, enough_seen, is_seen
from kinematics.recovery.online import recover_online
from kinematics.recovery.paper import fit_each_frame, follow_paper
from kinematics.recovery.recover import recover_robustly
from kinematics.recovery.setup import Setup, as_floats
from kinematics.runtime.buckets import Packed, Traced
from kinematics.runtime.forks import refuse_broken_fork
from kinematics.runtime.workers import chunks, in_threads
from kinematics.runtime.xla import is_eager
from kinematics.solvers.problem import Solver
from kinematics.temporal.timeline import FRAME_SECONDS

Method = Literal["robust", "online", "paper", "frame"]
OFFLINE = {"robust": recover_robustly, "paper": follow_paper, "frame": fit_each_frame}
# `recover_all` takes clips in groups of about so many frames for each device.
_CPU_GROUP, _ACCELERATOR_GROUP, _GROUPS_AHEAD = 1 << 14, 110_000, 2


def recover(
    observation: Observation,
    method: Method = "robust",
    limits: Limits | None = None,
    bone_lengths: ArrayLike | None = None,
    solver: Solver | None = None,
    *,
    frame_counts: ArrayLike | None = None,
    config: RecoveryConfig | None = None,
    costs: Sequence[AnyCost] = (),
    skeleton: Skeleton = HUMAN,
) -> Motion:
    """The motion of one clip, or of a padded batch with any leading axes.

    It runs under `jit`, `vmap` and `grad`, except for `online`. Which joints are swapped, lost or
    bridged is held fixed, and everything else is differentiated.

    Args:
        method: The whole clip at once, past frames only, the paper's eq. 2, or each frame alone.
        limits: The default is the skeleton's.
        bone_lengths: For all clips, or for each. Without them, each clip gives its own.
        solver: Fits the poses: for `robust`, in each round, in place of one Gauss-Newton step.
        frame_counts: Each clip's; later frames may hold anything. Without them, a clip ends where
            only frames of zeros follow.
        costs: As for `fit`. Their data starts with the batch's and the frames' axes.
        skeleton: `HUMAN`, or an extension of it.
    """
    setup = _setup(method, skeleton, limits, config, solver)
    is_traced, given = not is_eager(), observation.positions
    has_positions = isinstance(given, jax.core.Tracer) or not (
        given is None or (costs and np.isnan(given).all())
    )
    observation = _checked(observation, setup.tree, jnp if is_traced else np)
    *batch, frames = observation.times.shape
    if method == "online":
        if is_traced or batch:
            raise ValueError("online recovery keeps its state on the host: give it one plain clip")
        options: dict[str, Any] = {"config": config, "costs": costs, "skeleton": skeleton}
        return next(recover_all([observation], method, limits, bone_lengths, **options))
    with jax.enable_x64(is_traced and jax.enable_x64.value):
        setup, data = setup.with_costs(costs, (*batch, frames))
    lengths = _checked_lengths(bone_lengths, tuple(batch), setup.tree)
    counts = _checked_counts(frame_counts, observation, is_traced)
    if is_traced:
        return _traced(observation, counts, data, lengths, setup, method, has_positions)
    arrays = observation, counts, jax.device_get(data), lengths
    motion = _recover_padded(*arrays, setup, method, has_positions, jax.local_devices())
    if not batch and not motion.present.any():
        hint = ", and the costs place none: keypoints need two cameras" if costs else ""
        raise ValueError(f"no body in any frame{hint}")
    return motion


def _recover_padded(
    observation: Observation,
    counts: Any,
    data: tuple[Any, ...],
    bone_lengths: Any,
    setup: Setup,
    method: Method,
    has_positions: bool,
    devices: Sequence[Any] | None = None,
) -> Motion:
    *batch, frames = observation.times.shape
    xp, runner = (np, Packed(setup, devices)) if devices else (jnp, Traced(setup))
    times = xp.where(xp.arange(frames) < counts[..., None], observation.times, 0.0)
    columns = observation.positions, observation.confidence, times, data
    flat = jax.tree.map(lambda x: x.reshape(-1, *x.shape[len(batch) + 1 :]), columns)
    numbers = xp.arange(prod(batch))
    layout = numbers.repeat(frames), numbers * frames, counts.ravel()
    kinds = xp.ravel(observation.tracker_kind)
    clips = Clips._make([*flat, *layout, kinds, frames, has_positions])
    solved = recover_clips(clips, bone_lengths, OFFLINE[method], setup, runner)
    return solved.motion(xp.arange(times.size).reshape(times.shape), numbers.reshape(batch))


_traced = jax.jit(_recover_padded, static_argnames=("method", "has_positions"))


def recover_all(
    observations: Iterable[Observation],
    method: Method = "robust",
    limits: Limits | None = None,
    bone_lengths: ArrayLike | None = None,
    solver: Solver | None = None,
    devices: Sequence[Any] | None = None,
    *,
    config: RecoveryConfig | None = None,
    costs: Sequence[AnyCost] = (),
    skeleton: Skeleton = HUMAN,
) -> Iterator[Motion]:
    """Yields the motion of each clip, of any length, reading a bounded number of frames ahead.

    It takes `recover`'s options, but no cost with data. `devices` default to all the local ones.
    """
    with jax.enable_x64(False):  # Batches are float32, and so the costs must be.
        setup, data = _setup(method, skeleton, limits, config, solver).with_costs(costs, None)
    lengths, chosen = _checked_lengths(bone_lengths, (), setup.tree), devices or jax.local_devices()
    clips = (_one_clip(each, setup.tree) for each in observations)

    def online(clip: Observation) -> Motion:
        # A motion's bones are constant, so they alone are measured on the whole clip.
        own = describe(clip, setup).bone_lengths if lengths is None else lengths[0]
        return recover_online(clip, limits, own, config=config, costs=costs, skeleton=skeleton)

    def offline(group: list[Observation]) -> list[Motion]:
        joined = end_to_end(group)._replace(cost_data=data)
        spans = [slice(k, k + n) for k, n in zip(joined.starts, joined.counts, strict=True)]
        solved = recover_clips(joined, lengths, OFFLINE[method], setup, Packed(setup, chosen))
        del joined, group[:]  # Frees the inputs' copies before the results take their memory.
        return [solved.motion(span, number) for number, span in enumerate(spans)]

    if method == "online":
        return map(online, clips)
    size = len(chosen) * (_CPU_GROUP if chosen[0].platform == "cpu" else _ACCELERATOR_GROUP)
    groups = chunks(clips, lambda clip: max(len(clip.times), 16), size)
    return (motion for group in in_threads(offline, groups, _GROUPS_AHEAD) for motion in group)


def estimate_bone_lengths(
    positions: Float[Any, "frames joints 3"], skeleton: Skeleton = HUMAN
) -> Float[Any, " joints"]:
    """Usual lengths in metres. A bone never seen takes its twin's length, or else the skeleton's,
    scaled to the bones that were seen."""
    observation = Observation(positions, FRAME_SECONDS * np.arange(len(positions)))
    if not is_eager():
        return recover(observation, "frame", skeleton=skeleton).bone_lengths
    return describe(_checked(observation, skeleton.tree, np), Setup.checked(skeleton)).bone_lengths


def _setup(method: Method, skeleton: Skeleton, limits: Any, config: Any, solver: Any) -> Setup:
    refuse_broken_fork()
    if method not in get_args(Method):
        raise ValueError(f"no method is named {method!r}; use {', '.join(get_args(Method))}")
    if method == "online" and solver is not None:
        raise ValueError("online recovery has its own solver")
    return Setup.checked(skeleton, limits, config, solver)


def _broadcast(name: str, values: Any, shape: tuple[int, ...], own_axes: int, xp: Any) -> Any:
    """The last `own_axes` must be as in `shape`, and the others may be left out."""
    own = np.shape(values)
    if own not in (shape[len(shape) - own_axes :], shape):
        raise ValueError(f"{name} have shape {own}; expected {shape}")
    return xp.broadcast_to(values, shape)


def _checked(observation: Observation, tree: Tree, xp: Any) -> Observation:
    """With every array at its full shape, and times from zero, since dates overflow float32."""
    positions, times, confidence, kind = observation
    times = times if isinstance(times, jax.core.Tracer) else np.asarray(times, float)
    if positions is None:
        positions = np.full((*times.shape, len(tree), 3), np.nan, np.float32)
    shape = np.shape(positions)
    if len(shape) < 3 or shape[-2:] != (len(tree), 3) or not prod(shape):
        raise ValueError(f"positions have shape {shape}; expected (..., frames, {len(tree)}, 3)")
    times = _broadcast("times", times - times[..., :1] if times.ndim else times, shape[:-2], 1, xp)
    if confidence is not None and np.shape(confidence) != shape[:-1]:
        raise ValueError(f"confidence has shape {np.shape(confidence)}; expected {shape[:-1]}")
    confidence = xp.broadcast_to(np.float32(1) if confidence is None else confidence, shape[:-1])
    real = float if xp is jnp else None
    positions, times, confidence = (
        as_floats(xp.asarray(x, real)) for x in (positions, times, confidence)
    )
    if not isinstance(kind, jax.core.Tracer):
        if not isinstance(kind, TrackerKind) and not np.isin(kind, list(TrackerKind)).all():
            raise ValueError(f"the tracker's kind is {kind!r}; expected a TrackerKind")
        kind = np.asarray(kind, np.int32)
    return Observation(
        positions, times, confidence, _broadcast("tracker kinds", kind, shape[:-3], 0, xp)
    )


def _checked_lengths(bone_lengths: Any, batch: tuple[int, ...], tree: Tree) -> Any:
    if (lengths := as_floats(bone_lengths)) is None:
        return None
    xp = jnp if isinstance(lengths, jax.core.Tracer) else np
    lengths = _broadcast("bone lengths", lengths, (*batch, len(tree)), 1, xp)
    return lengths.reshape(-1, len(tree)).astype(np.float32 if xp is np else float)


def _checked_counts(counts: Any, observation: Observation, is_traced: bool) -> Any:
    xp: Any = jnp if is_traced else np
    *batch, frames = observation.times.shape
    if counts is None:
        counts = ((observation.positions != 0).any((-2, -1)) * (1 + xp.arange(frames))).max(-1)
    counts = _broadcast("frame counts", xp.asarray(counts), tuple(batch), 0, xp).astype(int)
    if not is_traced:
        if ((counts < 0) | (counts > frames)).any():
            raise ValueError(f"frame counts must be from 0 to the batch's {frames} frames")
        if not (np.diff(observation.times) > 0)[np.arange(1, frames) < counts[..., None]].all():
            raise ValueError(
                "times must increase from frame to frame; for padding, give frame_counts"
            )
    return counts.clip(0, frames)


def _one_clip(observation: Observation, tree: Tree) -> Observation:
    """A copy, since the caller may fill the same arrays with the next clip."""
    checked = _checked(observation, tree, np)
    positions, times, confidence = map(np.asarray, checked[:3])
    if times.ndim > 1:
        raise ValueError(f"positions have shape {positions.shape}; for a batch, use `recover`")
    if not (times[1:] > times[:-1]).all():
        raise ValueError("times must increase from frame to frame")
    # Most clips show a body in their first frame.
    if not any(enough_seen(is_seen(positions[:k], confidence[:k], tree)).any() for k in (1, None)):
        raise ValueError("no body in any frame")
    confidence = confidence if observation.confidence is None else confidence.copy()
    return checked._replace(positions=positions.copy(), confidence=confidence)
