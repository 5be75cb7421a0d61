"""Fuses several cameras' recordings of one take, and says what it found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import Float

from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.errors import InputError
from bioskel.options import RecoveryOptions
from bioskel.recovery.pipeline import Recoverer, recover_recordings
from bioskel.runtime.console import bracketed
from kinematics import JOINT_NAMES, Joint, RecoveryConfig, TrackerKind
from kinematics.cameras.entry import CameraMismatch, Finding, Footage, Fusion, fuse
from kinematics.reprs import short_repr

_MOST_CAMERAS, _MOST_SECONDS, _MOST_FRAMES = 16, 3600, 500_000


@dataclass(frozen=True)
class Camera:
    """What was found about one recording, against the first."""

    path: Path
    offset: float = 0.0
    """The seconds from the first recording's first frame to this one's."""
    rate: float = 1.0
    """Its true frame rate over the stated one, if the first's is right."""
    degrees: float = 0.0
    """Between the two lines of sight, about the vertical: from 0 to 180."""
    rotation: Float[np.ndarray, "3 3"] | None = None
    """Its point p lies at `scale * rotation @ p + position` on the first recording's axes."""
    scale: float = 1.0
    position: Float[np.ndarray, "3"] | None = None
    """None where either recording is centred on the hips."""
    miss_mm: float = 0.0
    """The median distance of its joints from all the views' together."""
    outvoted_percent: float = 0.0
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    """Reasons why the offset or the result may be wrong."""
    worst_miss_mm: float = 0.0
    """Each shoulder, elbow, wrist, hip, knee and ankle is this near in 95% of the frames."""
    worst_joint: str = ""
    """The one of those that is farthest off."""

    def __repr__(self) -> str:
        return short_repr(self)

    def __str__(self) -> str:
        parts = ["the reference"]
        if self.rotation is not None:
            when = f"starts {abs(self.offset):.3f} s {'earlier' if self.offset < 0 else 'later'}"
            parts = [when, f"{self.degrees:.0f} degrees from the first", f"scale {self.scale:.2f}"]
        if self.position is not None:
            parts.append(f"{np.linalg.norm(self.position):.1f} m away")
        if self.worst_joint:
            parts += [
                f"agrees within {self.worst_miss_mm:.0f} mm at its worst joint, {self.worst_joint}",
                f"median {self.miss_mm:.0f} mm",
                f"{self.outvoted_percent:.1f}% outvoted",
            ]
        return f"{self.path}: {', '.join(parts)}{bracketed(self.notes)}"


@dataclass(frozen=True, repr=False)
class Fused(Recovered):
    """On the first recording's axes and frames."""

    cameras: tuple[Camera, ...]
    recording: Recording
    """All the views' joints pooled, for `assess`, `encode`, `view` and `predict`."""

    def __repr__(self) -> str:
        return f"{super().__repr__().removesuffix(')')}, {len(self.cameras)} cameras)"


def _line_of_sight(recording: Recording, travels: bool) -> Float[np.ndarray, "3"]:
    """A tracker's depth is its z, or its y where z is up. The person is in front of the camera."""
    axis = np.eye(3)[1 if abs(recording.up[2]) > 0.5 else 2]
    depths = recording.positions[:, :, Joint.SPINE_SHOULDER] @ axis
    depths = depths[np.isfinite(depths)]
    is_behind = travels and len(depths) and np.median(depths) < -1
    return -axis if is_behind else axis


def _camera(
    recording: Recording, found: Finding, first: Recording, reference: Finding, views: int
) -> Camera:
    notes, doubts = list(recording.notes), []
    if found.exchanged > 0.01:
        notes.append(f"left and right exchanged in {found.exchanged:.0%} of its frames")
    if found.dispute and views > 2:
        notes.append(f"against the other views, {found.dispute}")
    camera = Camera(
        recording.path,
        miss_mm=1000 * found.miss,
        worst_miss_mm=1000 * found.worst_miss,
        worst_joint=JOINT_NAMES[found.worst_joint],
        outvoted_percent=100 * found.outvoted,
    )
    if found.match is None:
        return replace(camera, notes=tuple(notes))
    timing, placed = found.match.timing, found.match.placement
    rotation = first.to_right_handed[:, None] * placed.rotation * recording.to_right_handed
    ours = _line_of_sight(first, reference.travels)
    theirs = rotation @ _line_of_sight(recording, found.travels)
    degrees = abs(np.degrees(np.arctan2(np.cross(ours, theirs) @ first.up, ours @ theirs)))
    if np.linalg.det(placed.rotation) < 0:
        notes.append("a mirror image of the first")
    if timing.lead.rate != 1:
        notes.append(f"its frames come {timing.lead.rate:.2f} times as fast as stated")
    if timing.wanders:
        notes.append("its clock wanders, or frames are missing")
    if not found.match.is_sure:
        doubts.append("there is too little movement in common to be sure of the take or the offset")
    elif timing.rivals:
        others = ", ".join(f"{start - first.times[0]:.2f}" for start in sorted(timing.rivals))
        doubts.append(
            f"the offset is ambiguous: the movement repeats, and also fits at {others} s; "
            "if you know which, give --offsets"
        )
    if found.dispute and views == 2:
        doubts.append(f"against the first view, {found.dispute}; no third says which is right")
    has_place = found.travels and reference.travels
    return replace(
        camera,
        offset=float(timing.start - first.times[0]),
        rate=float(timing.lead.rate),
        degrees=float(degrees),
        rotation=rotation,
        scale=placed.scale,
        position=first.to_right_handed * placed.position if has_place else None,
        notes=tuple(notes),
        doubts=tuple(doubts),
    )


