"""Delimited text and workbooks as people save them, for joint tables and labels alike."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bioskel.errors import FileFault, parsing
from bioskel.io.readers.workbooks import sheets_as_text
from bioskel.io.text import read_text

if TYPE_CHECKING:
    import pandas as pd

DELIMITERS = ",;\t| "
_LINES_SEARCHED, _LONGEST_LINE = 200, (1 << 17) - 1
_NO_VALUE = ["", "-", "na", "NA", "n/a", "N/A", "#N/A", "nan", "NaN", "NAN", "null", "NULL", "None"]


class TableStart(NamedTuple):
    """Where a table begins in `text`, below any title, and how it is written."""

    text: str
    line: int
    delimiter: str
    cells: list[str]
    decimal: str


def sheets(path: Path) -> Iterator[tuple[str, str]]:
    """The name and the text of each sheet of a workbook, or a text file as one without a name."""
    if path.suffix.lower() == ".xlsx":
        return sheets_as_text(path)
    return iter([("", read_text(path))])


def lines_of(text: str) -> Iterator[str]:
    """Without a copy of the whole text, or more of a line than any table needs."""
    return (match[0][:_LONGEST_LINE] for match in re.finditer("^.*$", text, re.MULTILINE))


def split_line(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.split()
    with parsing():
        cells = next(csv.reader([line], delimiter=delimiter), [])
    return [cell.strip() for cell in cells]


def find_start(text: str, is_start: Callable[[list[str]], bool]) -> TableStart | None:
    """The first line that some delimiter splits into cells that `is_start` accepts."""
    for number, line in enumerate(islice(lines_of(text), _LINES_SEARCHED)):
        for delimiter in DELIMITERS:
            if is_start(cells := split_line(line, delimiter)):
                return TableStart(
                    text, number, delimiter, cells, _decimal_mark(text, number, delimiter)
                )
    return None


def _decimal_mark(text: str, skip: int, delimiter: str) -> str:
    for line in islice(lines_of(text), skip, None):
        for cell in split_line(line, delimiter):
            # "1,234" and "1.234" alone could each be a thousand, so they decide nothing.
            match = re.fullmatch(r"[-+]?\d*([.,])\d+([eE][-+]?\d+)?", cell[:64])
            if match and not re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell):
                return match[1]
    return "," if delimiter == ";" else "."


def read_rows(start: TableStart, skip: int = 1, as_text: bool = False) -> "pd.DataFrame":
    """The rows from `skip` lines below `start`. Columns are numbered; the index is the line."""
    import pandas as pd

    width, source = len(start.cells), io.BytesIO(start.text.encode(errors="replace"))
    with warnings.catch_warnings(), parsing():
        warnings.simplefilter("error", pd.errors.ParserWarning)
        try:
            table = pd.read_csv(
                source,
                sep=r"\s+" if start.delimiter == " " else start.delimiter,
                skiprows=start.line + skip,
                names=range(width),
                index_col=False,
                decimal=start.decimal,
                dtype=str if as_text else None,
                keep_default_na=False,
                na_values=[""] if as_text else _NO_VALUE,
                skipinitialspace=start.delimiter != "\t",
                skip_blank_lines=False,
                low_memory=False,
            )
        except pd.errors.ParserWarning as error:
            raise FileFault(f"rows have more cells than the header's {width}") from error
    table.index += start.line + skip + 1
    for column in (column for column in table if table[column].dtype.kind not in "fiub"):
        table[column] = table[column].mask(
            table[column].astype("string").str.isspace().fillna(False)
        )
    return table.dropna(how="all")


def check_complete(start: TableStart) -> None:
    """A short last row would otherwise pass for lost joints."""
    last = start.text[-_LONGEST_LINE:].rpartition("\n")[2]
    named = max(index for index, cell in enumerate(start.cells) if cell) + 1
    if last.strip() and (found := len(split_line(last, start.delimiter))) < named:
        raise FileFault(f"truncated: the last line has {found} of {named} cells")


def with_lost_frames(table: "pd.DataFrame", start: TableStart) -> "pd.DataFrame":
    """Where only its place gives a row's time, a row of empty cells is a lost frame."""
    lines = enumerate(lines_of(start.text), 1)
    rows = [number for number, line in lines if start.delimiter in line.strip(" ")]
    # Spreadsheets pad a sheet's end with empty rows, so those are no frames.
    return table.reindex([row for row in rows if table.index[0] <= row <= table.index[-1]])


def texts(table: "pd.DataFrame", column: int) -> list[str]:
    return table[column].astype("string").fillna("").str.strip().tolist()


def numbers(
    table: "pd.DataFrame",
    column: int,
    start: TableStart,
    word: Callable[[str], float] | None = None,
) -> np.ndarray:
    """`word` gives the number that a word stands for, or NaN."""
    import pandas as pd

    cells = table[column]
    if cells.dtype.kind not in "fiub":
        text = cells.astype("string").str.strip().replace(_NO_VALUE, None)
        swapped = text.str.translate(str.maketrans(",.", ".,")) if start.decimal == "," else text
        cells = pd.to_numeric(swapped, errors="coerce").astype(float)
        if word is not None:
            cells = cells.fillna(text.map({each: word(each) for each in text.dropna().unique()}))
        if len(wrong := text[cells.isna() & text.notna()]):
            place = f"line {wrong.index[0]}, column {column + 1}"
            mark = f"with {start.decimal!r} as the decimal mark"
            raise FileFault(f"{place}: {wrong.iloc[0][:30]!r} is not a number {mark}")
    return cells.to_numpy(float, na_value=np.nan)
