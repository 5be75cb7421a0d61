"""What training asks of a recogniser, whichever paper it comes from."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.recognition.store import Store

# Class probabilities from each stream, and from "fused".
Scores = dict[str, Float[np.ndarray, "clips classes"]]
# Columns of equal length; the first is the abscissa.
Curves = dict[str, np.ndarray]


class Verdicts(NamedTuple):
    scores: Scores
    embeddings: Float[np.ndarray, "clips features"]
    unfamiliar: Bool[np.ndarray, " clips"]
    """Unlike the training clips of every class."""

    @classmethod
    def join(cls, parts: "list[Verdicts]") -> "Verdicts":
        whole = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
        return whole._replace(scores={name: whole.scores[name] for name in parts[0].scores})


class Lesson(NamedTuple):
    """Indices into the store. It names no test clip."""

    store: Store
    labels: Int[np.ndarray, " clips"]
    training: Int[np.ndarray, " train"]
    validation: Int[np.ndarray, " val"]


class Recogniser(Protocol):
    needs_depth: bool
    feature_kind: Any
    """Everything that `extract` depends on, as part of the cache's key."""

    def extract(
        self, recording: Recording, recovered: Recovered, frames: slice, depth: Path | None
    ) -> np.ndarray: ...

    def prepare(self, earlier: Any) -> None:
        """Whatever can fail before the slow work. `earlier` is a recogniser to start from."""

    def fit(self, lesson: Lesson, folder: Path, log: Callable[[Curves], None]) -> dict[str, Any]:
        """Gives `log` the curves as they grow. What it returns goes into run.json."""

    def load(self, folder: Path, learned: dict[str, Any]) -> None: ...

    def judge(self, features: Iterator[np.ndarray]) -> Verdicts: ...
