"""The centre of mass, and velocities."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kinematics import DE_LEVA, HUMAN, Joint, Segment, centre_of_mass, joints, velocities

RNG = np.random.default_rng(0)
TIMES = RNG.uniform(0.02, 0.08, (2, 9)).cumsum(-1)
VALUES = RNG.normal(size=(2, 9, 23, 3))


@pytest.mark.parametrize(("sex", "trunk_centre"), [("female", 0.4151), ("male", 0.4486)])
def test_de_levas_segments_add_up_to_his_whole_body_and_trunk(sex, trunk_centre):
    total = sum(x.mass * len(joints(x.start)) for x in DE_LEVA[sex])
    assert total == pytest.approx(100, abs=0.02)
    heights = np.zeros((23, 3))
    heights[joints("spine_mid", "spine_shoulder"), 2] = np.cumsum(
        HUMAN.bone_lengths[joints("spine_mid", "spine_shoulder")]
    )
    trunk = [x for x in DE_LEVA[sex] if x.start.startswith("spine")]
    from_top = 1 - centre_of_mass(heights, trunk)[2] / heights.max()
    # His own three parts of a man's trunk put its centre 3 mm from his whole trunk's.
    assert from_top == pytest.approx(trunk_centre, abs=0.01)


def test_the_centre_of_ones_own_segments_needs_only_their_joints():
    segments = [Segment("hip", "knee", 2.0, 0.25), Segment("neck", "head", 1.0, 1.0)]
    points = VALUES.copy()
    points[..., joints("hand", "neck"), :] = np.nan
    hips, knees = (points[..., joints(name), :].sum(-2) for name in ("hip", "knee"))
    expected = (1.5 * hips + 0.5 * knees + points[..., Joint.HEAD, :]) / 5
    np.testing.assert_allclose(centre_of_mass(points, segments), expected)
    compiled = jax.jit(lambda x: centre_of_mass(x, segments))
    np.testing.assert_allclose(compiled(points), expected, atol=1e-6)
    assert np.isnan(centre_of_mass(points)).all()


def test_velocities_are_numpys_gradient_on_each_clips_own_times():
    expected = [np.gradient(x, t, axis=0) for x, t in zip(VALUES, TIMES, strict=True)]
    np.testing.assert_allclose(velocities(VALUES, TIMES), expected)
    np.testing.assert_allclose(
        velocities(VALUES[..., 0, 0], TIMES, -1), np.array(expected)[..., 0, 0]
    )
    on_a_calendar = jax.jit(lambda x: velocities(x, TIMES + 1.7e9))
    np.testing.assert_allclose(on_a_calendar(VALUES), expected, atol=5e-3)


def test_nothing_is_differenced_across_a_lost_frame_a_pause_or_padding():
    times = np.array([0, 1, 2, 3, 4, 5, 6, 20, 21, 0.0])
    values = np.array([0, 2, np.nan, 9, np.nan, 1, 4, 50, 49, 0])
    expected = [2, 2, np.nan, np.nan, np.nan, 3, 3, -1, -1, np.nan]
    np.testing.assert_allclose(velocities(values, times, 0, longest_step=5), expected)
    assert np.isnan(velocities(values[:1], times[:1], 0)).all()
    gradient = jax.jit(jax.grad(lambda *x: jnp.nansum(velocities(*x, 0, 5) ** 2), (0, 1)))
    by_value, by_time = gradient(values, times)
    np.testing.assert_allclose(by_value, [-8, 8, 0, 0, 0, -12, 12, 4, -4, 0])
    assert np.isfinite(by_time).all()


def test_a_wrong_shape_is_named():
    with pytest.raises(ValueError, match=r"times: shape \(8,\); expected \(2, 9\) or \(9,\)"):
        velocities(VALUES, TIMES[0, 1:])
    with pytest.raises(ValueError, match=r"\(2, 9, 20, 3\); expected \(\.\.\., 23, 3\)"):
        centre_of_mass(VALUES[:, :, :20])
