"""What a whole recording says about the person and the tracker, read off the recording itself."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from kinematics.model.rotations import dot, length, unit
from kinematics.recovery import kinect, prior
from kinematics.recovery.bones import complete_lengths, observed_lengths
from kinematics.recovery.floor import Floor, find_floor, hips_place
from kinematics.recovery.kinds import TrackerKind
from kinematics.recovery.noise import Jitter, Sample, pooled_jitter, third_differences
from kinematics.recovery.setup import Setup
from kinematics.runtime.xla import ramp, stored
from kinematics.temporal.timeline import FRAME_SECONDS

# The ratio of the two largest jitters from which the camera's axis begins to show, and shows fully.
_ANISOTROPY = (1.25, 1.6)
# Cosines with the trunk, from which that axis is taken for bobbing and not for a camera overhead.
_OVERHEAD = (0.6, 0.8)
# At longer steps than these, third differences begin to show movement, and show little else.
_SPARSE_STEPS = (0.045, 0.06)
# Limbs whose lengths scatter by less than these metres are rigid, or nearly so.
_RIGID = (0.0005, 0.002)
# The share of the variance of limbs' change in length that is put down to jitter.
_JITTER_SHARE = 0.8
# Only a tracker with one ordinary camera holds the hips within these metres of its origin.
_AT_ORIGIN = 0.1


class Tracker(NamedTuple):
    """Metres. Each `is` or `has` runs from 0 to 1."""

    kind: Int[Any, "..."]
    """A `TrackerKind`, other than `AUTO`."""
    jitter_variance: Float[Any, "..."]
    """Of each coordinate's error that is new in every frame."""
    whiteness: Float[Any, "..."]
    """1 if the jitter is new in every frame, and near 0 if it is smooth."""
    bone_lengths: Float[Any, "... joints"]
    bone_spread: Float[Any, "... joints"]
    """The standard deviation with which each is measured."""
    limbs: prior.LimbStatistics
    floor: Floor
    has_slow_error: Float[Any, "..."]
    """As real trackers do. A simulation has jitter at most."""
    is_noisy: Float[Any, "..."]
    """0 for motion capture, whose bones are rigid and whose every jump is real."""
    has_travel: Float[Any, "..."]
    """0 where the hips are held in one place."""

    def is_a(self, kind: TrackerKind) -> Bool[Any, "..."]:
        return self.kind == int(kind)

    @property
    def is_depth_camera(self) -> Float[Any, "..."]:
        is_named = self.is_a(TrackerKind.DEPTH_CAMERA) | self.is_a(TrackerKind.KINECT_V2)
        return self.has_slow_error * is_named

    @property
    def is_video(self) -> Float[Any, "..."]:
        is_named = self.is_a(TrackerKind.VIDEO) | self.is_a(TrackerKind.MEDIAPIPE)
        return self.has_slow_error * is_named

    @property
    def drift_variance(self) -> Float[Any, "..."]:
        """Of the error that is too slow to show as jitter, but shows in the limbs' lengths."""
        return jnp.maximum(self.limbs.slow_error**2 / 2 - self.jitter_variance, 0.0)


