"""Keeps the speed benchmarks' results in results/, and draws docs/speed.md's tables from them.

python benchmarks/tables.py

A benchmark that is given --save stores its results and draws them; this only draws.
"""

import json
import platform
import re
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from kinematics.runtime.workers import core_count

RESULTS = Path(__file__).parent / "results"
PAGE = Path(__file__).parent.parent / "docs" / "speed.md"
Row = dict[str, str | float | None]


def processor() -> str:
    name = platform.machine()
    with suppress(OSError, IndexError):
        name = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return f"{core_count()} cores of {name}"


def _cell(value: str | float | None) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"


def markdown(rows: list[Row]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, ["---"] * len(columns), *([_cell(r.get(c)) for c in columns] for r in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def drawn(page: str) -> str:
    """Fills what lies between `<!-- NAME: TABLE -->` and `<!-- end -->`."""

    def table(match: re.Match) -> str:
        stored = json.loads((RESULTS / f"{match[2]}.json").read_text())
        return f"{match[1]}\n{markdown(stored[match[3]])}\n\n*{stored['machine']}*\n<!-- end -->"

    return re.sub(r"(<!-- (\w+): (\w+) -->).*?<!-- end -->", table, page, flags=re.DOTALL)


def publish(name: str, save: bool, device: str = "", **tables: list[Row]) -> None:
    python = ".".join(platform.python_version_tuple()[:2])
    machine = f"{device}{processor()}; Python {python}, JAX {version('jax')}"
    print("", *map(markdown, tables.values()), machine, sep="\n\n")
    if save:
        text = json.dumps({"machine": machine, **tables})
        rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.5g}"))
        RESULTS.mkdir(exist_ok=True)
        (RESULTS / f"{name}.json").write_text(json.dumps(rounded, indent=1) + "\n")
        draw()


def draw() -> None:
    PAGE.write_text(drawn(PAGE.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    draw()
