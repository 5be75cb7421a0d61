"""Padded batches give each clip what it gets alone, plainly and under JAX's transformations."""

import jax
import numpy as np
import pytest

import bioskel
from kinematics import (
    Observation,
    RecoveryConfig,
    estimate_bone_lengths,
    forward_kinematics,
    recover,
)
from tests.support import drifting, error_mm, observe, spoiled, stroll, take

CLIPS = [drifting(stroll(90)), spoiled("kick", frames=60), take()[:1], spoiled("wave")]
COUNTS = np.array([len(clip) for clip in CLIPS])
TIMES = np.arange(90) / 30


def padded(clips, fill, frames=90):
    batch = np.full((len(clips), frames, *clips[0].shape[1:]), fill, np.float32)
    for row, clip in zip(batch, clips):
        row[: len(clip)] = clip
    return batch


def assert_each_as_alone(motion, observations):
    for k, alone in enumerate(map(recover, observations)):
        own, count = jax.tree.map(lambda x, k=k: np.asarray(x[k]), motion), len(alone.present)
        assert error_mm(own.positions[:count], alone.positions).max() < 1
        np.testing.assert_array_equal(own.valid[:count], alone.valid)
        assert not own.present[count:].any() and not own.valid[count:].any()
        assert np.isfinite(own.positions).all()


@pytest.mark.parametrize("fill", [0, np.nan, np.inf, 7.0])
def test_padding_may_hold_anything(fill):
    times = padded([TIMES[:count] for count in COUNTS], fill)
    motion = recover(Observation(padded(CLIPS, fill), times), frame_counts=COUNTS)
    assert_each_as_alone(motion, map(observe, CLIPS))


def test_zero_padding_needs_no_counts_and_batches_may_have_any_axes():
    motion = recover(Observation(padded(CLIPS, 0).reshape(2, 2, 90, 23, 3), TIMES))
    assert motion.present.sum(-1).ravel().tolist() == COUNTS.tolist()
    placed = forward_kinematics(motion.pose, motion.bone_lengths[:, :, None])
    assert error_mm(np.asarray(placed), motion.positions).max() < 0.01


def test_vmap_gives_each_clip_what_it_gets_alone(quick_to_compile):
    def one(positions, count):
        return recover(Observation(positions, TIMES), frame_counts=count)

    motion = jax.jit(jax.vmap(one))(padded(CLIPS, np.nan), COUNTS)
    jax.config.update("jax_disable_most_optimizations", False)
    assert_each_as_alone(motion, map(observe, CLIPS))


@pytest.mark.slow
def test_real_kinect_clips_under_jit_equal_each_alone(real_data):
    paths = sorted((real_data("kinect-vicon") / "input").iterdir())[::12]
    clips = [bioskel.read(path).observations()[0] for path in paths]
    counts = np.array([len(clip.times) for clip in clips])
    *arrays, kinds = zip(*clips)
    batch = Observation(*(padded(x, 0, counts.max()) for x in arrays), np.array(kinds))
    assert_each_as_alone(jax.jit(recover)(batch, frame_counts=counts), clips)


def test_a_new_length_or_constant_compiles_nothing(caplog):
    recover(observe(take()))
    clip = stroll(701)
    with jax.log_compiles():
        recover(observe(clip), config=RecoveryConfig(braking=0.9))
        estimate_bone_lengths(clip[:33])
    assert "Compiling" not in caplog.text


@pytest.mark.parametrize(
    ("changes", "counts", "message"),
    [
        ({"positions": np.zeros((4, 90, 25, 3))}, None, r"shape \(4, 90, 25, 3\); expected"),
        ({"times": TIMES[1:]}, None, r"times have shape \(89,\); expected \(4, 90\)"),
        ({"confidence": np.ones((90, 22))}, None, r"confidence has shape \(90, 22\)"),
        ({}, COUNTS[1:], r"frame counts have shape \(3,\); expected \(4,\)"),
        ({}, COUNTS + 1, "frame counts must be from 0 to the batch's 90"),
        ({"times": TIMES[::-1]}, COUNTS, "times must increase"),
    ],
)
def test_a_wrong_shape_is_named(changes, counts, message):
    with pytest.raises(ValueError, match=message):
        recover(Observation(padded(CLIPS, 0), TIMES)._replace(**changes), frame_counts=counts)
