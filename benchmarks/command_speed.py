"""`bioskel recover` from process start to files written: start-up, a data set, and scale.

python benchmarks/command_speed.py NW_UCLA [--ntu-sized]

The clips for the scale tests are simulated. --ntu-sized needs 8 GB of temporary disk.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from bioskel import simulation

FRAMES = 88


def timed(label: str, cache: Path, *arguments: object) -> None:
    command = [sys.executable, "-m", "bioskel", *map(str, arguments)]
    environment = os.environ | {"BIOSKEL_CACHE": str(cache)}
    start = perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    print(
        f"{label:44} {perf_counter() - start:7.2f} s {usage.ru_maxrss / 1024:6.0f} MB", flush=True
    )


def main(data: Path, ntu_sized: bool) -> None:
    rng = np.random.default_rng(0)
    takes = [simulation.perform(name, rng, FRAMES) for name in simulation.MOVEMENTS]

    def spoiled(k: int) -> np.ndarray:
        return simulation.as_kinect25(simulation.spoil(takes[k % len(takes)], rng))

    with TemporaryDirectory() as name:
        work = Path(name)

        def recover(label: str, source: Path) -> None:
            timed(label, work / "cache", "recover", source, "--out", work / label)

        timed("--help", work / "cache", "--help")
        for cache in ("cold", "warm"):
            recover(f"one clip, {cache} cache", min(data.rglob("*.json")))
        recover("NW-UCLA", data)
        for clips in (123, 1230):
            np.save(work / "long.npy", np.concatenate([spoiled(k) for k in range(clips)]))
            recover(f"one recording of {clips * FRAMES / 1800:.0f} minutes", work / "long.npy")
        for clips in (568, 5680, 56880)[: 2 + ntu_sized]:
            (folder := work / str(clips)).mkdir()
            for k in range(clips):
                np.save(folder / f"{k}.npy", spoiled(k))
            recover(f"{clips:,} clips, {clips * FRAMES:,} frames", folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--ntu-sized" in sys.argv)
