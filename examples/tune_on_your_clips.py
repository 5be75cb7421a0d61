"""Trains through recovery with no truth: smoothing learns to predict frames that it is not shown.

python examples/tune_on_your_clips.py RECORDING...
"""

import sys

import jax
import numpy as np
import optax

import bioskel
from kinematics import RecoveryConfig, joints, recover

clips = [bioskel.read(path).observations()[0] for path in sys.argv[1:]]
clips = [x._replace(**{k: getattr(x, k)[:32] for k in x._fields[:3]}) for x in clips]
batch = jax.tree.map(lambda *x: np.stack(x), *(x for x in clips if len(x.times) == 32))
hidden, limbs = np.arange(32) % 8 // 2 == 2, joints("elbow", "wrist", "knee", "ankle")
shown = batch._replace(confidence=batch.confidence * ~hidden[:, None])


@jax.jit
@jax.value_and_grad
def loss(logs: dict) -> jax.Array:
    config = RecoveryConfig(**jax.tree.map(jax.numpy.exp, logs))
    misses = (recover(shown, config=config).positions - batch.positions)[:, hidden][:, :, limbs]
    return 1000 * optax.safe_norm(jax.numpy.nan_to_num(misses), 1e-6, axis=-1).mean()


names = "smoothing", "angle_seconds", "bend_stiffness", "braking"
logs = {name: np.log(np.float32(getattr(RecoveryConfig(), name))) for name in names}
state = (optimizer := optax.adam(0.1)).init(logs)
for step in range(31):
    value, gradient = loss(logs)
    updates, state = optimizer.update(gradient, state)
    logs = optax.apply_updates(logs, updates)
    if step % 10 == 0:
        print(f"step {step}: hidden joints are {value:.1f} mm off")
