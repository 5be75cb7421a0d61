"""Labels recordings with a finished run."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.errors import InputError, blaming
from bioskel.io.depth import find_depth
from bioskel.options import ReadOptions, override
from bioskel.recognition.lesson import Verdicts
from bioskel.recognition.plugins import Plugins
from bioskel.recognition.run_folder import load_run
from bioskel.recovery.pipeline import recover_recordings
from bioskel.runtime.console import bracketed

_HOPS_PER_WINDOW = 4
_SHORTEST_WINDOW_SECONDS = 0.2
# A recording is taken for untrimmed past this many typical clips, or past the longest clip.
_UNTRIMMED_CLIPS = 3


@dataclass(frozen=True)
class Segment:
    start: float
    """Seconds from the first frame."""
    end: float
    label: str | None
    """None while nobody is there."""
    confidence: float
    unlike_any_class: bool = False


def _wording(label: str | None, confidence: float, is_unlike: bool) -> str:
    if label is None:
        return "nobody"
    return f"unlike any class (nearest: {label})" if is_unlike else f"{label} ({confidence:.0%})"


@dataclass(frozen=True)
class Prediction:
    file: str
    label: str
    confidence: float
    scores: dict[str, float]
    timeline: list[Segment] | None
    notes: tuple[str, ...]
    unlike_any_class: bool
    """The movement is far from all training clips, so `label` is only the nearest class."""

    def lines(self) -> Iterator[str]:
        what = _wording(self.label, self.confidence, self.unlike_any_class)
        yield f"{self.file}: {what}{bracketed(self.notes)}"
        for part in self.timeline or ():
            what = _wording(part.label, part.confidence, part.unlike_any_class)
            yield f"  {part.start:8.2f} to {part.end:8.2f} s  {what}"


class Predictor:
    def __init__(self, folder: Path, plugins: Plugins | None = None):
        self._run = load_run(folder)
        self._recogniser = self._run.recogniser(folder, plugins or {})
        self._read, self._recovery = self._run.options(folder)

    def read_options(self, changes: ReadOptions) -> ReadOptions:
        """As in training, except for `changes`."""
        return override(self._read, changes)

    def predict_each(
        self,
        recordings: Iterable[Recording],
        fail: Callable[[InputError], None] | None = None,
        timeline: bool = False,
    ) -> Iterator[Prediction]:
        """With `fail`, the error of a recording goes there and is not raised."""
        for recording, recovered in recover_recordings(recordings, self._recovery):
            try:
                with blaming(recording.path):
                    prediction = self._predict(recording, recovered, timeline)
            except InputError as error:
                if fail is None:
                    raise
                fail(error)
            else:
                yield prediction

    def embed_each(self, recordings: Iterable[Recording]) -> Iterator[np.ndarray]:
        for recording, recovered in recover_recordings(recordings, self._recovery):
            with blaming(recording.path):
                yield self._judge(recording, recovered, [slice(None)]).embeddings[0]

    def _judge(self, recording: Recording, recovered: Recovered, clips: list[slice]) -> Verdicts:
        recogniser = self._recogniser
        depth = find_depth(recording.path) if recogniser.needs_depth else None
        features = (recogniser.extract(recording, recovered, clip, depth) for clip in clips)
        return recogniser.judge(features)

    def _predict(self, recording: Recording, recovered: Recovered, timeline: bool) -> Prediction:
        typical, longest = self._run.clip_seconds
        untrimmed = np.ptp(recording.times) > max(_UNTRIMMED_CLIPS * typical, longest)
        segments = None
        if timeline or untrimmed:
            segments, scores = self._timeline(recording, recovered)
            is_unlike = all(part.unlike_any_class for part in segments if part.label is not None)
        if not untrimmed:
            whole = self._judge(recording, recovered, [slice(None)])
            scores, is_unlike = whole.scores["fused"][0], bool(whole.unfamiliar[0])
        ranked = {self._run.classes[k]: round(float(scores[k]), 4) for k in np.argsort(-scores)}
        label = next(iter(ranked))
        return Prediction(
            str(recording.path), label, ranked[label], ranked, segments, recording.notes, is_unlike
        )

    def _timeline(
        self, recording: Recording, recovered: Recovered
    ) -> tuple[list[Segment], np.ndarray]:
        """Slides a typical clip's length along. Each frame gets the mean of the windows over it."""
        times, present = recording.times - recording.times[0], recovered.present.max(0)
        window = max(self._run.clip_seconds[0], _SHORTEST_WINDOW_SECONDS)
        hop = window / _HOPS_PER_WINDOW
        starts = np.minimum(np.unique(times[present] // hop) * hop, max(times[-1] - window, 0))
        clips = [
            slice(np.searchsorted(times, start), np.searchsorted(times, start + window + 1e-6))
            for start in np.unique(starts)
        ]
        clips = [clip for clip in clips if present[clip].any()]
        scores, doubt = np.zeros((len(times), len(self._run.classes))), np.zeros(len(times))
        verdicts = self._judge(recording, recovered, clips)
        for clip, score, odd in zip(
            clips, verdicts.scores["fused"], verdicts.unfamiliar, strict=True
        ):
            scores[clip] += score
            doubt[clip] += 1 if odd else -1
        scores /= np.maximum(scores.sum(-1, keepdims=True), 1e-9)
        best, ends = np.where(present, scores.argmax(-1), -1), np.r_[times[1:], times[-1]]
        segments = []
        for label, group in groupby(range(len(times)), key=best.__getitem__):
            frames = list(group)
            start, end = (round(float(time), 3) for time in (times[frames[0]], ends[frames[-1]]))
            if label < 0:
                segments.append(Segment(start, end, None, 0.0))
                continue
            confidence, is_unlike = (
                float(scores[frames, label].mean()),
                bool((doubt[frames] > 0).mean() > 0.5),
            )
            segments.append(
                Segment(start, end, self._run.classes[label], round(confidence, 4), is_unlike)
            )
        return segments, scores[present].mean(0)
