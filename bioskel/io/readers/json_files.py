"""JSON from Northwestern-UCLA, Azure Kinect's offline processor, MediaPipe and their like."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bioskel.data.joint_names import plain
from bioskel.errors import FileFault
from bioskel.io.clock import Clock, steady_clock
from bioskel.io.readers.arrays import array_tracks
from bioskel.io.readers.bodies import Sighting, gather_bodies
from bioskel.io.readers.confidence import LEVEL_KEYS, SCORE_KEYS, as_confidence, level_of
from bioskel.io.readers.stamps import (
    choose_clock,
    find_frame_key,
    stated_unit,
    time_keys,
    written_seconds,
)
from bioskel.io.text import parse_json, read_text
from bioskel.io.tracks import MOST_BODIES, Tracks

# Python's objects take about ten times the text's size.
MOST_BYTES = 1 << 30
# The files hold no timestamps. People in them walk at a normal pace at this rate.
_NW_UCLA_FPS = 15
_CROWDS = ("bodies", "people", "persons", "annots")
# Keys, in plain spelling and the best first, under which people or their joints stand.
_HOLDERS = (
    *("poseworldlandmarks", "worldlandmarks", "landmarks3d", "keypoints3d", "jointpositions"),
    *_CROWDS,
    *("poses", "landmarks", "landmark", "poselandmarks"),
    *("joints", "keypoints", "pose", "skeleton"),
)
_ID_KEYS = ("bodyid", "personid", "trackingid", "trackid", "id")
_NAME_KEYS = ("name", "landmark", "joint", "jointname", "jointtype")
_STATE_LISTS = tuple(
    f"{joint}{key}{s}"
    for key in (*LEVEL_KEYS, "confidence")
    for joint in ("", "joint")
    for s in ("", "s")
)
_FEWEST_JOINTS, _DEEPEST = 6, 6

_plain = lru_cache(4096)(plain)


class _Body(NamedTuple):
    values: np.ndarray
    """Each joint's x, y, z and confidence."""
    names: tuple[str, ...] | None = None
    has_levels: bool = False
    identity: str | None = None


def read_json_file(path: Path) -> Tracks:
    if path.stat().st_size > MOST_BYTES:
        raise FileFault(f"JSON is limited to {MOST_BYTES >> 30} GiB")
    if path.suffix.lower() == ".jsonl":
        content = [parse_json(line) for line in read_text(path).split("\n") if line.strip()]
    else:
        content = parse_json(path.read_bytes())
    top = _by_plain_key(content)
    if "skeletons" in top:
        tracks = array_tracks(_numbers(top["skeletons"]))
        steady = steady_clock(tracks.points.shape[1], _NW_UCLA_FPS)
        steady = steady._replace(note=f"{_NW_UCLA_FPS} frames/s assumed (see --fps)")
        return replace(tracks, layout="kinect20", units="m", clock=steady)
    return read_frames(_frames(content, top), top)


def read_frames(frames: list[Any], top: dict[str, Any] | None = None) -> Tracks:
    """`top` is what the file says beside its frames."""
    top = top or {}
    bodies = [(k, n, b) for k, frame in enumerate(frames) for n, b in enumerate(_bodies(frame))]
    if not bodies:
        raise FileFault('no body in any frame: expected "frames" with "bodies" or "landmarks"')
    values, identities = gather_bodies(
        [Sighting(k, b.identity or place, b.values) for k, place, b in bodies], len(frames)
    )
    if len({body.names for *_, body in bodies}) > 1:
        raise FileFault("the joints' names differ from frame to frame")
    first, (clock, counter) = bodies[0][2], _timing(frames, top)
    is_azure = values.shape[2] == 32 and "bodies" in _by_plain_key(frames[bodies[0][0]])
    return Tracks(
        values[..., :3],
        names=None if is_azure else first.names or _stated_names(top, values.shape[2]),
        layout="azure32" if is_azure else None,
        units="mm" if is_azure else None,
        clock=clock,
        counter=counter,
        confidence=as_confidence(values[..., 3], first.has_levels),
        identities=identities,
    )


def _by_plain_key(node: Any) -> dict[str, Any]:
    return {_plain(key): value for key, value in node.items()} if isinstance(node, dict) else {}


