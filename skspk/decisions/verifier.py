"""Decisions: accept or reject a claimed identity, and name a speaker or answer "unknown"."""

import re
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags, TransformerTags, get_tags
from sklearn.utils.metaestimators import available_if

from skspk._base.labels import Rows, group_speakers, is_background
from skspk._base.models import Models
from skspk._base.rows import Probes, count_rows, join_rows, take_rows
from skspk._base.validation import ParameterError, check_number
from skspk.decisions.calibration import Calibration, Cells, TooLittleError, lack_of_trials
from skspk.decisions.quality import (
    Quality,
    QualityMeter,
    from_sums,
    measure_features,
    pool,
    to_sums,
)
from skspk.decisions.side_information import fit_side_information
from skspk.decisions.simulated_trials import enrols_singly, simulate_trials
from skspk.detection.cost import DetectionCost
from skspk.features import AudioFrontEnd
from skspk.features.analysis import packaged_analyser
from skspk.features.recordings import list_items, list_recordings
from skspk.gmm.mixture import Array
from skspk.scoring.calibration import ScoreCalibrator
from skspk.scoring.matrix import mark_targets
from skspk.scoring.routing import Metadata, fit_system
from skspk.scoring.runs import analysed_runs, analyser_of, common_reader
from skspk.scoring.session_trials import session_trials
from skspk.scoring.splitting import FEWEST_BACKGROUND
from skspk.scoring.systems import audio_front_end, first_steps, is_frozen, scores_by_dot_product
from skspk.scoring.wrappers.base import SystemWrapper

_DECIDED_AT_ONCE = 64
_FEWEST_ACCEPTED = 0.05
_USUAL_RATE, _USUAL_THRESHOLD = 0.01, np.log(9.9)


