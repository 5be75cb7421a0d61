"""Multi-Target Subspace Learning (Chao et al., eq. 14-16 and Algorithm 1).

For each modality X it finds the projection U that minimises

    |X U - Y|^2 + sparsity |U|_2,1 + spread sum_c |X U - G_c|^2.

It is NumPy in float64: the systems are small, ill-conditioned, and of a new size each time.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from jaxtyping import Float, Int
from scipy.linalg import solve

Samples = Float[np.ndarray, "samples features"]
Projection = Float[np.ndarray, "features classes"]
Labels = Int[np.ndarray, " samples"]

EPSILON = 1e-10


def auxiliary_targets(labels: Labels, classes: int) -> Float[np.ndarray, "others samples classes"]:
    """Algorithm 1: each other class's centre, reflected through the sample's own."""
    centres = np.eye(classes)
    return np.array(
        [2 * centres[labels] - centres[(labels + c) % classes] for c in range(1, classes)]
    )


def objective(x: Samples, u: Projection, labels: Labels, sparsity: float, spread: float) -> float:
    """One modality's term of eq. 14. The modalities do not interact, so their terms just add."""
    classes, projected = u.shape[1], x @ u
    fit = ((projected - np.eye(classes)[labels]) ** 2).sum()
    apart = ((projected - auxiliary_targets(labels, classes)) ** 2).sum()
    return float(fit + spread * apart + sparsity * np.sqrt((u**2).sum(-1) + EPSILON).sum())


def iterates(
    x: Samples, labels: Labels, classes: int, sparsity: float, spread: float
) -> Iterator[Projection]:
    """Eq. 15-16 over and over, from ridge regression. The objective never rises."""
    x, scale = np.asarray(x, float), 1 + spread * (classes - 1)
    targets = np.eye(classes)[labels] + spread * auxiliary_targets(labels, classes).sum(0)
    freedom = np.ones(x.shape[1])  # the inverse of R's diagonal
    while True:
        root = np.sqrt(freedom)
        z = x * root
        # With more features than samples, the push-through identity gives a smaller system.
        wide = z.shape[1] > z.shape[0]
        gram = scale * (z @ z.T if wide else z.T @ z)
        gram[np.diag_indices_from(gram)] += sparsity
        solved = solve(gram, targets if wide else z.T @ targets, assume_a="pos")
        u = root[:, None] * (z.T @ solved if wide else solved)
        yield u
        freedom = 2 * np.sqrt((u**2).sum(-1) + EPSILON)


def fit_mtsl(
    modalities: Sequence[Samples],
    labels: Labels,
    classes: int,
    sparsity: float,
    spread: float,
    rounds: int = 30,
) -> list[Projection]:
    return [
        next(islice(iterates(x, labels, classes, sparsity, spread), rounds - 1, None))
        for x in modalities
    ]
