"""Files as text, and as JSON."""

import json
from pathlib import Path
from typing import Any

from bioskel.errors import parsing


def _decoded(path: Path) -> str:
    """UTF-8, anything with a byte-order mark, or Excel's Windows-1252."""
    from bs4 import UnicodeDammit

    return UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def read_text(path: Path) -> str:
    """Lines end in a line feed."""
    return _decoded(path).replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: Path) -> list[str]:
    """Stripped, and without the empty ones."""
    return list(filter(None, map(str.strip, _decoded(path).splitlines())))


def as_text(cell: object) -> object:
    """Keeps a spreadsheet from running a user's label or file name as a formula."""
    risky = isinstance(cell, str) and (
        cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
    )
    return f"'{cell}" if risky else cell


def parse_json(text: str | bytes) -> Any:
    with parsing("truncated or invalid JSON"):
        return json.loads(text)


def read_json(path: Path) -> Any:
    return parse_json(path.read_bytes())
