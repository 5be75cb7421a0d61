"""The same training with several seeds."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

import jax
import numpy as np

from bioskel.errors import InputError
from bioskel.io.journal import write_own
from bioskel.options import TrainOptions
from bioskel.recognition.evaluate import Metrics
from bioskel.recognition.run_folder import SEED_FOLDERS, as_json
from bioskel.runtime.console import say


@dataclass(frozen=True)
class Summary:
    """Means of top-1 percentages, and their sample standard deviations."""

    seeds: list[int]
    accuracy: dict[str, float]
    spread: dict[str, float]
    accuracy_without_duplicates: dict[str, float]
    spread_without_duplicates: dict[str, float]
    runs: list[Metrics]

    @property
    def unreadable(self) -> list[str]:
        return self.runs[0].unreadable


def _mean_and_spread(runs: list[dict[str, float]]) -> list[dict[str, float]]:
    columns = {name: [run[name] for run in runs] for name in runs[0]}
    return [
        {name: round(float(np.mean(values)), 2) for name, values in columns.items()},
        {name: round(float(np.std(values, ddof=1)), 2) for name, values in columns.items()},
    ]


def train_seeds(options: TrainOptions, train: Callable[[TrainOptions, bool], Metrics]) -> Summary:
    """`train` is told whether its seed is the last."""
    seeds, runs = list(options.seeds or ()), []
    if len(seeds) < 2 or options.seed:
        raise InputError("--seeds: name two or more, and no --seed")
    if (options.out / "run.json").exists():
        raise InputError(f"{options.out}: holds a single run; choose another --out")
    is_first_host = jax.process_index() == 0
    for seed in seeds:
        say(f"Seed {seed}")
        folder = options.out / SEED_FOLDERS.replace("*", str(seed))
        runs.append(train(replace(options, seed=seed, seeds=None, out=folder), seed == seeds[-1]))
    mean, spread = _mean_and_spread([run.accuracy for run in runs])
    clean, clean_spread = _mean_and_spread([run.accuracy_without_duplicates for run in runs])
    summary = Summary(seeds, mean, spread, clean, clean_spread, runs)
    if is_first_host:
        content = {name: value for name, value in asdict(summary).items() if name != "runs"}
        write_own(options.out / "summary.json", lambda file: file.write(as_json(content)))
    say(f"Mean and standard deviation over {len(seeds)} seeds:")
    for name in mean:
        more = f"  ({clean[name]:.2f}% without duplicates)" if clean and runs[0].duplicates else ""
        say(f"  {name:16} {mean[name]:6.2f}% +- {spread[name]:.2f}{more}")
    return summary
