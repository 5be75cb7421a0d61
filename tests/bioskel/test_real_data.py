import numpy as np

import bioskel
from bioskel.datasets import list_dataset
from bioskel.io.depth import depth_maps, find_depth
from bioskel.options import ReadOptions, RecoveryOptions
from bioskel.recognition.store import Store
from bioskel.recovery.pipeline import recover_recordings
from kinematics import joints
from tests.support import assert_valid_motion, error_mm, extract_table

SCORED = joints("head", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")


def stored(examples, extract=extract_table):
    return Store(examples, extract, "tables", ReadOptions(), RecoveryOptions())


def test_nw_ucla_recovers_to_valid_motion_and_95_test_clips_are_training_clips(real_data):
    def extract(recording, recovered, frames, depth):
        assert_valid_motion(recovered.positions, recovered.angles, recovered.limits)
        lengths.append(len(recovered.times))
        assert np.isfinite(table := extract_table(recording, recovered, frames, depth)).all()
        return table

    lengths, sides = [], {"train": [], "test": []}
    store = stored(list_dataset("nw-ucla", real_data("nw-ucla")).examples, extract)
    assert (len(lengths), sum(lengths)) == (1484, 58534)
    for example, entry in zip(store.examples, store.entries, strict=True):
        sides[example.split].append(entry.coordinates)
    assert len(sides["test"]) == 464 and np.isin(sides["test"], sides["train"]).sum() == 95


def test_recovery_is_close_to_motion_capture(real_data):
    def stack(kind):
        paths = sorted((real_data("recovery-bench") / kind).glob("*.npy"))
        pairs = list(recover_recordings(map(bioskel.read, paths), RecoveryOptions()))
        parts = [
            (a.positions[0, :, SCORED], b.positions[0, :, SCORED], b.angles[0]) for a, b in pairs
        ]
        return map(np.array, zip(*parts, strict=True))

    (truth, from_clean, angles), (_, from_noisy, _) = stack("clean"), stack("noisy")
    assert (
        error_mm(from_noisy, truth).mean() < 17
        and (error_mm(from_noisy, truth) > 100).mean() < 0.007
    )
    assert error_mm(from_clean, truth).mean() < 4
    assert (np.abs(np.diff(angles, axis=1)).max((2, 3)) > np.pi / 2).mean() < 0.002


def test_three_bvh_rigs_are_recognised(real_data):
    for path in real_data("cmu-bvh").rglob("*.bvh"):
        recording = bioskel.read(path)
        assert recording.tracked.sum() == 22 and not recording.mirrored
        assert bioskel.assess(recording, bioskel.recover(recording)).residual_mm < 10


def test_msrc12_is_cut_around_its_tags(real_data):
    store = stored(list_dataset("msrc12", real_data("msrc12-sample")).examples)
    assert len(store.examples) >= 18 and not store.failures
    assert all(2.8 < entry.seconds <= 3 for entry in store.entries)


def test_real_depth_matches_its_skeleton(real_data):
    for name, count in (("utd-mhad", 861), ("msr-action3d", 557)):
        examples = list_dataset(name, real_data(name)).examples
        assert len(examples) == count
        if name == "msr-action3d":
            assert all(each.is_known_gap == (find_depth(each.path) is None) for each in examples)
        path = next(example.path for example in examples if find_depth(example.path))
        assert depth_maps(bioskel.read(path), find_depth(path), 0.9).max() == 1


def test_every_two_person_clip_of_sbu_is_read(real_data):
    examples = list_dataset("folder", real_data("sbu")).examples
    assert [len(bioskel.read(each.path, fps=15).positions) for each in examples] == [2] * 282
