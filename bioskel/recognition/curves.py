"""A run's curves: a table and TensorBoard's events while it trains, and then a picture."""

from pathlib import Path

import jax
import numpy as np
from matplotlib.figure import Figure
from tensorboardX import SummaryWriter

from bioskel.errors import blaming
from bioskel.io.files import replacing
from bioskel.recognition.interface import Curves
from bioskel.recognition.report import write_figure, write_table


class CurveLog:
    """Call it with all of the curves so far. Only the first host writes."""

    def __init__(self, folder: Path):
        self._folder, self._events, self._rows = folder, folder / "tensorboard", 0
        self._writer: SummaryWriter | None = None
        self._curves: Curves = {}

    def __call__(self, curves: Curves) -> None:
        if jax.process_index():
            return
        self._curves, rows = curves, np.round(np.transpose(list(curves.values())), 5).tolist()
        with replacing(self._folder / "curves.csv") as file:
            write_table([curves, *(["" if x != x else x for x in row] for row in rows)], file)
        with blaming(self._events):
            if self._writer is None:
                # A resumed run repeats the steps since its checkpoint, so its events start anew.
                for earlier in self._events.glob("events.out.tfevents.*"):
                    earlier.unlink()
                self._writer = SummaryWriter(str(self._events.absolute()))
            for step, row in enumerate(rows[self._rows :], self._rows + 1):
                for name, value in zip(curves, row, strict=True):
                    if value == value:
                        self._writer.add_scalar(name.replace(" ", "_"), value, step)
            self._writer.flush()
        self._rows = len(rows)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def draw(self) -> None:
        if not self._curves:
            return
        (x_name, x), *others = self._curves.items()
        drawn = {name: y for name, y in others if np.isfinite(y).any()}
        figure = Figure((7, 1 + 1.5 * len(drawn)), layout="constrained")
        panels = figure.subplots(len(drawn), sharex=True, squeeze=False)[:, 0]
        for axes, (name, y) in zip(panels, drawn.items(), strict=True):
            axes.plot(x[np.isfinite(y)], y[np.isfinite(y)], linewidth=0.8)
            axes.set_title(name, loc="left", fontsize=10)
        panels[-1].set_xlabel(x_name)
        with replacing(self._folder / "curves.png") as file:
            write_figure(figure, file)
