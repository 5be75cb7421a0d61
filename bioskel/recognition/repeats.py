"""The same training over several folds or seeds."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import jax
import numpy as np

from bioskel.datasets.folds import Fold
from bioskel.errors import InputError
from bioskel.io.journal import write_own
from bioskel.options import TrainOptions
from bioskel.recognition.evaluate import Metrics
from bioskel.recognition.run_folder import as_json
from bioskel.runtime.console import say
from kinematics.reprs import short_repr

# From a folder, a fold, a seed, and whether that run is the last of all, to its result.
TrainOne = Callable[[Path, Fold | None, int, bool], Metrics]


@dataclass(frozen=True)
class Summary:
    """Means of top-1 percentages over the `runs`, and their sample standard deviations."""

    seeds: list[int]
    folds: int | None
    accuracy: dict[str, float]
    spread: dict[str, float]
    accuracy_without_duplicates: dict[str, float]
    spread_without_duplicates: dict[str, float]
    runs: "list[Metrics | Summary]"
    """One for each fold, or else for each seed. With both, a fold's is the summary of its seeds."""

    def __repr__(self) -> str:
        return short_repr(self)

    @property
    def unreadable(self) -> list[str]:
        return self.runs[0].unreadable


def _mean_and_spread(runs: list[dict[str, float]]) -> list[dict[str, float]]:
    """Empty if any run is, as when it scored nothing but duplicates."""
    columns = {name: [run[name] for run in runs] for name in runs[0] if all(runs)}
    return [
        {name: round(float(np.mean(values)), 2) for name, values in columns.items()},
        {name: round(float(np.std(values, ddof=1)), 2) for name, values in columns.items()},
    ]


def _repeat(
    kind: str,
    numbers: list[int],
    folder: Path,
    seeds: list[int],
    train: Callable[[Path, int], Metrics | Summary],
) -> Summary:
    """Trains in a subfolder for each fold or seed, and writes and prints their summary."""
    other = "seed" if kind == "fold" else "fold"
    if (folder / "run.json").exists() or any(folder.glob(f"{other}-*/")):
        held = "a single run" if (folder / "run.json").exists() else f"a run for each {other}"
        raise InputError(f"{folder}: holds {held}; choose another --out")
    is_first_host, runs = jax.process_index() == 0, []
    for number in numbers:
        say(f"{kind.capitalize()} {number}")
        runs.append(train(folder / f"{kind}-{number}", number))
    mean, spread = _mean_and_spread([run.accuracy for run in runs])
    clean, clean_spread = _mean_and_spread([run.accuracy_without_duplicates for run in runs])
    folds = len(numbers) if kind == "fold" else None
    summary = Summary(seeds, folds, mean, spread, clean, clean_spread, runs)
    if is_first_host:
        content = {name: value for name, value in asdict(summary).items() if name != "runs"}
        write_own(folder / "summary.json", lambda file: file.write(as_json(content)))
    say(f"Mean and standard deviation over {len(numbers)} {kind}s:")
    for name in mean:
        more = f"  ({clean[name]:.2f}% without duplicates)" if clean and clean != mean else ""
        say(f"  {name:16} {mean[name]:6.2f}% +- {spread[name]:.2f}{more}")
    return summary


def train_repeats(options: TrainOptions, train: TrainOne) -> Metrics | Summary:
    """Trains once, or for each of the folds and seeds that `options` ask for."""
    seeds, folds = list(options.seeds or [options.seed]), options.folds
    if options.seeds and (len(seeds) < 2 or options.seed):
        raise InputError("--seeds: name two or more, and no --seed")
    if folds is not None and folds < 2:
        raise InputError(f"--folds {folds}: must be 2 or more")

    def each_seed(folder: Path, number: int | None) -> Metrics | Summary:
        fold = Fold(number, folds) if number and folds else None

        def one(folder: Path, seed: int) -> Metrics:
            return train(folder, fold, seed, number == folds and seed == seeds[-1])

        if options.seeds:
            return _repeat("seed", seeds, folder, seeds, one)
        return one(folder, options.seed)

    if folds is None:
        return each_seed(options.out, None)
    return _repeat("fold", list(range(1, folds + 1)), options.out, seeds, each_seed)
