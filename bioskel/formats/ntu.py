"""NTU RGB+D `.skeleton` files."""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from bioskel.formats.bodies import Sighting, gather_bodies
from bioskel.recording import MOST_BODIES, Tracks, check_size
from kinematics import median

_JOINTS, _JOINT_FIELDS, _BODY_FIELDS = 25, 12, 10
_HAND_STATE_FIELDS = [3, 5]
# By tracking state: lost, inferred, tracked.
_CONFIDENCE = np.array([0.0, 0.3, 1.0])
_MOST_PEOPLE = 2
# A second body is a ghost if it moves this much less than the first, or is seen this much less.
_GHOST_MOVEMENT, _GHOST_PRESENCE = 0.05, 0.2


def read_ntu(path: Path) -> Tracks:
    lines = [line for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    position = 0

    def take(count: int) -> list[str]:
        nonlocal position
        position += count
        if position > len(lines):
            raise ValueError(f"truncated after {len(lines)} lines")
        return lines[position - count : position]

    def take_count(what: str) -> int:
        text = take(1)[0].strip()
        if not text.isdecimal():
            raise ValueError(f"line {position} should be a count of {what}, not {text[:30]!r}")
        return int(text)

    frames = take_count("frames")
    check_size(1, frames, _JOINTS)
    sightings = []
    for frame in range(frames):
        if (bodies := take_count("bodies")) > MOST_BODIES:
            raise ValueError(f"line {position} claims {bodies} bodies")
        for _ in range(bodies):
            header = take(1)[0].split()
            if len(header) != _BODY_FIELDS or take_count("joints") != _JOINTS:
                raise ValueError(f"line {position} does not start a body of {_JOINTS} joints")
            fields = " ".join(take(_JOINTS)).split()
            if len(fields) != _JOINTS * _JOINT_FIELDS:
                raise ValueError(f"truncated: a joint above line {position} lacks values")
            hands = [[header[field]] * _JOINTS for field in _HAND_STATE_FIELDS]
            columns = [fields[k::_JOINT_FIELDS] for k in (0, 1, 2, _JOINT_FIELDS - 1)]
            # The identity stays text: it is near 7.2e16, where a float64 confuses bodies.
            sightings.append(Sighting(frame, header[0], np.array(columns + hands, float).T))
    values = gather_bodies(sightings, frames)
    confidence = _CONFIDENCE[np.nan_to_num(values[..., 3]).clip(0, 2).astype(int)]
    points = np.where(confidence[..., None] > 0, values[..., :3], np.nan)
    people = _real_people(points)
    ghosts = len(points) - len(people)
    return Tracks(
        points[people],
        layout="kinect25",
        units="m",
        times=np.arange(frames) / 30,
        confidence=confidence[people],
        hand_states=np.nan_to_num(values[people, :, 0, 4:]).clip(0, 4).astype(np.int8),
        notes=("ghost bodies left out",) if ghosts else (),
    )


def _real_people(points: Float[np.ndarray, "bodies frames 25 3"]) -> list[int]:
    """Kinect sees bodies in furniture. The real ones move most."""
    presence = np.isfinite(points[..., 0]).any(-1).sum(-1)
    travel = [np.linalg.norm(body - median(body), axis=-1) for body in points]
    movement = np.array([np.nansum(distances) for distances in travel])
    first, *others = np.argsort(-movement, kind="stable").tolist()
    real = (movement >= _GHOST_MOVEMENT * movement[first]) & (
        presence >= _GHOST_PRESENCE * presence[first]
    )
    return [first, *(body for body in others if real[body])][:_MOST_PEOPLE]
