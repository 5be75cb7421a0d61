import numpy as np
import pytest

import bioskel
from bioskel import InputError
from bioskel.datasets import Clips, list_dataset
from bioskel.datasets.holdout import hold_out
from tests.support import take

LABELS = "file,label,subject,split\na b.npy,wave,1,train\nsub/é.npy,NA,2,test\nc.npy,wave,1,\n"


def listed(folder, text):
    for name in ("a b.npy", "sub/é.npy", "c.npy", "stray.npy"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    (folder / "labels.csv").write_bytes(text.encode())
    return list_dataset("folder", folder)


@pytest.mark.parametrize(
    "text",
    [
        LABELS,
        LABELS.replace("c.npy,wave", "c.npy,ｗａｖｅ"),
        "\ufeff" + LABELS.replace(",", ";").replace("\n", "\r\n"),
        "My study\n\n" + LABELS.replace(",", "\t").replace("\n", "\n\n"),
        LABELS.replace("file,label", " File , LABEL").replace("test", "Test") + ",,,\n",
        LABELS.replace("file,label,subject,split", "Filename,Class,Subject ID,set"),
        LABELS.replace("sub/é", "sub\\e\u0301").replace("c.npy,wave", "C.NPY, Wave "),
    ],
)
def test_labels_as_people_save_them(text, tmp_path):
    listing = listed(tmp_path, text)
    rows = [(e.path.relative_to(tmp_path).as_posix(), e.label, e.split) for e in listing.examples]
    assert rows == [
        ("a b.npy", "wave", "train"),
        ("sub/é.npy", "NA", "test"),
        ("c.npy", "wave", "train"),
    ]
    assert listing.dropped == ["stray.npy: not in labels.csv"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LABELS.replace("label", "kind"), "no header"),
        (LABELS.replace("test", "later"), "line 3: split is 'later'"),
        (LABELS.replace(",NA,", ",,"), "line 3 lacks"),
        (LABELS + "c.npy,bow,3,test\n", "line 5 lists c.npy a second time"),
    ],
)
def test_bad_labels_name_the_line(text, cause, tmp_path):
    with pytest.raises(InputError, match=f"labels.csv: {cause}"):
        listed(tmp_path, text)


def test_held_out_clips_are_whole_subjects_from_the_training_side(tmp_path):
    rows = [f"{s}{c}.npy,{c},{s},{'test' if s > 7 else 'train'}" for s in range(10) for c in "ab"]
    examples = hold_out(
        listed(tmp_path, "\n".join(["file,label,subject,split", *rows])).examples, "val"
    )
    sides = {
        side: {e.group for e in examples if e.split == side} for side in ("train", "val", "test")
    }
    assert sides["test"] == {"8", "9"} and len(sides["val"]) == 2 and len(sides["train"]) == 6


def table(*rows):
    return "\n".join(["file,label,participant", *(f"{k}.npy,{row}" for k, row in enumerate(rows))])


@pytest.mark.parametrize("loner", range(5))
def test_subjects_never_cross_though_one_alone_performs_a_class(loner, tmp_path):
    rows = [f"{label},{subject}" for subject in range(5) for label in ("1", "1.0", "2")]
    examples = listed(tmp_path, table(*rows, f"rare,{loner}")).examples
    train, test = ({e.group for e in examples if e.split == side} for side in ("train", "test"))
    assert len(test) == 1 and not train & test and str(loner) in train
    assert len({e.label for e in examples}) == 3


def test_subjects_that_must_cross_are_refused_unless_the_protocol_mixes_them(tmp_path):
    with pytest.raises(InputError, match="no subject can be held out"):
        listed(tmp_path, table("a,1", "a,1", "b,2", "b,2"))
    for side in ("test", "val"):
        with pytest.raises(
            InputError, match=f"subject 1, .* both train and {side}.*mixed-subjects"
        ):
            listed(tmp_path, LABELS + f"d.npy,wave,S01,{side}\n")
    listing = list_dataset("folder", tmp_path, "mixed-subjects")
    assert [e.split for e in listing.examples] == ["train", "test", "train", "val"]
    assert listing.unused_columns == ["subject"]


