"""The loop of training steps, with its checkpoints and curves."""

import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from math import ceil
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Array, Float

from bioskel.errors import InputError
from bioskel.recognition.batches import TrainingBatches
from bioskel.recognition.interface import Curves
from bioskel.recognition.model import compile_network
from bioskel.recognition.settings import ResNetSettings
from bioskel.runtime import hosts
from bioskel.runtime.console import progress
from bioskel.runtime.stopping import uninterrupted
from encoders.encoder import Encoder
from networks import training
from networks.checkpoints import Checkpoints
from networks.streams import Streams

_CHECKPOINTS, _MOST_STEPS_UNSAVED = 8, 2000
_STEPS_A_CALL = 25
_SECONDS_BETWEEN_LOGS, _MOST_CURVE_POINTS = 10, 1000


def _steps_a_call(settings: ResNetSettings) -> int:
    """On a CPU, a larger network's step can take seconds, and Ctrl-C waits for the call."""
    is_compact = settings.depth is None and settings.network is None
    return _STEPS_A_CALL if is_compact or jax.default_backend() != "cpu" else 1


def _curves(
    names: list[str],
    losses: Float[np.ndarray, "steps names"],
    accuracy: Float[np.ndarray, " steps"],
    epochs_a_step: float,
    done: int,
) -> Curves:
    """In a long run, each point is the mean of several steps."""
    span = ceil(len(losses) / _MOST_CURVE_POINTS)
    starts = np.arange(0, done if done == len(losses) else done - done % span, span)
    ends = np.minimum(starts + span, done)
    last = ends.max(initial=0)
    means = np.add.reduceat(losses[:last], starts) / (ends - starts)[:, None]
    return {
        "epoch": ends * epochs_a_step,
        **{f"{name} loss": each for name, each in zip(names, means.T, strict=True)},
        "validation accuracy": np.fmax.reduceat(accuracy[:last], starts),
    }


def run_epochs(
    model: Streams,
    encoder: Encoder,
    batches: TrainingBatches,
    folder: Path,
    validate: Callable[[Streams], float],
    log: Callable[[Curves], None],
) -> Streams:
    """Resumes from the checkpoints in `folder`."""
    s = batches.settings
    steps, length = s.steps(batches.clips), batches.call_length(_steps_a_call(s))
    optimizer = {"sgd": training.sgd, "adamw": training.adamw}[s.optimizer]
    trainer = training.Trainer(
        model,
        optimizer(steps, s.rate, s.weight_decay),
        lambda *arguments: encoder.images(batches.draw(*arguments)),
        batches.seed,
        s.label_smoothing,
        partial(compile_network, s.precision),
    )
    losses, accuracy = np.full((steps, len(trainer.loss_names)), np.nan), np.full(steps, np.nan)
    checkpoints = Checkpoints(folder)
    done, (state, losses, accuracy) = checkpoints.latest((trainer.snapshot(), losses, accuracy))
    trainer.restore(state)
    curves = partial(_curves, trainer.loss_names, losses, accuracy, s.batch / batches.clips)
    saves = {*range(0, steps, min(ceil(steps / _CHECKPOINTS), _MOST_STEPS_UNSAVED)), steps}
    # A call ends at each checkpoint.
    edges = sorted(edge for edge in {done, *saves, *range(0, steps, length)} if edge >= done)
    calls, logged = [range(*ends) for ends in pairwise(edges)], 0.0
    pending: list[tuple[range, Array]] = []
    upcoming = progress(batches.stream(calls, length), "Training", len(calls))
    for call, own in zip(calls, upcoming, strict=True):
        if call is calls[0]:
            # On CPUs, hosts that begin their first step 30 s apart fail to connect.
            trainer.compile(own)
            hosts.meet("all are ready to train")
        pending.append((call, trainer.run(call, own)))
        # Between checkpoints one call stays under way, so that the device never waits.
        while len(pending) > (0 if call.stop in saves else 1):
            finished, values = pending.pop(0)
            losses[finished], done = np.asarray(values)[: len(finished)], finished.stop
        if call.stop in saves:
            if not np.isfinite(losses[done - 1]).all():
                raise InputError(f"{folder.parent}: training diverged at step {done}; lower --rate")
            accuracy[done - 1] = validate(trainer.model())
            uninterrupted(checkpoints.save, done, (trainer.snapshot(), losses, accuracy))
            hosts.meet("the checkpoint is saved")
        if call.stop in saves or time.monotonic() > logged + _SECONDS_BETWEEN_LOGS:
            log(curves(done))
            logged = time.monotonic()
    log(curves(steps))
    return trainer.model()
