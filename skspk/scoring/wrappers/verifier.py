"""Decisions: accept or reject a claimed identity, and name a speaker or answer "unknown"."""

import re
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri
from sklearn.utils import get_tags

from skspk._base.batch import spread
from skspk._base.labels import Rows, group_speakers, is_background
from skspk._base.models import Models
from skspk._base.rows import Probes, count_rows, join_rows, take_rows
from skspk._base.validation import check_choice, check_number
from skspk.detection.cost import DetectionCost
from skspk.features.recordings import list_items, list_recordings
from skspk.gmm.mixture import Array
from skspk.scoring.calibration import ScoreCalibrator
from skspk.scoring.decoding import decoded_runs
from skspk.scoring.matrix import mark_targets
from skspk.scoring.routing import Metadata, fit_system
from skspk.scoring.splitting import FEWEST_BACKGROUND
from skspk.scoring.systems import audio_front_end, is_frozen
from skspk.scoring.wrappers import conditions
from skspk.scoring.wrappers.base import SystemWrapper
from skspk.scoring.wrappers.hearing import hear, pool
from skspk.scoring.wrappers.held_out import held_out_trials
from skspk.scoring.wrappers.scenes import TooLittleError, enrols_singly, rehearse, score_strangers

_DECIDED_AT_ONCE = 64
# A rate is read from the impostors' scores if they hold this many false accepts at it.
_ENOUGH_ERRORS = 3
_ENOUGH_TRIALS = 5
_FEWEST_ACCEPTED = 0.05
_CHANCE_EXCESS, _MOST_EXCESS, _EXCESS_TRIALS = 1.0, 6.0, 10
_USUAL_RATE, _USUAL_THRESHOLD = 0.01, np.log(9.9)
_MOST_IMPOSTORS_KEPT = 50_000


