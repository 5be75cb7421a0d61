"""`bioskel recover` from process start to files written: start-up and scale.

python benchmarks/command_speed.py NW_UCLA [--ntu-sized] [--save]

The clips for the scale tests are simulated. --ntu-sized needs 8 GB of temporary disk.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import tyro
from tables import Row, publish

from bioskel import simulation

FRAMES = 88


def _memory(process: int) -> float:
    """Megabytes of a process and its workers, with what they share counted once. Linux only."""
    with suppress(OSError, IndexError):
        workers = Path(f"/proc/{process}/task/{process}/children").read_text().split()
        own = re.findall(r"^Pss: +(\d+)", Path(f"/proc/{process}/smaps_rollup").read_text(), re.M)
        return int(own[0]) / 1024 + sum(map(_memory, map(int, workers)))
    return 0


def run_command(
    *arguments: object, watch: float | None = None, **variables: str
) -> tuple[float, float]:
    """Its seconds and peak memory. The workers' is looked at every `watch` seconds."""
    command, start, peak = (
        [sys.executable, "-m", "bioskel", *map(str, arguments)],
        perf_counter(),
        0.0,
    )
    process = subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.DEVNULL)
    with ThreadPoolExecutor(1) as pool:
        ended = pool.submit(os.wait4, process.pid, 0)
        while wait([ended], watch).not_done:
            peak = max(peak, _memory(process.pid))
    seconds, (_, status, usage) = perf_counter() - start, ended.result()
    assert status == 0, command
    return seconds, max(peak, usage.ru_maxrss / 1024)


def main(data: tyro.conf.Positional[Path], ntu_sized: bool = False, save: bool = False) -> None:
    rows: list[Row] = []
    rng = np.random.default_rng(0)
    takes = [simulation.perform(name, rng, FRAMES) for name in simulation.MOVEMENTS]

    def spoiled(k: int) -> np.ndarray:
        return simulation.as_kinect25(simulation.spoil(takes[k % len(takes)], rng))

    with TemporaryDirectory() as name:
        work = Path(name)

        def recover(label: str, source: Path) -> None:
            arguments = ("recover", source, "--out", work / label)
            seconds, memory = run_command(*arguments, watch=0.5, BIOSKEL_CACHE=str(work / "cache"))
            rows.append({"Input": label, "Seconds": seconds, "Peak memory, MB": memory})
            print(rows[-1], flush=True)

        rows.append({"Input": "`--help`", "Seconds": run_command("--help")[0]})
        for cache in ("cold", "warm"):
            recover(f"One clip, {cache} cache", min(data.rglob("*.json")))
        recover("Northwestern-UCLA: 1,484 clips, 58,534 frames", data)
        for clips in (123, 1230):
            np.save(work / "long.npy", np.concatenate([spoiled(k) for k in range(clips)]))
            recover(f"One recording of {clips * FRAMES / 1800:.0f} minutes", work / "long.npy")
        for clips in (568, 5680, 56880)[: 2 + ntu_sized]:
            (folder := work / str(clips)).mkdir()
            for k in range(clips):
                np.save(folder / f"{k}.npy", spoiled(k))
            recover(f"{clips:,} clips, {clips * FRAMES:,} frames", folder)
    publish("command", save, times=rows)


if __name__ == "__main__":
    tyro.cli(main)