def test_validation_never_splits_the_only_training_subject(tmp_path):
    with pytest.raises(InputError, match="only 1 is left to train on"):
        hold_out(listed(tmp_path, LABELS).examples, "val")


PEOPLE = ("anna", "ben", "carl", "dora", "emil", "fay")
CLIPS = [(who, label, trial) for who in range(6) for label in ("bow", "wave") for trial in (1, 2)]


def study(header, cells):
    """`cells` gives the end of a clip's row from its person and its place among their rows."""
    rows = (f"{k}.npy,{label},{cells(who, k % 4)}" for k, (who, label, _) in enumerate(CLIPS))
    return "\n".join([f"file,label,{header}", *rows])


def assert_people_stay_apart(examples):
    """The examples are in the order of CLIPS."""
    sides = {(who, e.split) for (who, *_), e in zip(CLIPS, hold_out(examples, "val"), strict=True)}
    assert len(sides) == len(PEOPLE) and {side for _, side in sides} == {"train", "val", "test"}


@pytest.mark.parametrize(
    "heading",
    [
        "Subject No",
        "pid",
        "Volunteer #",
        "N° sujet",
        "Probanden-ID",
        "被験者",
        "ID",
        "koehenkilö",
        "",
    ],
)
def test_subjects_under_any_heading(heading, tmp_path):
    listing = listed(
        tmp_path, study(f"Trial,{heading},Subject age", lambda w, k: f"{k},{w},{w // 2}")
    )
    assert_people_stay_apart(listing.examples)
    assert listing.unused_columns == ["Trial", "Subject age"]


@pytest.mark.parametrize(
    "cells",
    [
        lambda who, row: "" if row else f"s{who}",
        lambda who, row: "" if row % 2 else PEOPLE[who],
        lambda who, row: "〃" if row else who,
        lambda who, row: (f"S0{who}", f"s{who}", f"{who}.0", f"Subject-{who}")[row],
        lambda who, row: (f"{PEOPLE[who]} Müller", f" {PEOPLE[who].upper()}_MULLER")[row % 2],
        lambda who, row: f"{'PC'[who % 2]}{who // 2}",
    ],
)
@pytest.mark.parametrize("heading", ["subject", "kohde"])
def test_subjects_as_people_write_them(heading, cells, tmp_path):
    examples = listed(tmp_path, study(heading, cells)).examples
    assert_people_stay_apart(examples)
    assert len({example.group for example in examples}) == len(PEOPLE)


@pytest.mark.parametrize("heading", ["split", "phase"])
def test_a_split_on_a_subjects_first_row_holds_for_the_rest(heading, tmp_path):
    text = study(f"subject,{heading}", lambda w, k: "," if k else f"{w},{'train' if w else 'test'}")
    assert [e.split for e in listed(tmp_path, text).examples] == ["test"] * 4 + ["train"] * 20


@pytest.mark.parametrize(
    ("header", "cells", "cause"),
    [
        ("subject", lambda w, k: "" if (w, k) == (1, 0) else w, "line 6 names no subject"),
        ("subject", lambda w, k: w if k == 3 else "", "line 2 names no subject"),
        ("subject", lambda w, k: "" if k or w > 2 else w, "line 3 names no subject"),
        ("subject", lambda w, k: "n/a" if w == 5 else w, "line 22 names no subject"),
        ("kohde", lambda w, k: "" if (w, k) == (1, 0) else w, "but 4.npy has none"),
        (
            "kohde,otto",
            lambda w, k: f"{w},{k}",
            "'kohde' .* or the column 'otto' .* headed subject",
        ),
        ("light", lambda w, k: k % 2, "may be in the column 'light'"),
        ("kohde,split", lambda w, k: f"{w},{'train' if k else 'test'}", "both test and train"),
    ],
)
def test_doubtful_subjects_stop_with_the_fix(header, cells, cause, tmp_path):
    with pytest.raises(InputError, match=f"labels.csv: .*{cause}"):
        listed(tmp_path, study(header, cells))
    assert list_dataset("folder", tmp_path, "mixed-subjects").examples


def named(folder, pattern):
    paths = [
        folder / pattern.format(n=who, name=PEOPLE[who], label=label, take=trial)
        for who, label, trial in CLIPS
    ]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    examples = {example.path: example for example in list_dataset("folder", folder).examples}
    return [examples[path] for path in paths]


