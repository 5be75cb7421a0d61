"""Delimited text as people save it, for joint tables and `labels.csv` alike."""

import csv
import re
import warnings
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

_DELIMITERS = ",;\t| "
_LINES_SEARCHED, _LONGEST_LINE = 200, 1 << 17
_NO_VALUE = ["", "-", "na", "NA", "n/a", "N/A", "#N/A", "nan", "NaN", "NAN", "null", "NULL", "None"]


class Start(NamedTuple):
    """Where a table begins, below any title, and how it is written."""

    line: int
    delimiter: str
    cells: list[str]
    decimal: str


def split_line(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter), [])]


def find_start(path: Path, is_start: Callable[[list[str]], bool]) -> Start | None:
    """The first line that some delimiter splits into cells that `is_start` accepts."""
    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(iter(lambda: file.readline(_LONGEST_LINE - 1), ""), _LINES_SEARCHED))
    for number, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            if is_start(cells := split_line(line, delimiter)):
                return Start(number, delimiter, cells, _decimal_mark(path, number, delimiter))
    return None


def _decimal_mark(path: Path, skip: int, delimiter: str) -> str:
    with path.open(encoding="utf-8-sig") as file:
        for line in islice(file, skip, None):
            for cell in split_line(line, delimiter):
                # "1,234" and "1.234" alone could each be a thousand, so they decide nothing.
                match = re.fullmatch(r"[-+]?\d*([.,])\d+([eE][-+]?\d+)?", cell)
                if match and not re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell):
                    return match[1]
    return "," if delimiter == ";" else "."


def read_rows(path: Path, start: Start, skip: int = 1, as_text: bool = False) -> "pd.DataFrame":
    """The rows from `skip` lines below `start`. Columns are numbered; the index is the line."""
    import pandas as pd

    width = len(start.cells)
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)
        try:
            table = pd.read_csv(
                path,
                sep=r"\s+" if start.delimiter == " " else start.delimiter,
                encoding="utf-8-sig",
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
            raise ValueError(f"rows have more cells than the header's {width}") from error
    table.index += start.line + skip + 1
    for column in (column for column in table if table[column].dtype.kind not in "fiub"):
        table[column] = table[column].mask(
            table[column].astype("string").str.isspace().fillna(False)
        )
    return table.dropna(how="all")


def check_complete(path: Path, start: Start) -> None:
    """A short last row would otherwise pass for lost joints."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _LONGEST_LINE + 1))
        last = re.split("[\r\n]", file.read().decode(errors="ignore"))[-1]
    named = max(index for index, cell in enumerate(start.cells) if cell) + 1
    if last.strip() and (found := len(split_line(last, start.delimiter))) < named:
        raise ValueError(f"truncated: the last line has {found} of {named} cells")


def numbers(table: "pd.DataFrame", column: int, start: Start) -> np.ndarray:
    import pandas as pd

    cells = table[column]
    if cells.dtype.kind not in "fiu":
        text = cells.astype("string").str.strip().replace(_NO_VALUE, None)
        swapped = text.str.translate(str.maketrans(",.", ".,")) if start.decimal == "," else text
        cells = pd.to_numeric(swapped, errors="coerce")
        if len(wrong := text[cells.isna() & text.notna()]):
            place = f"line {wrong.index[0]}, column {column + 1}"
            mark = f"with {start.decimal!r} as the decimal mark"
            raise ValueError(f"{place}: {wrong.iloc[0][:30]!r} is not a number {mark}")
    return cells.to_numpy(float, na_value=np.nan)
