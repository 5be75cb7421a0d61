"""Simulated people and files for the tests."""

import socket
from types import SimpleNamespace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from bioskel import simulation
from bioskel.data.layouts import LAYOUTS
from bioskel.encoding.clip_features import tabulate
from kinematics import HEALTHY_LIMITS, HUMAN, JOINT_NAMES, PARENTS, Observation, Pose, joints

WITH_TIPS = (
    HUMAN.with_joint("toe", "foot", (1, 0, 0), 0.07)
    .with_hinge("foot", "toe_extension", (0, -1, 0), (-40, 70))
    .with_joint("hand_tip", "hand", (0, 0, -1), 0.08)
    .with_joint("thumb", "hand", (1, 0, -1), 0.05)
)


def take(movement="squat", seed=0, frames=48):
    return simulation.perform(movement, np.random.default_rng(seed), frames)


def spoiled(movement="squat", seed=0, frames=48):
    return simulation.spoil(take(movement, seed, frames), np.random.default_rng(seed))


def drifting(points, seed=0, slow=0.02, jitter=(0.003, 0.003, 0.003)):
    """As a real tracker errs: each joint wanders for about a second at a time."""
    rng = np.random.default_rng(seed)
    wander = gaussian_filter1d(rng.normal(size=points.shape), 8, axis=0, mode="wrap")
    return points + slow * wander / wander.std() + rng.normal(size=points.shape) * jitter


def stroll(frames=180, fps=30, hertz=0.9, **posture):
    """A walk over the floor, in which the lower foot stays where it is. `posture` is added."""
    phase = 2 * np.pi * hertz * np.arange(frames) / fps
    courses = {}
    for side, own in (("left", phase), ("right", phase + np.pi)):
        knee = 5 + 55 * np.maximum(np.cos(own + 0.3), 0) ** 2
        courses |= {
            f"hip_flexion_{side}": 25 * np.sin(own) + knee / 2,
            f"knee_flexion_{side}": knee,
        }
    angles = simulation.pose_angles(courses, frames) + simulation.pose_angles(posture, frames)
    points = simulation.film(angles)
    ankles, is_right_down = points[:, joints("ankle"), 2], (np.cos(phase[1:]) > 0).astype(int)
    points[1:, :, 2] -= np.diff(ankles, axis=0)[np.arange(frames - 1), is_right_down].cumsum()[
        :, None
    ]
    return points


def plumb(points):
    """The model's hips lie 2 cm in front of its spine. Here the spine stands over them."""
    legs = joints("hip", "knee", "ankle", "foot")
    points[:, legs] += points[:, :1] - points[:, joints("hip")].mean(1, keepdims=True)
    return points


def with_arms(swing, way, twist=0.0):
    """Both arms swung by so many degrees forward or sideways, with the elbows at a right angle."""
    points = plumb(simulation.film(simulation.pose_angles({"elbow_flexion": 90}, len(swing))))
    forward, left, up = np.array([[0, 0, -1], [-1, 0, 0], [0, 1, 0]])
    for side, sign in (("left", 1), ("right", -1)):
        axis = -left if way == "flexion" else sign * forward
        turn = Rotation.from_rotvec(swing[:, None] * axis, degrees=True)
        turn *= Rotation.from_rotvec(-sign * twist * up, degrees=True)
        arm, shoulder = (
            joints(f"elbow_{side}", f"wrist_{side}", f"hand_{side}"),
            points[:, joints(f"shoulder_{side}")],
        )
        points[:, arm] = shoulder + (points[:, arm] - shoulder) @ turn.as_matrix().mT
    return simulation.as_kinect25(points)


def observe(points, fps=30):
    return Observation(points, np.arange(len(points)) / fps)


def random_angles(rng, *batch, reach=1.0):
    low, high = np.moveaxis(HEALTHY_LIMITS.astype(float), -1, 0)
    return reach * rng.uniform(low, high, (*batch, 23, 3))


