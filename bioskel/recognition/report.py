"""A run's tables and pictures."""

import csv
import io
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import IO

import jax
import numpy as np
from matplotlib.figure import Figure

from bioskel.io.files import replacing
from bioskel.io.text import as_text
from bioskel.recognition.evaluate import Metrics
from bioskel.recognition.run_folder import as_json

_MOST_LABELLED_CLASSES = 40


def _write_once(path: Path, write: Callable[[IO[bytes]], object]) -> None:
    """A run's results never change, so a file that is there stays, with any edits made to it."""
    if not path.exists():
        with replacing(path) as file:
            write(file)


def _write_table(path: Path, rows: Iterable[Iterable[object]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows(map(as_text, row) for row in rows)
    # With the byte-order mark, Excel reads accents correctly.
    _write_once(path, lambda file: file.write(text.getvalue().encode("utf-8-sig")))


def _write_figure(path: Path, figure: Figure) -> None:
    _write_once(path, lambda file: figure.savefig(file, format="png", dpi=110))


def write_curves(curves: dict[str, np.ndarray], folder: Path) -> None:
    if jax.process_index():
        return
    rows = np.round(np.transpose(list(curves.values())), 5).tolist()
    _write_table(folder / "curves.csv", [curves, *(["" if x != x else x for x in r] for r in rows)])
    (x_name, x), *others = curves.items()
    drawn = {name: y for name, y in others if np.isfinite(y).any()}
    figure = Figure((7, 1 + 1.5 * len(drawn)), layout="constrained")
    panels = figure.subplots(len(drawn), sharex=True, squeeze=False)[:, 0]
    for axes, (name, y) in zip(panels, drawn.items(), strict=True):
        axes.plot(x[np.isfinite(y)], y[np.isfinite(y)], linewidth=0.8)
        axes.set_title(name, loc="left", fontsize=10)
    panels[-1].set_xlabel(x_name)
    _write_figure(folder / "curves.png", figure)


def write_report(metrics: Metrics, folder: Path) -> None:
    if jax.process_index():
        return
    classes, counts = metrics.classes, np.array(metrics.confusion)
    rows = (
        [name, metrics.per_class_accuracy.get(name, ""), *row]
        for name, row in zip(classes, metrics.confusion, strict=True)
    )
    _write_table(folder / "confusion.csv", [["true class", "accuracy", *classes], *rows])
    figure = Figure((8, 7), layout="constrained")
    axes = figure.subplots()
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), label="share of true class")
    if len(classes) <= _MOST_LABELLED_CLASSES:
        names = [name[:30] for name in classes]
        axes.set_xticks(range(len(names)), names, rotation=90, parse_math=False)
        axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel="predicted", ylabel="true", title=f"{metrics.accuracy['fused']:.2f}% fused")
    _write_figure(folder / "confusion.png", figure)
    _write_once(folder / "metrics.json", lambda file: file.write(as_json(asdict(metrics))))
