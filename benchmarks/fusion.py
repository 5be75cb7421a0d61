"""Fusing real cameras: MediaPipe's views against Vicon, and Northwestern-UCLA's two Kinects.

python benchmarks/fusion.py --pairs PAIRS [--only PATTERN] --nw-ucla FOLDER [--picture CROUCHES.png]

PAIRS is as pairs.py describes it, with each take's synchronised views named TAKE_camN.
"""

import re
import warnings
from collections import defaultdict
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from time import perf_counter

import numpy as np
import tyro
from pairs import SCORED, Take, angle_misses, figures, load
from PIL import Image

import bioskel
from bioskel.cli.startup import start_jax
from bioskel.data.recording import Recording
from bioskel.recovery.fusion import Fused
from kinematics import joints

LATEST_SECONDS, QUARTETS, STRANGERS = 3, 8, 40
SHARES = ("pose", "angle", "range")


def frames_of(recording: Recording, frames: np.ndarray, times: np.ndarray) -> Recording:
    names = ("positions", "confidence", "hand_states")
    return replace(recording, times=times, **{k: getattr(recording, k)[:, frames] for k in names})


def started_late(recording: Recording, first: int) -> Recording:
    """At half the rate, and on its own clock."""
    frames = np.arange(first, len(recording.times), 2)
    return frames_of(recording, frames, recording.times[frames] - recording.times[first])


def attempt(recordings: list[Recording]) -> Fused | None:
    try:
        return bioskel.fuse(recordings)
    except bioskel.InputError:
        return None


def scored(take: Take, result: bioskel.Recovered) -> np.ndarray:
    """SHARES' errors, then the share of knees' and elbows' within two stated deviations."""
    points = result.positions[0][:, SCORED].astype(float)
    stated = np.degrees(result.angle_uncertainty[0, take.frames][:, joints("knee", "elbow"), 0])
    row = figures(take, points)
    covered = abs(angle_misses(take, points)[:, :4]) <= 2 * stated
    return np.array([*(row[name] for name in SHARES), covered.mean(), np.median(stated)])


def video(folder: Path, only: str) -> None:
    rng, groups = np.random.default_rng(0), defaultdict(list)
    takes = [take for take in load(folder) if re.search(only, take.recording.path.name)]
    for k, take in enumerate(takes):
        groups[take.recording.path.stem.rpartition("_")[0]].append(k)
    raw = np.array([[figures(t, t.tracked)[name] for name in SHARES] for t in takes])
    alone = np.array([scored(take, bioskel.recover(take.recording)) for take in takes])

    def show(label: str, sets: list, rows: np.ndarray) -> None:
        shares = rows[:, :3].mean(0) / raw[np.array(sets)].mean((0, 1))
        cells = (f"{name} {share:.3f}" for name, share in zip(SHARES, shares, strict=True))
        print(
            f"{label:22}{len(rows):3}",
            *cells,
            f"covered {rows[:, 3].mean():.0%}",
            f"stated {rows[:, 4].mean():.1f} degrees",
            sep="  ",
            flush=True,
        )

    show("one view", [[k] for k in range(len(takes))], alone)
    for count in (2, 4):
        sets = [list(combinations(group, count)) for group in groups.values()]
        sets = [
            rng.permutation(x)
            for each in sets
            for x in rng.permutation(each)[: QUARTETS if count > 2 else None]
        ]
        rows, misses, degrees, refused = [], [], [], 0
        for first, *others in sets:
            late = rng.integers(0, LATEST_SECONDS * takes[first].fps + 1, len(others))
            views = [started_late(takes[k].recording, x) for k, x in zip(others, late, strict=True)]
            fused = attempt([takes[first].recording, *views])
            refused += fused is None
            # A refusal leaves the user with the first view alone.
            rows.append(alone[first] if fused is None else scored(takes[first], fused))
            misses.append(
                np.inf if fused is None else fused.cameras[1].offset * takes[first].fps - late[0]
            )
            degrees.append(np.nan if fused is None else fused.cameras[1].degrees)
        table, sets = np.array(rows), np.array(sets)
        show(f"{count} views, {refused} refused", sets, table)
        if count == 2:
            wins = (table[:, :2] < alone[sets][..., :2].min(1)).mean(0)
            print(f"  better than either view alone: pose {wins[0]:.0%}, angle {wins[1]:.0%}")
            print(
                "  offset within 1 and 2 of the first view's frames:",
                *(f"{np.mean(np.abs(misses) <= k):.1%}" for k in (1, 2)),
            )
            for low, high in ((0, 30), (30, 60), (60, 120), (120, 150), (150, 181)):
                if (chosen := (low <= np.array(degrees)) & (np.array(degrees) < high)).any():
                    show(f"  {low} to {min(high, 180)} degrees", sets[chosen], table[chosen])

    group_of = {k: name for name, group in groups.items() for k in group}
    strangers = [x for x in combinations(range(len(takes)), 2) if group_of[x[0]] != group_of[x[1]]]
    strangers = rng.permutation(strangers)[:STRANGERS]
    refused = sum(attempt([takes[k].recording for k in pair]) is None for pair in strangers)
    print(f"different takes: {refused} of {len(strangers)} refused")

    first, second = (takes[k].recording for k in max(groups.values(), key=len)[:2])
    # Out and back, to fill a minute.
    frames = np.r_[np.arange(len(first.times)), np.arange(len(first.times))[::-1]][:3600]
    minute = [frames_of(x, frames, np.arange(len(frames)) / 60) for x in (first, second)]
    start = perf_counter()
    bioskel.fuse(minute)
    print(f"two recordings of {len(frames) / 60:.0f} s at 60 Hz: {perf_counter() - start:.1f} s")


