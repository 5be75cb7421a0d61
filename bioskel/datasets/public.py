"""The public data sets and their standard protocols."""

import re
from pathlib import Path

from bioskel.datasets.examples import Example, Listing, Split, matching, odd_subjects_train
from bioskel.errors import blaming
from bioskel.io.text import read_text

_NW_UCLA_ACTIONS = {
    1: "pick up with one hand",
    2: "pick up with two hands",
    3: "drop trash",
    4: "walk around",
    5: "sit down",
    6: "stand up",
    8: "donning",
    9: "doffing",
    11: "throw",
    12: "carry",
}
_MSRC_GESTURES = (
    *("start system", "duck", "push right", "goggles", "wind it up", "shoot"),
    *("bow", "throw", "had enough", "change weapon", "beat both", "kick"),
)
_MSRC_HALF_CLIP_SECONDS = 1.5
_MSRC_WITHOUT_BODY = "p1_1_12a_p19"
_MSRC_TICKS_PER_SECOND = 49_875_000
_NTU_TRAINING_SUBJECTS = {
    *(1, 2, 4, 5, 8, 9, 13, 14, 15, 16, 17, 18, 19, 25, 27, 28, 31, 34, 35, 38),
    *(45, 46, 47, 49, 50, 52, 53, 54, 55, 56, 57, 58, 59, 70, 74, 78, 80, 81, 82, 83),
    *(84, 85, 86, 89, 91, 92, 93, 94, 95, 97, 98, 100, 103),
}
_MSR_WITHOUT_DEPTH = "a04_s09_e01"
MSR_SUBSETS = {
    "cross-subject": range(1, 21),
    "as1": (2, 3, 5, 6, 10, 13, 18, 20),
    "as2": (1, 4, 7, 8, 9, 11, 12, 14),
    "as3": (6, 14, 15, 16, 17, 18, 19, 20),
}


def nw_ucla(folder: Path, protocol: str) -> Listing:
    """Views 1 and 2 train, and view 3 tests."""
    pattern = rf"a({'|'.join(f'{a:02}' for a in _NW_UCLA_ACTIONS)})_s(\d+)_e\d+_v(\d+)\.json"
    return Listing(
        [
            Example(
                path,
                _NW_UCLA_ACTIONS[action],
                "test" if view == 3 else "train",
                f"view {view}",
                subject=str(subject),
            )
            for path, (action, subject, view) in matching(folder, pattern, "a01_s01_e00_v01.json")
        ],
        group_kind="camera",
    )


def msrc12(folder: Path, protocol: str) -> Listing:
    """A clip is the 3 seconds around a gesture's tag."""
    listing, half = Listing([]), _MSRC_HALF_CLIP_SECONDS
    tables = {path.stem.lower(): path for path in folder.rglob("*.csv")}
    pattern = r"p\d+_\d+_([1-9]|1[0-2])a?_p(\d+)\.tagstream"
    for tags, (gesture, subject) in matching(folder, pattern, "P1_1_1A_p19.tagstream"):
        with blaming(tags):
            # A few files repeat their header in the middle of a line.
            ticks = re.findall(r"^(\d+);", read_text(tags), re.MULTILINE)
        for moment in sorted({int(tick) / _MSRC_TICKS_PER_SECOND for tick in ticks}):
            if (path := tables.get(tags.stem.lower())) is None:
                listing.dropped.append(f"{tags.name} at {moment:.1f} s: has no .csv")
                continue
            label, span = _MSRC_GESTURES[gesture - 1], (moment - half, moment + half)
            split, is_gap = odd_subjects_train(subject), path.stem.lower() == _MSRC_WITHOUT_BODY
            listing.examples.append(
                Example(path, label, split, str(subject), span, is_known_gap=is_gap)
            )
    return listing


def ntu(folder: Path, protocol: str, actions: int) -> Listing:
    """Any text file with "missing" in its name is taken for the official skip list."""
    listing, skipped = Listing([], group_kind=protocol.removeprefix("cross-")), set()
    for path in folder.rglob("*missing*.txt"):
        with blaming(path):
            skipped |= set(re.findall(r"(?:[SCPRA]\d{3}){5}", read_text(path)))
    pattern = r"S(\d{3})C(\d{3})P(\d{3})R\d{3}A(\d{3})\.skeleton"
    for path, numbers in matching(folder, pattern, "S001C001P001R001A001.skeleton"):
        setup, camera, person, action = numbers
        trains, group = {
            "cross-subject": (person in _NTU_TRAINING_SUBJECTS, person),
            "cross-view": (camera != 1, camera),
            "cross-setup": (setup % 2 == 0, setup),
        }[protocol]
        if action > actions:
            continue
        if path.stem in skipped:
            listing.dropped.append(f"{path.name}: on the skip list")
        else:
            split: Split = "train" if trains else "test"
            listing.examples.append(
                Example(path, f"A{action:03}", split, str(group), subject=str(person))
            )
    return listing


def msr_action3d(folder: Path, protocol: str) -> Listing:
    listing, usual = Listing([]), None
    for path in folder.rglob("files_used*.txt"):
        with blaming(path):
            usual = set(re.findall(r"a\d+_s\d+_e\d+", read_text(path)))
    pattern = r"a(\d+)_s(\d+)_e\d+_skeleton3D\.txt"
    for path, (action, subject) in matching(folder, pattern, "a01_s01_e01_skeleton3D.txt"):
        if action not in MSR_SUBSETS[protocol]:
            continue
        if usual is not None and path.name.rpartition("_")[0] not in usual:
            listing.dropped.append(f"{path.name}: not on the list of usual clips")
        else:
            split, is_gap = odd_subjects_train(subject), path.name.startswith(_MSR_WITHOUT_DEPTH)
            listing.examples.append(
                Example(path, f"a{action:02}", split, str(subject), is_known_gap=is_gap)
            )
    return listing


def utd_mhad(folder: Path, protocol: str) -> Listing:
    pattern = r"a(\d+)_s(\d+)_t\d+_skeleton\.mat"
    return Listing(
        [
            Example(path, f"a{action:02}", odd_subjects_train(subject), str(subject))
            for path, (action, subject) in matching(folder, pattern, "a1_s1_t1_skeleton.mat")
        ]
    )
