"""One small run with the default augmentation, on simulated classes that differ in one way each."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bioskel
from bioskel.recognition.run_folder import load_run
from bioskel.simulation import as_kinect25, film, pose_angles
from tests.support import stroll, take

SMALL = {
    "streams": ["coordinates", "jedm-raw"],
    "width": 32,
    "blocks": 1,
    "frames": 16,
    "batch": 16,
}


def raised(side, seed):
    rng = np.random.default_rng(seed)
    course = rng.uniform(90, 130) * np.sin(np.linspace(0, np.pi, 48)) ** 2
    return film(pose_angles({f"shoulder_elevation_{side}": course}, 48), rng.uniform(-1, 1))


def pair(speed, seed):
    """They face each other and swing their legs alike, but only come closer at some `speed`."""
    one = stroll(48 + seed % 8)[-48:]
    one -= one[:, :1] * [1, 0, 1]
    gap = np.random.default_rng(seed).uniform(1.2, 1.6) - speed * np.linspace(0, 1.6, 48)
    one[..., 2] += gap[:, None]
    return np.stack([one, one * [-1, 1, -1]]) + [0, 0, 4]


CLASSES = {
    "left": lambda seed: raised("left", seed)[None],
    "right": lambda seed: raised("right", seed)[None],
    "slow": lambda seed: take("squat", seed, 80 + seed % 5 * 5)[None],
    "fast": lambda seed: take("squat", seed, 32 + seed % 5 * 2)[None],
    "meet": lambda seed: pair(0.5, seed),
    "stay": lambda seed: pair(0.0, seed),
}


def clip(name, seed, noise=0.005):
    bodies = np.stack([as_kinect25(body) for body in CLASSES[name](seed)])
    return bodies + np.random.default_rng(seed).normal(0, noise, bodies.shape)


def clips(names, takes):
    made = [(name, seed) for name in names for seed in takes]
    return bioskel.Clips([clip(*each) for each in made], *zip(*made))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    bioskel.train(clips(CLASSES, range(12)), folder, fewest_steps=700, **SMALL)
    return folder


@pytest.mark.parametrize("name", CLASSES)
def test_side_pace_and_approach_are_told_apart(run, name):
    for prediction in bioskel.predict(run, clip(name, 101), clip(name, 102, noise=0)):
        assert prediction.label == name and prediction.confidence > 0.6
        assert not prediction.unlike_any_class


def test_a_movement_of_no_class_is_said_to_be_unlike_them(run):
    for prediction in bioskel.predict(run, *(as_kinect25(take(name)) for name in ("kick", "bow"))):
        assert prediction.unlike_any_class and "unlike any class" in next(prediction.lines())


def test_each_clips_scores_and_embedding_are_saved(run):
    table, arrays = pd.read_csv(run / "scores.csv"), np.load(run / "scores.npz")
    assert len(table) == 18 and (table[sorted(CLASSES)].idxmax(axis=1) == table["predicted"]).all()
    np.testing.assert_allclose(table[sorted(CLASSES)], arrays["scores_fused"], atol=1e-4)
    number = int(arrays["clips"][0].strip("clips[]"))
    embedding = bioskel.embed(run, clip("left", number))
    np.testing.assert_allclose(embedding[0], arrays["embeddings"][0], atol=1e-3)


def test_new_arrays_are_scored_whole(run):
    assert bioskel.evaluate(run, clips(["left", "slow"], [50, 51])).metrics.clips == 4
    with pytest.raises(bioskel.InputError, match="arrays in memory"):
        bioskel.evaluate(run)


def test_fine_tuning_starts_from_the_runs_features(run, tmp_path):
    new = [(name, seed) for name in ("wave", "kick") for seed in range(4)]
    data = bioskel.Clips([as_kinect25(take(*each)) for each in new], [name for name, _ in new])
    bioskel.train(data, tmp_path, start_from=run, epochs=1, rate=1e-9)
    before, after = (load_run(x).recogniser(x, {}).model.networks for x in (run, tmp_path))
    for name in SMALL["streams"]:
        np.testing.assert_allclose(
            after[name].stem.kernel[...], before[name].stem.kernel[...], atol=1e-6
        )
    assert set(bioskel.predict(tmp_path, data.clips[0])[0].scores) == {"wave", "kick"}
    with pytest.raises(bioskel.InputError, match="--width: is fixed"):
        bioskel.train(data, tmp_path / "wider", start_from=run, width=64)


WITHOUT_BIOSKEL = """
import sys
sys.modules.update(dict.fromkeys(["bioskel", "kinematics", "encoders", "networks", "flax"]))
import jax, numpy as np
model = jax.export.deserialize(bytearray(open("model.jax", "rb").read()))
file = np.load("recovered.npz")
names = "positions", "angles", "root_rotation", "bone_lengths", "hand_states"
result = model.call(np.load("joints.npy"), 30.0, file["up"], {n: file[n][0] for n in names})
np.savez("result.npz", **result["scores"])
"""


def test_an_exported_model_scores_alike_without_bioskel(run, command, tmp_path):
    assert "--layout" in command("export", run, "--out", tmp_path / "model.jax")[2][0]
    assert command("export", run, "--out", tmp_path / "model.jax", "--layout", "kinect25")[0] == 0
    np.save(tmp_path / "joints.npy", joints := clip("fast", 7)[0])
    bioskel.save(bioskel.recover(joints), tmp_path / "recovered.npz")
    subprocess.run([sys.executable, "-c", WITHOUT_BIOSKEL], cwd=tmp_path, check=True)
    exported = {name: float(score) for name, score in np.load(tmp_path / "result.npz").items()}
    assert exported == pytest.approx(bioskel.predict(run, joints)[0].scores, abs=1e-3)
