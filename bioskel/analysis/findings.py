"""All that the report says about one recording."""

from typing import NamedTuple

import numpy as np

from bioskel.analysis.gait import Gait, find_gait
from bioskel.analysis.quality import assess, notes_on
from bioskel.analysis.summary import AngleSummary, summarise
from bioskel.data.clinical.angles import COLUMN
from bioskel.data.clinical.zero import describe_tracker, trial_zero
from bioskel.data.measured import GRAVITY_ANGLES
from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.runtime.console import bracketed

# Turning round is no joint's movement, and the solver's shoulder angles say the same again.
_ASIDE = ("pelvis_rotation", "trunk_rotation", "shoulder_elevation", "shoulder_horizontal")
_FROM_TRUNK, _FROM_PELVIS = ("shoulder", "hip"), ("hip_flexion", "pelvis_tilt")


class BodyFindings(NamedTuple):
    angles: list[AngleSummary]
    gait: Gait | None

    @property
    def largest(self) -> list[AngleSummary]:
        """The angles that surely move most come first."""
        rows = [x for x in self.angles if x.measured_range >= 0 and not x.angle.startswith(_ASIDE)]
        return sorted(rows, key=lambda x: 2 * np.nan_to_num(x.range_uncertainty) - x.measured_range)


class Findings(NamedTuple):
    file: str
    page: str
    """Its path from the report's folder."""
    quality: str
    bodies: list[BodyFindings]
    assumed_rate: str = ""
    """How the frame rate was guessed, if it was. Every time and speed depends on it."""
    assumed_units: str = ""


def _assumed(recovered: Recovered, number: int) -> dict[str, str]:
    """For each angle, what its figures depend on."""
    notes, trial, said = recovered.assumptions.notes, trial_zero(recovered, number), {}
    body = recovered.body_angles[number]
    has_spine = body.tracked[:, COLUMN["spine_flexion"]].any()
    for name in COLUMN:
        parts = []
        if name in trial:
            parts.append(f"zero of a standing trial, which read {trial[name]:.0f}")
        elif name in body.zero or name in _FROM_PELVIS:
            parts.append(describe_tracker(recovered))
        if name.startswith(_FROM_PELVIS) and not has_spine:
            parts.append("pelvis taken in line with the trunk")
        if name in GRAVITY_ANGLES:
            parts.append(str(recovered.gravity))
        parts += [notes.get("trunk", "")] * name.startswith(_FROM_TRUNK)
        said[name] = "; ".join(filter(None, [*parts, notes.get("rate")]))
    return said


def find_out(recording: Recording, recovered: Recovered, file: str, page: str) -> Findings:
    bodies = [
        BodyFindings(summarise(x, len(recovered.times), _assumed(recovered, k)), find_gait(x))
        for k, x in enumerate(recovered.body_angles)
    ]
    quality = f"{assess(recording, recovered)}{bracketed(notes_on(recording, recovered))}"
    notes = recovered.assumptions.notes
    return Findings(file, page, quality, bodies, notes.get("rate", ""), notes.get("units", ""))