@pytest.mark.parametrize(
    "pattern",
    [
        "{label}/s0{n}_t{take}.npy",
        "{label}/{label}Subject{n}_s{take}.npy",
        "{label}/S00{take}C001P00{n}R001A001.npy",
        "sub-0{n}/{label}/{take}.npy",
        "{label}/{name}/{take}.npy",
        "{label}/{n}/day{take}/a.npy",
        "{label}/{name}_{label}_take{take}.npy",
        "{label}/{name}{take}.npy",
        "{label}/HC0{n}_{take}.npy",
    ],
)
def test_subjects_in_the_names_alone(pattern, tmp_path):
    examples = named(tmp_path, pattern)
    assert_people_stay_apart(examples)
    assert [example.label for example in examples] == [label for _, label, _ in CLIPS]


def test_names_that_show_no_subject_or_two(tmp_path):
    for k, pattern in enumerate(["{label}/{label}_{n}{take}.npy", "{label}/take{n}_cam{take}.npy"]):
        assert {example.group for example in named(tmp_path / str(k), pattern)} == {None}
    with pytest.raises(InputError, match="may be in the names, as s1 .* or the names, as p0"):
        named(tmp_path / "two", "{label}/s{take}_p{n}.npy")


def test_subjects_of_arrays_in_memory():
    clips, labels = np.zeros((24, 1, 25, 3)), [label for _, label, _ in CLIPS]
    subjects = [(who, float(who), f"0{who}", who)[k % 4] for k, (who, *_) in enumerate(CLIPS)]
    assert_people_stay_apart(list_dataset("arrays", Clips(clips, labels, subjects)).examples)
    with pytest.raises(InputError, match="Clips: clip 23 names no subject"):
        list_dataset("arrays", Clips(clips, labels, [*subjects[:-1], np.nan]))
    with pytest.raises(InputError, match="Clips: subject 0, .* both train and test"):
        list_dataset("arrays", Clips(clips, labels, subjects, ["train", "test"] * 12))


def test_a_recording_read_another_way_is_other_content():
    ways = [
        bioskel.read(take(frames=4), **way) for way in ({}, {"up": "z"}, {"handedness": "left"})
    ]
    assert len({e.content for e in list_dataset("arrays", Clips(ways, [1] * 3)).examples}) == 3


def test_a_set_that_is_a_count_is_no_split(tmp_path):
    text = "file,label,set\n" + "".join(f"{k}.npy,{k % 2},{k}\n" for k in range(10))
    assert listed(tmp_path, text).is_cut


@pytest.mark.parametrize("order", ["{split}/{label}", "{label}/{split}"])
def test_train_and_test_folders_are_splits(order, tmp_path):
    for split, label in (("Train", "wave"), ("Train", "bow"), ("test", "wave"), ("val", "bow")):
        (home := tmp_path / order.format(split=split, label=label)).mkdir(parents=True)
        (home / "a.npy").touch()
    found = {(e.split, e.label) for e in list_dataset("folder", tmp_path).examples}
    assert found == {("train", "wave"), ("train", "bow"), ("test", "wave"), ("val", "bow")}


@pytest.mark.parametrize(
    ("name", "protocol", "splits"),
    [
        ("ntu60", "cross-subject", ["train", "test"]),
        ("ntu60", "cross-view", ["test", "train"]),
        ("ntu120", "cross-subject", ["train", "test", "train"]),
        ("ntu120", "cross-setup", ["test", "train", "test"]),
    ],
)
def test_ntu_protocols_and_skip_list(name, protocol, splits, tmp_path):
    for stem in (
        "S001C001P001R001A001",
        "S002C002P003R001A060",
        "S003C001P001R001A002",
        "S019C003P103R001A061",
    ):
        (tmp_path / f"{stem}.skeleton").touch()
    (tmp_path / "samples_with_missing_skeletons.txt").write_text(
        "Skip these:\nS003C001P001R001A002\n"
    )
    listing = list_dataset(name, tmp_path, protocol)
    assert [example.split for example in listing.examples] == splits
    assert listing.dropped == ["S003C001P001R001A002.skeleton: on the skip list"]
