"""The one error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """A file or setting cannot be used. The message is one line that names it and the cause."""


@contextmanager
def blaming(path: Path | str) -> Iterator[None]:
    """Turns any failure to parse or write `path` into an InputError that names it."""
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}: not UTF-8 text; save it as UTF-8 (in Excel, CSV UTF-8)"
        ) from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except ValueError as error:
        raise InputError(f"{path}: {' '.join(str(error).split())[:400]}") from error
    except Exception as error:  # Parsing libraries raise every kind on a damaged file.
        detail = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        raise InputError(f"{path}: damaged or not in the expected format ({detail})") from error
