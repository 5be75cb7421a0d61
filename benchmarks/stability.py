"""How far a hair's change moves recovery on real clips, and whether its gradient is right.

python benchmarks/stability.py NW_UCLA KINECT [--gradients]

KINECT is any folder of long recordings. All of it is float32, with default compiler flags.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import jax
import numpy as np
import tyro
from scipy.spatial.transform import Rotation

import bioskel
from bioskel.cli.startup import start_jax
from kinematics import Motion, Observation, joints, recover, recover_all

HAIR, FAR, PADDED_FRAMES, SKIPPED_FRAMES = 1e-4, 0.01, 64, 100
TURN = Rotation.from_euler("xyz", (1, 2, 0.5), degrees=True).as_matrix()
LIMBS = joints("shoulder", "elbow", "hip", "knee")
RNG = np.random.default_rng(0)


def read(paths: Iterator[Path]) -> list[Observation]:
    return [bioskel.read(path).observations()[0] for path in sorted(paths)]


def small_changes(clips: Sequence[Observation]) -> None:
    changes: dict[str, Callable[[Observation], Observation]] = {
        "turned by 2 degrees": lambda x: x._replace(positions=x.positions @ TURN.T),
        "a clock 10 parts in a million fast": lambda x: x._replace(times=x.times * (1 - 1e-5)),
        "0.1 mm of noise": lambda x: x._replace(positions=RNG.normal(x.positions, HAIR)),
    }
    usual = [x.positions for x in recover_all(clips)]
    for name, change in changes.items():
        back = TURN if name.startswith("turned") else np.eye(3)
        pairs = zip(recover_all(map(change, clips)), usual, strict=True)
        moved = np.array([np.linalg.norm(x.positions @ back - y, axis=-1).max() for x, y in pairs])
        print(
            f"{name}: a joint moves over 10 mm in {np.mean(moved > FAR):.1%} of {len(moved)} clips;"
            f" the farthest by {1000 * np.median(moved):.2f} mm typically,"
            f" and {1000 * moved.max():.0f} at most"
        )


def cut(clip: Observation, frames: np.ndarray) -> Observation:
    times = (clip.times[1] - clip.times[0]) * np.arange(len(frames))
    return clip._replace(
        positions=clip.positions[frames], times=times, confidence=clip.confidence[frames]
    )


def show_gaps(name: str, radians: list[float]) -> None:
    degrees = np.percentile(np.degrees(radians), (50, 90, 100)).round(1)
    print(f"{name}: a limb's worst angle differs by {degrees} degrees (median, 90%, most)")


def windows(short: Sequence[Observation], long: Sequence[Observation]) -> None:
    def spread(motion: Motion) -> float:
        return np.ptp(motion.angles.reshape(20, -1, 23, 3)[2:-2, :, LIMBS], axis=0).max()

    there_and_back = (np.r_[: len(x.times), len(x.times) - 1 : -1 : -1] for x in short)
    loops = (cut(x, np.tile(frames, 20)) for x, frames in zip(short, there_and_back, strict=True))
    show_gaps("a clip and its reverse, 20 times over", list(map(spread, recover_all(loops))))
    later = recover_all(cut(x, np.arange(SKIPPED_FRAMES, len(x.times))) for x in long)
    gaps = [
        abs(whole.angles[2 * SKIPPED_FRAMES :] - part.angles[SKIPPED_FRAMES:])[:, LIMBS].max()
        for whole, part in zip(recover_all(long), later, strict=True)
    ]
    show_gaps(f"a take without its first {SKIPPED_FRAMES} frames", gaps)


def check_gradients(clips: Sequence[Observation]) -> None:
    """Of a random mix of the joints' places, along a random direction, over 0.1 mm each way."""
    mix = RNG.normal(size=(PADDED_FRAMES, 23, 3))

    @jax.jit
    @jax.value_and_grad
    def slope(points: jax.Array, clip: Observation, count: int) -> jax.Array:
        motion = recover(clip._replace(positions=points), frame_counts=count)
        shape = motion.positions - motion.positions[:, :1]
        return (mix * shape * motion.present[:, None, None]).sum() / count

    errors, sizes = [], []
    for clip in (x for x in clips if 1 < len(x.times) <= PADDED_FRAMES):
        count, way = len(clip.times), HAIR * RNG.normal(size=mix.shape)
        clip = cut(clip, np.arange(PADDED_FRAMES) % count)
        gradient = slope(clip.positions, clip, count)[1]
        ahead, behind = (float(slope(clip.positions + x, clip, count)[0]) for x in (way, -way))
        errors.append(abs(2 * (gradient * way).sum() / (ahead - behind) - 1))
        sizes.append(np.linalg.norm(gradient))
    print(
        f"the gradient is within 10% of finite differences in {np.mean(np.array(errors) < 0.1):.1%}"
        f" of {len(errors)} clips;"
        f" the largest is {max(sizes) / np.median(sizes):.1f} times the median"
    )


def main(
    nw_ucla: tyro.conf.Positional[Path], kinect: tyro.conf.Positional[Path], gradients: bool = False
) -> None:
    start_jax(device_per_core=True)
    clips = read(nw_ucla.rglob("*.json"))
    small_changes(clips)
    windows([x for x in clips[::10] if len(x.times) > 1], read(kinect.glob("*.npz")))
    if gradients:
        check_gradients(clips)


if __name__ == "__main__":
    tyro.cli(main)
