"""What training asks of a recogniser, whichever paper it comes from."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Float, Int

from bioskel.recognition.store import Store
from bioskel.recording import Recording
from bioskel.recovered import Recovered

# Class probabilities from each stream, and from "fused".
Scores = dict[str, Float[np.ndarray, "clips classes"]]


def join_scores(parts: list[Scores]) -> Scores:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class Lesson(NamedTuple):
    """Indices into the store. It names no test clip."""

    store: Store
    labels: Int[np.ndarray, " clips"]
    training: Int[np.ndarray, " train"]
    validation: Int[np.ndarray, " val"]


class Outcome(NamedTuple):
    learned: dict[str, Any]
    """Small results that go into run.json, and come back through `load`."""
    curves: dict[str, np.ndarray]
    """Columns of equal length; the first is the abscissa."""


class Recogniser(Protocol):
    needs_depth: bool
    feature_kind: Any
    """Everything that `extract` depends on, as part of the cache's key."""

    def extract(
        self, recording: Recording, recovered: Recovered, frames: slice, depth: Path | None
    ) -> np.ndarray: ...

    def prepare(self) -> None: ...

    def fit(self, lesson: Lesson, folder: Path) -> Outcome: ...

    def load(self, folder: Path, learned: dict[str, Any]) -> None: ...

    def scores(self, features: Iterator[np.ndarray]) -> Scores: ...
