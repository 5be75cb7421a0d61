"""What a whole recording says about the person and the tracker, read off the recording itself."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from kinematics.parallel import array_library
from kinematics.recovery import prior
from kinematics.recovery.config import Setup
from kinematics.recovery.kinect import is_kinect_v2
from kinematics.recovery.statistics import (
    FRAME_SECONDS,
    estimate_noise,
    frames_after,
    median,
    median_of,
    observed_lengths,
    ramp,
    size_of,
    spread_of,
    summarise_lengths,
    thinned,
)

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
        return self.realism * size_of(self.sensor.depth_axis)

    @property
    def is_depth_camera(self) -> Float[Any, "..."]:
        """Any other real tracker is taken for one."""
        return self.realism * (1 - size_of(self.sensor.depth_axis).clip(0, 1))


def size_up(
    points: Float[Any, "frames joints 3"],
    seen: Bool[Any, "frames joints"],
    times: Float[Any, " frames"],
    bone_lengths: Any,
    setup: Setup,
) -> tuple[Facts, Float[Any, "3 3"]]:
    """The facts, and the jitter's axes as columns. The depth axis is given on those."""
    xp, config = array_library(points, times), setup.config
    some = thinned(len(times))
    bones = summarise_lengths(
        *observed_lengths(points[some], seen[some], setup.tree), setup.skeleton
    )
    noise = estimate_noise(points, seen, times, setup.tree)

    later, exists = frames_after(times, some, 2 * FRAME_SECONDS)
    (lines, shown), (next_lines, next_shown) = (_lines(points[k], seen[k]) for k in (some, later))
    lengths = size_of(lines)
    usual = xp.maximum(median_of(lengths, shown), 0.01)
    scatter, change = (
        (spread_of(x, known)[prior.LIMBS] ** 2).sum()
        / xp.maximum(shown[:, prior.LIMBS].any(0).sum(), 1)
        for x, known in (
            (lengths - usual, shown),
            (size_of(next_lines) - lengths, shown & next_shown & exists[:, None]),
        )
    )
    # Jitter changes a length from frame to frame as much as it scatters it. Slow error does not.
    slow = xp.sqrt(xp.maximum(scatter - config.jitter_allowance * change, 1e-12))
    realism, scatter = (
        ramp(slow, config.least_slow_error, config.full_slow_error),
        xp.sqrt(scatter + 1e-12),
    )

    # Between sparse frames, movement passes for jitter; but it leaves the bones' lengths alone.
    step = median(xp.diff(times)) if len(times) > 1 else FRAME_SECONDS
    sparsity, jitter = ramp(step, *_SPARSE_STEPS), xp.sqrt((noise.sigma**2).mean())
    sigma = noise.sigma * (1 - sparsity * (1 - xp.minimum(scatter / jitter, 1)))
    fallibility = xp.maximum(
        ramp(scatter, *_RIGID), ramp(sigma[0], config.noise_floor / 2, config.noise_floor)
    )

    depth_axis = ramp(noise.sigma[2] / noise.sigma[1], *_ANISOTROPY) * np.eye(3)[2]
    # Jitter along the trunk comes from bobbing up and down, not from a camera overhead.
    trunk = (lines[:, prior.TRUNK] * shown[:, prior.TRUNK, None]).sum(0)
    depth_axis *= 1 - ramp(abs(trunk @ noise.axes[:, 2]) / size_of(trunk), *_OVERHEAD)
    flattening = prior.flattening(lines, shown, usual, noise.axes @ depth_axis)
    bone_lengths = bones.lengths if bone_lengths is None else bone_lengths
    sigma = xp.sqrt(sigma**2 + config.noise_floor**2)
    sensor = prior.Sensor(usual, scatter, depth_axis, flattening)
    kinect = is_kinect_v2(points[some], seen[some]) * fallibility
    facts = Facts(sigma, bone_lengths, bones.spread, sensor, realism, fallibility, kinect)
    return facts, noise.axes


def _lines(
    points: Float[Any, "frames joints 3"], seen: Bool[Any, "frames joints"]
) -> tuple[Any, Any]:
    return prior.to_lines(points[:, prior.JOINTS]), prior.lines_seen(seen[:, prior.JOINTS])
