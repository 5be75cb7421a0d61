"""Fixed-size descriptors of motion images and maps, for classifiers that are not networks."""

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter
from skimage.feature import hog

# Time is measured this much by movement and for the rest by the clock, so that waiting before an
# action, or doing it slowly, hardly changes its descriptor.
_PACE = 0.8
_WARP_BAND = 6
_BLUR_PIXELS = 1.5


def paced_shares(
    movement: Float[np.ndarray, " steps"], samples: int
) -> Float[np.ndarray, " samples"]:
    """Places in a clip, from 0 to 1, between which there is about equal movement."""
    clock, travelled = np.linspace(0, 1, len(movement) + 1), np.r_[0, np.cumsum(movement)]
    progress = _PACE * travelled / travelled[-1] + (1 - _PACE) * clock if travelled[-1] else clock
    return np.interp(np.linspace(0, 1, samples), progress, clock)


def map_descriptor(maps: Float[np.ndarray, "3 size size"]) -> Float[np.ndarray, " features"]:
    """Histograms of oriented gradients of the three MSTM maps."""
    energy, size = maps[0].sum(-1), maps.shape[1]
    place = paced_shares((energy[1:] + energy[:-1]) / 2, size) * (size - 1)
    paced = np.maximum(1 - np.abs(place[:, None] - np.arange(size)), 0) @ maps
    return np.concatenate(
        [
            hog(gaussian_filter(np.sqrt(each), _BLUR_PIXELS), cells_per_block=(2, 2))
            for each in paced
        ]
    )


def course_and_direction(
    series: Float[np.ndarray, "frames k"],
) -> Float[np.ndarray, "2 frames k"]:
    """The series with half its mean removed, since that is partly the person's build; and its
    velocity at the square root of its speed, so that small movements count too."""
    velocity = np.gradient(series, axis=0)
    speed = np.linalg.norm(velocity, axis=-1, keepdims=True)
    return np.stack([series - series.mean(0) / 2, velocity / np.sqrt(speed + 1e-6)])


def warping_distances(
    first: Float[np.ndarray, "n frames k"], second: Float[np.ndarray, "m frames k"]
) -> Float[np.ndarray, "n m"]:
    """Dynamic time warping within a band, for all pairs at once."""
    frames = first.shape[1]
    squares = [(each**2).sum(-1) for each in (first, second)]
    above = np.full((frames + 1, len(first), len(second)), np.inf, first.dtype)
    above[0] = 0
    for i in range(frames):
        row = np.full_like(above, np.inf)
        for j in range(max(0, i - _WARP_BAND), min(frames, i + _WARP_BAND + 1)):
            square = squares[0][:, i, None] + squares[1][:, j] - 2 * first[:, i] @ second[:, j].T
            cost = np.sqrt(np.maximum(square, 0))
            row[j + 1] = np.minimum(np.minimum(above[j + 1], row[j]), above[j] + cost) + cost
        above = row
    return above[frames]
