"""However its numbers are typed, a setting runs on the program that is already compiled."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kinematics import ADULT_BONE_LENGTHS, HEALTHY_LIMITS, RecoveryConfig, recover
from tests.support import observe, spoiled

WHOLE_LIMITS = np.round(HEALTHY_LIMITS)
WOBBLE = RecoveryConfig().wobble
# Each is a spelling, and then the same in floats.
SPELLINGS = [
    ({"config": RecoveryConfig(braking=0)}, {"config": RecoveryConfig(braking=0.0)}),
    ({"config": RecoveryConfig(smoothing=np.int64(1), feedback=np.float16(0.5))}, {}),
    ({"config": RecoveryConfig(smoothing=jnp.asarray(1), fitting_rounds=np.int32(10))}, {}),
    (
        {"config": RecoveryConfig(fitting_rounds=10.0, wobble=WOBBLE | {"knee": WOBBLE["others"]})},
        {},
    ),
    ({"limits": np.float64(HEALTHY_LIMITS)}, {}),
    ({"limits": WHOLE_LIMITS.astype(int).tolist()}, {"limits": WHOLE_LIMITS}),
    ({"bone_lengths": ADULT_BONE_LENGTHS.tolist()}, {"bone_lengths": ADULT_BONE_LENGTHS}),
]


@pytest.mark.parametrize("method", ["robust", "online"])
def test_other_types_give_the_same_motion_without_compiling(method, caplog):
    observation = observe(spoiled(frames=12))
    recover(observation, method)
    expected = [recover(observation, method, **floats).positions for _, floats in SPELLINGS]
    with jax.log_compiles():
        for (spelling, _), positions in zip(SPELLINGS, expected):
            found = recover(observation, method, **spelling).positions
            np.testing.assert_allclose(found, positions, atol=1e-6)
    assert "Compiling" not in caplog.text


@pytest.mark.parametrize(
    "bad", [{"fitting_rounds": 2.5}, {"braking": np.ones(2)}, {"braking": "1"}, {"braking": 1j}]
)
def test_what_is_no_such_number_is_named(bad):
    with pytest.raises(ValueError, match=f"^{next(iter(bad))} is"):
        recover(observe(spoiled(frames=12)), config=RecoveryConfig(**bad))
