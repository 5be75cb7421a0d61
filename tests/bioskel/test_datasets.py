import pytest

from bioskel import InputError
from bioskel.datasets import list_dataset
from bioskel.datasets.holdout import hold_out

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


def test_subjects_that_must_cross_are_named(tmp_path):
    with pytest.raises(InputError, match="no subject can be held out"):
        listed(tmp_path, table("a,1", "a,1", "b,2", "b,2"))
    assert "subject 1" in listed(tmp_path, LABELS.replace("NA,2", "NA,1")).notes[0]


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
