"""What a whole recording says about the person and the tracker, read off the recording itself."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kinematics.model.rotations import dot, length, rotate, unit, unrotate
from kinematics.recovery import kinect, prior
from kinematics.recovery.bones import complete_lengths, observed_lengths
from kinematics.recovery.floor import Floor, find_floor, travels
from kinematics.recovery.noise import Sample, estimate_jitter
from kinematics.recovery.setup import Setup
from kinematics.runtime.xla import ramp
from kinematics.temporal.timeline import FRAME_SECONDS

# The ratio of the two largest jitters from which the camera's axis begins to show, and shows fully.
_ANISOTROPY = (1.25, 1.6)
# Cosines with the trunk, from which that axis is taken for bobbing and not for a camera overhead.
_OVERHEAD = (0.6, 0.8)
# At longer steps than these, third differences begin to show movement, and show little else.
_SPARSE_STEPS = (0.045, 0.06)
# Limbs whose lengths scatter by less than these metres are rigid, or nearly so.
_RIGID = (0.0005, 0.002)


class Tracker(NamedTuple):
    """Metres. Each `is` or `has` runs from 0 to 1, and vectors are on the jitter's `axes`."""

    axes: Float[Any, "... 3 3"]
    """The jitter's principal axes, as columns."""
    jitter: Float[Any, "... 3"]
    """Its standard deviation along each."""
    bone_lengths: Float[Any, "... joints"]
    bone_spread: Float[Any, "... joints"]
    """The standard deviation with which each is measured."""
    limbs: prior.LimbStatistics
    floor: Floor
    has_slow_error: Float[Any, "..."]
    """As real trackers do. A simulation has jitter at most."""
    is_noisy: Float[Any, "..."]
    """0 for motion capture, whose bones are rigid and whose every jump is real."""
    is_kinect_v2: Float[Any, "..."]
    has_travel: Float[Any, "..."]
    """0 where the hips are held in one place."""

    @property
    def is_video(self) -> Float[Any, "..."]:
        """A real tracker whose jitter lies along one camera's axis."""
        return self.has_slow_error * length(self.limbs.depth_axis)

    @property
    def is_depth_camera(self) -> Float[Any, "..."]:
        """Any other real tracker is taken for one."""
        return self.has_slow_error * (1 - length(self.limbs.depth_axis).clip(0, 1))

    @property
    def jitter_variance(self) -> Float[Any, "..."]:
        return dot(self.jitter, self.jitter) / 3

    @property
    def drift_variance(self) -> Float[Any, "..."]:
        """Of the error that is too slow to show as jitter, but shows in the limbs' lengths."""
        return jnp.maximum(self.limbs.slow_error**2 / 2 - self.jitter_variance, 0.0)

    def on_input_axes(self) -> "Tracker":
        """With the depth axis and the floor's normal on those."""
        return self._replace(
            limbs=self.limbs._replace(depth_axis=rotate(self.axes, self.limbs.depth_axis)),
            floor=self.floor._replace(up=rotate(self.axes, self.floor.up)),
        )


def describe_tracker(sample: Sample, setup: Setup) -> Tracker:
    """For each block of the sample, its clip's."""
    config, tree, clips = setup.config, setup.tree, sample.clips
    axes, jitter = estimate_jitter(sample, tree)
    sample = sample._replace(points=unrotate(axes[..., None, :, :], sample.points))

    bones, bones_seen = observed_lengths(sample.points, sample.seen, tree)
    lines = prior.to_lines(sample.points[..., prior.JOINTS, :])
    lengths, lines_seen = length(lines), prior.lines_seen(sample.seen[..., prior.JOINTS])
    usual_bones, usual, off_spine = clips.medians(
        (bones, bones_seen),
        (lengths, lines_seen),
        (
            kinect.off_spine_line(sample.points)[..., None],
            sample.seen[..., kinect.SPINE, None].all(-2),
        ),
    )
    usual, lag = jnp.maximum(usual, 0.01), sample.frames_in(2 * FRAME_SECONDS)
    limbs, limbs_seen = (lengths - usual)[..., prior.LIMBS], lines_seen[..., prior.LIMBS]
    seen_twice = limbs_seen & sample.ahead(lag, limbs_seen) & sample.runs_on(lag)[..., None]
    bone_spread, *spreads = clips.spreads(
        (bones - usual_bones, bones_seen),
        (limbs, limbs_seen),
        (sample.ahead(lag, limbs) - limbs, seen_twice),
    )

    # Jitter changes a length from frame to frame as much as it scatters it. Slow error does not.
    count = jnp.maximum((clips.sum(limbs_seen) > 0).sum(-1), 1)
    scatter, change = ((spread**2).sum(-1) / count for spread in spreads)
    slow = jnp.sqrt(jnp.maximum(scatter - config.jitter_allowance * change, 1e-12))
    has_slow_error = ramp(slow, config.least_slow_error, config.full_slow_error)
    scatter = jnp.sqrt(scatter + 1e-12)

    depth_axis = _depth_axis(jitter, clips.mean(lines, lines_seen[..., None])[..., prior.TRUNK, :])
    flattening = prior.flattening(lines, lines_seen, usual, depth_axis, clips.sum)
    # Between sparse frames, movement passes for jitter; but it leaves the bones' lengths alone.
    excess = 1 - jnp.minimum(scatter / jnp.sqrt(dot(jitter, jitter) / 3), 1)
    jitter *= (1 - ramp(sample.step, *_SPARSE_STEPS) * excess)[..., None]
    is_noisy = jnp.maximum(
        ramp(scatter, *_RIGID), ramp(jitter[..., 0], config.noise_floor / 2, config.noise_floor)
    )
    floor, has_travel = find_floor(sample, tree), travels(sample, tree)
    measured = clips.sum(bones_seen) > 0
    return Tracker(
        axes=axes,
        jitter=jnp.sqrt(jitter**2 + config.noise_floor**2),
        bone_lengths=complete_lengths(usual_bones, bone_spread, measured, setup.skeleton),
        bone_spread=bone_spread,
        limbs=prior.LimbStatistics(usual, scatter, depth_axis, flattening),
        # Motion capture needs no help from a floor, and might be harmed by a wrong one.
        floor=floor._replace(certainty=floor.certainty * has_travel * has_slow_error),
        has_slow_error=has_slow_error,
        is_noisy=is_noisy,
        is_kinect_v2=kinect.kinect_v2_likeness(off_spine[..., 0]) * is_noisy,
        has_travel=has_travel,
    )


def _depth_axis(
    jitter: Float[Array, "*clips 3"], trunk: Float[Array, "*clips 3"]
) -> Float[Array, "*clips 3"]:
    """A single camera is noisiest along its line of sight."""
    clarity = ramp(jitter[..., 2] / jitter[..., 1], *_ANISOTROPY)
    clarity *= 1 - ramp(abs(unit(trunk)[..., 2]), *_OVERHEAD)
    return clarity[..., None] * np.eye(3, dtype=np.float32)[2]
