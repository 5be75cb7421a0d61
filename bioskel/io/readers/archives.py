"""Zip archives, as `.npz` and `.xlsx` are."""

from pathlib import Path
from zipfile import ZipFile

from bioskel.errors import FileFault, parsing
from bioskel.io.tracks import MOST_FILE_BYTES


def open_archive(path: Path) -> ZipFile:
    with parsing(f"truncated, or not an {path.suffix.lower()} archive"):
        archive = ZipFile(path)
    if sum(member.file_size for member in archive.infolist()) > MOST_FILE_BYTES:
        archive.close()
        raise FileFault(f"unpacks to over the limit of {MOST_FILE_BYTES >> 30} GiB")
    return archive
