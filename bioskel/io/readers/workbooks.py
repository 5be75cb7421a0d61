"""Excel's `.xlsx`, as the text that the same table would have in a CSV file."""

import csv
import io
import warnings
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from bioskel.errors import FileFault, parsing
from bioskel.io.readers.archives import open_archive
from bioskel.io.tracks import MOST_VALUES


def _cell(value: object) -> str:
    return "" if value is None else " ".join(str(value).splitlines())


def sheets_as_text(path: Path) -> Iterator[tuple[str, str]]:
    """Each sheet's name and text. One that is named for positions comes first."""
    from openpyxl import load_workbook

    open_archive(path).close()
    with warnings.catch_warnings(action="ignore"), parsing():
        book = load_workbook(path, read_only=True, data_only=True)
    with closing(book):
        for sheet in sorted(book.worksheets, key=lambda each: "position" not in each.title.lower()):
            rows, width = [], 0
            with warnings.catch_warnings(action="ignore"), parsing():
                sheet.reset_dimensions()  # Some programs state them wrongly.
                for row in sheet.iter_rows(values_only=True):
                    rows.append(row)
                    if len(rows) * (width := max(width, len(row))) > MOST_VALUES:
                        raise FileFault(f"a sheet is past the limit of {MOST_VALUES:,} cells")
            text = io.StringIO()
            padded = ([*map(_cell, row), *[""] * (width - len(row))] for row in rows)
            csv.writer(text, lineterminator="\n").writerows(padded)
            yield sheet.title, text.getvalue()
