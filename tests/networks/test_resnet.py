import jax
import numpy as np
import pytest
from flax import nnx
from safetensors.numpy import save_file

from networks import fusion, pretrained, resnet
from networks.resnet import ResNet, TimeResNet
from networks.streams import Streams
from networks.training import Batches, Trainer, sgd


@pytest.mark.parametrize(
    ("depth", "count"),
    [(18, 11_689_512), (34, 21_797_672), (50, 25_557_032), (101, 44_549_160), (152, 60_192_808)],
)
def test_each_depth_has_the_published_number_of_parameters(depth, count):
    model = nnx.eval_shape(lambda: ResNet(depth, 1000, nnx.Rngs(0)))
    assert sum(leaf.size for leaf in jax.tree.leaves(nnx.state(model, nnx.Param))) == count


def test_weights_load_from_a_folder_and_a_wrong_depth_is_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(resnet.DEPTHS, 6, ((1, 1), False))
    model, rng, weights = ResNet(6, 2, nnx.Rngs(0)), np.random.default_rng(0), {}
    for layer, conv, norm in pretrained._layers(model):
        rows, columns, inputs, outputs = layer.conv.kernel.shape
        weights[f"{conv}.weight"] = rng.random((outputs, inputs, rows, columns), np.float32)
        for part in ("weight", "bias", "running_mean", "running_var"):
            weights[f"{norm}.{part}"] = rng.random(outputs, np.float32)
    save_file(weights, tmp_path / "model.safetensors")
    pretrained.load_weights(model, pretrained.fetch_weights(str(tmp_path)))
    assert model.stem.conv.kernel[1, 2, 0, 5] == weights["conv1.weight"][5, 0, 1, 2]
    np.testing.assert_array_equal(
        model.stages[1][0].shortcut.norm.var[...], weights["layer2.0.downsample.1.running_var"]
    )
    with pytest.raises(ValueError, match="not this depth"):
        pretrained.load_weights(model, weights | {"layer1.1.conv1.weight": np.zeros(1)})


@pytest.mark.parametrize("joint", [False, True])
def test_both_kinds_of_stream_learn_in_bfloat16(joint, monkeypatch):
    monkeypatch.setitem(resnet.DEPTHS, 4, ((1,), False))
    rngs, labels = nnx.Rngs(0), np.arange(8) % 2
    images = (
        np.random.default_rng(0).random((8, 6, 8, 1), np.float32) / 2
        + labels[:, None, None, None] / 2
    )
    half = jax.numpy.bfloat16
    networks = {
        "a": ResNet(4, 2, rngs, 16, half),
        "b": TimeResNet(6, 2, rngs, 8, 2, 0.1, 0.1, half),
    }
    model = Streams(networks, rngs if joint else None)
    trainer = Trainer(model, sgd(30, 0.05, 1e-4), lambda _, x, key: {"a": x, "b": x}, seed=0)
    batches = Batches((), images[None], labels[None])
    first, *_, last = (trainer.run(range(step, step + 1), batches)[0] for step in range(30))
    assert trainer.loss_names == ["a", "b"] + ["joint"] * joint
    assert (last < first / 2).all()


def test_steps_give_the_same_however_they_are_cut_into_calls():
    rng = np.random.default_rng(0)
    images, labels = rng.random((6, 4, 3, 8, 1), np.float32), rng.integers(0, 2, (6, 4))

    def losses(calls, length):
        model = Streams({"a": TimeResNet(3, 2, nnx.Rngs(0), 8, 1, noise=0.5)})
        trainer = Trainer(model, sgd(6, 0.1, 0), lambda _, x, key: {"a": x}, seed=1)
        for call in calls:
            padded = np.resize(call, length)
            yield trainer.run(call, Batches((), images[padded], labels[padded]))[: len(call)]

    singly = np.concatenate([*losses([range(k, k + 1) for k in range(6)], 1)])
    np.testing.assert_allclose(np.concatenate([*losses([range(2), range(2, 6)], 5)]), singly, 1e-4)


def test_fusions():
    scores = {"good": np.array([[0.9, 0.1], [0.3, 0.7]]), "bad": np.array([[0.2, 0.8], [0.6, 0.4]])}
    np.testing.assert_allclose(fusion.average(scores), [[0.55, 0.45], [0.45, 0.55]])
    np.testing.assert_allclose(fusion.maximum(scores)[0], np.array([0.9, 0.8]) / 1.7)
    weights = fusion.fit_weights(scores, np.array([0, 1]))
    np.testing.assert_allclose(fusion.average(scores, weights), scores["good"], atol=1e-3)
