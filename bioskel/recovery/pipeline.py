"""Streams recordings through recovery."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np
from jaxtyping import Float

from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.errors import InputError
from bioskel.io.calibration import calibrated_body, load_options
from bioskel.options import RecoveryOptions
from kinematics import (
    Cost,
    Descent,
    Limits,
    Motion,
    Observation,
    RecoveryConfig,
    Solver,
    recover_all,
)
from kinematics.recovery.entry import Method

Item = TypeVar("Item")

# Whole-clip recovery solves again in each of its rounds, from where the last one ended.
_DESCENT_STEPS = {"robust": 40, "paper": 200, "frame": 200}


def _solver(options: RecoveryOptions) -> Solver | None:
    if options.solver == "gauss-newton":
        return None
    if options.method == "online":
        raise InputError(f"--solver {options.solver}: online recovery has its own solver")
    return _descent(options.solver, _DESCENT_STEPS[options.method])


@cache
def _descent(name: str, steps: int) -> Descent:
    import optax

    optimizers = {
        "adam": lambda: optax.adam(
            optax.cosine_decay_schedule(0.05 if steps > 100 else 0.01, steps)
        ),
        "sgd": lambda: optax.sgd(0.02, momentum=0.9, nesterov=True),
        "lbfgs": lambda: optax.lbfgs(linesearch=optax.scale_by_backtracking_linesearch(8)),
    }
    return Descent(optimizers[name](), steps)


@dataclass(frozen=True)
class Assembler:
    """Puts a recording's motions together. It is small enough to send to a worker."""

    limits: Limits
    bone_lengths: Float[np.ndarray, "23"] | None
    standing_zero: Float[np.ndarray, " named_angles"]

    def __call__(self, recording: Recording, motions: Sequence[Motion]) -> Recovered:
        assumptions = recording.assumptions
        if self.bone_lengths is not None:
            body = calibrated_body(np.array([x.bone_lengths for x in motions]), self.bone_lengths)
            assumptions = assumptions.calibrating(body, len(motions))
        return Recovered.assemble(recording, motions, self.limits, self.standing_zero, assumptions)


class Recoverer(NamedTuple):
    """The limits, calibration, solver and config that RecoveryOptions name, loaded and checked."""

    method: Method
    limits: Limits
    bone_lengths: Float[np.ndarray, "23"] | None
    solver: Solver | None
    config: RecoveryConfig
    costs: Sequence[Cost]
    standing_zero: Float[np.ndarray, " named_angles"]

    @classmethod
    def of(
        cls, options: RecoveryOptions, config: RecoveryConfig | None, costs: Sequence[Cost] = ()
    ) -> "Recoverer":
        """`config` stands in for the one that `options` name."""
        limits, lengths, zero, named = load_options(options)
        config = config or named or RecoveryConfig()
        if options.smoothing is not None:
            config = replace(config, smoothing=options.smoothing)
        return cls(options.method, limits, lengths, _solver(options), config, costs, zero)

    def run(self, observations: Iterable[Observation], config: RecoveryConfig) -> Iterator[Motion]:
        arguments = self.method, self.limits, self.bone_lengths, self.solver
        return recover_all(observations, *arguments, config=config, costs=self.costs)

    @property
    def assemble(self) -> Assembler:
        return Assembler(self.limits, self.bone_lengths, self.standing_zero)

    def _with_own_sizes(self, bodies: Sequence[Observation], motions: list[Motion]) -> list[Motion]:
        """All but the calibrated person are recovered again, with their own bone lengths."""
        if self.bone_lengths is None or len(bodies) == 1:
            return motions
        own = list(self._replace(bone_lengths=None).run(bodies, self.config))
        chosen = calibrated_body(np.array([x.bone_lengths for x in own]), self.bone_lengths)
        own[chosen] = motions[chosen]
        return own

    def with_motions(
        self, items: Iterable[Item], bodies: Callable[[Item], Sequence[Observation]]
    ) -> Iterator[tuple[Item, list[Motion]]]:
        """Each item with its bodies' motions, in order, holding only those that are in flight."""
        waiting = deque[tuple[Item, Sequence[Observation]]]()

        def observations() -> Iterator[Observation]:
            for item in items:
                waiting.append((item, own := bodies(item)))
                yield from own

        motions = self.run(observations(), self.config)
        for first in motions:
            item, own = waiting.popleft()
            yield item, self._with_own_sizes(own, [first, *islice(motions, len(own) - 1)])


def recover_recordings(
    recordings: Iterable[Recording],
    options: RecoveryOptions,
    config: RecoveryConfig | None = None,
    costs: Sequence[Cost] = (),
) -> Iterator[tuple[Recording, Recovered]]:
    """In order, holding only the recordings that are in flight."""
    recoverer = Recoverer.of(options, config, costs)
    for recording, motions in recoverer.with_motions(recordings, Recording.observations):
        yield recording, recoverer.assemble(recording, motions)