class BaseVerifier(SystemWrapper):
    """A system, its calibration and a threshold.

    The public :class:`skspk.Verifier`, which documents the parameters, adds only the choice to
    start from the pretrained system.
    """

    holds_out = True
    false_accept_rate: float | None
    p_target: float
    c_miss: float
    c_fa: float
    unknown: Any
    n_channels: int
    quality_meter_: QualityMeter | None
    calibration_: Calibration

    def _fit(self, X: Any, y: NDArray, metadata: Metadata) -> Models:
        self._check_parameters()
        rows, self.quality_meter_, quality = np.flatnonzero(~is_background(y)), None, None
        # What is not speech is refused before the training, and not after it.
        if (front_end := audio_front_end(self)) is not None:
            analyser = analyser_of(first_steps(self)) or packaged_analyser()
            self.quality_meter_ = QualityMeter(analyser)
            quality = self.quality_meter_.measure(front_end, list_recordings(X), rows)
        elif isinstance(X, list):
            measure_features(X, rows)
        self._fit_calibration(X, y, metadata)
        (models,) = self._keep([fit_system(self.estimator, X, y, metadata)])
        return self._with_quality(models, quality, y[rows])

    def _fit_calibration(self, X: Any, y: NDArray, metadata: Metadata) -> None:
        if (meter := self.quality_meter_) is not None and enrols_singly(self.estimator):
            X = list_recordings(X)
            trials = simulate_trials(self.estimator, meter, X, y, metadata, self.n_channels)
            side_information, is_target, scores = fit_side_information(trials)
        else:
            if not is_frozen(self.estimator):
                _check_strangers(y)
            scores, is_target = session_trials([self.estimator], X, y, metadata)
            side_information, scores = None, scores.ravel()
        if problem := lack_of_trials(is_target):
            raise TooLittleError(problem)
        self.calibration_ = Calibration.fit(side_information, is_target, scores)
        self._check_accepts(self.calibration_.llrs(scores[is_target]))

    def _check_accepts(self, target_llrs: Array) -> None:
        """Refuse to reject nearly everyone, unless only an unusually strict setting does."""
        if self.false_accept_rate is None:
            threshold = min(self._cost().bayes_threshold, _USUAL_THRESHOLD)
        else:
            threshold = self.calibration_.threshold(max(self.false_accept_rate, _USUAL_RATE))
        if np.mean(target_llrs >= threshold) < _FEWEST_ACCEPTED:
            raise TooLittleError("On held-out speech, this system rejects nearly everyone.")

    def calibrate(self, X: Any, y: ArrayLike) -> Self:
        """Calibrate anew, on utterances from other sessions than the enrolment's.

        Each is tried against every enrolled speaker. ``y`` may name strangers too.
        """
        models, is_target = self._enrolled(), mark_targets(self, y)
        scores = [self._normalized(self.make_probes(run), models, None) for run in self._runs(X)]
        self.calibration_ = Calibration.fit(
            self.calibration_.side_information, is_target.ravel(), np.concatenate(scores).ravel()
        )
        if problem := lack_of_trials(is_target):
            warnings.warn(f"{problem} Decisions will be unreliable: give it more.", stacklevel=2)
        return self

    @property
    def calibrator_(self) -> ScoreCalibrator:
        """The last step of the calibration."""
        return self.calibration_.calibrator

    @property
    def impostor_llrs_(self) -> Array:
        """The ratios of the calibration's impostor trials, sorted."""
        return self.calibration_.impostor_llrs

    def _reader(self) -> AudioFrontEnd | None:
        """The step that reads the audio for all the others, if one can."""
        return common_reader(first_steps(self))

    def _runs(self, X: Any) -> Iterator[Any]:
        meter = self.quality_meter_
        return analysed_runs(self._reader(), meter.analyser if meter else None, X)

    def _measure(self, X: Any) -> Array:
        if self.quality_meter_ is None:
            return measure_features(X)
        return self.quality_meter_.measure(audio_front_end(self) or AudioFrontEnd(), X)

    def make_probes(self, X: Any) -> Probes:
        """Refuse what is not speech. Give the system's probes, and their quality measures."""
        inner, runs = super().make_probes, []
        for run in self._runs(X):
            quality = self._measure(run)
            runs.append(Probes([inner(run), quality]))
        return join_rows(runs)

    def accumulate(self, X: Any) -> Probes:
        """Give the same two as statistics that add."""
        inner, runs = super().accumulate, []
        for run in self._runs(X):
            quality = self._measure(run)
            runs.append(Probes([inner(run), to_sums(quality)]))
        return join_rows(runs)

    def compensate(self, statistics: Probes) -> Probes:
        """Make a probe of each sum of statistics."""
        inner, quality = statistics
        return Probes([super().compensate(inner), from_sums(quality)])

    @available_if(lambda self: all(map(scores_by_dot_product, self.wrapped_systems())))
    def transform(self, X: Any) -> Array:
        """A vector for each utterance. The dot product of two is their score before calibration.

        Only a system that scores by a dot product has this, as the default one does.
        """
        self._enrolled()
        runs = (self.make_probes(run) for run in self._runs(X))
        return np.concatenate([self._classifier.embed(inner) for inner, _ in runs])

    @available_if(lambda self: hasattr(self, "transform"))
    def fit_transform(self, X: Any, y: ArrayLike, **metadata: Any) -> Array:
        """Fit, and then `transform` the same utterances."""
        return self.fit(X, y, **metadata).transform(X)

    def _inner(self, models: Models) -> Models:
        return models.part("model")

    def _models(self, probes: Probes, y: NDArray, earlier: Models | None) -> Models:
        inner, quality = probes
        models = super()._models(inner, y, earlier)
        if self.calibration_.side_information is not None and earlier is not None:
            quality = np.vstack([quality, earlier.stacked("quality")])
            y = np.append(y, earlier.labels)
        is_speaker = ~is_background(y)
        return self._with_quality(models, quality[is_speaker], y[is_speaker])

    def _with_quality(self, models: Models, quality: Any, y: NDArray) -> Models:
        if self.calibration_.side_information is None or not models:
            return Models.from_arrays(models, model=models.values())
        return Models.from_arrays(models, model=models.values(), quality=pool(quality, y))

    def _scores(self, probes: Probes, models: Models, cells: Cells | None) -> Array:
        return self.calibration_.llrs(self._normalized(probes, models, cells))

    def _normalized(self, probes: Probes, models: Models, cells: Cells | None) -> Array:
        inner, quality = probes
        score, speakers = (
            partial(super()._scores, inner, models),
            partial(models.stacked, "quality"),
        )
        return self.calibration_.normalize(score, quality, speakers, cells)

    def score_probes(self, first: Probes, second: Probes, rows: Rows, columns: Rows) -> Array:
        """Score pairs of utterances, each as if nobody else were enrolled."""
        (enrolments, enrolment_quality), (tests, test_quality) = first, second
        scores = self._classifier.score_probes(enrolments, tests, rows, columns)
        sides = test_quality[rows], enrolment_quality[columns]
        return self.calibration_.llrs(self.calibration_.normalize_pairs(scores, *sides))

    @property
    def threshold_(self) -> float:
        """The log-likelihood ratio from which a claim is accepted. It follows ``set_params``."""
        return self._threshold(n_candidates=1)

    def _threshold(self, n_candidates: int) -> float:
        """The threshold when a stranger gets ``n_candidates`` tries, and the prior is split."""
        self._enrolled()
        self._check_parameters()
        if self.false_accept_rate is None:
            return self._cost().bayes_threshold + float(np.log(n_candidates))
        return self.calibration_.threshold(self.false_accept_rate / n_candidates)

    def _cost(self) -> DetectionCost:
        return DetectionCost(self.p_target, self.c_miss, self.c_fa, normalize=False)

    def verify(self, X: Any, speakers: ArrayLike, *, return_scores: bool = False) -> Any:
        """Accept or reject each utterance, ``(n_utterances,)``; with the scores, if asked.

        ``speakers`` is the claim: one label for all the utterances, or one for each.
        """
        X, models = self._list(X), self._enrolled()
        llrs = self._score_claims(self.make_probes(X), models, _claims(models, speakers, len(X)))
        accepted = llrs >= self.threshold_
        return (accepted, llrs) if return_scores else accepted

    def _score_claims(self, probes: Probes, models: Models, columns: Rows) -> Array:
        return self.score_cells(probes, models, np.arange(len(columns)), columns)

    def identify(self, X: Any, *, return_scores: bool = False) -> Any:
        """Name each utterance's speaker, or answer ``unknown``; with the best scores, if asked.

        A stranger is tried against everyone, so the threshold rises with the number enrolled.
        """
        models = self._enrolled()
        names, best = self._name(self._score_all(self._list(X), models), models)
        return (names, best) if return_scores else names

    def _name(self, scores: Array, models: Models) -> tuple[NDArray, Array]:
        if self.unknown in models.labels.tolist():
            raise ValueError(
                f"A speaker is named {self.unknown!r}. Set unknown= to something else."
            )
        names, best = (
            np.full(len(scores), self.unknown, object),
            scores.max(axis=1, initial=-np.inf),
        )
        if (is_known := best >= self._threshold(max(1, len(models)))).any():
            names[is_known] = models.labels.astype(object)[scores[is_known].argmax(axis=1)]
        return names, best

    def compare(self, A: Any, B: Any) -> Array:
        """The log-likelihood ratio that each pair of utterances has one speaker, ``(n_pairs,)``.

        It is the same either way round, and nobody need be enrolled. See ``threshold_``.
        """
        A, B = self._list(A), self._list(B)
        if len(A) != len(B):
            raise ValueError(f"A has {len(A)} utterances and B has {len(B)}. Give them in pairs.")
        self._enrolled()
        a, b, pairs = self.make_probes(A), self.make_probes(B), np.arange(len(A))
        llrs = []
        for rows in np.array_split(pairs, -(-len(A) // _DECIDED_AT_ONCE)):
            first, second, cells = take_rows(a, rows), take_rows(b, rows), [pairs[: len(rows)]] * 2
            llrs.append(
                self.score_probes(first, second, *cells) + self.score_probes(second, first, *cells)
            )
        return np.concatenate(llrs) / 2

    def decide(self, X: Any, speakers: ArrayLike | None = None) -> dict[str, NDArray]:
        """Verify the claims ``speakers``, or without them identify, with a row for every utterance.

        Returns the columns ``speaker``, ``score``, ``accepted``, ``seconds`` (of speech) and
        ``problem``. An unusable utterance is not accepted: its score is minus infinity, and its
        ``problem``, which is otherwise empty, gives the cause.
        """
        X, models = self._list(X, each=False), self._enrolled()
        claims = None if speakers is None else _claims(models, speakers, len(X))
        scores = np.full((len(X), len(models) if claims is None else 1), -np.inf)
        seconds, problems = np.zeros(len(X)), np.full(len(X), "", object)

        def score(rows: Rows) -> None:
            try:
                _, quality = probes = self.make_probes(take_rows(X, rows))
                if claims is not None:
                    scores[rows, 0] = self._score_claims(probes, models, claims[rows])
                elif models:
                    scores[rows] = self.score_models(probes, models)
                seconds[rows] = Quality.of(quality).seconds
            except (ValueError, OSError, TypeError) as error:
                if not self._blames_utterance(error):
                    raise
                if len(rows) == 1:
                    problems[rows] = re.sub(r"^Utterance 0( \(.*?\)(?=:))?:? ", "", str(error))
                for part in np.array_split(rows, min(8, len(rows))) if len(rows) > 1 else []:
                    score(part)

        for rows in np.array_split(np.arange(len(X)), -(-len(X) // _DECIDED_AT_ONCE)):
            score(rows)
        if claims is None:
            names, best = self._name(scores, models)
        else:
            names, best = models.labels.astype(object)[claims], scores[:, 0]
        accepted = best >= self._threshold(max(1, scores.shape[1]))
        return {
            "speaker": names,
            "score": best,
            "accepted": accepted,
            "seconds": seconds,
            "problem": problems,
        }

    def _blames_utterance(self, error: Exception) -> bool:
        """A recording's fault is told under its name. Any other is the system's."""
        is_named = self.quality_meter_ is None or str(error).startswith("Utterance")
        return is_named and not isinstance(error, ParameterError)

    def _list(self, X: Any, each: bool = True) -> Any:
        """Check that ``X`` is a collection of utterances and, if ``each``, that they are usable."""
        if audio_front_end(self) is not None and not hasattr(X, "pluck"):
            return list_recordings(X) if each else list_items(X)
        X = X.compute() if hasattr(X, "pluck") else X
        is_one = get_tags(self).input_tags.three_d_array and getattr(X, "ndim", 0) == 2
        if is_one or isinstance(X, Iterator | str) or not count_rows(X):
            raise ValueError("Decisions take a list of utterances. For one, pass [utterance].")
        return X

    def _check_parameters(self) -> None:
        check_number(self, "false_accept_rate", above=0, below=1, optional=True)
        check_number(self, "p_target", above=0, below=1)
        check_number(self, "c_miss", above=0)
        check_number(self, "c_fa", above=0)
        check_number(self, "n_channels", whole=True, at_least=20)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self, "transform"):
            tags.transformer_tags = TransformerTags(preserves_dtype=[])
        return tags


def _check_strangers(y: NDArray) -> None:
    n_speakers = len(group_speakers(y)[0])
    if n_speakers < 3 and is_background(y).sum() < FEWEST_BACKGROUND:
        raise TooLittleError(f"Calibration needs strangers, and there are {n_speakers} class(es).")


def _claims(models: Models, speakers: ArrayLike, n_utterances: int) -> Rows:
    columns = models.columns(speakers)
    if len(columns) not in (1, n_utterances):
        raise ValueError(f"There are {len(columns)} claims for {n_utterances} utterances.")
    return np.broadcast_to(columns, n_utterances)
