"""The report's front page."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import IO
from urllib.parse import quote

import numpy as np

from bioskel.analysis.findings import BodyFindings, Findings
from bioskel.analysis.gait import CYCLE_ANGLES, Gait
from bioskel.analysis.summary import AngleSummary
from bioskel.viewer.html import document
from bioskel.viewer.scene import SIDE_COLOURS

_ANGLE_COLUMNS = (
    "Angle",
    "Min",
    "Max",
    "Range",
    "Repetitions",
    "Mean peak",
    "Peak speed, °/s",
    "Range, left − right",
    "Measured",
    "Note",
)
_INFERRED = '<abbr title="rests on an inferred frame">*</abbr>'
_DIRECTIONS = {"max": "<small>(maxima)</small>", "min": "<small>(minima)</small>", "": ""}
_STEP_COLUMNS = ("Foot", "Heel strike, s", "Toe-off, s", "Step length, m", "Note")


def _number(value: float, spread: float = np.nan, digits: int = 0, unit: str = "") -> str:
    if not np.isfinite(value):
        return ""
    doubt = f" <small>± {spread:.{digits}f}</small>" if np.isfinite(spread) else ""
    return f"{round(value, digits) + 0.0:.{digits}f}{unit}{doubt}"


def _words(name: str) -> str:
    return name.replace("_", " ")


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["".join(f'<th scope="col">{head}</th>' for head in heads)]
    lines += ["".join(f"<td>{cell}</td>" for cell in row) for row in rows]
    return '<div class="wide"><table>' + "".join(f"<tr>{x}</tr>" for x in lines) + "</table></div>"


def _angle_row(row: AngleSummary) -> list[str]:
    def figure(name: str, spread: float = np.nan, unit: str = "°") -> str:
        return _number(getattr(row, name), spread, unit=unit + _INFERRED * (name in row.inferred))

    return [
        _words(row.angle),
        figure("min", row.min_uncertainty),
        figure("max", row.max_uncertainty),
        figure("range", row.range_uncertainty),
        _number(row.repetitions),
        f"{figure('peak_mean', row.peak_sd)} {_DIRECTIONS[row.peak_direction]}".strip(),
        figure("peak_speed", unit=""),
        figure("left_minus_right_range"),
        _number(row.measured_percent, unit="%"),
        row.note,
    ]


def _gait(gait: Gait, key: str) -> str:
    lengths = ", ".join(
        f"{side} {_number(gait.step_length(side), digits=2, unit=' m') or 'unmeasured'}"
        for side in SIDE_COLOURS
    )
    events = [
        [
            x.side,
            *(
                _number(value, digits=2)
                for value in (x.heel_strike_s, x.toe_off_s, x.step_length_m)
            ),
            "inferred" * x.guessed,
        ]
        for x in gait.steps
    ]
    charts = "".join(
        f"<figure><figcaption>{_words(name).capitalize()}, mean ± SD</figcaption>"
        f'<div class="cycle" data-key="{key}" data-angle="{name}"></div></figure>'
        for name in CYCLE_ANGLES
        if any(each.startswith(name) for each in gait.cycles)
    )
    return (
        f"<p><b>Walking:</b> {len(gait.steps)} heel strikes, {gait.cadence:.0f} steps a minute; "
        f'step length {lengths}.</p><div class="cycles">{charts}</div>'
        f"<details><summary>Steps</summary>{_table(_STEP_COLUMNS, events)}</details>"
    )


def _body(body: BodyFindings, key: str, heading: str) -> str:
    shown = [row for row in body.angles if np.isfinite(row.range)]
    return (
        heading
        + ("" if body.gait is None else _gait(body.gait, key))
        + _table(_ANGLE_COLUMNS, map(_angle_row, body.largest[:4]))
        + f"<details><summary>All {len(shown)} tracked angles</summary>"
        + f"{_table(_ANGLE_COLUMNS, map(_angle_row, shown))}</details>"
    )


def write_index(found: Sequence[Findings], failures: Sequence[str], file: IO[bytes]) -> None:
    overview, sections, cycles = [], [], {}
    for k, each in enumerate(found):
        name, link = (
            escape(each.file),
            f'<a href="{quote(each.page, errors="surrogateescape")}">Open its page</a>',
        )
        sections.append(f'<section id="r{k}"><h2>{name}</h2><p>{escape(each.quality)}. {link}</p>')
        if each.assumed_rate:
            rate = escape(each.assumed_rate)
            sections.append(f'<p class="notice">Times, speeds and cadence depend on: {rate}.</p>')
        for number, body in enumerate(each.bodies, 1):
            key, who = f"{k}-{number}", f"Body {number}" * (len(each.bodies) > 1)
            sections.append(_body(body, key, who and f"<h3>{who}</h3>"))
            most = _angle_row(body.largest[0]) if body.largest else [""] * len(_ANGLE_COLUMNS)
            walk = "" if body.gait is None else f"{body.gait.cadence:.0f}"
            walk += " <small>(rate assumed)</small>" if walk and each.assumed_rate else ""
            overview.append(
                [f'<a href="#r{k}">{name}</a> {who}', most[0], *most[3:5], most[8], walk, link]
            )
            cycles[key] = {
                angle: [
                    x.mean(0).round(2).tolist(),
                    x.std(0, ddof=len(x) > 1).round(2).tolist(),
                    len(x),
                ]
                for angle, x in ({} if body.gait is None else body.gait.cycles).items()
            }
        sections.append("</section>")
    heads = ("Recording", "Moves most", "Range", "Repetitions", "Measured", "Steps a minute", "")
    left_out = "".join(f'<p class="notice">Left out: {escape(failure)}</p>' for failure in failures)
    data = {"cycles": cycles, "colours": SIDE_COLOURS}
    markup = {"overview": left_out + _table(heads, overview), "sections": "\n".join(sections)}
    file.write(document("index.html", ("index.js",), data, **markup))
