"""JSON from Northwestern-UCLA, Azure Kinect's offline processor, and MediaPipe."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from bioskel.formats.arrays import as_points
from bioskel.formats.bodies import Sighting, gather_bodies
from bioskel.formats.timestamps import find_time_key, to_seconds
from bioskel.recording import Tracks, check_size

# Python's objects take about ten times the text's size.
_MOST_BYTES = 1 << 30
# The files hold no timestamps. People in them walk at a normal pace at this rate.
_NW_UCLA_FPS = 15
_LANDMARK_KEYS = ("pose_world_landmarks", "world_landmarks", "landmarks")


def read_json(path: Path) -> Tracks:
    if path.stat().st_size > _MOST_BYTES:
        raise ValueError(f"JSON is limited to {_MOST_BYTES >> 30} GiB")
    try:
        content = json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise ValueError(f"truncated or invalid JSON: {error}") from error
    if isinstance(content, dict) and "skeletons" in content:
        points = as_points(_numbers(content["skeletons"]))
        times = np.arange(points.shape[1]) / _NW_UCLA_FPS
        return Tracks(points, layout="kinect20", units="m", times=times)
    frames = content.get("frames") if isinstance(content, dict) else content
    if frames and isinstance(frames, list) and all(isinstance(frame, dict) for frame in frames):
        if any("bodies" in frame for frame in frames):
            return _azure(frames)
        for key in _LANDMARK_KEYS:
            if any(key in frame for frame in frames):
                return _mediapipe(
                    frames, key, content.get("fps") if frames is not content else None
                )
    raise ValueError('holds no "skeletons", and no "frames" with "bodies" or "landmarks"')


def _numbers(nested: Any) -> np.ndarray:
    try:
        return np.array(nested, float)
    except (TypeError, ValueError) as error:
        raise ValueError("the joints are not equal-sized lists of numbers") from error


def _times(frames: list[dict[str, Any]]) -> np.ndarray | None:
    key = find_time_key(frames[0])
    return None if key is None else to_seconds(_numbers([frame.get(key) for frame in frames]), key)


def _azure(frames: list[dict[str, Any]]) -> Tracks:
    sightings = [
        Sighting(index, body["body_id"], _numbers(body["joint_positions"]))
        for index, frame in enumerate(frames)
        for body in frame.get("bodies") or ()
    ]
    if shapes := {sighting.values.shape for sighting in sightings} - {(32, 3)}:
        raise ValueError(f"joint_positions has shape {shapes.pop()}; expected (32, 3)")
    points = gather_bodies(sightings, len(frames), metre=1000)
    return Tracks(points, layout="azure32", units="mm", times=_times(frames))


def _mediapipe(frames: list[dict[str, Any]], key: str, fps: float | None) -> Tracks:
    count = max(len(frame.get(key) or ()) for frame in frames)
    check_size(1, len(frames), count)
    values = np.full((1, len(frames), count, 4), np.nan)
    for index, frame in enumerate(frames):
        if marks := frame.get(key):
            if len(marks) != count:
                raise ValueError(f"frame {index} has {len(marks)} landmarks, and others {count}")
            values[0, index] = _numbers(
                [[m["x"], m["y"], m["z"], m.get("visibility")] for m in marks]
            )
    times = _times(frames)
    if times is None and fps:
        times = np.arange(len(frames)) / float(fps)
    return Tracks(values[..., :3], times=times, confidence=values[..., 3])
