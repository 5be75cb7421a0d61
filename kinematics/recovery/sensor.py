"""What a whole recording says about the person and the tracker, read off the recording itself."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from kinematics.model.rotations import dot, length, unit
from kinematics.recovery import prior
from kinematics.recovery.config import Setup
from kinematics.recovery.kinect import is_kinect_v2
from kinematics.recovery.statistics import (
    FRAME_SECONDS,
    at_frames,
    count_of,
    estimate_noise,
    frames_after,
    median_of,
    observed_lengths,
    ramp,
    spread_of,
    summarise_lengths,
    thinned,
)
from kinematics.runtime.xla import array_library

# The ratio of the two largest jitters from which the camera's axis begins to show, and shows fully.
_ANISOTROPY = (1.25, 1.6)
_OVERHEAD = (0.6, 0.8)
# At longer steps than these, third differences begin to show movement, and show little else.
_SPARSE_STEPS = (0.045, 0.06)
# Limbs whose lengths scatter by less than these metres are rigid, or nearly so.
_RIGID = (0.0005, 0.002)


class Facts(NamedTuple):
    sigma: Float[Any, "... 3"]
    """The jitter along its own axes, in metres."""
    bone_lengths: Float[Any, "... joints"]
    bone_spread: Float[Any, "... joints"]
    sensor: prior.Sensor
    realism: Float[Any, "..."]
    """1 for a tracker with slow error, and 0 for one with jitter at most."""
    fallibility: Float[Any, "..."]
    """0 for motion capture, whose bones are rigid and whose every jump is real, and else 1."""
    is_kinect_v2: Float[Any, "..."]

    @property
    def is_video(self) -> Float[Any, "..."]:
        """From 0 to 1: a real tracker whose jitter lies along one camera's axis."""
        return self.realism * length(self.sensor.depth_axis)

    @property
    def is_depth_camera(self) -> Float[Any, "..."]:
        """Any other real tracker is taken for one."""
        return self.realism * (1 - length(self.sensor.depth_axis).clip(0, 1))


def size_up(
    points: Float[Any, "frames *clips joints 3"],
    seen: Bool[Any, "frames *clips joints"],
    times: Float[Any, "frames *clips"],
    bone_lengths: Any,
    setup: Setup,
) -> tuple[Facts, Float[Any, "*clips 3 3"]]:
    """The facts, and the jitter's axes as columns. The depth axis is given on those."""
    xp, config, some = array_library(points, times), setup.config, thinned(len(times))
    bones = summarise_lengths(
        *observed_lengths(points[some], seen[some], setup.tree), setup.skeleton
    )
    noise = estimate_noise(points, seen, times, setup.tree)

    lines = prior.to_lines(points[..., prior.JOINTS, :])
    lengths, shown = length(lines), prior.lines_seen(seen[..., prior.JOINTS])
    later, exists = (x[some] for x in frames_after(times, 2 * FRAME_SECONDS))
    next_lengths, next_shown = (at_frames(x[..., prior.LIMBS], later) for x in (lengths, shown))
    lines, lengths, shown = lines[some], lengths[some], shown[some]
    usual, limbs_shown = xp.maximum(median_of(lengths, shown), 0.01), shown[..., prior.LIMBS]
    scatter, change = (
        (spread_of(x, known) ** 2).sum(-1) / count_of(limbs_shown.any(0), x, -1)
        for x, known in (
            ((lengths - usual)[..., prior.LIMBS], limbs_shown),
            (
                next_lengths - lengths[..., prior.LIMBS],
                limbs_shown & next_shown & exists[..., None],
            ),
        )
    )
    # Jitter changes a length from frame to frame as much as it scatters it. Slow error does not.
    slow = xp.sqrt(xp.maximum(scatter - config.jitter_allowance * change, 1e-12))
    realism = ramp(slow, config.least_slow_error, config.full_slow_error)
    scatter = xp.sqrt(scatter + 1e-12)

    # Between sparse frames, movement passes for jitter; but it leaves the bones' lengths alone.
    steps = xp.diff(times, axis=0, append=np.nan)
    sparsity = ramp(median_of(steps, xp.isfinite(steps)), *_SPARSE_STEPS)
    jitter = xp.sqrt((noise.sigma**2).mean(-1))
    sigma = noise.sigma * (1 - sparsity * (1 - xp.minimum(scatter / jitter, 1)))[..., None]
    fallibility = xp.maximum(
        ramp(scatter, *_RIGID), ramp(sigma[..., 0], config.noise_floor / 2, config.noise_floor)
    )

    noisiest, clarity = (
        noise.axes[..., 2],
        ramp(noise.sigma[..., 2] / noise.sigma[..., 1], *_ANISOTROPY),
    )
    # Jitter along the trunk comes from bobbing up and down, not from a camera overhead.
    trunk = (lines[..., prior.TRUNK, :] * shown[..., prior.TRUNK, None]).sum(0)
    clarity = (clarity * (1 - ramp(abs(dot(unit(trunk), noisiest)), *_OVERHEAD)))[..., None]
    flattening = prior.flattening(lines, shown, usual, clarity * noisiest)
    sensor = prior.Sensor(usual, scatter, clarity * np.eye(3)[2], flattening)
    if bone_lengths is not None:
        given = array_library(bone_lengths).broadcast_to(bone_lengths, bones.lengths.shape)
        bones = bones._replace(lengths=given)
    sigma = xp.sqrt(sigma**2 + config.noise_floor**2)
    kinect = is_kinect_v2(points[some], seen[some]) * fallibility
    return Facts(sigma, *bones, sensor, realism, fallibility, kinect), noise.axes
