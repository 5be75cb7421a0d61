"""Shows a recording beside its recovery."""

from functools import partial
from pathlib import Path

from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.errors import InputError
from bioskel.io.files import refuse_overwriting
from bioskel.io.journal import write_own
from bioskel.viewer.page import write_html
from bioskel.viewer.pictures import write_gif, write_strip

_WRITERS = {".html": write_html, ".gif": write_gif, ".png": write_strip}


def check_destination(out: Path, source: Path) -> None:
    if out.suffix.lower() not in _WRITERS:
        raise InputError(f"{out}: the name must end in {', '.join(_WRITERS)}")
    refuse_overwriting(out, [source])


def write_view(recording: Recording, recovered: Recovered, out: Path) -> None:
    check_destination(out, recording.path)
    write_own(out, partial(_WRITERS[out.suffix.lower()], recording, recovered))
