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
