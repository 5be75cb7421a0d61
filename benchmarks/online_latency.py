"""The time from one frame in to one pose out, on a simulated recording.

python benchmarks/online_latency.py [--save]
"""

import sys
from time import perf_counter

import numpy as np
from tables import publish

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
    names = ("Online recovery, ms a frame: median", "99th percentile", "worst")
    row = dict(zip(names, 1000 * np.percentile(seconds, [50, 99, 100]), strict=True))
    publish("online", "--save" in sys.argv, latency=[row])
