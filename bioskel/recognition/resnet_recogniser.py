"""ResNet streams on motion images: the `fast` and `paper` presets."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from math import ceil
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from bioskel.console import progress, say
from bioskel.datasets.holdout import hold_out
from bioskel.errors import InputError, blaming, parsing
from bioskel.options import Stream
from bioskel.recognition.clip_features import COLUMN_COUNT, MOST_BODIES, resample, tabulate
from bioskel.recognition.images import Encoder
from bioskel.recognition.lesson import Lesson, Outcome, Scores, join_scores
from bioskel.recognition.settings import ResNetSettings
from bioskel.recognition.symmetry import safe_augmentation
from bioskel.recording import Recording
from bioskel.recovered import Recovered
from kinematics import Limits
from networks import fusion, training
from networks.checkpoints import Checkpoints, load_model, save_model
from networks.pretrained import fetch_weights, load_weights
from networks.resnet import ResNet, TimeResNet
from networks.streams import JOINT, Streams

_CHECKPOINTS, _MOST_STEPS_UNSAVED = 8, 1000
_SCORING_BATCH = 16


class ResNetRecogniser:
    needs_depth = False
    feature_kind = "tables"

    def __init__(self, settings: ResNetSettings, classes: int, limits: Limits, seed: int):
        self._settings, self._seed, self._classes, self._limits = settings, seed, classes, limits
        self._encode = Encoder(settings.streams, limits, settings.augmentation)
        self._weights: dict[str, float] | None = None
        self._model: Streams

        @partial(jax.jit, static_argnums=0)
        def probabilities(graph: nnx.GraphDef, state: nnx.State, batch: jax.Array) -> dict:
            return jax.tree.map(jax.nn.softmax, nnx.merge(graph, state)(self._encode(batch)))

        self._probabilities = probabilities

    @staticmethod
    def extract(
        recording: Recording, recovered: Recovered, frames: slice, depth: Path | None
    ) -> np.ndarray:
        return tabulate(recording, recovered, frames)

    def _build(self) -> Streams:
        s, rngs = self._settings, nnx.Rngs(jax.random.key(self._seed, impl="rbg"))
        dtype = jnp.dtype(s.precision)
        shapes = jax.eval_shape(self._encode, jnp.zeros((1, 1, s.frames, COLUMN_COUNT)))

        def network(stream: Stream) -> ResNet | TimeResNet:
            if s.depth is not None:
                return ResNet(s.depth, self._classes, rngs, s.frames, dtype)
            _, rows, _, channels = shapes[stream].shape
            return TimeResNet(
                rows * channels, self._classes, rngs, s.width, s.blocks, s.noise, s.dropout, dtype
            )

        return Streams(
            {name: network(name) for name in s.streams}, rngs if s.fusion == JOINT else None
        )

    def prepare(self) -> None:
        """Builds the untrained model, so that missing weights fail before any slow work."""
        self._model = self._build()
        if source := self._settings.weights:
            with blaming(f"--weights {source}"), parsing("cannot be loaded"):
                weights = fetch_weights(source)
                for network in self._model.networks.values():
                    assert isinstance(network, ResNet)
                    load_weights(network, weights)

    def _batch(self, lesson: Lesson, step: int, bodies: int) -> tuple[np.ndarray, np.ndarray]:
        """This host's share of a step's clips, each cropped in time at random."""
        s, count = self._settings, len(lesson.training)
        places = step * s.batch + np.arange(s.batch)
        order = {
            e: np.random.default_rng([self._seed, 0, e]).permutation(count)
            for e in set((places // count).tolist())
        }
        clips = lesson.training[[order[place // count][place % count] for place in places.tolist()]]
        rng = np.random.default_rng([self._seed, 1, step])
        length = rng.uniform(s.shortest_crop, 1, (s.batch, 1))
        shares = rng.uniform(0, 1 - length) + length * np.linspace(0, 1, s.frames)
        mine = np.array_split(np.arange(s.batch), jax.process_count())[jax.process_index()]
        tables = [resample(lesson.store[clips[k]], shares[k], bodies) for k in mine]
        return np.stack(tables), lesson.labels[clips[mine]]

    def fit(self, lesson: Lesson, folder: Path) -> Outcome:
        s = self._settings
        if s.batch % jax.device_count():
            raise InputError(
                f"--batch {s.batch}: must be a multiple of {jax.device_count()} devices"
            )
        augmentation, notes = safe_augmentation(s.augmentation, lesson)
        for note in notes:
            say(f"note: {note}")
        self._encode = Encoder(s.streams, self._limits, augmentation)
        if s.fusion == "weighted":
            self._weights = self._fusion_weights(lesson, folder)
        curves = self._train(lesson, folder / "checkpoints")
        save_model(self._model, folder / "model")
        return Outcome({"fusion_weights": self._weights}, curves)

    def _fusion_weights(self, lesson: Lesson, folder: Path) -> dict[str, float]:
        """They need clips that the streams have not seen, so a first model goes without some."""
        cut = hold_out([lesson.store.examples[k] for k in lesson.training], "val")
        is_held = np.array([example.split == "val" for example in cut])
        if not is_held.any():
            raise InputError("--fusion weighted: needs two training clips or more of a class")
        held = lesson.training[is_held]
        first = lesson._replace(training=lesson.training[~is_held], validation=held[:0])
        self._train(first, folder / "checkpoints-weighting")
        scores = self._stream_scores(lesson.store[k] for k in held)
        self.prepare()
        return fusion.fit_weights(scores, lesson.labels[held])

    def _train(self, lesson: Lesson, folder: Path) -> dict[str, np.ndarray]:
        """Resumes from the checkpoints in `folder`, and gives the curves."""
        s = self._settings
        steps = max(ceil(s.epochs * len(lesson.training) / s.batch), s.fewest_steps)
        optimizer = {"sgd": training.sgd, "adamw": training.adamw}[s.optimizer]
        trainer = training.Trainer(
            self._model,
            optimizer(steps, s.rate, s.weight_decay),
            self._encode,
            self._seed,
            s.label_smoothing,
        )
        names = sorted([*s.streams, *[JOINT] * (s.fusion == JOINT)])
        losses, accuracy = np.full((steps, len(names)), np.nan), np.full(steps, np.nan)
        checkpoints = Checkpoints(folder)
        done, (state, losses, accuracy) = checkpoints.latest((trainer.snapshot(), losses, accuracy))
        trainer.restore(state)
        bodies = max(entry.shape[0] for entry in lesson.store.entries)
        interval, pending = min(ceil(steps / _CHECKPOINTS), _MOST_STEPS_UNSAVED), []
        for step in progress(range(done + 1, steps + 1), "Training", steps - done):
            pending.append(trainer.step(step, *self._batch(lesson, step - 1, bodies)))
            if step % interval and step < steps:
                continue
            losses[step - len(pending) : step] = [
                [row[n] for n in names] for row in jax.device_get(pending)
            ]
            if not np.isfinite(losses[step - 1]).all():
                raise InputError(f"{folder.parent}: training diverged at step {step}; lower --rate")
            self._model, pending = trainer.model(), []
            if len(lesson.validation):
                fused = self.scores(lesson.store[k] for k in lesson.validation)["fused"]
                accuracy[step - 1] = 100 * np.mean(
                    fused.argmax(-1) == lesson.labels[lesson.validation]
                )
            checkpoints.save(step, (trainer.snapshot(), losses, accuracy))
        self._model = trainer.model()
        curves = {f"{name} loss": losses[:, k] for k, name in enumerate(names)}
        epochs = np.arange(1, steps + 1) * s.batch / len(lesson.training)
        return {"epoch": epochs, **curves, "validation accuracy": accuracy}

    def load(self, folder: Path, learned: dict) -> None:
        self._model, self._weights = self._build(), learned["fusion_weights"]
        with parsing("the model is damaged"):
            load_model(self._model, folder / "model")

    def _stream_scores(self, tables: Iterator[np.ndarray]) -> Scores:
        """Each clip's probabilities, averaged over crops like those that it was trained on."""
        cut, parts = (1 - self._settings.shortest_crop) * 2 / 3, []
        crops = sorted({(0, 1), (cut, 1), (0, 1 - cut), (cut / 2, 1 - cut / 2)})
        shares = [np.linspace(*crop, self._settings.frames) for crop in crops]
        graph, state = jax.tree.map(jnp.asarray, nnx.split(self._model))
        while chunk := list(islice(tables, _SCORING_BATCH)):
            padded = chunk + chunk[:1] * (_SCORING_BATCH - len(chunk))
            batch = np.stack([resample(t, each, MOST_BODIES) for each in shares for t in padded])
            scores = jax.device_get(self._probabilities(graph, state, batch))
            by_crop = {
                name: x.reshape(len(crops), _SCORING_BATCH, -1) for name, x in scores.items()
            }
            parts.append({name: x.mean(0)[: len(chunk)] for name, x in by_crop.items()})
        return join_scores(parts)

    def scores(self, tables: Iterator[np.ndarray]) -> Scores:
        scores = self._stream_scores(tables)
        if self._settings.fusion == JOINT:
            fused = scores.pop(JOINT)
        elif self._settings.fusion == "maximum":
            fused = fusion.maximum(scores)
        else:
            fused = fusion.average(scores, self._weights)
        return scores | {"fused": fused}
