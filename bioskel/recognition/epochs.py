"""The loop of training steps, with its checkpoints and curves."""

import time
from collections.abc import Callable
from functools import partial
from math import ceil
from pathlib import Path

import jax
import numpy as np

from bioskel.errors import InputError
from bioskel.recognition.batches import TrainingBatches
from bioskel.recognition.lesson import Curves
from bioskel.recognition.model import compile_network
from bioskel.runtime import hosts
from bioskel.runtime.console import progress
from bioskel.runtime.stopping import uninterrupted
from networks import training
from networks.checkpoints import Checkpoints
from networks.streams import JOINT, Streams

_CHECKPOINTS, _MOST_STEPS_UNSAVED = 8, 1000
_SECONDS_BETWEEN_LOGS = 10


def run_epochs(
    model: Streams,
    encode: training.Encode,
    batches: TrainingBatches,
    folder: Path,
    validate: Callable[[Streams], float],
    log: Callable[[Curves], None],
) -> Streams:
    """Resumes from the checkpoints in `folder`."""
    s = batches.settings
    steps = max(ceil(s.epochs * batches.clips / s.batch), s.fewest_steps)
    optimizer = {"sgd": training.sgd, "adamw": training.adamw}[s.optimizer]
    updates, jit = optimizer(steps, s.rate, s.weight_decay), partial(compile_network, s.precision)
    trainer = training.Trainer(model, updates, encode, batches.seed, s.label_smoothing, jit)
    names = sorted([*s.streams, *[JOINT] * (s.fusion == JOINT)])
    losses, accuracy = np.full((steps, len(names)), np.nan), np.full(steps, np.nan)
    checkpoints = Checkpoints(folder)
    done, (state, losses, accuracy) = checkpoints.latest((trainer.snapshot(), losses, accuracy))
    trainer.restore(state)
    if done < steps:
        # On CPUs, hosts that begin their first step 30 s apart fail to connect.
        trainer.compile(*batches[done])
        hosts.meet("all are ready to train")

    def curves(step: int) -> Curves:
        columns = {f"{name} loss": losses[:step, k] for k, name in enumerate(names)}
        epochs = np.arange(1, step + 1) * s.batch / batches.clips
        return {"epoch": epochs, **columns, "validation accuracy": accuracy[:step]}

    interval, pending, logged = min(ceil(steps / _CHECKPOINTS), _MOST_STEPS_UNSAVED), [], 0.0
    upcoming = progress(batches.stream(range(done, steps)), "Training", steps - done)
    for step, batch in enumerate(upcoming, done + 1):
        pending.append(trainer.step(step, *batch))
        saves = step % interval == 0 or step == steps
        if not saves and time.monotonic() < logged + _SECONDS_BETWEEN_LOGS:
            continue
        rows = jax.device_get(pending)
        losses[step - len(rows) : step] = [[row[name] for name in names] for row in rows]
        if saves:
            if not np.isfinite(losses[step - 1]).all():
                raise InputError(f"{folder.parent}: training diverged at step {step}; lower --rate")
            accuracy[step - 1] = validate(trainer.model())
            uninterrupted(checkpoints.save, step, (trainer.snapshot(), losses, accuracy))
            hosts.meet("the checkpoint is saved")
        log(curves(step))
        pending, logged = [], time.monotonic()
    log(curves(steps))
    return trainer.model()
