"""Fuses the streams' class probabilities (eq. 15, and the alternatives that the paper tried)."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from jaxtyping import Array, Float, Int

Scores = Float[np.ndarray | Array, "clips classes"]
_WEIGHT_ROUNDS = 200


def average(scores: Mapping[str, Scores], weights: Mapping[str, float] | None = None) -> Scores:
    shares = weights or dict.fromkeys(scores, 1.0)
    total: Any = sum(shares[name] * each for name, each in scores.items())
    return total / sum(shares.values())


def maximum(scores: Mapping[str, Scores]) -> Scores:
    xp: Any = next(iter(scores.values())).__array_namespace__()
    highest = reduce(xp.maximum, scores.values())
    return highest / highest.sum(-1, keepdims=True)


def fit_weights(
    scores: Mapping[str, Scores], labels: Int[np.ndarray, " clips"]
) -> dict[str, float]:
    """The mixture under which the labels are likeliest, by expectation-maximisation."""
    likelihood = np.array([each[np.arange(len(labels)), labels] for each in scores.values()]) + 1e-9
    weights = np.full(len(scores), 1 / len(scores))
    for _ in range(_WEIGHT_ROUNDS):
        weights = (weights[:, None] * likelihood / (weights @ likelihood)).mean(1)
    return dict(zip(scores, weights.tolist(), strict=True))