def random_pose_of(body, frames, reach=0.7):
    rng = np.random.default_rng(0)
    angles = reach * rng.uniform(*np.moveaxis(body.limits, -1, 0), (frames, len(body.tree), 3))
    return Pose(rng.normal(size=(frames, 3)), Rotation.random(frames, rng).as_matrix(), angles)


def error_mm(estimate, truth):
    return 1000 * np.linalg.norm(estimate - truth, axis=-1)


def in_layout(points, layout):
    """The model's joints as a tracker with that layout would give them."""
    at = {name: points[:, k] for k, name in enumerate(JOINT_NAMES)}
    across = (at["shoulder_left"] - at["shoulder_right"]) / 5
    at |= {
        "spine": (at["spine_base"] + 2 * at["spine_mid"]) / 3,
        "spine_navel": (at["spine_base"] + 3 * at["spine_mid"]) / 4,
        "spine_chest": (at["spine_shoulder"] + 2 * at["spine_mid"]) / 3,
        "shoulder_centre": at["spine_shoulder"],
        "ear_left": at["head"] + across,
        "ear_right": at["head"] - across,
    }
    for side in ("left", "right"):
        at[f"index_{side}"] = at[f"pinky_{side}"] = at[f"hand_{side}"]
    return np.stack([at.get(name, at["head"]) for name in LAYOUTS[layout].joints], 1)


def assert_valid_motion(positions, angles, limits):
    assert np.isfinite(positions).all()
    assert ((limits[..., 0] <= angles) & (angles <= limits[..., 1])).all()
    bones = np.linalg.norm(positions[..., 1:, :] - positions[..., PARENTS[1:], :], axis=-1)
    assert np.ptp(bones, axis=-2).max() < 1e-4


def write_classes(folder, movements=("wave", "squat"), takes=6):
    for movement in movements:
        (folder / movement).mkdir(parents=True)
        for seed in range(takes):
            points = simulation.spoil(take(movement, seed), np.random.default_rng(seed), faults=0)
            points = simulation.as_kinect25(points)
            np.save(folder / movement / f"{movement}{seed}.npy", points)
    return folder


def extract_table(recording, recovered, frames, depth):
    return tabulate(recording, recovered, frames)


def ntu_text(bodies, hand_states=(2, 3)):
    """`bodies` maps an identity to (frames, 25, 3); a NaN frame leaves that body out."""
    frames = len(next(iter(bodies.values())))
    lines = [str(frames)]
    for frame in range(frames):
        here = {key: body[frame] for key, body in bodies.items() if np.isfinite(body[frame]).any()}
        lines.append(str(len(here)))
        for identity, points in here.items():
            lines += [f"{identity} 0 1 {hand_states[0]} 1 {hand_states[1]} 0 0.1 0.1 2", "25"]
            lines += [f"{x:.6f} {y:.6f} {z:.6f} 1 1 1 1 0 0 0 0 2" for x, y, z in points]
    return "\r\n".join(lines) + "\r\n"


def finish(process):
    output, _ = process.communicate(timeout=300)
    assert process.returncode == 0, output
    return output


def loopback_hosts(count=2):
    """Environment variables for each of several processes that form one job on this machine."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    shared = {"JAX_COORDINATOR_ADDRESS": address, "JAX_COORDINATOR_BIND_ADDRESS": address}
    shared |= {"JAX_NUM_PROCESSES": count, "JAX_NUM_CPU_DEVICES": 1}
    return [shared | {"JAX_PROCESS_ID": rank} for rank in range(count)]


class _Tables(list):
    @property
    def entries(self):
        return self


def training_data(tables, labels=None):
    """Stands in for a store of these tables, all of which train."""
    clips = np.arange(len(tables))
    labels = 0 * clips if labels is None else np.array(labels)
    return SimpleNamespace(store=_Tables(tables), labels=labels, training=clips)
