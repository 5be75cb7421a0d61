"""A file's joints as its reader returns them, and the limits on a file's size."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from bioskel.errors import FileFault
from bioskel.io.clock import Clock

MOST_BODIES = 16
# Frames times bodies: over four hours of one person at 120 Hz.
MOST_FRAMES = 2_000_000
MOST_JOINTS = 1000
MOST_VALUES = MOST_FRAMES * 33 * 4
MOST_FILE_BYTES = 2 << 30


def check_size(bodies: int, frames: int, joints: int) -> None:
    """Readers call this on a header's claims, before they allocate anything."""
    total = bodies * frames
    if bodies > MOST_BODIES or total > MOST_FRAMES or joints > MOST_JOINTS:
        raise FileFault(
            f"{bodies:,} bodies x {frames:,} frames x {joints:,} joints is past the limit of "
            f"{MOST_BODIES} bodies, {MOST_FRAMES:,} frames in all and {MOST_JOINTS:,} joints"
        )
    if total * joints * 3 > MOST_VALUES:
        raise FileFault(f"{total * joints * 3:,} coordinates is past the limit of {MOST_VALUES:,}")


@dataclass(frozen=True)
class Tracks:
    """What every reader returns: a file's own joints and units. None is what it does not say."""

    points: Float[np.ndarray, "bodies frames joints 3"]
    names: tuple[str, ...] | None = None
    joints: tuple[str, ...] | None = None
    """Our names for `names`, where the format tells more than their spelling does."""
    layout: str | None = None
    """Set by formats that fix their joints, and with them their up axis and handedness."""
    units: str | None = None
    """m, cm, mm or in, or "any" for a format whose files have arbitrary scales."""
    clock: Clock | None = None
    counter: Clock | None = None
    """Frame numbers."""
    confidence: Float[np.ndarray, "bodies frames joints"] | None = None
    """Zero for a lost joint."""
    identities: Int[np.ndarray, "bodies frames"] | None = None
    """The tracker's id for what each slot holds. Without them, each slot is one id."""
    keeps_order: bool = False
    """People come in the order of their ids' first rows, and not the most seen first."""
    has_ghosts: bool = False
    may_be_batch: bool = False
    """Nothing says that the first axis counts people."""
    hand_states: Int[np.ndarray, "bodies frames 2"] | None = None
    level_up: str | None = None
    """For a format that holds a calibrated world's axes, the one that is usually vertical."""
    rest_pose: Float[np.ndarray, "joints 3"] | None = None
    """A rig's."""
    notes: tuple[str, ...] = ()
    rivals: tuple["Tracks", ...] = ()
    """Other ways to read the same numbers, to be tried in order if this one shows no body."""
