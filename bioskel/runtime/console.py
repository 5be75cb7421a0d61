"""What the commands print: results on standard output, the rest on standard error."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO, TypeVar

Item = TypeVar("Item")


def _show(line: str, stream: TextIO) -> None:
    """File names are users' text. Control characters in them must not reach a terminal, and a
    letter that the stream cannot encode must not end a batch."""
    if not line.isprintable():
        line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def say(line: str) -> None:
    _show(line, sys.stdout)


def warn(line: str) -> None:
    _show(line, sys.stderr)


def bracketed(notes: Sequence[str]) -> str:
    """What ends a line that has notes."""
    return f" [{'; '.join(notes)}]" if notes else ""


def progress(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """A progress bar, where there is a terminal to draw it on."""
    if not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, soft_wrap=True)
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        yield from bar.track(items, total=total, description=description)
