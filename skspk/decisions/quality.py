"""Quality measures: what a verifier notes of each utterance, whatever its system makes of it."""

from dataclasses import dataclass, field
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skspk._base.cluster import is_dask, map_partitions
from skspk._base.labels import Rows, rows_by_label
from skspk._base.rows import Probes, count_rows, take_rows
from skspk._runtime.threads import thread_map
from skspk.decisions.repeats import RepeatFinder
from skspk.decisions.tones import ToneFilter
from skspk.decisions.wording import WordingMatcher
from skspk.features import AudioFrontEnd
from skspk.features.analysis import Analyser, Analysis
from skspk.features.recordings import Mono, Simulated, map_recordings, naming_utterance
from skspk.features.speech import LEAST_SECONDS, Speech, speech_problem
from skspk.features.stretches import Stretches
from skspk.gmm.mixture import Array
from skspk.scoring.systems import classifier_of, make_probes

_USUAL_FRAME_STEP = 0.01
_SHORTEST_WORD_SECONDS, _WORD_REPEATS = 0.1, 4
#: The last columns of `Quality`, for an utterance that was not scored against itself.
NOT_SELF_SCORED = (0.0, 0.0, 0.0, 0.0)


class Quality(NamedTuple):
    """The columns of some rows of quality measures, by name."""

    #: The duration of the speech, or 0 if it is not known.
    seconds: Array
    #: For audio, what a poor channel reduces: the bandwidth, and the fidelity once restored.
    channel: Array
    #: The shares of the speech that were scored half against half, and against a changed voice.
    self_scored: Array
    #: Those two scores, each times its share.
    self_scores: Array

    @classmethod
    def of(cls, rows: Array) -> "Quality":
        """Name the last axis."""
        return cls(rows[..., 0], rows[..., 1:3], rows[..., 3:5], rows[..., 5:])


def to_sums(rows: Array) -> Array:
    """Weigh the other measures by the seconds, so that rows add."""
    return np.hstack([seconds := rows[:, :1], seconds * rows[:, 1:]])


def from_sums(sums: Array) -> Array:
    """The reverse of `to_sums`."""
    return np.hstack([seconds := sums[:, :1], sums[:, 1:] / np.where(seconds, seconds, 1)])


def pool(rows: Array, y: NDArray) -> Array:
    """Merge the rows of each label into one, as if they had been one utterance."""
    sums = to_sums(rows)
    return from_sums(np.array([sums[own].sum(axis=0) for own in rows_by_label(y)[1]]))


