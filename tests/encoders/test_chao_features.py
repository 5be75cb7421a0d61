import numpy as np
import pytest

from encoders import axis_energies, limb_vectors, limb_weights, mcstv, mstm
from encoders.descriptors import paced_shares, warping_distances
from encoders.mstm import key_regions
from tests.support import take

HIP = np.array([40.0, 30.0, 2.5])


def moving_block(frames=20):
    depth = np.zeros((frames, 60, 80), np.float32)
    for frame in range(frames):
        top, left = 5 + frame, 8 + frame**2 // 8
        depth[frame, top : top + 12, left : left + 9] = 2.2 + 0.03 * frame
    return depth


@pytest.mark.parametrize("points", [take("wave"), take()[[0] * 5], take()[:1]])
def test_limb_weights_sum_to_one_even_for_a_still_body(points):
    weights = limb_weights(limb_vectors(points))
    assert weights.sum() == pytest.approx(1) and (weights >= 0).all()


def test_the_one_limb_that_moves_is_the_whole_vector():
    points = take("wave")
    np.testing.assert_allclose(mcstv(points), limb_vectors(points)[:, 1], atol=1e-4)


def test_a_reversed_clip_mirrors_the_maps_in_time():
    forward, backward = mstm(moving_block(), HIP), mstm(moving_block()[::-1], HIP)
    np.testing.assert_allclose(backward, forward[:, ::-1], atol=1e-5)
    assert np.abs(backward - forward).max() > 0.5


def test_axis_energies_are_the_projections_of_a_voxel_grid():
    depth = moving_block(2)
    energy, voxels = np.abs(depth[1] - depth[0]), np.zeros((60, 80, 128))
    for row, column in np.argwhere(energy):
        nearer = min(value for value in depth[:, row, column] if value)
        voxels[row, column, int((nearer - 2.505) / 0.02 + 64)] = energy[row, column]
    maps = axis_energies(depth, HIP + [0, 0, 0.005])
    for ours, axes in zip(maps, ((0, 2), (1, 2), (0, 1)), strict=True):
        np.testing.assert_allclose(ours[0], voxels.sum(axes), rtol=1e-5)


@pytest.mark.parametrize(
    ("share", "kept"), [(0.5, [0, 1, 0, 0]), (0.8, [0, 1, 0, 1]), (1, [1] * 4)]
)
def test_key_energy_keeps_the_fewest_regions(share, kept):
    np.testing.assert_array_equal(key_regions(np.array([1.0, 6.0, 0.0, 3.0]), share), kept)


def test_key_energy_drops_a_small_fidget():
    depth = moving_block(2)
    depth[1, 50, 70] = 2.5
    assert axis_energies(depth, HIP).width[0, 70] > 0 == axis_energies(depth, HIP, 0.9).width[0, 70]


def test_a_still_video_gives_blank_maps():
    assert not mstm(moving_block()[[0, 0, 0]], HIP).any()


def test_warping_forgives_timing_but_not_shape():
    clock = np.linspace(0, 1, 24)
    series = np.sin(np.pi * np.array([clock, clock**1.4, 2 * clock]))[..., None]
    same, retimed, other = warping_distances(series[:1], series)[0]
    assert same < 1e-6 and retimed < other / 10


def test_pacing_spends_its_samples_where_the_movement_is():
    assert (paced_shares(np.r_[np.zeros(30), np.ones(10)], 20) >= 0.75).mean() > 0.75
