"""The errors that users are meant to see. Any other exception is a bug, and keeps its traceback."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """A file or setting cannot be used. The message is one line that names it and the cause."""


class MachineError(InputError):
    """The machine failed, not the file: the same work may succeed another time."""


class FileFault(InputError):
    """What is wrong with a file, before `blaming` has put its name in front."""


_LASTING = (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError)
# One slash is enough, since `Path` collapses two. One letter is a Windows drive.
_URL = re.compile(r"[a-z][a-z0-9+.:_-]+:([/\\]|$)", re.IGNORECASE)


def refuse_urls(*values: object) -> None:
    """`gs://bucket/run` would be taken for a local folder named `gs:`. Only names are looked at."""
    for value in values:
        if isinstance(value, str | os.PathLike) and _URL.match(name := os.fsdecode(value)):
            raise InputError(
                f"{name}: is a URL, and bioskel reads and writes only local paths; "
                "mount that storage, or copy the files"
            )


def _one_line(text: object) -> str:
    return " ".join(str(text).split())[:1200]


@contextmanager
def blaming(path: Path | str) -> Iterator[None]:
    """Names `path` in its faults, and in the system's failures to read or write it."""
    try:
        yield
    except FileFault as error:
        raise InputError(f"{path}: {_one_line(error)}") from error
    except MemoryError as error:
        raise MachineError(f"{path}: not enough memory") from error
    except OSError as error:
        if isinstance(error, FileNotFoundError):
            refuse_urls(path)
        kind = InputError if isinstance(error, _LASTING) else MachineError
        raise kind(f"{path}: {_one_line(error.strerror or error)}") from error


@contextmanager
def parsing(cause: str = "damaged or not in the expected format") -> Iterator[None]:
    """Goes around a library's parser alone: those raise every kind of error on a damaged file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        # Parsers also raise OSError for bad content, but only the system's has a number.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise FileFault(f"{cause} ({_one_line(error)[:200] or type(error).__name__})") from error
