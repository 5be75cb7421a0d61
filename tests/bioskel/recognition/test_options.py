from dataclasses import fields

import numpy as np
import pytest

import bioskel
from bioskel.datasets import list_dataset
from bioskel.options import TrainOptions
from bioskel.recognition.presets import PRESETS, choose_settings
from encoders.augmentation import Augmentation
from tests.support import take

PLUGIN = """
from flax import nnx
def heights(clip): return clip.positions[..., 2]
def flat(clip): return clip.positions[..., 2].T
def jedm(clip): return flat(clip)
class Same(nnx.Module):
    def __init__(self, shape, rngs): pass
    def __call__(self, images): return images
"""


def settings(**changes):
    return choose_settings(TrainOptions("folder", "data", "out", **changes))


def test_every_setting_is_an_option():
    kinds = (*PRESETS.values(), Augmentation)
    names = {each.name for kind in kinds for each in fields(kind)}
    assert names - {each.name for each in fields(TrainOptions)} == {
        "augmentation",
        "feature_version",
    }
    chosen = settings(rate=0.01, pooling=False, turn=0.0)
    assert (chosen.rate, chosen.pooling, chosen.augmentation.turn) == (0.01, False, 0.0)


@pytest.mark.parametrize(
    "bad",
    [
        {"rate": 0.0},
        {"frames": 18},
        {"dropout": 1.0},
        {"mirror": 2},
        {"seeds": [1, 1]},
        {"preset": "paper", "width": 8},
        {"preset": "chao", "turn": 1},
        {"network": "Mine", "blocks": 2},
    ],
)
def test_a_bad_option_is_named(bad):
    with pytest.raises(bioskel.InputError, match=f"--{[*bad][-1]}"):
        settings(**bad)


def test_a_switch_can_be_turned_off_by_a_flag(command):
    flags = "--dataset", "folder", "--data", "x", "--out", "y", "--preset", "chao", "--no-context"
    assert command("train", *flags)[2] == ["error: --context: does not apply to --preset chao"]


def test_only_the_paper_preset_averages_people():
    assert (settings().people, settings(preset="paper").people) == ("apart", "average")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"streams": ["jedn"]}, "jedn is none of .*jedm.*--plugins"),
        ({"streams": [lambda clip: clip]}, "a name of its own"),
        ({"streams": ["jedm"]}, "a name of its own"),
        ({"streams": ["heights"]}, r"gives shape \(16, 21\)"),
        ({"streams": ["flat"], "network": "Same"}, r"expected \(2, features\)"),
        ({"plugins": ["gone.py"]}, "no such Python file"),
    ],
)
def test_a_plugins_fault_is_named_before_any_recovery(options, cause, tmp_path):
    (plugin := tmp_path / "mine.py").write_text(PLUGIN)
    data = bioskel.Clips(np.zeros((4, 9, 25, 3)), list("aabb"))
    with pytest.raises(bioskel.InputError, match=cause):
        bioskel.train(data, tmp_path / "run", **{"plugins": [plugin]} | options)


def test_arrays_in_memory_keep_their_subjects_whole():
    clips = bioskel.Clips([take()] * 10, [0.0, 1.0] * 5, subjects=np.arange(10) // 2)
    held = [each for each in list_dataset("arrays", clips).examples if each.split == "test"]
    assert [each.label for each in held] == ["0", "1"] and held[0].group == held[1].group
    with pytest.raises(bioskel.InputError, match="10 clips, but 1 labels"):
        list_dataset("arrays", bioskel.Clips(clips.clips, ["a"]))
