"""Writes recovered motion for other tools."""

from functools import partial

from bioskel.data.clinical.angles import read_angles
from bioskel.data.recovered import Recovered
from bioskel.io.journal import Writer
from bioskel.io.marks import NOTES_SUFFIX
from bioskel.io.recovered_file import write_npz
from bioskel.options import Axes, Format

MARKER_SET = ".markers.xml"
_COMPANIONS = {"trc": (MARKER_SET,), "bvh": (NOTES_SUFFIX,)}


def suffixes(format: Format) -> tuple[str, ...]:
    """How the names of a format's files end, the main one's first."""
    return (f".{format}", *_COMPANIONS.get(format, ()))


def writers(recovered: Recovered, format: Format, axes: Axes = "floor") -> dict[str, Writer]:
    """A writer for each file, by what follows the stem. Only .npz and CSV hold several bodies."""
    if format == "npz":
        return {".npz": partial(write_npz, recovered)}
    from bioskel.io.writers.bvh import write_bvh, write_notes
    from bioskel.io.writers.exported import Exported
    from bioskel.io.writers.markers import write_c3d, write_trc
    from bioskel.io.writers.opensim import write_marker_set, write_mot
    from bioskel.io.writers.tables import write_csv

    if format == "csv":
        return {".csv": partial(write_csv, recovered)}
    by_suffix = {
        ".bvh": write_bvh,
        ".trc": write_trc,
        ".c3d": write_c3d,
        ".mot": write_mot,
        MARKER_SET: write_marker_set,
        NOTES_SUFFIX: write_notes,
    }
    bodies = (
        recovered.body_angles
        if axes == "floor"
        else read_angles(recovered, recovered.gravity, level=False)
    )
    return {
        f"{f'.body{number + 1}' if number else ''}{suffix}": partial(
            by_suffix[suffix], Exported(recovered, number, body, axes == "floor")
        )
        for number, body in enumerate(bodies)
        for suffix in suffixes(format)
    }
