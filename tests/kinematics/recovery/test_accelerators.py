"""The forms that an accelerator gets, checked on a CPU."""

from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.core import jaxprs_in_params

from kinematics import HUMAN, OnlineRecovery, RecoveryConfig, fit, recover_all
from kinematics.recovery import online, packing
from kinematics.recovery.entry import OFFLINE
from kinematics.recovery.setup import Setup
from kinematics.recovery.tape import Results
from kinematics.runtime.xla import compiling_for
from kinematics.temporal.recurrences import accumulate, solve_banded
from tests.support import drifting, error_mm, observe, spoiled, stroll, take

SETUP = Setup(HUMAN, RecoveryConfig())


def batch_of(clips, rows):
    jobs = packing._jobs(map(observe, clips), None, SETUP, 0)
    return packing._fill(next(packing._pack(jobs, rows)), rows)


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


def test_parallel_recovery_equals_sequential_in_far_fewer_trips(quick_to_compile):
    clips = [spoiled("kick", frames=200), take()[:1], drifting(stroll()), spoiled("wave")]
    clips[2][50:58, 5] = np.nan
    program = jax.jit(partial(packing.run_batch, OFFLINE["robust"]))
    with compiling_for("gpu"):
        traced = program.trace(batch := batch_of(clips, 1), SETUP)
    assert trips(traced.jaxpr.jaxpr) < 100 < 5000 < trips(program.trace(batch, SETUP).jaxpr.jaxpr)
    results, motions = (
        traced.lower().compile()(batch, SETUP),
        list(recover_all(map(observe, clips))),
    )
    positions, valid = (
        np.concatenate([getattr(m, x) for m in motions]) for x in ("positions", "valid")
    )
    # In either form, a last bit can decide whether an angle at its limit stays there.
    assert np.quantile(error_mm(results.positions[0, : len(valid)], positions), 0.9) < 0.01
    np.testing.assert_array_equal(results.valid[0, : len(valid)], valid)


def live_arguments():
    facts = (live := OnlineRecovery())._facts
    frame = online._Frame(jnp.zeros((23, 3)), jnp.ones(23), 0.1, 0.1, facts, False)
    return live._state, frame, SETUP


PROGRAMS = {
    **{
        name: (partial(packing.run_batch, method), lambda: (batch_of([take()], 256), SETUP))
        for name, method in OFFLINE.items()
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
    def program(batch, _):
        taken.append(len(batch.clock))
        zeros = np.zeros((*batch.clock.shape, 23, 3), np.float32)
        positions = batch.clock[..., None, None] + zeros
        return Results(positions, zeros, zeros[..., :3, :], zeros[..., 0] == 0, zeros)

    taken, clip = [], observe(take(frames=300))
    monkeypatch.setattr(packing, "program_of", lambda *_: program)
    monkeypatch.setattr(packing, "replicated", lambda values, _: values)
    motions = list(recover_all([clip] * clips, devices=[SimpleNamespace(platform="gpu")]))
    assert taken == rows and len(motions) == clips
    np.testing.assert_allclose(motions[-1].positions[:, 0, 0], clip.times, atol=1e-6)
