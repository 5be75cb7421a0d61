"""Skeleton and depth descriptors fused by MTSL: the `chao` and `combined` presets.

MSTM is described by HOG. A series (MCSTV, JEA, JEDM) is described by its likeness, under time
warping, to each training clip, so the L2,1 term selects prototypes.
"""

from collections.abc import Callable, Iterator
from itertools import islice, product
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Float
from scipy.special import softmax
from sklearn.model_selection import GroupKFold, KFold
from sklearn.svm import LinearSVC

from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.errors import InputError
from bioskel.io.depth import depth_maps
from bioskel.io.files import replacing
from bioskel.io.readers.arrays import load_npz
from bioskel.recognition.lesson import Curves, Lesson, Scores, Verdicts
from bioskel.recognition.settings import MtslSettings
from bioskel.runtime.console import progress
from encoders import STREAMS
from encoders.clip import resample, unpack
from encoders.descriptors import (
    course_and_direction,
    map_descriptor,
    paced_shares,
    warping_distances,
)
from encoders.encoder import Encoder
from kinematics import Limits
from networks import fusion
from networks.mtsl import fit_mtsl

Arrays = dict[str, np.ndarray]

_FRAMES = 24
_ROWS = {"mcstv": 3, "jea": 56, "jedm": 210}
_PART_WEIGHTS = np.array([1.0, 1.5], np.float32)[:, None, None]
_SHARPNESSES, _SPARSITIES = (1.5, 3.0), (0.02, 0.1, 0.5)
# With one-hot targets, eq. 14's third term only rescales and shifts them, so it is not searched.
_SPREAD, _ROUNDS, _FOLDS = 0.1, 10, 5
_SVM_C, _MARGIN_TO_LOGIT = 0.1, 5.0
_MOST_TRAINING_CLIPS, _SCORING_BATCH = 3000, 256


def _spread_of(values: np.ndarray) -> np.ndarray:
    return np.sqrt(values.var(0).sum()) + 1e-9


