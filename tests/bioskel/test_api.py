"""What the library shows of itself, and its conveniences. Nothing here runs recovery."""

import inspect
import re
import sys
from dataclasses import fields, replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bioskel
import kinematics
from bioskel import LAYOUTS, InputError
from bioskel.analysis.findings import find_out
from bioskel.options import ReadOptions, RecoveryOptions, TrainOptions
from bioskel.recognition.evaluate import Metrics
from bioskel.recovery.fusion import Camera, Fused
from kinematics import DISTINCT_JOINTS, JOINT_NAMES, joints

HERE = Path(__file__).parent
POINTS = np.random.default_rng(0).normal(size=(4, 127, 3))


@pytest.fixture(scope="module")
def recovered():
    stored = bioskel.load_recovered(HERE / "format-1" / "recovered.npz")
    return replace(stored, observed=np.ones_like(stored.observed))


@pytest.fixture(scope="module")
def recording(recovered):
    return recovered.as_recording(Path("walk.csv"))


@pytest.mark.parametrize("package", [bioskel, kinematics])
def test_every_public_name_is_in_dir_and_in_the_reference(package):
    page = (HERE.parents[1] / "docs" / "api.md").read_text()
    section = page.split(f"\n## `{package.__name__}`\n")[1].split("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE))
    assert set(package.__all__) - set(re.findall(r"`(\w+)", first_cells)) == set()
    assert set(package.__all__) <= set(dir(package))


def test_signatures_show_every_option():
    for function in filter(inspect.isfunction, (getattr(bioskel, x) for x in bioskel.__all__)):
        kinds = [each.kind for each in inspect.signature(function).parameters.values()]
        assert inspect.Parameter.VAR_KEYWORD not in kinds and function.__doc__
    assert inspect.signature(bioskel.recover).parameters["method"].default == "robust"
    names = {x.name for kind in (TrainOptions, ReadOptions, RecoveryOptions) for x in fields(kind)}
    assert set(inspect.signature(bioskel.train).parameters) == names


def test_results_have_short_reprs(recording, recovered):
    classes = [f"class {k}" for k in range(120)]
    by_class, confusion = dict.fromkeys(classes, 50.0), [[0] * 120] * 120
    camera = Camera(Path("b.csv"), rotation=np.eye(3))
    arrays = {each.name: getattr(recovered, each.name) for each in fields(recovered)}
    findings = find_out(recording, recovered, "walk.csv", "walk.html")
    results = [
        *(recording, recovered, recovered.gravity, recovered.body_angles, recovered.pose),
        *(findings, findings.bodies, camera, LAYOUTS["smplx127"], kinematics.HUMAN),
        Fused(**arrays, cameras=(camera, camera), recording=recording),
        Metrics("test", 9, {"fused": 50.0}, {}, [], by_class, classes, confusion, [], []),
        bioskel.Clips([POINTS] * 120, classes),
    ]
    for text in map(repr, results):
        assert "\n" not in text and len(text) < 600, text
    assert f"1 body, {len(recording.times)} frames" in repr(recording)


@pytest.mark.parametrize("function", [bioskel.assess, bioskel.encode, bioskel.view])
def test_a_recovery_of_another_recording_is_refused(function, recording, recovered):
    shorter = bioskel.read(recording.positions[0, :2], layout="bioskel23")
    with pytest.raises(InputError, match=r"have shape \(1, 3, 23, 3\); expected \(1, 2, 23, 3\)"):
        function(shorter, recovered)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_layout_gives_back_the_trackers_own_joints(layout):
    points = POINTS[:, : len(layout.joints)]
    back = layout.from_model(layout.to_model(points))
    for name, found, own in zip(
        layout.joints, *(x.swapaxes(0, 1) for x in (back, points)), strict=True
    ):
        if name == "spine_base":  # The model's is the middle of the hips.
            np.testing.assert_allclose(found, layout.to_model(points)[:, 0])
        elif name in (*JOINT_NAMES[:DISTINCT_JOINTS], "spine") or np.isfinite(found).any():
            np.testing.assert_allclose(found, own, atol=1e-9, err_msg=name)


def test_layouts_map_under_jit_vmap_and_grad_as_in_numpy():
    layout, points = LAYOUTS["mediapipe33"], POINTS[:, :33].copy()
    points[1, layout.joints.index("hip_left")] = np.nan

    def there_and_back(x):
        return layout.to_model(x), layout.from_model(layout.to_model(x))

    expected = there_and_back(points)
    for found, own in zip(jax.jit(jax.vmap(there_and_back))(points), expected, strict=True):
        np.testing.assert_allclose(found, own, atol=1e-6)
    gradient = jax.jit(jax.grad(lambda x: jnp.nansum(there_and_back(x)[1] ** 2) / 2))(points)
    knee = layout.joints.index("knee_left")
    assert np.isfinite(gradient).all()
    np.testing.assert_allclose(gradient[:, knee], points[:, knee], atol=1e-6)
    with pytest.raises(InputError, match=r"\(4, 127, 3\); expected \(\.\.\., 33, 3\)"):
        layout.to_model(POINTS)


def test_velocities_stop_at_pauses_and_unobserved_joints(recovered):
    by_frame = {
        name: x.repeat(3, 1)
        for name in (each.name for each in fields(recovered))
        if np.shape(x := getattr(recovered, name))[:2] == recovered.present.shape
    }
    times = np.arange(9) / 30
    by_frame["positions"] = recovered.positions[:, :1] + times[:, None, None] * [1, 0, -2]
    observed = by_frame["observed"]
    observed[:, 2, joints("hand")] = False
    found = replace(recovered, **by_frame, times=times + 3 * (np.arange(9) > 5)).velocities()
    assert np.isnan(found[~observed]).all() and abs(found[observed] - [1, 0, -2]).max() < 1e-6
    knee = np.gradient(recovered.degrees("knee_flexion_left"), recovered.times, axis=1)
    np.testing.assert_allclose(recovered.degrees_per_second("knee_flexion_left"), knee, atol=1e-6)


def test_the_centre_of_mass_can_do_without_hands_and_feet_but_not_legs(recovered):
    observed = recovered.observed.copy()
    observed[:, :, joints("hand", "foot")] = observed[:, 0, joints("knee", "ankle")] = False
    expected = kinematics.centre_of_mass(recovered.positions)
    expected[:, 0] = np.nan
    np.testing.assert_array_equal(replace(recovered, observed=observed).centre_of_mass(), expected)


def test_the_pose_is_right_handed(recovered):
    flip = np.array([1, 1, -1])
    other = replace(
        recovered,
        positions=recovered.positions * flip,
        root_rotation=recovered.root_rotation * flip[:, None],
    )
    right_handed = other if recovered.mirrored else recovered
    for each in (recovered, other):
        placed = kinematics.forward_kinematics(each.pose, each.bone_lengths[:, None])
        np.testing.assert_allclose(placed, right_handed.positions, atol=1e-4)


FORKING = """
import multiprocessing, sys, bioskel, jax
from kinematics.runtime.forks import jax_has_started

def work():
    stored = bioskel.load_recovered(sys.argv[1])
    stored.degrees("knee_flexion_left"), stored.centre_of_mass(), stored.velocities()
    return bioskel.read(stored.positions, layout="bioskel23")

def recover():
    bioskel.recover(work())

work()
assert not jax_has_started()
jax.devices()
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.apply_async(recover).get(60)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_forked_worker_can_read_and_is_told_that_it_cannot_recover(spawn):
    printed = spawn("-c", FORKING, HERE / "format-1" / "recovered.npz").communicate()[0]
    assert printed.splitlines()[-1].startswith("RuntimeError: this process was forked"), printed
