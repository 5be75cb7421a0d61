"""All that the report says about one recording."""

from typing import NamedTuple

import numpy as np

from bioskel.analysis.gait import Gait, find_gait
from bioskel.analysis.quality import assess
from bioskel.analysis.summary import AngleSummary, summarise
from bioskel.console import bracketed
from bioskel.recording import Recording
from bioskel.recovered import Recovered

# Turning round is no joint's movement, and the solver's shoulder angles say the same again.
_ASIDE = ("pelvis_rotation", "trunk_rotation", "shoulder_elevation", "shoulder_horizontal")


class BodyFindings(NamedTuple):
    angles: list[AngleSummary]
    gait: Gait | None

    @property
    def largest(self) -> list[AngleSummary]:
        """The angles that surely move most come first."""
        rows = [x for x in self.angles if np.isfinite(x.range) and not x.angle.startswith(_ASIDE)]
        return sorted(rows, key=lambda x: 2 * np.nan_to_num(x.range_uncertainty) - x.range)


class Findings(NamedTuple):
    file: str
    page: str
    """Its path from the report's folder."""
    quality: str
    bodies: list[BodyFindings]


def find_out(recording: Recording, recovered: Recovered, file: str, page: str) -> Findings:
    bodies = [
        BodyFindings(summarise(x, len(recovered.times)), find_gait(x))
        for x in recovered.body_angles
    ]
    return Findings(
        file, page, f"{assess(recording, recovered)}{bracketed(recording.notes)}", bodies
    )