class Verifier(SystemWrapper):
    """Calibrate a system's scores into log-likelihood ratios, and decide with them.

    A microphone, room or line that enrolment and test share sounds like part of the voice. So for
    audio, ``fit`` holds a third of the people out and tries them in many simulated channels. It
    learns how impostors score, given each side's length, band and noise, and given the clip's
    scores against the other enrolled speakers. Then it trains on everything. A score may therefore
    change with who else is enrolled. Audio that holds no speech is refused.

    Features and vectors are calibrated on held-out ``sessions``. Where there is too little to set a
    threshold by, ``fit`` raises an error: audio needs twelve people, enrolled or in the background.

    Parameters
    ----------
    estimator : classifier or Pipeline
        A ``FrozenEstimator`` is not trained again: ``fit`` then does what `calibrate` does.
    false_accept_rate : float, default=None
        The share of impostors to let through. If ``None``, the costs set the threshold.
    p_target, c_miss, c_fa : float, default=0.01, 10 and 1
        The prior probability that a claim is true, and the costs of the two errors.
    unknown : object, default="unknown"
        What `identify` answers for a stranger.
    pretrained : bool, default=False
        Let ``fit`` enrol in :func:`load_pretrained`'s system, where that is the better: if
        ``estimator`` is :func:`make_verifier`'s own, and the background has under 30 minutes or 60
        people. It also stands in, with a warning, for any other that has too little to calibrate.
    n_channels : int, default=120
        The most channels to simulate.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    estimator_ : the fitted system
    is_pretrained_ : bool
        Whether that is the pretrained one.
    calibrator_ : ScoreCalibrator
    impostor_llrs_ : ndarray of shape (n_impostor_trials,)
        Those of the calibration trials, sorted.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skspk import UBM, CepstralFeatures, CMSTransformer, MAPAdaptedGMM, Verifier
    >>> from skspk.datasets import make_voices
    >>> voices = make_voices()
    >>> gmm = make_pipeline(CepstralFeatures(), CMSTransformer(), MAPAdaptedGMM(UBM(32)))
    >>> verifier = Verifier(gmm).fit(voices.data, voices.target, sessions=voices.session)
    >>> stranger = make_voices(random_state=1).data[:1]
    >>> verifier.verify(stranger, verifier.classes_[0]).tolist()
    [False]
    >>> verifier.identify(stranger).tolist()
    ['unknown']
    """

    holds_out = True
    conditions_: conditions.Conditions | None = None
    is_pretrained_ = False

    def __init__(
        self,
        estimator: Any,
        *,
        false_accept_rate: float | None = None,
        p_target: float = 0.01,
        c_miss: float = 10,
        c_fa: float = 1,
        unknown: Any = "unknown",
        pretrained: bool = False,
        n_channels: int = 120,
    ) -> None:
        self.estimator = estimator
        self.false_accept_rate = false_accept_rate
        self.p_target = p_target
        self.c_miss = c_miss
        self.c_fa = c_fa
        self.unknown = unknown
        self.pretrained = pretrained
        self.n_channels = n_channels

    def _fit(self, X: Any, y: NDArray, metadata: Metadata) -> Models:
        self._check_parameters()
        rows = np.flatnonzero(~is_background(y))
        if audio_front_end(self) is None:
            if isinstance(X, list):
                hear(self, X, rows)
            return self._train(X, y, metadata, None)
        recordings = list_recordings(X)
        heard = hear(self, recordings, rows)  # Refuses before the training, and not after it.
        try:
            if not self._prefers_pretrained(recordings, y, metadata):
                return self._train(X, y, metadata, pool(heard, y[rows]) if len(rows) else [])
        except TooLittleError as error:
            if not self.pretrained:
                raise
            message = f"{error.args[0]} The pretrained system is used, and not the one given."
            warnings.warn(message, stacklevel=3)
        return self._start_from_pretrained(recordings, y)

    def _train(self, X: Any, y: NDArray, metadata: Metadata, heard: Any) -> Models:
        if heard is not None and enrols_singly(self.estimator):
            trials = rehearse(self.estimator, list_recordings(X), y, metadata, self.n_channels)
            self.conditions_, is_target, scores = conditions.fit_conditions(trials)
        else:
            if not is_frozen(self.estimator):
                _check_strangers(y)
            scores, is_target = held_out_trials([self.estimator], X, y, metadata)
        if problem := _lack_of_trials(is_target):
            raise TooLittleError(problem)
        self._learn(is_target, scores.ravel())
        self._check_accepts(scores.ravel()[is_target])
        (models,) = self._keep([fit_system(self.estimator, X, y, metadata)])
        return self._with_heard(models, heard)

    def _prefers_pretrained(self, X: list[Any], y: NDArray, metadata: Metadata) -> bool:
        return self.pretrained and _pretrained().is_better(self.estimator, X, y, metadata)

    def _start_from_pretrained(self, X: list[Any], y: NDArray) -> Models:
        source = _pretrained().load_pretrained()
        for name in ("trained_", "conditions_", "calibrator_", "impostor_llrs_"):
            setattr(self, name, getattr(source, name))
        self.is_pretrained_ = True
        if not (models := self._enrol(X, y)):
            message = "The background is too small to train on, so the pretrained system is used."
            warnings.warn(message, stacklevel=4)
        elif len(models) > 2 or is_background(y).any():  # Two might be one person.
            self.calibrator_.intercept_ -= self._excess(score_strangers(self, X, y, models))
        return models

    def _excess(self, llrs: Array) -> float:
        """How much more alike the user's people are than those of the calibration, if clearly."""
        if len(llrs) < _ENOUGH_TRIALS:
            return 0.0
        # As near the threshold as so many trials can show.
        share = np.clip(1 - _EXCESS_TRIALS / len(llrs), 0.9, 0.98)
        excess = np.quantile(llrs, share) - np.quantile(self.impostor_llrs_, share)
        return float(np.clip(excess - _CHANCE_EXCESS, 0, _MOST_EXCESS))

    def calibrate(self, X: Any, y: ArrayLike) -> Self:
        """Calibrate anew, on utterances from other sessions than the enrolment's.

        Each is tried against every enrolled speaker. ``y`` may name strangers too.
        """
        models = self._enrolled()
        is_target = mark_targets(self, y)
        scores = [self._uncalibrated(self.make_probes(run), models, None) for run in self._runs(X)]
        self._learn(is_target.ravel(), np.concatenate(scores).ravel())
        if problem := _lack_of_trials(is_target):
            warnings.warn(f"{problem} Decisions will be unreliable: give it more.", stacklevel=2)
        return self

    def _learn(self, is_target: NDArray[np.bool_], scores: Array) -> None:
        calibrator = ScoreCalibrator().fit(scores, is_target)
        if calibrator.coef_[0] <= 0:
            raise TooLittleError(
                "On held-out speech, the true class scored no higher than the impostors. Check the "
                "labels."
            )
        llrs = np.sort(calibrator.decision_function(scores[~is_target]))
        self.calibrator_ = calibrator
        self.impostor_llrs_ = llrs[spread(np.arange(len(llrs)), _MOST_IMPOSTORS_KEPT)]

    def _check_accepts(self, targets: Array) -> None:
        """Refuse to reject nearly everyone, unless only an unusually strict setting does."""
        if self.false_accept_rate is None:
            threshold = min(self._cost().bayes_threshold, _USUAL_THRESHOLD)
        else:
            threshold = self._threshold_for(max(self.false_accept_rate, _USUAL_RATE))
        if np.mean(self._calibrated(targets) >= threshold) < _FEWEST_ACCEPTED:
            raise TooLittleError("On held-out speech, this system rejects nearly everyone.")

    def make_probes(self, X: Any) -> Probes:
        """Refuse what is not speech, and run the front end."""
        inner, runs = super().make_probes, []
        for run in self._runs(X):
            heard = hear(self, run)
            runs.append(Probes([inner(run), heard]))
        return join_rows(runs)

    def _runs(self, X: Any) -> Iterator[Any]:
        # The system that was given says how to read, whichever is in use.
        return decoded_runs(self.estimator if self.is_pretrained_ else self, X)

    def _score_all(self, X: Any, models: Models) -> Array:
        score = super()._score_all
        return np.concatenate([score(run, models) for run in self._runs(X)])

    def _inner(self, models: Models) -> Models:
        return models.part("model")

    def _models(self, probes: Probes, y: NDArray, earlier: Models | None) -> Models:
        models, heard = super()._models(probes[0], y, earlier), probes[1]
        if self.conditions_ is not None and earlier is not None:
            heard, y = np.vstack([heard, earlier.stacked("heard")]), np.append(y, earlier.labels)
        is_speaker = ~is_background(y)
        return self._with_heard(models, pool(heard[is_speaker], y[is_speaker]))

    def _with_heard(self, models: Models, heard: Any) -> Models:
        more = {} if self.conditions_ is None else {"heard": heard}
        return Models.from_arrays(models, model=models.values(), **more)

    def _scores(self, probes: Probes, models: Models, cells: tuple[Rows, Rows] | None) -> Array:
        return self._calibrated(self._uncalibrated(probes, models, cells))

    def _calibrated(self, scores: Array) -> Array:
        return self.calibrator_.coef_[0] * scores + self.calibrator_.intercept_

    def _uncalibrated(
        self, probes: Probes, models: Models, cells: tuple[Rows, Rows] | None
    ) -> Array:
        score = partial(super()._scores, probes[0], models)
        if self.conditions_ is None:
            return score(cells)
        return conditions.in_company(
            self.conditions_, score, probes[1], models.stacked("heard"), cells
        )

    def score_probes(self, first: Probes, second: Probes, rows: Rows, columns: Rows) -> Array:
        """Score pairs of utterances, each as if nobody else were enrolled."""
        scores = self._classifier.score_probes(first[0], second[0], rows, columns)
        if self.conditions_ is not None:
            scores = conditions.alone(self.conditions_, scores, second[1][rows], first[1][columns])
        return self._calibrated(scores)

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
        return self._threshold_for(self.false_accept_rate / n_candidates)

    def _cost(self) -> DetectionCost:
        return DetectionCost(self.p_target, self.c_miss, self.c_fa, normalize=False)

    def _threshold_for(self, rate: float) -> float:
        llrs = self.impostor_llrs_
        supported = min(max(rate, _ENOUGH_ERRORS / len(llrs)), max(rate, 0.5))
        # Beyond the rates that the scores can show, their tail is taken to be Gaussian.
        beyond = llrs.std() * (ndtri(supported) - ndtri(rate))
        return float(np.nextafter(llrs[-1 - int(supported * len(llrs))], np.inf) + beyond)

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
                probes = self.make_probes(take_rows(X, rows))
                if claims is not None:
                    scores[rows, 0] = self._score_claims(probes, models, claims[rows])
                elif models:
                    scores[rows] = self.score_models(probes, models)
                seconds[rows] = probes[1][:, 0]
            except (ValueError, OSError, TypeError) as error:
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
        check_choice(self, "pretrained", [True, False])


def _check_strangers(y: NDArray) -> None:
    n_speakers = len(group_speakers(y)[0])
    if n_speakers < 3 and is_background(y).sum() < FEWEST_BACKGROUND:
        raise TooLittleError(f"Calibration needs strangers, and there are {n_speakers} class(es).")


def _lack_of_trials(is_target: NDArray[np.bool_]) -> str:
    fewest = min(is_target.sum(), (~is_target).sum())
    if fewest < _ENOUGH_TRIALS:
        return f"Calibration has only {fewest} target or impostor trial(s)."
    return ""


def _pretrained() -> Any:
    from skspk import pretrained  # It holds a Verifier, so it cannot be imported first.

    return pretrained


def _claims(models: Models, speakers: ArrayLike, n_utterances: int) -> Rows:
    columns = models.columns(speakers)
    if len(columns) not in (1, n_utterances):
        raise ValueError(f"There are {len(columns)} claims for {n_utterances} utterances.")
    return np.broadcast_to(columns, n_utterances)
