"""Brings a run of format 2 up to date."""

import json
from typing import Any

from bioskel.io.calibration import load_limits
from kinematics import HUMAN

# Its images were scaled by limits that allowed less hyperextension.
_NARROWER = {"knee_flexion": (-10, 165), "elbow_flexion": (-10, 160)}


def migrate(values: dict[str, Any]) -> None:
    """Changes the contents of `run.json` in place."""
    if (name := values["recovery"]["limits"]) == "aaos":
        limits = load_limits(name)
    else:
        own = json.loads(values["option_files"].get("limits", "{}"))
        limits = HUMAN.with_ranges(_NARROWER).with_ranges(own).limits
    values["limits"] = limits.tolist()
