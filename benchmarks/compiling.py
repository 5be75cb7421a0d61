"""What compiling costs a script, in CPU-seconds and memory. The clip is simulated.

python benchmarks/compiling.py [--beside OTHER_CHECKOUT] [--save]

Each script is a new process, and starts with an empty cache unless it is a second run.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tyro
from tables import Row, publish

from bioskel import simulation

START = """
import sys, jax, numpy as np
from kinematics import Observation, fit, recover
clip = np.load(sys.argv[1])
def recovered(x): return recover(Observation(x, np.arange(len(x)) / 30)).angles
"""
SCRIPTS = {
    "`recover`": "recovered(clip)",
    "The same, second run, another length": "recovered(clip[7:])",
    "`jit(recover)`": "jax.jit(recovered)(clip)",
    "`grad(recover)`": "jax.jit(jax.grad(lambda x: recovered(x).sum()))(clip)",
    "`fit`": "fit(clip).angles",
    "`grad(fit)`": "jax.jit(jax.grad(lambda x: fit(x).angles.sum()))(clip)",
}


def measured(script: str, checkout: Path, clip: Path, cache: Path) -> tuple[float, float]:
    """The whole process's CPU-seconds, and its peak memory in GB."""
    environment = os.environ | {"PYTHONPATH": str(checkout), "BIOSKEL_CACHE": str(cache)}
    code = f"{START}assert np.isfinite({script}).all()"
    process = subprocess.Popen([sys.executable, "-c", code, clip], env=environment, cwd=checkout)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, script
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def main(beside: Path | None = None, save: bool = False) -> None:
    rng, rows = np.random.default_rng(0), list[Row]()
    checkouts = {"": Path(__file__).parent.parent} | ({"Beside: ": beside} if beside else {})
    with TemporaryDirectory() as folder:
        clip = Path(folder, "clip.npy")
        np.save(clip, simulation.spoil(simulation.perform("kick", rng, 100), rng).astype("f"))
        for name, script in SCRIPTS.items():
            rows.append(row := {"Script": name})
            for label, checkout in checkouts.items():
                seconds, memory = measured(script, checkout.resolve(), clip, Path(folder, "cache"))
                row |= {f"{label}CPU-seconds": seconds, f"{label}GB": memory}
            print(row, flush=True)
    publish("compiling", save, scripts=rows)


if __name__ == "__main__":
    tyro.cli(main)
