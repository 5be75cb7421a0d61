"""The tables and pictures of a run's scores."""

import csv
import io
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import IO

import jax
import numpy as np
from matplotlib.figure import Figure

from bioskel.io.files import replacing
from bioskel.io.journal import Writer
from bioskel.io.text import as_text
from bioskel.recognition.evaluate import Metrics, Scored
from bioskel.recognition.run_folder import as_json

_MOST_LABELLED_CLASSES = 40


def write_table(rows: Iterable[Iterable[object]], file: IO[bytes]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows(map(as_text, row) for row in rows)
    # With the byte-order mark, Excel reads accents correctly.
    file.write(text.getvalue().encode("utf-8-sig"))


def write_figure(figure: Figure, file: IO[bytes]) -> None:
    figure.savefig(file, format="png", dpi=110)


def _draw_confusion(metrics: Metrics, file: IO[bytes]) -> None:
    counts, figure = np.array(metrics.confusion), Figure((8, 7), layout="constrained")
    axes = figure.subplots()
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), label="share of true class")
    if len(metrics.classes) <= _MOST_LABELLED_CLASSES:
        names = [name[:30] for name in metrics.classes]
        axes.set_xticks(range(len(names)), names, rotation=90, parse_math=False)
        axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel="predicted", ylabel="true", title=f"{metrics.accuracy['fused']:.2f}% fused")
    write_figure(figure, file)


def _write_scores_table(scored: Scored, file: IO[bytes]) -> None:
    fused, classes = scored.verdicts.scores["fused"], scored.metrics.classes
    columns = (scored.names, scored.labels, fused, scored.leaked, scored.verdicts.unfamiliar)
    rows = (
        [name, classes[label], classes[scores.argmax()], int(leaked), int(unlike)]
        + scores.astype(float).round(4).tolist()
        for name, label, scores, leaked, unlike in zip(*columns, strict=True)
    )
    header = ["clip", "label", "predicted", "duplicate", "unlike_any_class"]
    write_table([header + classes[: fused.shape[1]], *rows], file)


def _write_scores_arrays(scored: Scored, file: IO[bytes]) -> None:
    arrays = {f"scores_{name}": each for name, each in scored.verdicts.scores.items()}
    np.savez(
        file,
        clips=scored.names,
        classes=scored.metrics.classes,
        labels=scored.labels,
        duplicate=scored.leaked,
        embeddings=scored.verdicts.embeddings,
        allow_pickle=False,
        **arrays,
    )


def report_files(scored: Scored) -> dict[str, Writer]:
    """metrics.json comes last, so that it marks a whole report."""
    metrics = scored.metrics
    rows = [
        [name, metrics.per_class_accuracy.get(name, ""), *row]
        for name, row in zip(metrics.classes, metrics.confusion, strict=True)
    ]
    return {
        "confusion.csv": partial(
            write_table, [["true class", "accuracy", *metrics.classes], *rows]
        ),
        "confusion.png": partial(_draw_confusion, metrics),
        "scores.csv": partial(_write_scores_table, scored),
        "scores.npz": partial(_write_scores_arrays, scored),
        "metrics.json": lambda file: file.write(as_json(asdict(metrics))),
    }


def write_report(scored: Scored, folder: Path) -> None:
    """A run's results never change, so a file that is there stays, with any edits made to it."""
    for name, write in report_files(scored).items():
        if jax.process_index() == 0 and not (folder / name).exists():
            with replacing(folder / name) as file:
                write(file)
