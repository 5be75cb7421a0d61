"""The training step (eq. 14), data-parallel over all devices of all hosts."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float, Int

from networks.streams import JOINT, Streams

# From the `source` and one step's `samples` of Batches, and a key, to each stream's images.
Encode = Callable[[Any, Any, Array], Mapping[str, Array]]


class Batches(NamedTuple):
    """What a run of steps trains on. Every host gives the same."""

    source: Any
    """What the samples refer to, already `on_devices`."""
    samples: Any
    """Arrays that begin with the same two axes as `labels`."""
    labels: Int[np.ndarray | Array, "steps batch"]


class TrainState(NamedTuple):
    parameters: Any
    statistics: Any
    optimizer: Any


def _sharding(*axes: str | None) -> NamedSharding:
    return NamedSharding(Mesh(np.array(jax.devices()), ("batch",)), PartitionSpec(*axes))


def on_devices(values: Any, *axes: str | None) -> Any:
    """A copy on each device, or a share of the axis that `axes` call "batch"."""
    place = partial(jax.make_array_from_process_local_data, _sharding(*axes))
    return jax.tree.map(lambda x: place(x, x.shape), values)


class Trainer:
    """Every step's randomness comes from the seed and the step's number, so a run can resume."""

    def __init__(
        self,
        model: Streams,
        optimizer: optax.GradientTransformation,
        encode: Encode,
        seed: int,
        label_smoothing: float = 0.0,
        jit: Callable[..., Callable[..., Any]] = jax.jit,
    ):
        self.loss_names = sorted([*model.networks, *[JOINT] * (model.joint is not None)])
        graph, (parameters, keys, statistics) = nnx.graphdef(model), _variables(model)
        self._fixed, self._seed = (graph, keys), np.uint32(seed)
        self._optimizer, self._encode = optimizer, encode
        self._classes, self._label_smoothing = model.classes, label_smoothing
        self._state: TrainState
        self.restore(TrainState(parameters, statistics, optimizer.init(parameters)))
        self._run: Any = jit(self._steps, donate_argnums=0, out_shardings=_sharding())

    def _step(
        self, state: TrainState, images: Mapping[str, Array], labels: Array, key: Array
    ) -> tuple[TrainState, Array]:
        targets = optax.smooth_labels(jax.nn.one_hot(labels, self._classes), self._label_smoothing)

        def loss(parameters: Any) -> tuple[Array, tuple[Any, Array]]:
            streams = nnx.merge(*self._fixed, parameters, state.statistics, copy=True)
            logits = streams(images, key)
            stacked = jnp.stack([logits[name] for name in self.loss_names])
            losses = optax.softmax_cross_entropy(stacked, targets).mean(-1)
            return losses.sum(), (_variables(streams)[2], losses)

        gradients, (statistics, losses) = jax.grad(loss, has_aux=True)(state.parameters)
        updates, moments = self._optimizer.update(gradients, state.optimizer, state.parameters)
        parameters = optax.apply_updates(state.parameters, updates)
        return TrainState(parameters, statistics, moments), losses

    def _steps(
        self, state: TrainState, batches: Batches, seed: Array, first: Array, count: Array
    ) -> tuple[TrainState, Array]:
        """The seed and the count are arguments, so that one compiled program serves them all."""

        def step(k: Any, carried: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
            samples, labels = jax.tree.map(lambda x: x[k], (batches.samples, batches.labels))
            sample_key, key = jax.random.split(jax.random.fold_in(jax.random.key(seed), first + k))
            images = self._encode(batches.source, samples, sample_key)
            state, losses = self._step(carried[0], images, labels, key)
            return state, carried[1].at[k].set(losses)

        start = state, jnp.zeros((len(batches.labels), len(self.loss_names)))
        if len(batches.labels) == 1:
            return step(0, start)
        return jax.lax.fori_loop(0, count, step, start)

    def compile(self, batches: Batches) -> None:
        """Does now what the first `run` would. All batches must then be shaped like these."""
        self._run = self._run.lower(*self._arguments(range(0), batches)).compile()

    def run(self, steps: range, batches: Batches) -> Float[Array, "steps losses"]:
        """One call of the device for all these steps. Any further batches are only padding."""
        self._state, losses = self._run(*self._arguments(steps, batches))
        return losses

    def _arguments(self, steps: range, batches: Batches) -> tuple[Any, ...]:
        shares = on_devices((batches.samples, batches.labels), None, "batch")
        numbers = self._seed, np.int32(steps.start), np.int32(len(steps))
        return self._state, Batches(batches.source, *shares), *numbers

    def snapshot(self) -> TrainState:
        return jax.tree.map(np.array, self._state)

    def restore(self, state: TrainState) -> None:
        self._state = on_devices(jax.tree.map(np.array, state))

    def model(self) -> Streams:
        return nnx.merge(*self._fixed, *jax.tree.map(np.array, self._state[:2]))


def _variables(model: Streams) -> Any:
    """The parameters; layers' own random keys, which never change; and statistics and counters."""
    return nnx.state(model, nnx.Param, nnx.RngKey, ...)


def sgd(steps: int, rate: float, weight_decay: float) -> optax.GradientTransformation:
    """Section V-A. The paper gives only the first rate; ours then falls along a cosine."""
    schedule = optax.cosine_decay_schedule(rate, steps)
    return optax.chain(optax.add_decayed_weights(weight_decay), optax.sgd(schedule, momentum=0.9))


def adamw(steps: int, rate: float, weight_decay: float) -> optax.GradientTransformation:
    schedule = optax.warmup_cosine_decay_schedule(rate / 100, rate, steps // 10, steps + 1)
    return optax.adamw(schedule, weight_decay=weight_decay)
