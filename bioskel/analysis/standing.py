"""Takes a standing trial as the zero of a person's angles."""

from dataclasses import replace

import numpy as np

from bioskel.analysis.angles import COLUMN
from bioskel.analysis.zero import Zero, is_standing
from bioskel.errors import FileFault
from bioskel.measured import ANGLE_NAMES, GRAVITY_ANGLES
from bioskel.recovered import Recovered

# Degrees: arms that are raised farther, or an angle that moves more, are not quiet standing.
_HANGING, _QUIET = 35, 20
_ARMS = [
    COLUMN[f"shoulder_{way}_{side}"]
    for way in ("flexion", "abduction")
    for side in ("left", "right")
]
_LARGE = [
    *_ARMS,
    *(
        COLUMN[f"{joint}_flexion_{side}"]
        for joint in ("hip", "knee", "elbow")
        for side in ("left", "right")
    ),
]


def standing_zero(trial: Recovered) -> Zero:
    """What each joint angle reads in the first body's trial, in degrees."""
    body = trial.body_angles[0]
    chosen = is_standing(body.upright, np.degrees(trial.angles[0, body.upright.frames]))
    chosen &= (abs(body.degrees[:, _ARMS]) < _HANGING).all(-1)
    spread = np.ptp(np.percentile(body.degrees[:, _LARGE], (25, 75), axis=0), axis=0)
    if chosen.mean() < 0.5 or spread.max() > _QUIET:
        raise FileFault("is no standing trial: the person must stand still, with the arms hanging")
    zero: Zero = {}
    # The shoulders' angles depend on the trunk's zero, so they settle in a second pass.
    for _ in range(2):
        for name in ANGLE_NAMES:
            shown = chosen & body.measured[:, COLUMN[name]]
            if name not in GRAVITY_ANGLES and shown.any():
                zero[name] = body.zero.get(name, 0.0) + float(
                    np.median(body.degrees[shown, COLUMN[name]])
                )
        values = np.radians([zero.get(name, np.nan) for name in ANGLE_NAMES])
        body = replace(trial, standing_zero=values).body_angles[0]
    return zero
