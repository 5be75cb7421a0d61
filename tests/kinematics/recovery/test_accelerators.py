"""The forms that an accelerator gets, checked on a CPU."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.core import jaxprs_in_params

from kinematics import HUMAN, Observation, OnlineRecovery, fit, recover, recover_all
from kinematics.recovery import online
from kinematics.recovery.entry import OFFLINE
from kinematics.recovery.setup import Setup
from kinematics.runtime import buckets
from kinematics.runtime.xla import compiling_for
from kinematics.temporal.recurrences import accumulate, solve_banded
from tests.support import drifting, error_mm, observe, spoiled, stroll, take

SETUP = Setup.checked(HUMAN)


def trips(jaxpr):
    """Through all loops, one after another. One of unknown length counts as endless."""
    total = 0
    for step in jaxpr.eqns:
        inside = sum(map(trips, jaxprs_in_params(step.params)))
        count = {"scan": step.params.get("length"), "while": np.inf}.get(step.primitive.name)
        total += inside if count is None else count * (1 + inside)
    return total


@pytest.mark.parametrize("frames", [1, 2, 7, 64, 100])
def test_both_forms_of_the_recurrences_are_exact(frames, quick_to_compile):
    rng = np.random.default_rng(0)
    near, far, fade, force = rng.uniform(0, 1, (4, frames, 3))
    near[:1] = far[:2] = fade[-1:] = 0
    lower = np.diag(near[1:, 0], -1) + np.diag(far[2:, 0], -2)[:frames, :frames]
    expected = np.linalg.solve(4 * np.eye(frames) + lower + lower.T, force[:, 0])
    faded = [force[-1]]
    for share, value in zip(fade[-2::-1], force[-2::-1]):
        faded.insert(0, share * faded[0] + value)

    @jax.jit
    def both(near, far, fade, force):
        sums = accumulate(lambda a, b: (a[0] * b[0], b[0] * a[1] + b[1]), (fade, force), True)
        return solve_banded(4 + 0 * force, near, far, force)[:, 0], sums[1]

    for platform in ("cpu", "gpu"):
        with compiling_for(platform):
            solved, sums = both(near, far, fade, force)
        np.testing.assert_allclose(solved, expected, atol=1e-5)
        np.testing.assert_allclose(sums, faded, atol=1e-5)


@pytest.mark.slow
def test_parallel_recovery_equals_sequential_in_far_fewer_trips(quick_to_compile):
    clips = [spoiled("kick", frames=200), take()[:1], drifting(stroll()), spoiled("wave")]
    clips[2][50:58, 5] = np.nan
    counts = np.array([len(clip) for clip in clips])
    padded = np.array([np.pad(x, ((0, 200 - len(x)), (0, 0), (0, 0))) for x in clips])
    program = jax.jit(lambda x: recover(Observation(x, np.arange(200) / 30), frame_counts=counts))
    with compiling_for("gpu"):
        traced = program.trace(padded)
    assert trips(traced.jaxpr.jaxpr) < 100 < 5000 < trips(program.trace(padded).jaxpr.jaxpr)
    results, motions = traced.lower().compile()(padded), list(recover_all(map(observe, clips)))
    is_real = np.arange(200) < counts[:, None]
    positions, valid = (
        np.concatenate([getattr(m, x) for m in motions]) for x in ("positions", "valid")
    )
    errors = np.sort(error_mm(np.asarray(results.positions)[is_real], positions), None)
    # In either form, a last bit can decide whether an angle at its limit stays there.
    assert np.quantile(errors, 0.9) < 0.01 and np.quantile(errors, 0.98) < 0.05
    assert errors[-errors.size // 10 :].mean() < 0.5
    np.testing.assert_array_equal(results.valid[is_real], valid)


def live_arguments():
    tracker = (live := OnlineRecovery())._tracker
    frame = online._Frame(jnp.zeros((23, 3)), jnp.ones(23), 0.1, 0.1, tracker, jnp.zeros(3), False)
    return live._state, frame, SETUP


def two_clips():
    return (np.array([take(), take("kick")], np.float32),)


PROGRAMS = {
    **{
        name: (lambda x, name=name: recover(Observation(x, np.arange(48) / 30), name), two_clips)
        for name in OFFLINE
    },
    "online": (online._advance, live_arguments),
    "fit and its gradient": (jax.value_and_grad(lambda x: fit(x).angles.sum()), lambda: (take(),)),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_program_lowers_for_cuda_and_tpu(name):
    function, arguments = PROGRAMS[name][0], PROGRAMS[name][1]()
    with compiling_for("gpu"):
        exported = jax.export.export(jax.jit(function), platforms=["cuda", "tpu"])(*arguments)
    assert "xla_cpu" not in (text := exported.mlir_module()) and "f64" not in text


@pytest.mark.parametrize(("clips", "rows"), [(1, [4]), (300, [256, 256])])
def test_an_accelerator_takes_a_small_batch_for_small_work(clips, rows, monkeypatch):
    def program(filled, *_, **__):
        taken.append(len(filled))
        return filled

    taken, runner = [], buckets.Packed(SETUP, [SimpleNamespace(platform="gpu")])
    monkeypatch.setattr(buckets, "program_of", lambda *_: program)
    monkeypatch.setattr(buckets, "replicated", lambda values, _: values)
    cells, firsts = runner.lay_out(np.full(clips, 300), 512, 300)
    places = runner.map(None, lambda cells: cells.place, cells)
    assert taken == rows
    np.testing.assert_array_equal(places.ravel()[firsts[-1] :][:300], np.arange(300))
