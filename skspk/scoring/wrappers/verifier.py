"""Decisions: accept or reject a claimed identity, and name a speaker or answer "unknown"."""

import re
import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri
from sklearn.utils import get_tags

from skspk._base.labels import Rows, is_background
from skspk._base.models import Models
from skspk._base.rows import Probes, count_rows, join_rows, take_rows
from skspk._base.validation import check_number
from skspk.detection.cost import DetectionCost
from skspk.features.recordings import list_items, list_recordings
from skspk.gmm.mixture import Array
from skspk.scoring.calibration import ScoreCalibrator
from skspk.scoring.decoding import decoded_runs
from skspk.scoring.matrix import make_trials
from skspk.scoring.routing import Metadata, fit_system
from skspk.scoring.systems import audio_front_end
from skspk.scoring.wrappers.base import SystemWrapper
from skspk.scoring.wrappers.hearing import hear
from skspk.scoring.wrappers.held_out import held_out_trials

_DECIDED_AT_ONCE = 64
# A rate is read from the impostors' scores if they hold this many false accepts at it.
_ENOUGH_ERRORS = 3
_ENOUGH_TRIALS = 5


class Verifier(SystemWrapper):
    """Calibrate a system's scores into log-likelihood ratios, and decide with them.

    ``fit`` calibrates on speech that it holds out of enrolment, and then enrols on all of it. It
    holds out whole sessions where ``sessions`` shows that there are several. Otherwise it passes
    the held-out audio through simulated channels. If you have recordings of other sessions, as
    the system will meet them, `calibrate` on those instead. Audio that holds no speech is refused.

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

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    estimator_ : the fitted system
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

    def __init__(
        self,
        estimator: Any,
        *,
        false_accept_rate: float | None = None,
        p_target: float = 0.01,
        c_miss: float = 10,
        c_fa: float = 1,
        unknown: Any = "unknown",
    ) -> None:
        self.estimator = estimator
        self.false_accept_rate = false_accept_rate
        self.p_target = p_target
        self.c_miss = c_miss
        self.c_fa = c_fa
        self.unknown = unknown

    def _fit(self, X: Any, y: NDArray, metadata: Metadata) -> Models:
        self._check_parameters()
        if audio_front_end(self) is not None:  # Refuses before the training, and not after it.
            hear(self, X, np.flatnonzero(~is_background(y)))
        scores, is_target = held_out_trials([self.estimator], X, y, metadata)
        self._learn(is_target, scores)
        (models,) = self._keep([fit_system(self.estimator, X, y, metadata)])
        return Models.from_arrays(models, model=models.values())

    def calibrate(self, X: Any, y: ArrayLike) -> Self:
        """Calibrate anew, on utterances from other sessions than the enrolment's.

        Each is tried against every enrolled speaker. ``y`` may name strangers too.
        """
        self._enrolled()
        self._learn(*make_trials(self.estimator_, X, y))
        return self

    def _learn(self, is_target: NDArray[np.bool_], scores: Array) -> None:
        is_target, scores = is_target.ravel(), scores.ravel()
        calibrator = ScoreCalibrator().fit(scores, is_target)
        if calibrator.coef_[0] <= 0:
            raise ValueError(
                "On held-out speech, the true class scored no higher than the impostors. Check the "
                "labels, or give each speaker more speech."
            )
        if (fewest := min(is_target.sum(), (~is_target).sum())) < _ENOUGH_TRIALS:
            warnings.warn(
                f"Calibration had only {fewest} target or impostor trial(s), so decisions will be "
                "unreliable. Give it more speech: a minute for each speaker, or more.",
                stacklevel=2,
            )
        self.calibrator_ = calibrator
        self.impostor_llrs_ = np.sort(calibrator.decision_function(scores[~is_target]))

    def make_probes(self, X: Any) -> Probes:
        """Refuse what is not speech, and run the front end."""
        inner, runs = super().make_probes, []
        for run in decoded_runs(self, X):
            heard = hear(self, run)
            runs.append(Probes([inner(run), heard]))
        return join_rows(runs)

    def _inner(self, models: Models) -> Models:
        return models.part("model")

    def _models(self, probes: Probes, y: NDArray, earlier: Models | None) -> Models:
        models = super()._models(probes[0], y, earlier)
        return Models.from_arrays(models, model=models.values())

    def _scores(self, probes: Probes, models: Models, cells: tuple[Rows, Rows] | None) -> Array:
        scores, calibrator = super()._scores(probes[0], models, cells), self.calibrator_
        return calibrator.coef_[0] * scores + calibrator.intercept_

    @property
    def threshold_(self) -> float:
        """The log-likelihood ratio from which a claim is accepted. It follows ``set_params``."""
        return self._threshold(n_candidates=1)

    def _threshold(self, n_candidates: int) -> float:
        """The threshold when a stranger gets ``n_candidates`` tries, and the prior is split."""
        self._enrolled()
        self._check_parameters()
        if self.false_accept_rate is None:
            cost = DetectionCost(self.p_target, self.c_miss, self.c_fa, normalize=False)
            return cost.bayes_threshold + float(np.log(n_candidates))
        llrs, rate = self.impostor_llrs_, self.false_accept_rate / n_candidates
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


def _claims(models: Models, speakers: ArrayLike, n_utterances: int) -> Rows:
    columns = models.columns(speakers)
    if len(columns) not in (1, n_utterances):
        raise ValueError(f"There are {len(columns)} claims for {n_utterances} utterances.")
    return np.broadcast_to(columns, n_utterances)