def kinects(folder: Path, picture: Path | None) -> None:
    paths = {path.stem: path for path in sorted(folder.rglob("a*_v0[12].json"))}
    names = [name[:-1] for name in paths if name[-1] == "1" and name[:-1] + "2" in paths]
    views = {name: [bioskel.read(paths[name + view]) for view in "12"] for name in names}
    fused = {name: result for name, pair in views.items() if (result := attempt(pair))}
    sure = {name for name, result in fused.items() if not result.cameras[1].doubts}
    print(f"{len(fused)} of {len(names)} takes fuse, {len(sure)} with no warning")
    for label, chosen in (("all", fused), ("with no warning", sure)):
        by_subject = defaultdict(list)
        for name in chosen:
            rotation = fused[name].cameras[1].rotation
            by_subject[name.split("_")[1]].append(np.degrees(np.arctan2(*rotation[[0, 2], 2])))
        middles = [np.median(turns) for turns in by_subject.values()]
        spread = np.concatenate(
            [abs((x - np.median(x) + 180) % 360 - 180) for x in by_subject.values()]
        )
        print(
            f"  {label}: subjects' median turns are {min(middles):.0f} to {max(middles):.0f} "
            f"degrees; a take is {np.median(spread):.1f} from that at the median, "
            f"and over 45 in {np.mean(spread > 45):.0%}"
        )
    rng = np.random.default_rng(0)
    for label, is_alike in (("action", False), ("subject", True)):
        pairs = [
            x
            for x in rng.choice(names, (20_000, 2))
            if (x[0][:3] == x[1][:3]) == is_alike and x[0][4:7] != x[1][4:7]
        ][: 3 * STRANGERS]
        results = [attempt([views[a][0], views[b][1]]) for a, b in pairs]
        silent = sum(result is not None and not result.cameras[1].doubts for result in results)
        print(
            f"another {label}: {sum(x is None for x in results)} of {len(pairs)} refused, "
            f"{silent} fused with no warning"
        )
    if picture is not None:
        strips = []
        for name in [name for name in fused if name[:3] in ("a01", "a02")][::16]:
            bioskel.view(views[name][0], fused[name], picture)
            strips.append(np.asarray(Image.open(picture).resize((760, 300))))
            picture.unlink()
        Image.fromarray(
            np.vstack([np.hstack(x) for x in zip(strips[::2], strips[1::2], strict=False)])
        ).save(picture)


def main(
    pairs: Path | None = None,
    only: str = "",
    nw_ucla: Path | None = None,
    picture: Path | None = None,
) -> None:
    """
    Args:
        only: A regular expression for the takes' names.
        picture: Draws pick-ups there, as the first Kinect saw them and as fused.
    """
    start_jax(device_per_core=True)
    warnings.simplefilter("ignore", UserWarning)
    if pairs is not None:
        video(pairs, only)
    if nw_ucla is not None:
        kinects(nw_ucla, picture)


if __name__ == "__main__":
    tyro.cli(main)
