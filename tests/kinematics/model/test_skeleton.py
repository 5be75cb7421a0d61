import jax
import numpy as np
import pytest

from kinematics import HUMAN, Pose, Skeleton, fit, forward_kinematics, recover, rest_pose
from kinematics.model.links import links_of
from tests.support import WITH_TIPS, error_mm, observe, random_pose_of

ARM = (
    Skeleton.rooted_at("base")
    .with_joint("foot", "base", (0, 1, 0), 0.2, paired=True)
    .with_joint("post", "base", (0, 0, 1), 0.3)
    .with_joint("link", "post", (1, 0, 0), 0.4)
    .with_joint("tool", "link", (1, 0, 0), 0.3)
    .with_hinge("post", "swing", (0, 0, 1), (-90, 90))
    .with_hinge("post", "lift", (0, 1, 0), (-60, 60))
    .with_hinge("link", "bend", (0, 1, 0), (0, 120))
)


def test_links_masks_and_mirrors_follow_from_the_tree():
    tree = WITH_TIPS.tree
    assert tree.names[:23] == HUMAN.tree.names
    assert tree.mirror[tree.joints("toe")].tolist() == tree.joints("toe")[::-1].tolist()
    assert tree.movable.sum() == 35 + 2 and tree.depths[tree.joints("toe_left")] == 5
    links = links_of(tree)
    assert links.has_hinge.sum() == 37 and links.joints[links.of_joint].tolist() == list(range(29))
    assert (links.joints[links.parents[links.of_angle[:, 0]]] == tree.parent_or_self).all()


def test_a_new_joint_moves_with_its_own_angles_alone():
    body, rest = WITH_TIPS, rest_pose(skeleton=WITH_TIPS)
    bent = rest._replace(
        angles=rest.angles.at[body.tree.angle_index["toe_extension_left"]].set(0.5)
    )
    moves = forward_kinematics(bent, skeleton=body) - forward_kinematics(rest, skeleton=body)
    assert np.flatnonzero(np.abs(moves).max(-1) > 1e-6).tolist() == body.joints("toe_left").tolist()
    assert moves[body.joints("toe_left")[0], 2] == pytest.approx(0.07 * np.sin(0.5), abs=1e-6)


@pytest.mark.parametrize("body", [WITH_TIPS, ARM], ids=["toes and finger tips", "a robot's arm"])
def test_any_skeleton_can_be_fitted(body):
    truth = random_pose_of(body, 20)
    targets = forward_kinematics(truth, skeleton=body)
    pose = fit(targets, skeleton=body, stiffness=1e-6)
    assert error_mm(forward_kinematics(pose, skeleton=body), targets).max() < 1
    assert not np.asarray(pose.angles)[:, ~body.tree.movable].any()
    assert np.median(np.abs(pose.angles - truth.angles)[:, body.tree.movable]) < 0.01


def test_a_skeleton_is_a_pytree_that_grad_reaches():
    def reach(body):
        return forward_kinematics(rest_pose(skeleton=body), skeleton=body)[-1, 0]

    gradient = jax.grad(reach)(ARM)
    np.testing.assert_allclose(gradient.bone_lengths, [0, 0, 0, 0, 1, 1])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: HUMAN.joints("kne"), "no joint is named 'kne'.*knee_left"),
        (lambda: HUMAN.with_joint("head", "neck", (0, 0, 1), 0.1), "already a joint"),
        (lambda: HUMAN.with_joint("hat", "head", (0, 0, 0), 0.1), "not all zero"),
        (lambda: HUMAN.with_joint("hat", "head", (0, 0, 1), -1), "cannot be -1 m"),
        (lambda: HUMAN.with_hinge("hip", "fourth", (1, 0, 0), (0, 1)), "three axes"),
        (lambda: HUMAN.with_ranges({"knee": (0, 90)}), "'knee'.*knee_flexion"),
        (lambda: HUMAN.with_ranges({"knee_flexion": (90, 0)}), r"knee_flexion: \[90, 0\]"),
        (lambda: fit(np.zeros((23, 3)), skeleton=ARM), r"expected \(..., 6, 3\)"),
        (lambda: fit(np.zeros((4, 23, 3)), np.ones(21)), r"bone_lengths: shape \(21,\)"),
        (lambda: fit(np.zeros((4, 23, 3)), weights=np.ones(4)), r"weights: shape \(4,\)"),
        (lambda: fit(np.zeros((4, 23, 3)), start=rest_pose(5)), "start.root_position"),
        (lambda: HUMAN.with_site("heel", "ankle", (0, 1)), "three finite numbers"),
        (lambda: forward_kinematics(rest_pose()._replace(root_rotation=np.ones(4))), "rotation"),
        (lambda: forward_kinematics(Pose(*rest_pose()), skeleton=ARM), "the skeleton has 6"),
        (lambda: recover(observe(np.zeros((1, 6, 3))), skeleton=ARM), "only HUMAN"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()