class MtslRecogniser:
    needs_depth = True

    def __init__(self, settings: MtslSettings, classes: int, limits: Limits):
        self._settings, self._classes = settings, classes
        self._series: list[str] = [name for name in settings.modalities if name != "mstm"]
        self.feature_kind = settings
        self._model: Arrays = {}
        ending = "-raw" * (settings.skeletons == "raw")
        streams = {name: STREAMS.get(name + ending, STREAMS[name]) for name in self._series}
        self._encode = jax.jit(Encoder(streams, limits))

    def extract(
        self, recording: Recording, recovered: Recovered, frames: slice, depth: Path | None
    ) -> Float[np.ndarray, " values"]:
        maps = depth_maps(recording, depth, self._settings.key_energy, frames)
        table = self._settings.tabulate(recording, recovered, frames)[:1]
        clip = unpack(table[0])
        positions = clip.raw_positions if self._settings.skeletons == "raw" else clip.positions
        movement = np.linalg.norm(np.diff(positions - positions[:, :1], axis=0), axis=-1).sum(-1)
        images = self._encode(resample(table, paced_shares(movement, _FRAMES), 1)[None])
        series = (np.asarray(images[name])[0, 0].sum(-1).T for name in self._series)
        parts = [course_and_direction(each).ravel() for each in series]
        return np.concatenate([*parts, map_descriptor(maps)], dtype=np.float32)

    def prepare(self, earlier: None) -> None:
        """Nothing to fetch or build."""

    def _unpack(self, extracted: Float[np.ndarray, "clips values"]) -> Arrays:
        ends = np.cumsum([2 * _FRAMES * _ROWS[name] for name in self._series])
        *series, maps = np.split(extracted, ends, axis=1)
        shaped = (each.reshape(len(extracted), 2, _FRAMES, -1) for each in series)
        named = dict(zip(self._series, shaped, strict=True))
        return named | {"mstm": maps} if "mstm" in self._settings.modalities else named

    def _distances(self, descriptors: Arrays) -> Arrays:
        """Series become their distances to the training clips; MSTM's descriptor stays."""

        def balanced(name: str, series: np.ndarray) -> np.ndarray:
            parts = series * _PART_WEIGHTS / self._model[f"{name}.part_scales"][:, None, None]
            return np.concatenate([parts[:, 0], parts[:, 1]], -1)

        return descriptors | {
            name: warping_distances(
                balanced(name, descriptors[name]), balanced(name, self._model[f"{name}.prototypes"])
            )
            for name in self._series
        }

    def _features(self, distances: Arrays, model: Arrays) -> Arrays:
        return distances | {
            name: np.exp(-distances[name] / model[f"{name}.reach"]) for name in self._series
        }

    def _inputs(self, features: Arrays, model: Arrays) -> Arrays:
        """What each classifier sees."""
        centred = {n: (x - model[f"{n}.mean"]) / model[f"{n}.scale"] for n, x in features.items()}
        projected = {name: x @ model[f"{name}.projection"] for name, x in centred.items()}
        return projected | {
            "concatenated": np.hstack(list(centred.values())),
            "fused": np.hstack(list(projected.values())),
        }

    def _learn(
        self, distances: Arrays, labels: np.ndarray, sharpness: float, sparsity: float, final: bool
    ) -> Arrays:
        model = {f"{n}.reach": distances[n].mean() / sharpness + 1e-9 for n in self._series}
        features = self._features(distances, model)
        sparsity *= 1 + _SPREAD * (self._classes - 1)
        for name, x in features.items():
            mean, scale = model[f"{name}.mean"], model[f"{name}.scale"] = x.mean(0), _spread_of(x)
            [model[f"{name}.projection"]] = fit_mtsl(
                [(x - mean) / scale], labels, self._classes, sparsity, _SPREAD, _ROUNDS
            )
        for name, x in self._inputs(features, model).items():
            if final or name == "fused":
                # Features of unit spread need a looser margin than projections onto the labels.
                strength = 1.0 if name == "concatenated" else _SVM_C
                model[f"{name}.svm"] = self._fit_svm(x, labels, strength)
        return model

    def _fit_svm(self, x: np.ndarray, labels: np.ndarray, strength: float) -> np.ndarray:
        """A row for each class: weights, then the intercept."""
        svm = LinearSVC(C=strength, random_state=0).fit(x, labels)
        rows = np.c_[svm.coef_, svm.intercept_]
        weights = np.zeros((self._classes, rows.shape[1]))
        weights[:, -1] = -1e3  # A class that this fold lacks never wins.
        weights[svm.classes_] = np.r_[-rows, rows] if len(rows) == 1 else rows
        return weights

    def _classify(self, distances: Arrays, model: Arrays) -> Scores:
        return {
            name: softmax(_MARGIN_TO_LOGIT * (x @ svm[:, :-1].T + svm[:, -1]), -1)
            for name, x in self._inputs(self._features(distances, model), model).items()
            if (svm := model.get(f"{name}.svm")) is not None
        }

    def fit(self, lesson: Lesson, folder: Path, log: Callable[[Curves], None]) -> dict[str, Any]:
        """Settings are chosen by cross-validation over the training subjects."""
        if not 2 * _FOLDS <= len(lesson.training) <= _MOST_TRAINING_CLIPS:
            bounds = f"from {2 * _FOLDS} to {_MOST_TRAINING_CLIPS}"
            raise InputError(f"{folder}: this preset needs {bounds} training clips")
        descriptors = self._unpack(np.stack([lesson.store[k] for k in lesson.training]))
        for name in self._series:
            self._model[f"{name}.prototypes"] = series = descriptors[name]
            self._model[f"{name}.part_scales"] = np.array(
                [_spread_of(series[:, k]) for k in (0, 1)]
            )
        distances, labels = self._distances(descriptors), lesson.labels[lesson.training]

        groups = [lesson.store.examples[k].group or "" for k in lesson.training]
        if len(set(groups)) > 2:
            folds = list(GroupKFold(min(len(set(groups)), _FOLDS)).split(labels, groups=groups))
        else:
            folds = list(KFold(_FOLDS, shuffle=True, random_state=0).split(labels))
        candidates, accuracy = list(product(_SHARPNESSES, _SPARSITIES)), []
        for candidate in progress(candidates, "Cross-validating", len(candidates)):
            right = 0
            for kept, held in folds:
                known = {n: x[:, kept] if n in self._series else x for n, x in distances.items()}
                inside, outside = ({n: x[rows] for n, x in known.items()} for rows in (kept, held))
                scores = self._classify(
                    outside, self._learn(inside, labels[kept], *candidate, False)
                )
                right += (scores["fused"].argmax(-1) == labels[held]).sum()
            accuracy.append(100 * right / len(labels))
        best = int(np.argmax(accuracy))
        self._model |= self._learn(distances, labels, *candidates[best], final=True)
        with replacing(folder / "model.npz") as file:
            np.savez(file, **self._model, allow_pickle=False)
        table = {
            "candidate": np.arange(len(candidates)),
            "cross-validated accuracy": np.array(accuracy),
        }
        table |= dict(zip(("sharpness", "sparsity"), np.transpose(candidates), strict=True))
        log(table)
        return {name: float(column[best]) for name, column in table.items()}

    def load(self, folder: Path, learned: dict[str, Any]) -> None:
        self._model = load_npz(folder / "model.npz")

    def judge(self, features: Iterator[np.ndarray]) -> Verdicts:
        parts, model = [], self._model
        while chunk := list(islice(features, _SCORING_BATCH)):
            distances = self._distances(self._unpack(np.stack(chunk)))
            scores = self._classify(distances, model)
            averaged = fusion.average({name: scores[name] for name in self._settings.modalities})
            projections = self._inputs(self._features(distances, model), model)["fused"]
            scores = {"averaged": np.asarray(averaged)} | scores
            parts.append(Verdicts(scores, projections, np.zeros(len(chunk), bool)))
        return Verdicts.join(parts)
