import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bioskel
from bioskel.datasets import Example, Listing, list_dataset
from bioskel.datasets.folds import Fold, hold_out_fold
from bioskel.io.finding import files_below
from tests.support import write_classes

TINY = {"epochs": 10, "batch": 4, "streams": ["jedm"], "width": 32, "blocks": 1}
# Each person is of one class, as in a study of patients.
STUDY = [
    Example(Path(f"{who}-{take}.npy"), "ill" if who < 3 else "well", "train", f"p{who}")
    for who in range(9)
    for take in range(2)
]


def held(examples, count, side="test"):
    cuts = [hold_out_fold(Listing(examples), Fold(k + 1, count), side) for k in range(count)]
    return [[each for each in cut.examples if each.split == side] for cut in cuts]


@pytest.mark.parametrize("subjects", [True, False])
def test_each_clip_is_held_out_once_and_each_fold_has_each_class(subjects):
    folds = held(STUDY if subjects else [replace(each, group=None) for each in STUDY], 3)
    assert sorted(e.path for fold in folds for e in fold) == sorted(e.path for e in STUDY)
    assert [sorted(e.label for e in fold) for fold in folds] == [["ill"] * 2 + ["well"] * 4] * 3
    assert not subjects or [len({e.group for e in fold}) for fold in folds] == [3] * 3


def test_validation_folds_leave_the_test_clips_out():
    examples = [replace(e, split="test") if e.group == "p8" else e for e in STUDY]
    assert {e.group for fold in held(examples, 4, "val") for e in fold} == {
        f"p{who}" for who in range(8)
    }


def test_folds_are_by_subject_where_the_test_side_is_a_camera(tmp_path):
    for name in (f"a01_s0{who}_e00_v0{view}.json" for who in (1, 2) for view in (1, 2, 3)):
        (tmp_path / name).touch()
    folds = held(list_dataset("nw-ucla", tmp_path).examples, 2)
    assert sorted([each.name[4:7] for each in fold] for fold in folds) == [["s01"] * 3, ["s02"] * 3]


def test_the_datas_own_folds_are_used_unless_a_subject_is_in_two():
    marked = [replace(each, fold="10" if each.group == "p4" else "9") for each in STUDY]
    assert [each.group for each in held(marked, 2)[1]] == ["p4", "p4"]
    merged_cells = [replace(each, fold="") if k % 2 else each for k, each in enumerate(marked)]
    assert [each.group for each in held(merged_cells, 2)[1]] == ["p4", "p4"]
    assert "has 2 folds" in hold_out_fold(Listing(marked), Fold(1, 3), "test").notes[0]
    for mistake in ("10", "n/a"):
        with pytest.raises(bioskel.InputError, match="subject p0 in two folds"):
            held([replace(marked[0], fold=mistake), *marked[1:]], 2)
    with pytest.raises(bioskel.InputError, match="is empty for 0-1.npy"):
        held(merged_cells[1:], 2)
    with pytest.raises(bioskel.InputError, match="--folds 10: there are only 9 subjects"):
        held(marked, 10)


def test_folds_and_seeds_are_trained_summarised_and_scored_again(tmp_path):
    data, out = write_classes(tmp_path / "data"), tmp_path / "run"
    rows = [f"{c}{k}.npy,{c},s{k},{1 + (k > 1)}" for k in range(5) for c in ("wave", "squat")]
    (data / "labels.csv").write_text("\n".join(["file,label,subject,Fold", *rows]))
    summary = bioskel.train(data, out, folds=2, seeds=[0, 1], **TINY)
    assert [[run.clips for run in fold.runs] for fold in summary.runs] == [[4, 4], [6, 6]]
    means = [np.mean([run.accuracy["fused"] for run in fold.runs]) for fold in summary.runs]
    stored = json.loads((out / "summary.json").read_text())
    assert stored["accuracy"]["fused"] == pytest.approx(np.mean(means), abs=0.02)
    assert stored["spread"]["fused"] == pytest.approx(np.std(means, ddof=1), abs=0.02)
    again, first = bioskel.evaluate(out / "fold-2" / "seed-1").metrics, summary.runs[1].runs[1]
    assert again == replace(first, split_notes=[])
    assert "not used" not in str(first.split_notes) and not list(files_below(out))
    with pytest.raises(bioskel.InputError, match="name one of its runs.*fold-1"):
        bioskel.evaluate(out)
    for other in ({"folds": 3, "seeds": [0, 1]}, {"seeds": [0, 1]}, {"folds": 2}, {}):
        with pytest.raises(bioskel.InputError, match="choose another --out"):
            bioskel.train(data, out, **other, **TINY)
    with pytest.raises(bioskel.InputError, match="--folds 1: must be 2 or more"):
        bioskel.train(data, tmp_path / "one", folds=1)
