from dataclasses import replace

import jax
import numpy as np
import pytest

from bioskel.recognition import batches, epochs
from bioskel.recognition.batches import TrainingBatches
from bioskel.recognition.presets import PRESETS
from encoders.augmentation import Augmentation
from encoders.clip import COLUMN_COUNT, resample, unpack
from kinematics import Joint
from tests.support import training_data

SIZES = [(1, 1), (1, 7), (2, 12), (1, 40), (1, 9), (2, 5), (1, 3)]
LABELS = [0, 1, 0, 0, 1, 0, 2]
TABLES = [
    np.random.default_rng(k).uniform(0.5, 1, (*size, COLUMN_COUNT)).astype(np.float32)
    for k, size in enumerate(SIZES)
]


def source(seed=0, **changes):
    settings = replace(PRESETS["fast"], batch=4, frames=8, **changes)
    return TrainingBatches(training_data(TABLES, LABELS), settings, seed, 2)


def drawn(own, calls, length):
    """Each step's clips and labels."""
    draw = jax.jit(own.draw)
    for call, (pool, places, labels) in zip(calls, own.stream(calls, length)):
        for k, step in enumerate(call):
            chosen = jax.tree.map(lambda x, k=k: x[k], places)
            yield jax.device_get(draw(pool, chosen, jax.random.key(step))), labels[k]


def clip_numbers(place):
    return np.array([SIZES.index(size) for size in zip(place.bodies.flat, place.frames.flat)])


def test_a_streamed_set_trains_as_one_that_fits(monkeypatch):
    whole = list(drawn(source(), [range(3), range(3, 6)], 3))
    monkeypatch.setattr(batches, "_rows_that_fit", lambda: 0)
    calls = [range(k, k + 1) for k in range(6)]
    assert len(next(source().stream(calls, 1)).source) <= sum(map(np.prod, SIZES))
    jax.tree.map(np.testing.assert_array_equal, list(drawn(source(), calls, 1)), whole)


def test_long_clips_are_streamed_in_shorter_calls(monkeypatch):
    def call_length(frames):
        tables = [np.broadcast_to(np.float32(0), (1, frames, COLUMN_COUNT))] * 5000
        return TrainingBatches(training_data(tables), PRESETS["fast"], 0, 1).call_length(25)

    monkeypatch.setattr(batches, "_rows_that_fit", lambda: 1 << 20)
    assert [call_length(frames) for frames in (100, 1024, 100_000)] == [25, 4, 1]


def test_an_epoch_has_each_clip_once_and_limbs_come_from_a_lone_classmate():
    [(_, places, labels)] = source().stream([range(70)], 70)
    own, donors = map(clip_numbers, places)
    assert (np.sort(own.reshape(-1, 7)) == np.arange(7)).all()
    np.testing.assert_array_equal(labels.ravel(), np.take(LABELS, own))
    expected = [{0, 3}, {1, 4}, {2}, {0, 3}, {1, 4}, {5}, {6}]
    assert [set(donors[own == k]) for k in range(7)] == expected
    [other_seed] = source(1).stream([range(70)], 70)
    assert (clip_numbers(other_seed.samples[0]) != own).any()


@pytest.mark.parametrize("limb_swap", [0.0, 1.0])
def test_the_device_samples_a_clip_as_scoring_does(limb_swap):
    own = source(augmentation=Augmentation(limb_swap=limb_swap))
    [(_, places, _)] = own.stream([range(2)], 2)
    clips = jax.tree.map(lambda *x: np.concatenate(x), *(x for x, _ in drawn(own, [range(2)], 2)))
    for k, pair in enumerate(zip(*map(clip_numbers, places))):
        plain, donor = (unpack(resample(TABLES[n], np.linspace(0, 1, 8), 2)) for n in pair)
        for joint, giver in ((Joint.NECK, plain), (Joint.KNEE_LEFT, donor if limb_swap else plain)):
            np.testing.assert_allclose(
                clips.angles[k, ..., joint, :], giver.angles[..., joint, :], 1e-4
            )
        np.testing.assert_array_equal(clips.present[k], plain.present)
        np.testing.assert_allclose(clips.step[k], plain.step, 1e-4)
        if not limb_swap:
            np.testing.assert_allclose(clips.raw_positions[k], plain.raw_positions, 1e-4)


def test_training_is_longer_for_more_clips_but_makes_fewer_passes():
    clips = np.array([30, 100, 1000, 10_000, 100_000])
    steps = np.array([PRESETS["fast"].steps(count) for count in clips])
    assert (np.diff(steps) > 0).all() and (np.diff(steps / clips) < 0).all()
    assert replace(PRESETS["fast"], fewest_steps=700).steps(100) == 700


def test_a_long_runs_curves_are_means_and_keep_each_validation():
    losses, accuracy = np.arange(2500.0)[:, None], np.full(2500, np.nan)
    accuracy[[999, 2499]] = 50, 75
    whole, so_far, none = (epochs._curves(["a"], losses, accuracy, 1, k) for k in (2500, 1000, 0))
    assert whole["a loss"][[0, -1]].tolist() == [1, 2499] and whole["epoch"][-1] == 2500
    assert [x for x in whole["validation accuracy"] if x == x] == [50, 75]
    np.testing.assert_array_equal(so_far["a loss"], whole["a loss"][:333])
    assert not len(none["epoch"])
