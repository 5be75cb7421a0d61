"""Learns, through the fit, which joints of a simulated tracker to distrust."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

from bioskel import simulation
from kinematics import ADULT_BONE_LENGTHS, JOINT_NAMES, fit, forward_kinematics, joints

rng = np.random.default_rng(0)
truth = np.concatenate([simulation.perform(name, rng, 16) for name in simulation.MOVEMENTS])
noise = np.full(23, 0.005)
noise[joints("elbow_left")] = 0.05
observed = truth + noise[:, None] * rng.normal(size=truth.shape)


@jax.jit
@jax.value_and_grad
def error_mm(log_weights: jax.Array) -> jax.Array:
    pose = fit(observed, ADULT_BONE_LENGTHS, weights=jnp.exp(log_weights))
    return 1000 * jnp.sqrt(((forward_kinematics(pose, ADULT_BONE_LENGTHS) - truth) ** 2).mean())


optimizer, log_weights = optax.sgd(1.0, momentum=0.5), jnp.zeros(23)
state = optimizer.init(log_weights)
for step in range(21):
    error, gradient = error_mm(log_weights)
    updates, state = optimizer.update(gradient, state)
    log_weights += updates
    if step % 5 == 0:
        print(f"step {step}: {error:.2f} mm")
print(f"Least trusted: {JOINT_NAMES[log_weights.argmin()]}")
