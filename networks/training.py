"""The training step (eq. 14), data-parallel over all devices of all hosts."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

from networks.streams import Streams

# From a batch, and a key if it is to be augmented, to each stream's images.
Encode = Callable[[Array, Array | None], Mapping[str, Array]]


class TrainState(NamedTuple):
    parameters: Any
    statistics: Any
    optimizer: Any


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
        self._state: TrainState
        graph, (parameters, keys, statistics) = nnx.graphdef(model), _variables(model)
        self._fixed, mesh = (graph, keys), Mesh(np.array(jax.devices()), ("batch",))
        self._everywhere = NamedSharding(mesh, PartitionSpec())
        self._by_clip = NamedSharding(mesh, PartitionSpec("batch"))
        self.restore(TrainState(parameters, statistics, optimizer.init(parameters)))

        # The seed is an argument, so that all seeds share one compiled program.
        def update(state: TrainState, batch: Array, labels: Array, seed: Array, step: Array) -> Any:
            augment_key, key = jax.random.split(jax.random.fold_in(jax.random.key(seed), step))
            targets = optax.smooth_labels(jax.nn.one_hot(labels, model.classes), label_smoothing)
            images = encode(batch, augment_key)

            def loss(parameters: Any) -> tuple[Array, tuple[Any, dict[str, Array]]]:
                streams = nnx.merge(graph, keys, parameters, state.statistics, copy=True)
                losses = {
                    name: optax.softmax_cross_entropy(logits, targets).mean()
                    for name, logits in streams(images, key).items()
                }
                return sum(losses.values(), jnp.zeros(())), (_variables(streams)[2], losses)

            gradients, (statistics, losses) = jax.grad(loss, has_aux=True)(state.parameters)
            updates, moments = optimizer.update(gradients, state.optimizer, state.parameters)
            return TrainState(
                optax.apply_updates(state.parameters, updates), statistics, moments
            ), losses

        self._seed = np.uint32(seed)
        self._update: Any = jit(update, donate_argnums=0, out_shardings=self._everywhere)

    def compile(self, batch: np.ndarray, labels: np.ndarray) -> None:
        """Does now what the first `step` would. All batches must then be shaped like this one."""
        self._update = self._update.lower(*self._arguments(0, batch, labels)).compile()

    def step(self, number: int, batch: np.ndarray, labels: np.ndarray) -> dict[str, Array]:
        """One update on this host's share of the batch. Returns each stream's loss."""
        self._state, losses = self._update(*self._arguments(number, batch, labels))
        return losses

    def _arguments(self, number: int, batch: np.ndarray, labels: np.ndarray) -> tuple[Any, ...]:
        place = jax.make_array_from_process_local_data if jax.process_count() > 1 else _put
        shares = (place(self._by_clip, x) for x in (batch, labels))
        return self._state, *shares, self._seed, np.int32(number)

    def snapshot(self) -> TrainState:
        return jax.tree.map(np.array, self._state)

    def restore(self, state: TrainState) -> None:
        self._state = jax.tree.map(
            lambda x: jax.make_array_from_process_local_data(self._everywhere, np.array(x)), state
        )

    def model(self) -> Streams:
        return nnx.merge(*self._fixed, *self.snapshot()[:2])


def _variables(model: Streams) -> Any:
    """The parameters; layers' own random keys, which never change; and statistics and counters."""
    return nnx.state(model, nnx.Param, nnx.RngKey, ...)


def _put(sharding: NamedSharding, values: np.ndarray) -> Array:
    return jax.device_put(values, sharding)


def sgd(steps: int, rate: float, weight_decay: float) -> optax.GradientTransformation:
    """Section V-A. The paper gives only the first rate; ours then falls along a cosine."""
    schedule = optax.cosine_decay_schedule(rate, steps)
    return optax.chain(optax.add_decayed_weights(weight_decay), optax.sgd(schedule, momentum=0.9))


def adamw(steps: int, rate: float, weight_decay: float) -> optax.GradientTransformation:
    schedule = optax.warmup_cosine_decay_schedule(rate / 100, rate, steps // 10, steps + 1)
    return optax.adamw(schedule, weight_decay=weight_decay)