def _first(fields: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _numbers(nested: Any) -> np.ndarray:
    try:
        return np.array(nested, float)
    except (TypeError, ValueError, OverflowError) as error:
        raise FileFault("the joints are not equal-sized lists of numbers") from error


def _stated_names(top: dict[str, Any], count: int) -> tuple[str, ...] | None:
    names = _first(top, ("jointnames", "landmarknames", "keypointnames"))
    return tuple(map(str, names)) if isinstance(names, list) and len(names) == count else None


def _are_people(items: Any, need_ids: bool = False) -> bool:
    """Whether these could be one frame's people. Frames are many, or have times."""
    if not isinstance(items, list) or len(items) > MOST_BODIES:
        return False
    people = [_by_plain_key(each) for each in items]
    if not all(people) or any(find_frame_key(each) or time_keys([*each]) for each in people):
        return False
    identities = {str(_first(each, _ID_KEYS)) for each in people} - {"None"}
    return not need_ids or len(identities) == len(people) > 0


def is_one_frame(content: Any) -> bool:
    """Whether a file's content looks like a tracker's result for one picture, in 2D or 3D."""
    top = _by_plain_key(content)
    if _are_people(content, need_ids=True):
        return True
    if "skeletons" in top or len(frames := _frames(content, top)) != 1:
        return False
    try:
        return _are_people(_first(top, _CROWDS)) or any(True for _ in _bodies(frames[0]))
    except FileFault:  # Its joints are 2D, say.
        return True


def _frames(content: Any, top: dict[str, Any]) -> list[Any]:
    frames = _first(top, ("frames", "data", "results")) if top else content
    is_easymocap = _are_people(content, need_ids=True) and "keypoints3d" in content[0]
    if is_easymocap or (frames is None and _are_people(_first(top, _CROWDS))):
        return [content]
    if frames is None:
        held = _first(top, _HOLDERS)
        # Lists of joints under one key are frames, unless MediaPipe's result for one picture.
        frames = content if held is None else held if len(list(_bodies(held))) > 4 else [content]
    if isinstance(frames, dict):
        is_numbered = all(key.lstrip("frame_ ").isdecimal() for key in frames)
        numbered = (
            {"frame": key.lstrip("frame_ "), "pose": value} for key, value in frames.items()
        )
        frames = [each | _as_dict(each["pose"]) for each in numbered] if is_numbered else []
    if not isinstance(frames, list):
        return []
    return [frames] if frames and _is_point(frames[0]) else frames


def _as_dict(node: Any) -> dict[str, Any]:
    return node if isinstance(node, dict) else {}


def _is_point(node: Any) -> bool:
    if isinstance(node, dict):
        return "x" in node or "X" in node or _is_point(node.get("position", node.get("Position")))
    return isinstance(node, list) and 2 <= len(node) <= 5 and not isinstance(node[0], list | dict)


def _bodies(node: Any, depth: int = 0) -> Iterator[_Body]:
    """The people in one frame, however deep they are wrapped."""
    if depth > _DEEPEST or not isinstance(node, list | dict):
        return
    points = {
        k: v
        for k, v in (node.items() if isinstance(node, dict) else enumerate(node))
        if _is_point(v)
    }
    if len(points) >= _FEWEST_JOINTS:
        yield _joints(node if isinstance(node, list) else points)
    elif isinstance(node, list):
        for item in node:
            yield from _bodies(item, depth + 1)
    else:
        fields = _by_plain_key(node)
        held = next((fields[key] for key in _HOLDERS if key in fields), None)
        found = list(_bodies(_openpose_joints(fields) if held is None else held, depth + 1))
        identity, states = _first(fields, _ID_KEYS), _first(fields, _STATE_LISTS)
        for body in found:
            if "keypoints3d" in fields and (body.values[:, 3] > 0).any():
                body.values[body.values[:, 3] == 0, :3] = np.nan  # EasyMocap's "invisible"
            if isinstance(states, list) and len(states) == len(body.values):
                body.values[:, 3] = _numbers([_state(each) for each in states])
                body = body._replace(has_levels=not {"confidence", "confidences"} & set(fields))
            # A frame's own "id" is no person's.
            is_persons = depth > 0 and len(found) == 1 and identity is not None
            yield body._replace(identity=f"id {identity}") if is_persons else body


def _openpose_joints(fields: dict[str, Any]) -> list[Any] | None:
    """OpenPose writes x, y, z and a confidence for all the joints in one flat list."""
    if isinstance(flat := fields.get("posekeypoints3d"), list) and flat:
        return [flat[start : start + 4] for start in range(0, len(flat), 4)]
    if fields.get("posekeypoints2d") or fields.get("posekeypoints"):
        raise FileFault(
            "holds OpenPose's 2D keypoints, not 3D joints; triangulate several cameras' first"
        )
    return None


def _state(value: Any) -> Any:
    return level_of(value) if isinstance(value, str) and not value[-1:].isdigit() else value


def _joints(points: list[Any] | dict[Any, Any]) -> _Body:
    rows, names, has_levels = [], [], False
    for key, point in points.items() if isinstance(points, dict) else enumerate(points):
        fields, level = _by_plain_key(point), None
        place = fields.get("position", point)
        if isinstance(place, dict):
            place = [_by_plain_key(place).get(axis) for axis in "xyz"]
        if not isinstance(place, list):
            place = [None] * 3
        if len(place) < 3 or (place[2] is None and place[0] is not None):
            raise FileFault("the joints have no z: they are not 3D")
        has_levels |= (level := _first(fields, LEVEL_KEYS)) is not None
        stated = (
            place[3] if len(place) > 3 else _first(fields, SCORE_KEYS) if level is None else level
        )
        rows.append([*place[:3], _state(stated)])
        names.append(str(_first(fields, _NAME_KEYS) or key))
    values = _numbers(rows)
    if values.ndim != 2:
        raise FileFault("the joints are not equal-sized lists of numbers")
    are_numbers = all(name[-1:].isdecimal() for name in names)
    return _Body(values, None if are_numbers else tuple(names), has_levels)


def _timing(frames: list[Any], top: dict[str, Any]) -> tuple[Clock | None, Clock | None]:
    def column(key: str) -> Clock:
        cells = [_as_dict(frame).get(key) for frame in frames]
        try:
            return Clock(_numbers(cells).reshape(len(cells), -1).mean(-1), stated_unit(key))
        except FileFault:
            return Clock(written_seconds([str(cell) for cell in cells]), 1.0)

    keys = [key for key, value in _as_dict(frames[0]).items() if not isinstance(value, list | dict)]
    clock = choose_clock((column(key), sure) for key, sure in time_keys(keys))
    counter = column(key) if (key := find_frame_key(keys)) else None
    fps = _first(top, ("fps", "framerate"))
    if clock is None and isinstance(fps, int | float) and 0 < fps < 1e9:
        clock = steady_clock(len(frames), fps)
        clock = counter._replace(unit=1 / fps) if counter else clock
    return clock, counter
