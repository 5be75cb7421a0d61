"""From a recording and its recovery to the table that every stream is drawn from."""

import numpy as np
from jaxtyping import Bool, Float

from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.errors import FileFault
from bioskel.options import DEFAULT_FPS
from encoders.clip import describe, nearness, pack
from kinematics import HUMAN, PARENTS

MOST_BODIES = 2
BY_FRAME = ("positions", "angles", "root_rotation", "hand_states")
# Parents before their children.
OUTWARDS = np.argsort(HUMAN.tree.depths, kind="stable")


def choose(recovered: Recovered, frames: slice, trim: bool) -> tuple[np.ndarray, np.ndarray]:
    """The two people who are there longest, and the frames in which either is."""
    present = recovered.present[:, frames]
    if not present.any():
        raise FileFault("no body in any frame of the clip")
    bodies = np.argsort(-present.sum(-1), kind="stable")[:MOST_BODIES]
    bodies = bodies[present[bodies].any(-1)]
    return bodies, np.arange(len(recovered.times))[frames][present[bodies].any(0) | (not trim)]


def bridged(
    points: Float[np.ndarray, "frames 23 3"], times: Float[np.ndarray, " frames"]
) -> Float[np.ndarray, "frames 23 3"]:
    """A lost joint goes straight to where it is found again. One never seen is at its parent."""
    seen: Bool[np.ndarray, "frames 23"] = np.isfinite(points).all(-1)
    if seen.all() or not seen.any():
        return np.nan_to_num(points)
    points, ever = points.copy(), seen.max(0)
    for joint in np.flatnonzero(ever & ~seen.all(0)):
        known = seen[:, joint]
        points[:, joint] = np.transpose(
            [np.interp(times, times[known], axis) for axis in points[known, joint].T]
        )
    for joint in OUTWARDS[~ever[OUTWARDS]]:
        parent = PARENTS[joint]
        points[:, joint] = points[:, parent] if parent >= 0 else points[:, ever].mean(1)
    return points


def tabulate(
    recording: Recording, recovered: Recovered, frames: slice = slice(None), trim: bool = True
) -> Float[np.ndarray, "bodies frames columns"]:
    bodies, kept = choose(recovered, frames, trim)
    times, present = recovered.times[kept], recovered.present[np.ix_(bodies, kept)]
    step = np.ptp(times) / (len(times) - 1) if np.ptp(times) else 1 / DEFAULT_FPS
    tracked, tables = [bridged(recording.positions[body, kept], times) for body in bodies], []
    for body, own, other, shown in zip(bodies, tracked, tracked[::-1], present, strict=True):
        arrays = {name: getattr(recovered, name)[body, kept] for name in BY_FRAME}
        arrays["bone_lengths"] = recovered.bone_lengths[body]
        clip = describe(own, arrays, recovered.up, recording.mirrored, step, shown)
        near = 0.0 if own is other else nearness(own, other) * present.all(0)[:, None]
        tables.append(pack(clip._replace(nearness=near, present=shown)))
    return np.stack(tables)