def _pooled_recording(fusion: Fusion, recordings: Sequence[Recording]) -> Recording:
    first = replace(recordings[0], mirrored=recordings[0].mirrored ^ fusion.reflected)
    hands = np.zeros((len(fusion.motions), *first.hand_states.shape[1:]), np.int8)
    hands[: len(first.hand_states)] = first.hand_states[
        : len(hands), :, :: -1 if fusion.reflected else 1
    ]
    assumptions = replace(first.assumptions, tracker_kind=TrackerKind.UNKNOWN).noting(failure=None)
    # The pooled spine, neck and toes are a mix of all the trackers'.
    if len({each.assumptions.convention for each in recordings}) > 1:
        assumptions = replace(assumptions, tracker="unknown", rest_posture=None)
    return replace(
        first,
        assumptions=assumptions,
        positions=np.array([x.positions for x in fusion.observations]) * first.to_right_handed,
        confidence=np.array([x.confidence for x in fusion.observations]),
        tracked=np.any([each.tracked for each in recordings], 0),
        hand_states=hands,
        notes=(),
    )


def _check(recordings: Sequence[Recording], offsets: Sequence[float] | None) -> None:
    if not 1 <= len(recordings) <= _MOST_CAMERAS:
        raise InputError(f"give 1 to {_MOST_CAMERAS} recordings of one take, not {len(recordings)}")
    if offsets is not None and (
        len(offsets) != len(recordings) - 1 or not np.isfinite(offsets).all()
    ):
        raise InputError(
            f"--offsets: give a number for each recording but the first: {len(recordings) - 1}"
        )
    for k, each in enumerate(recordings if len(recordings) > 1 else ()):
        if np.ptp(each.times) > _MOST_SECONDS or each.confidence[..., 0].size > _MOST_FRAMES:
            raise InputError(
                f"{each.path}: is past the limit for fusing, of an hour and {_MOST_FRAMES:,} "
                "frames; cut the take into parts"
            )
        for other in recordings[:k]:
            if np.array_equal(each.positions, other.positions, equal_nan=True):
                raise InputError(f"{each.path}: is the same recording as {other.path}")


def fuse_recordings(
    recordings: Sequence[Recording],
    options: RecoveryOptions,
    offsets: Sequence[float] | None = None,
    config: RecoveryConfig | None = None,
) -> Fused:
    """`offsets` say about how many seconds after the first recording each other one starts."""
    _check(recordings, offsets)
    first = recordings[0]
    if len(recordings) == 1:
        [(_, alone)] = recover_recordings(recordings, options, config)
        return Fused(
            **vars(alone), cameras=(Camera(first.path, notes=first.notes),), recording=first
        )
    starts = [None] * len(recordings) if offsets is None else first.times[0] + np.r_[0, offsets]
    footage = [
        Footage(each.observations(), each.tracked, each.mirrored, start)
        for each, start in zip(recordings, starts, strict=True)
    ]
    recoverer = Recoverer.of(options, config)
    try:
        fusion = fuse(
            footage, recoverer.config, recoverer._replace(bone_lengths=None).run, recoverer.run
        )
    except CameraMismatch as error:
        odd, other = recordings[error.camera].path, recordings[error.other].path
        raise InputError(f"{odd}: cannot be fused with {other}: {error}") from error
    if options.calibration is not None and len(fusion.motions) > 1:
        raise InputError("--calibration: is one person's, but these recordings show several")
    pooled = _pooled_recording(fusion, recordings)
    cameras = tuple(
        _camera(each, found, first, fusion.findings[0], len(recordings))
        for each, found in zip(recordings, fusion.findings, strict=True)
    )
    recovered = recoverer.assemble(pooled, fusion.motions)
    return Fused(**vars(recovered), cameras=cameras, recording=pooled)
