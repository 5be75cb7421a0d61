"""Recovery with a researcher's own constants, costs, solver and gradients."""

import json
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bioskel
from kinematics import ANGLE_INDEX, Observation, RecoveryConfig, recover
from tests.support import error_mm, observe, spoiled, take

KNEE = ANGLE_INDEX["knee_flexion_left"]


def test_a_prior_is_ablated_from_python_or_from_a_file(command, tmp_path):
    np.save(tmp_path / "a.npy", spoiled())
    (tmp_path / "c.json").write_text(json.dumps({"angle_range": {"knee": 0.002}}))
    config = RecoveryConfig()
    config = replace(config, angle_range=config.angle_range | {"knee": 0.002})
    command("recover", tmp_path / "a.npy", "--out", tmp_path / "o", "--config", tmp_path / "c.json")
    stiff = bioskel.load_recovered(tmp_path / "o" / "a.npz")
    np.testing.assert_allclose(
        stiff.angles, bioskel.recover(spoiled(), config=config).angles, atol=1e-4
    )
    assert stiff.degrees("knee_flexion_left").max() < 40


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"brake": 1}, "no constant is named 'brake'.*braking"),
        ({"braking": "much"}, "braking is 'much'"),
        ({"fitting_rounds": 2.5}, "fitting_rounds is 2.5"),
        ({"wobble": {"kne": 1}}, "no joint or angle is named 'kne'"),
    ],
)
def test_a_bad_constant_is_named(changes, message, tmp_path):
    (tmp_path / "c.json").write_text(json.dumps(changes))
    with pytest.raises(bioskel.InputError, match=f"c.json: {message}"):
        bioskel.recover(take(), config=tmp_path / "c.json")


@pytest.mark.parametrize("method", ["robust", "online"])
def test_a_users_cost_acts_in_every_frame(method, quick_to_compile):
    recovered = bioskel.recover(
        take(), method=method, costs=[lambda pose, _: 5 * (pose.angles[KNEE] - 0.5)]
    )
    np.testing.assert_allclose(recovered.angles[0, :, *KNEE], 0.5, atol=0.02)


@pytest.mark.parametrize("method", ["robust", "frame"])
def test_optax_descent_serves_the_offline_methods(method):
    noisy = take() + np.random.default_rng(0).normal(size=(48, 23, 3)) / 100
    usual, adam = (
        bioskel.recover(noisy, method=method, solver=s) for s in ("gauss-newton", "adam")
    )
    assert 0.001 < error_mm(adam.positions, usual.positions).mean() < 3
    with pytest.raises(bioskel.InputError, match="its own solver"):
        bioskel.recover(noisy, method="online", solver="adam")


@pytest.mark.slow
def test_traced_recovery_equals_packed_recovery_and_its_gradient_is_right(quick_to_compile):
    points, rng = spoiled("kick", frames=60), np.random.default_rng(0)
    points[20:40] = np.nan
    times, mix = 1.7e9 + np.arange(60) / 30, rng.normal(size=points.shape)
    packed = recover(observe(points))

    @jax.jit
    def read_out(points, confidence, braking):
        motion = recover(
            Observation(points, times, confidence), config=RecoveryConfig(braking=braking)
        )
        return (mix * (motion.angles + motion.positions)).sum(), motion

    with jax.enable_x64():
        inputs = [jnp.asarray(x) for x in (points, np.full((60, 23), 0.9999), 1.2)]
        slopes = jax.jit(jax.value_and_grad(read_out, (0, 1, 2), has_aux=True))
        (_, traced), gradients = slopes(*inputs)
        for k, gradient in enumerate(gradients):
            step = rng.normal(size=gradient.shape) * (1e-8 if k == 0 else 1e-6)
            ahead, behind = (
                slopes(*inputs[:k], inputs[k] + s * step, *inputs[k + 1 :])[0][0] for s in (1, -1)
            )
            assert float((gradient * step).sum()) == pytest.approx(
                float(ahead - behind) / 2, rel=2e-3
            )
    np.testing.assert_array_equal(traced.present, packed.present)
    assert error_mm(np.asarray(traced.positions), packed.positions).max() < 1
