"""Scores NW-UCLA runs on the clips that Nie et al. 2019 scored, and on the full split.

    python benchmarks/paper_clips.py CLIPS RUN [RUN ...]

CLIPS names one clip on each line, such as a01_s01_e00_v03. Figures are means over the runs, which
may be folders of seeds.
"""

import sys
from pathlib import Path

import numpy as np
from tables import Row, markdown

from bioskel.io.text import read_text


def accuracies(scores: Path, listed: set[str]) -> dict[str, dict[str, float]]:
    """For each stream, on each set of clips."""
    file = np.load(scores)
    is_listed = np.array([Path(name).stem in listed for name in file["clips"]])
    if not is_listed.any():
        sys.exit(f"{scores}: none of its clips is on the list")
    sets = {
        "The paper's clips": is_listed,
        "The others": ~is_listed,
        "All": np.ones_like(is_listed),
        "All but duplicates": ~file["duplicate"],
    }
    streams = {x.removeprefix("scores_"): file[x] for x in file if x.startswith("scores_")}
    for jea in {"jea", "jea-xyz"} & set(streams) if "jedm" in streams else ():
        streams[f"{jea} and jedm"] = streams[jea] + streams["jedm"]
    return {
        stream: {
            f"{name} ({chosen.sum()})": 100 * np.mean((each.argmax(-1) == file["labels"])[chosen])
            for name, chosen in sets.items()
            if chosen.any()
        }
        for stream, each in streams.items()
    }


def main(clips: str, *runs: str) -> None:
    listed = {Path(name).stem for name in read_text(Path(clips)).split()}
    files = [path for run in runs for path in sorted(Path(run).rglob("scores.npz"))]
    if not (tables := [accuracies(path, listed) for path in files]):
        sys.exit("name a finished run")
    rows: list[Row] = [
        {"Stream": stream} | {x: f"{np.mean([t[stream][x] for t in tables]):.2f}" for x in columns}
        for stream, columns in tables[0].items()
    ]
    print(markdown(rows), f"Runs: {len(tables)}", sep="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
