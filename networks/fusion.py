"""Fuses the streams' class probabilities (eq. 15, and the alternatives that the paper tried)."""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Float, Int

Scores = Float[np.ndarray, "clips classes"]
_WEIGHT_ROUNDS = 200


def average(scores: Mapping[str, Scores], weights: Mapping[str, float] | None = None) -> Scores:
    shares = None if weights is None else [weights[name] for name in scores]
    return np.average(list(scores.values()), axis=0, weights=shares)


def maximum(scores: Mapping[str, Scores]) -> Scores:
    highest = np.max(list(scores.values()), axis=0)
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
