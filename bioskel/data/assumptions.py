"""What had to be worked out or assumed about a recording. Every output carries it along."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from bioskel.data.trackers import CONVENTIONS, RIG_SPREAD, Convention
from bioskel.errors import FileFault, parsing
from bioskel.options import Axis
from kinematics import TrackerKind
from kinematics.model.posture import Posture

Vertical = Literal["flag", "format", "levelled", "posture"]
TOPICS = ("layout", "units", "axis", "handedness", "trunk", "rate", "failure", "calibration")


@dataclass(frozen=True)
class Assumptions:
    """How a recording's axes and angles are to be read, and on what grounds."""

    tracker: str = "unknown"
    """Whose convention gives the angles' zero: a key of CONVENTIONS, or "rig"."""
    rest_posture: Posture | None = None
    """A rig's, which is its convention."""
    up: str = ""
    """The axis, such as "+y". Empty until it is known."""
    vertical: Vertical = "posture"
    """Why `up` is up: the user said so, the format is a level one, we levelled the file when we
    wrote it, or the posture suggests it."""
    tilt_doubt: float = 0.0
    """In a file that we levelled, the standard deviation of that, in degrees."""
    calibrated_body: int = 0
    """Of several people, the one to whom a calibration belongs."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """A sentence for each of TOPICS about which something was worked out."""
    tracker_kind: TrackerKind = TrackerKind.AUTO
    """How the tracker errs. After recovery, the kind that the first body was recovered as."""

    @property
    def convention(self) -> Convention:
        if self.rest_posture is not None:
            return Convention(self.rest_posture, RIG_SPREAD)
        return CONVENTIONS.get(self.tracker, CONVENTIONS["unknown"])

    def noting(self, **notes: str | None) -> "Assumptions":
        """With these topics' notes in place of its own. None removes one."""
        merged = {**self.notes, **notes}
        return replace(self, notes={topic: x for topic in TOPICS if (x := merged.get(topic))})

    def calibrating(self, body: int, bodies: int) -> "Assumptions":
        note = f"the calibration is taken for body {body + 1} by its size" if bodies > 1 else None
        return replace(self, calibrated_body=body).noting(calibration=note)

    def to_text(self, *remarks: str) -> str:
        """One line that any file's header can hold. `remarks` are for people only.

        >>> print(Assumptions("smpl", up="+y", notes={"units": "units mm"}).to_text())
        tracker: smpl | up: +y | vertical: posture | units: units mm
        """
        entries = {
            "tracker": self.tracker,
            "kind": self.tracker_kind.label if self.tracker_kind else "",
            "rest posture": " ".join(f"{x:g}" for x in self.rest_posture or ()),
            "up": self.up,
            "vertical": self.vertical,
            "tilt doubt": f"{self.tilt_doubt:.1f}" if self.tilt_doubt else "",
            "calibrated body": str(self.calibrated_body + 1) if self.calibrated_body else "",
            **self.notes,
            "angles": "; ".join(remarks),
        }
        return " | ".join(f"{key}: {_plain(text)}" for key, text in entries.items() if text)

    @classmethod
    def from_text(cls, line: str) -> "Assumptions":
        with parsing("its list of assumptions is damaged"):
            entries: dict[str, Any] = dict(entry.split(": ", 1) for entry in line.split(" | "))
            rest = [float(x) for x in entries.get("rest posture", "").split()]
            found = cls(
                entries["tracker"],
                Posture._make(rest) if rest else None,
                entries["up"],
                entries["vertical"],
                float(entries.get("tilt doubt", 0)),
                int(entries.get("calibrated body", 1)) - 1,
                tracker_kind=TrackerKind.named(entries.get("kind", "auto")),
            )
        if found.up not in get_args(Axis) or found.vertical not in get_args(Vertical):
            raise FileFault("its list of assumptions is damaged")
        return found.noting(**entries)


def _plain(text: str) -> str:
    """Commas would split a table's cell, and OpenSim takes "=" for a setting."""
    return re.sub(r'[^ -~]|["=|]', "", text.replace(",", ";"))
