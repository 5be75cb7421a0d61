"""A network for each motion image: the `fast` and `paper` presets."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.datasets.holdout import hold_out
from bioskel.encoding.clip_features import ENCODED_BODIES
from bioskel.errors import InputError, parsing
from bioskel.options import DEFAULT_FPS
from bioskel.recognition.batches import TrainingBatches, scoring_crops
from bioskel.recognition.epochs import run_epochs
from bioskel.recognition.familiarity import NoveltyDetector, outline
from bioskel.recognition.interface import Curves, TrainingData, Verdicts
from bioskel.recognition.model import compile_network, load_pretrained, make_encoder, make_networks
from bioskel.recognition.plugins import Plugins
from bioskel.recognition.settings import ResNetSettings
from bioskel.recognition.symmetry import safe_augmentation
from bioskel.runtime.console import say, warn
from bioskel.runtime.stopping import uninterrupted
from encoders.augmentation import mirrored
from encoders.clip import unpack, without
from kinematics import Limits
from networks import fusion
from networks.checkpoints import load_model, save_model
from networks.streams import JOINT, Streams

_SCORING_BATCH = 16


class ResNetRecogniser:
    needs_depth = False

    def __init__(
        self, settings: ResNetSettings, classes: int, limits: Limits, seed: int, plugins: Plugins
    ):
        self.settings, self._seed = settings, seed
        # Without any mirroring that would confuse the classes.
        self._as_trained = settings
        self.feature_kind = ("tables", settings.feature_version)
        self._encode = make_encoder(settings, limits, plugins)
        self._untrained = partial(make_networks, settings, self._encode, classes, seed, plugins)
        self._learned: dict[str, Any] = {}
        self._familiar: NoveltyDetector | None = None
        self.model: Streams

        def compiled(graph: nnx.GraphDef, state: nnx.State, crops: Array) -> Any:
            return self.apply(nnx.merge(graph, state), crops)

        self._compiled_apply = compile_network(settings.precision, compiled, static_argnums=0)

    def extract(
        self, recording: Recording, recovered: Recovered, frames: slice, depth: Path | None
    ) -> np.ndarray:
        return self.settings.tabulate(recording, recovered, frames)

    def prepare(self, earlier: "ResNetRecogniser | None") -> None:
        self.model = self._untrained()
        if earlier is not None:
            self.model.take_features_from(earlier.model)
        elif self.settings.weights:
            if not Path(self.settings.weights).is_dir():
                warn(f"fetching {self.settings.weights} from Hugging Face, or from its cache")
            load_pretrained(self.model, self.settings.weights)

    def fit(
        self, training_data: TrainingData, folder: Path, log: Callable[[Curves], None]
    ) -> dict[str, Any]:
        s, entries = self.settings, [training_data.store.entries[k] for k in training_data.training]
        if s.batch % jax.device_count():
            raise InputError(
                f"--batch {s.batch}: must be a multiple of {jax.device_count()} devices"
            )
        augmentation, notes = safe_augmentation(s.augmentation, training_data)
        for note in notes:
            say(f"note: {note}")
        self._as_trained = replace(s, augmentation=augmentation)
        seconds = [max(entry.seconds, 1 / DEFAULT_FPS) for entry in entries]
        self._learned = {
            "fusion_weights": None,
            "bodies": max(entry.shape[0] for entry in entries),
            "hand_states": any(
                unpack(training_data.store[k]).hand_states.any() for k in training_data.training
            ),
            "mirrors": augmentation.mirror > 0,
            "seconds": [min(seconds), max(seconds)],
        }
        if s.fusion == "weighted":
            self._learned["fusion_weights"] = self._fusion_weights(training_data, folder)
        self.model = self._train(training_data, folder / "checkpoints", log)
        uninterrupted(save_model, self.model, folder / "model")
        if s.feature_version > 1:
            self._familiar = NoveltyDetector.learn(training_data)
            self._familiar.save(folder)
        return self._learned

    def _fusion_weights(self, training_data: TrainingData, folder: Path) -> dict[str, float]:
        """The streams' weights in the fused score. They must be fitted on unseen clips, so a first
        model is trained with some held out."""
        cut = hold_out([training_data.store.examples[k] for k in training_data.training], "val")
        is_held = np.array([example.split == "val" for example in cut])
        if not is_held.any():
            raise InputError("--fusion weighted: needs two training clips or more of a class")
        held = training_data.training[is_held]
        first = training_data._replace(
            training=training_data.training[~is_held], validation=held[:0]
        )
        model = self._train(first, folder / "checkpoints-weighting", lambda _: None)
        scores = self._judge(model, (training_data.store[k] for k in held)).scores
        del scores["fused"]
        return fusion.fit_weights(scores, training_data.labels[held])

    def _train(
        self, training_data: TrainingData, folder: Path, log: Callable[[Curves], None]
    ) -> Streams:
        def validate(model: Streams) -> float:
            if not len(training_data.validation):
                return np.nan
            fused = self._judge(
                model, (training_data.store[k] for k in training_data.validation)
            ).scores["fused"]
            return 100 * np.mean(fused.argmax(-1) == training_data.labels[training_data.validation])

        batches = TrainingBatches(
            training_data, self._as_trained, self._seed, self._learned["bodies"]
        )
        return run_epochs(self.model, self._encode, batches, folder, validate, log)

    def load(self, folder: Path, learned: dict[str, Any]) -> None:
        self.model, self._learned = self._untrained(), learned
        with parsing("the model is damaged"):
            load_model(self.model, folder / "model")
            self._familiar = (
                NoveltyDetector.load(folder) if self.settings.feature_version > 1 else None
            )

    def crops(self, table: Any) -> Any:
        # A row that never varied in training would be whitened to hundreds of deviations.
        if self._learned["bodies"] == 1:
            table = without(table, "nearness")
        if not self._learned["hand_states"]:
            table = without(table, "hand_states")
        bodies = ENCODED_BODIES if self.settings.people == "average" else self._learned["bodies"]
        return scoring_crops(table, self.settings, bodies, self._learned["seconds"])

    def apply(
        self, model: Streams, crops: Float[Array, "clips crops bodies frames columns"]
    ) -> tuple[dict[str, Array], Array]:
        """Each stream's probabilities, and all their features: means over the crops, and over
        their mirror images if training had those."""
        views = unpack(crops)
        if self._learned["mirrors"]:
            views = jax.tree.map(lambda *both: jnp.concatenate(both, 1), views, mirrored(views))
        flat = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), views)
        features = model.features(self._encode.images(flat))
        scores = jax.tree.map(jax.nn.softmax, model.classify(features))
        embeddings = jnp.concatenate([features[name] for name in self.settings.streams], -1)
        return jax.tree.map(
            lambda x: x.reshape(len(crops), -1, x.shape[-1]).mean(1), (scores, embeddings)
        )

    def fuse(self, scores: dict[str, Any]) -> Any:
        if self.settings.fusion == JOINT:
            return scores[JOINT]
        if self.settings.fusion == "maximum":
            return fusion.maximum(scores)
        return fusion.average(scores, self._learned["fusion_weights"])

    def judge(self, tables: Iterator[np.ndarray]) -> Verdicts:
        return self._judge(self.model, tables)

    def _judge(self, model: Streams, tables: Iterator[np.ndarray]) -> Verdicts:
        (graph, state), parts = jax.tree.map(jnp.asarray, nnx.split(model)), []
        while chunk := list(islice(tables, _SCORING_BATCH)):
            crops = [self.crops(table) for table in chunk]
            batch = np.stack(crops + crops[:1] * (_SCORING_BATCH - len(chunk)))
            padded = self._compiled_apply(graph, state, batch)
            scores, embeddings = jax.tree.map(itemgetter(slice(len(chunk))), jax.device_get(padded))
            unfamiliar = np.zeros(len(chunk), bool)
            if self._familiar is not None:
                unfamiliar = self._familiar.is_unlike(np.array([outline(each) for each in chunk]))
            named = {name: scores[name] for name in sorted(self.settings.streams)}
            parts.append(Verdicts(named | {"fused": self.fuse(scores)}, embeddings, unfamiliar))
        return Verdicts.join(parts)