@dataclass(frozen=True, eq=False)
class QualityMeter:
    """Measures audio, and refuses by name what is not speech."""

    analyser: Analyser
    tones: ToneFilter = field(default_factory=ToneFilter)
    repeats: RepeatFinder = field(default_factory=RepeatFinder)
    wording: WordingMatcher = field(default_factory=WordingMatcher)
    # Resamplers differ above this, and a change of sample rate must not count as a poor channel.
    full_band: float = 7400
    # The restoration's expected error then spreads about as widely as the bandwidth, in 100 Hz.
    error_scale: float = 20
    # At these speeds little of a voice is left, and most of what is not the voice.
    speeds: tuple[float, float] = (0.75, 1.33)
    # The most speech of a clip that is changed, or halved, and the least whose halves tell much.
    self_scored_seconds: float = 7
    least_halved_seconds: float = 6
    # The repetition that one clip a second hides, since each clip is normalised on its own.
    hidden_repetition: float = 0.025

    def measure(
        self,
        reader: AudioFrontEnd,
        X: Any,
        system: Any = None,
        probes: Any = None,
        allow_brief: bool = False,
    ) -> tuple[Array, Probes]:
        """Give each recording or stretch a row of `Quality`; and an outline and a fingerprint.

        What only an enrolment needs is left out, unless there is a ``system`` to enrol in, with
        its ``probes`` of ``X``.
        """

        def of_recording(row: int, recording: Any) -> tuple:
            analysis = Analysis.of(reader.read(recording), self.analyser)
            quality = self._of_channel(analysis, allow_brief)
            outline, times = self.wording.outline(analysis)
            if system is None:
                return [*quality, *NOT_SELF_SCORED], outline, self.repeats.empty
            own = np.array([row])
            probe = make_probes(system, [analysis]) if is_dask(X) else take_rows(probes, own)
            self_scores = self._score_against_itself(system, probe, analysis, times, quality[0])
            return [*quality, *self_scores], outline, self.repeats.fingerprint(analysis)

        if isinstance(X, Stretches):
            found = self._of_stretches(X)
        elif is_dask(X):
            found = map_partitions(partial(map_recordings, of_recording), X).compute()
        else:
            found = map_recordings(of_recording, X)
        quality, outlines, fingerprints = map(list, zip(*found, strict=True))
        return np.array(quality, np.float64), Probes([outlines, fingerprints])

    def find_speech(self, analysis: Analysis, allow_brief: bool) -> Speech:
        """Refuse what is not speech. A brief word may be allowed, as one clip of several."""
        speech, (samples, rate) = analysis.speech, analysis
        if allow_brief and speech.problem:
            if speech.seconds:
                return speech
            if _SHORTEST_WORD_SECONDS <= len(np.trim_zeros(samples)) / rate < LEAST_SECONDS:
                # The detector needs more to go on.
                longer = Mono(np.tile(np.trim_zeros(samples), _WORD_REPEATS), rate)
                if not (found := Analysis.of(longer, self.analyser).speech).problem:
                    return Speech(found.seconds / _WORD_REPEATS, "", bandwidth=found.bandwidth)
        if speech.problem:
            raise ValueError(speech.problem)
        return speech

    def _of_channel(self, analysis: Analysis, allow_brief: bool = False) -> list[float]:
        speech = self.find_speech(analysis, allow_brief)
        restoration = analysis.without_pauses.restoration
        fidelity = -self.error_scale * restoration.expected_error if restoration else 0
        return [speech.seconds, min(speech.bandwidth, self.full_band) / 100, fidelity]

    def _score_against_itself(
        self, system: Any, probe: Any, analysis: Analysis, times: Array, seconds: float
    ) -> tuple:
        """The last columns of `Quality`. ``times`` lie evenly through the speech."""
        share, pair = min(1, self.self_scored_seconds / seconds), [np.zeros(1, np.intp)] * 2
        first, middle, last = np.quantile(times, [0, share / 2, share])
        halves = Stretches(analysis, [(first, middle), (middle, last)])
        classifier = classifier_of(system)

        def against_changed_voice() -> float:
            parts = [x for x, _ in map(Mono.at_speed, halves.cut(), self.speeds)]
            changed = Analysis.of(Simulated(np.concatenate(parts), analysis.rate), self.analyser)
            return classifier.score_probes(probe, make_probes(system, [changed]), *pair)[0]

        def half_against_half() -> float:
            both = make_probes(system, halves)
            return classifier.score_probes(both, both, pair[0] + 1, pair[0])[0]

        try:
            if seconds < self.least_halved_seconds:
                return 0.0, share, 0.0, share * against_changed_voice()
            scores = thread_map(call, [half_against_half, against_changed_voice])
        except ValueError:  # A word can be too little for a system, and so can a lone speaker.
            return NOT_SELF_SCORED
        return share, share, *(share * score for score in scores)

    def _of_stretches(self, stretches: Stretches) -> list[tuple]:
        """Each has the recording's channel, and its share of the speech and of the outline."""
        analysis = Analysis.of(stretches.whole, self.analyser)
        (seconds, *channel), phrases = self._of_channel(analysis), analysis.speech.spans
        spoken = np.append(0, np.cumsum(np.diff(phrases).ravel())).repeat(2)[1:-1]
        before = partial(np.interp, xp=phrases.ravel(), fp=spoken * seconds / spoken[-1])
        outline, times = self.wording.outline(analysis)

        def of_stretch(spans: NDArray) -> tuple:
            steps = np.concatenate([outline[a:b] for a, b in np.searchsorted(times, spans)])
            quality = [np.diff(before(spans)).sum(), *channel, *NOT_SELF_SCORED]
            return quality, steps, self.repeats.empty

        return [of_stretch(np.reshape(own, (-1, 2))) for own in stretches.spans]


def measure_features(X: Any, rows: Rows | None = None) -> Array:
    """The same for frames, of which only the duration is known, and for vectors."""
    if is_dask(X) and hasattr(X, "pluck"):
        return np.array(map_partitions(partial(_of_utterances, None), X).compute())
    if getattr(X, "ndim", 1) == 2:
        return np.zeros((X.shape[0], 1))
    X = X.cut() if isinstance(X, Stretches) else X
    return np.array(_of_utterances(rows, X), np.float64, ndmin=2)


def _of_utterances(rows: Rows | None, X: Any) -> list[list[float]]:
    items = X if count_rows(X) is not None else np.asarray(X)
    numbered = enumerate(items) if rows is None else ((row, X[row]) for row in rows.tolist())
    return [[_seconds_of(row, frames)] for row, frames in numbered]


def _seconds_of(row: int, frames: Any) -> float:
    if np.ndim(frames) != 2:
        return 0.0
    with naming_utterance(row, getattr(frames, "source", "")):
        if problem := speech_problem(frames):
            raise ValueError(problem)
    return len(frames) * _USUAL_FRAME_STEP
