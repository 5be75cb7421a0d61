"""A hair's change of real clips must not move the result far."""

import jax
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import bioskel
from kinematics import Observation, recover, recover_all
from tests.support import error_mm, observe, spoiled

TURN = Rotation.from_euler("y", 2, degrees=True).as_matrix()


@pytest.fixture(scope="module")
def clips(real_data):
    paths = sorted(real_data("nw-ucla").rglob("*.json"))[::5]
    return [bioskel.read(path).observations()[0] for path in paths]


def share_moved(clips, change, back=np.eye(3)):  # noqa: B008
    pairs = zip(recover_all(clips), recover_all(map(change, clips)))
    return np.mean([error_mm(a.positions, b.positions @ back).max() > 10 for a, b in pairs])


def test_turning_real_clips_or_changing_their_clock_moves_hardly_any(clips):
    assert share_moved(clips, lambda x: x._replace(positions=x.positions @ TURN.T), TURN) <= 0.01
    assert share_moved(clips, lambda x: x._replace(times=x.times * (1 - 1e-5))) <= 0.01


def test_a_tenth_of_a_millimetre_of_noise_moves_few(clips):
    rng = np.random.default_rng(0)
    assert share_moved(clips, lambda x: x._replace(positions=rng.normal(x.positions, 1e-4))) <= 0.05


@pytest.mark.parametrize("scale", [1 - 1e-5, 1 + 1e-5])
def test_a_gap_of_exactly_the_longest_bridged_time_is_bridged_on_any_clock(scale):
    points = spoiled()
    points[11:25] = np.nan
    assert recover(observe(points, 30 * scale)).present.all()


@pytest.mark.slow
def test_the_gradient_is_right_and_bounded_on_most_real_clips_in_float32(clips, quick_to_compile):
    rng, times = np.random.default_rng(0), np.arange(24) / 15
    mix, kind = rng.normal(size=(24, 23, 3)), clips[0].tracker_kind

    @jax.jit
    @jax.value_and_grad
    def slope(points):
        positions = recover(Observation(points, times, None, kind)).positions
        return (mix * (positions - positions[:, :1])).mean()

    errors, sizes = [], []
    for points in [x.positions[:24] for x in clips if len(x.times) >= 24]:
        gradient, way = slope(points)[1], 1e-4 * rng.normal(size=mix.shape)
        change = float(slope(points + way)[0] - slope(points - way)[0]) / 2
        errors.append(abs((gradient * way).sum() / change - 1))
        sizes.append(np.linalg.norm(gradient))
    assert np.mean(np.array(errors) < 0.1) > 0.8
    # A rare clip lies where two poses fit equally, and docs/recovery.md says so.
    assert np.percentile(sizes, 98) < 20 * np.median(sizes)
    assert np.linalg.norm(slope(0 * mix)[1]) < 20 * np.median(sizes)