def describe_tracker(
    sample: Sample, named: Int[Array, "blocks 1"], origin: Float[Array, "blocks 1 3"], setup: Setup
) -> Tracker:
    """For each block of the sample, its clip's. `named` is the kind that the user gave, and
    `origin` is where the input has the sample's."""
    config, tree, clips = setup.config, setup.tree, sample.clips
    noise, noise_seen = third_differences(sample, tree)
    bones, bones_seen = observed_lengths(sample.points, sample.seen, tree)
    lines = prior.to_lines(sample.points[..., prior.JOINTS, :])
    lengths, lines_seen = stored(length(lines)), prior.lines_seen(sample.seen[..., prior.JOINTS])
    limbs, limbs_seen = lengths[..., prior.LIMBS], lines_seen[..., prior.LIMBS]
    lag = sample.frames_in(2 * FRAME_SECONDS)
    noise_size, bone_lengths, line_lengths, off_spine, *changes = clips.usual(
        (length(noise), noise_seen),
        (bones, bones_seen),
        (lengths, lines_seen),
        (
            kinect.off_spine_line(sample.points)[..., None],
            sample.seen[..., kinect.SPINE, None].all(-2),
        ),
        *(sample.change(k, limbs, limbs_seen) for k in (lag, jnp.ones_like(lag))),
    )
    usual = line_lengths.centre.clip(0.01)
    jitter = pooled_jitter(noise, noise_seen, noise_size.centre, clips)
    spreads = line_lengths.spread[..., prior.LIMBS], *(x.spread for x in changes)

    # Jitter changes a length from frame to frame as much as it scatters it. Slow error does not.
    count = jnp.maximum((clips.sum(limbs_seen) > 0).sum(-1), 1)
    scatter, change, next_change = ((spread**2).sum(-1) / count for spread in spreads)
    # A short clip hardly tells the two apart, but a depth camera's error is known to be slow.
    of_jitter = _JITTER_SHARE * change * (named != int(TrackerKind.DEPTH_CAMERA))
    slow = jnp.sqrt(jnp.maximum(scatter - of_jitter, 1e-12))
    has_slow_error = ramp(slow, config.least_slow_error, 2 * config.least_slow_error)
    scatter = jnp.sqrt(scatter + 1e-12)

    depth_axis = _depth_axis(jitter, clips.mean(lines, lines_seen[..., None])[..., prior.TRUNK, :])
    flattening = prior.flattening(lines, lines_seen, usual, depth_axis, clips.sum)
    # Between sparse frames, movement passes for jitter; but it leaves the bones' lengths alone.
    variance = jitter.variances.sum(-1) / 3
    excess = 1 - jnp.minimum(scatter * jax.lax.rsqrt(variance), 1)
    real = 1 - ramp(sample.step, *_SPARSE_STEPS) * excess
    least = real * jnp.sqrt(jitter.variances[..., 0])
    is_noisy = jnp.maximum(
        ramp(scatter, *_RIGID), ramp(least, config.noise_floor / 2, config.noise_floor)
    )
    is_noisy *= named != int(TrackerKind.MOTION_CAPTURE)
    has_slow_error *= is_noisy
    floor, (hips, has_travel) = find_floor(sample, usual, tree), hips_place(sample, tree)
    signs = {
        TrackerKind.MOTION_CAPTURE: is_noisy == 0,
        TrackerKind.KINECT_V2: kinect.is_kinect_v2(*off_spine)[..., 0],
        TrackerKind.VIDEO: (has_travel < 0.5) & (length(origin + hips) < _AT_ORIGIN),
    }
    found = jnp.select(list(signs.values()), list(map(int, signs)), int(TrackerKind.UNKNOWN))
    lasting = has_slow_error + 4 / jnp.maximum(clips.sum(sample.seconds > 0), 1)
    measured = clips.sum(bones_seen) > 0
    return Tracker(
        kind=jnp.where(named == int(TrackerKind.AUTO), found, named),
        jitter_variance=real**2 * variance + config.noise_floor**2,
        whiteness=ramp(next_change / (change + 1e-12), 0.5, 0.9),
        bone_lengths=complete_lengths(*bone_lengths, lasting, measured, setup.skeleton),
        bone_spread=bone_lengths.spread,
        limbs=prior.LimbStatistics(usual, scatter, depth_axis, flattening),
        # Motion capture needs no help from a floor, and might be harmed by a wrong one.
        floor=floor._replace(certainty=floor.certainty * has_travel * has_slow_error),
        has_slow_error=has_slow_error,
        is_noisy=is_noisy,
        has_travel=has_travel,
    )


def _depth_axis(jitter: Jitter, trunk: Float[Array, "blocks 1 3"]) -> Float[Array, "blocks 1 3"]:
    """A single camera is noisiest along its line of sight."""
    clarity = ramp(jnp.sqrt(jitter.variances[..., 2] / jitter.variances[..., 1]), *_ANISOTROPY)
    clarity *= 1 - ramp(abs(dot(unit(trunk), jitter.axis)), *_OVERHEAD)
    return clarity[..., None] * jitter.axis
