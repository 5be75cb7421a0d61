"""The one way in to recovery, whatever the method."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, get_args

import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike

from kinematics.costs import Cost
from kinematics.model.body import HUMAN
from kinematics.model.skeleton import Limits, Skeleton
from kinematics.recovery.clips import as_motion, check_shapes, find_spans
from kinematics.recovery.config import RecoveryConfig, Setup, as_floats
from kinematics.recovery.describing import as_one_row, describe
from kinematics.recovery.frame_by_frame import fit_each_frame, follow_paper
from kinematics.recovery.observation import Motion, Observation, enough_seen, mask_lost
from kinematics.recovery.online import recover_online
from kinematics.recovery.packing import recover_packed
from kinematics.recovery.sensor import size_up
from kinematics.recovery.whole_clip import recover_whole_clips
from kinematics.runtime.xla import is_transforming
from kinematics.solvers.problem import Solver

Method = Literal["robust", "online", "paper", "frame"]
OFFLINE = {"robust": recover_whole_clips, "paper": follow_paper, "frame": fit_each_frame}


def _check(method: Method, solver: Solver | None) -> None:
    if method not in get_args(Method):
        raise ValueError(f"no method is named {method!r}; use {', '.join(get_args(Method))}")
    if method == "online" and solver is not None:
        raise ValueError("online recovery has its own solver")


def recover_all(
    observations: Iterable[Observation],
    method: Method = "robust",
    limits: Limits | None = None,
    bone_lengths: ArrayLike | None = None,
    solver: Solver | None = None,
    devices: Sequence[Any] | None = None,
    *,
    config: RecoveryConfig | None = None,
    costs: Sequence[Cost] = (),
    skeleton: Skeleton = HUMAN,
) -> Iterator[Motion]:
    """Yields each observation's motion in order, reading a bounded number of frames ahead.

    Args:
        method: The whole clip at once, past frames only, the paper's eq. 2, or each frame alone.
        limits: The default is the skeleton's.
        bone_lengths: Without them, each observation gives its own.
        solver: Fits the poses: for `robust`, in each round, in place of one Gauss-Newton step.
        devices: The default is all the local ones.
        costs: As for `fit`, added in every frame.
        skeleton: `HUMAN`, or an extension of it.
    """
    _check(method, solver)
    with jax.enable_x64(False):  # Batches are float32, and so the costs must be.
        setup = Setup.checked(skeleton, limits, config, costs, solver)
    bone_lengths = as_floats(bone_lengths)
    if method != "online":
        return recover_packed(observations, OFFLINE[method], bone_lengths, setup, devices)

    def online(observation: Observation) -> Motion:
        check_shapes(observation, setup.tree)
        # A motion's bones are constant, so they alone are measured on the whole observation.
        points, confidence = mask_lost(observation.positions, observation.confidence, setup.tree)
        facts, _ = size_up(points, confidence > 0, observation.times, bone_lengths, setup)
        return recover_online(
            observation, limits, facts.bone_lengths, config=config, costs=costs, skeleton=skeleton
        )

    return map(online, observations)


def recover(
    observation: Observation,
    method: Method = "robust",
    limits: Limits | None = None,
    bone_lengths: ArrayLike | None = None,
    solver: Solver | None = None,
    *,
    config: RecoveryConfig | None = None,
    costs: Sequence[Cost] = (),
    skeleton: Skeleton = HUMAN,
) -> Motion:
    """One observation's motion; see `recover_all`.

    The offline methods also run under `jit`, `vmap` and `grad`, compiled for that one length.
    Which joints are swapped, lost or bridged is held fixed, and everything else is differentiated.
    """
    _check(method, solver)
    setup = Setup.checked(skeleton, limits, config, costs, solver)
    if not is_transforming((observation, bone_lengths, setup)):
        options: dict[str, Any] = {"config": config, "costs": costs, "skeleton": skeleton}
        return next(recover_all([observation], method, limits, bone_lengths, solver, **options))
    if method == "online":
        raise ValueError("online recovery keeps its state on the host, and cannot be traced")
    check_shapes(observation, setup.tree)
    # Seconds since 1970 would not survive float32.
    observation = observation._replace(times=observation.times - observation.times[0])
    return _recover_traced(observation, as_floats(bone_lengths), setup, method)


def _recover_one(
    observation: Observation, bone_lengths: ArrayLike | None, setup: Setup, method: Method
) -> Motion:
    times = jnp.asarray(observation.times, float)
    points, confidence = mask_lost(
        jnp.asarray(observation.positions, float), observation.confidence, setup.tree
    )
    present, starts, nearest = find_spans(enough_seen(confidence > 0), times)
    with jax.default_matmul_precision("highest"):
        points, confidence = points * present[:, None, None], confidence * present[:, None]
        described = describe(points, confidence, times, bone_lengths, setup)
        results = OFFLINE[method](as_one_row(described, times, present, starts), setup)
    results = described.constants.on_own_axes(jax.tree.map(lambda x: x[:, 0], results), setup.tree)
    return as_motion(results, nearest, present, described.constants.facts.bone_lengths)


_recover_traced = jax.jit(_recover_one, static_argnames="method")
