"""Recovers one recording and takes it to other tools. Without a file, it simulates a squat.

python examples/recover_and_export.py [RECORDING]
"""

import sys

import numpy as np

import bioskel
from bioskel import simulation

rng = np.random.default_rng(0)
source = sys.argv[1] if sys.argv[1:] else simulation.spoil(simulation.perform("squat", rng), rng)

recording = bioskel.read(source)
recovered = bioskel.recover(recording)
print(bioskel.assess(recording, recovered))
print(f"Deepest knee bend: {recovered.degrees('knee_flexion_left').max():.0f} degrees")
bioskel.save(recovered, "motion.csv")
bioskel.save(recovered, "motion.bvh")
bioskel.view(recording, recovered, "motion.html")
