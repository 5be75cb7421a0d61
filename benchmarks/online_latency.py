"""The time from one frame in to one pose out, on a simulated recording.

python benchmarks/online_latency.py
"""

from time import perf_counter

import numpy as np

from bioskel import simulation
from kinematics import OnlineRecovery

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    takes = [simulation.perform(name, rng) for name in list(simulation.MOVEMENTS) * 12]
    online, seconds = OnlineRecovery(), []
    for index, frame in enumerate(np.concatenate([simulation.spoil(take, rng) for take in takes])):
        start = perf_counter()
        online.update(frame, index / simulation.FPS)
        seconds.append(perf_counter() - start)
    median, p99, worst = 1000 * np.percentile(seconds, [50, 99, 100])
    print(f"{len(seconds)} frames: median {median:.2f} ms, p99 {p99:.2f}, worst {worst:.2f}")
