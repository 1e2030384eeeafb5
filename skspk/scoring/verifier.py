"""Decisions: accept or reject a claimed identity, and name a speaker or answer "unknown"."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from skspk._base.cluster import is_dask
from skspk._base.labels import Rows, is_background
from skspk._base.sharing import sharing
from skspk._base.validation import check_number
from skspk.features import CepstralFeatures
from skspk.features.cepstral import HIGHEST_LEARNED_RATE
from skspk.features.recordings import list_recordings, map_recordings, naming_utterance
from skspk.features.speech import Sound, check_speech
from skspk.gmm.mixture import Array
from skspk.models.base import find_columns
from skspk.scoring._held_out import fit_with_held_out_trials
from skspk.scoring._systems import audio_front_end, steps_to_cepstra, transform
from skspk.scoring._wrapper import Metadata, SystemWrapper
from skspk.scoring.calibration import ScoreCalibrator
from skspk.scoring.matrix import make_trials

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

    def _fit(self, X: Any, y: NDArray, metadata: Metadata) -> list[Any]:
        self._check_parameters()
        self._check_enrolment(X, np.flatnonzero(~is_background(y)))
        members, scores, is_target = fit_with_held_out_trials([self.estimator], X, y, metadata)
        self._learn(is_target, scores)
        return members

    def calibrate(self, X: Any, y: ArrayLike) -> Self:
        """Calibrate anew, on utterances from other sessions than the enrolment's.

        Each is tried against every enrolled speaker. ``y`` may name strangers too.
        """
        check_is_fitted(self)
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

    def _combine(self, scores: list[Array], X: Any, rows: Rows, columns: Rows) -> Array:
        return self.calibrator_.coef_[0] * scores[0] + self.calibrator_.intercept_

    def partial_fit(
        self, X: Any, y: ArrayLike, classes: ArrayLike | None = None, *, replace: bool = False
    ) -> Self:
        """Enrol more speakers, under the same calibration. ``classes`` is ignored."""
        with self._scoring(X) if hasattr(self, "classes_") else sharing():
            return super().partial_fit(X, y, replace=replace)

    @contextmanager
    def _scoring(self, X: Any) -> Iterator[None]:
        with sharing():
            self._check_speech(X)
            yield

    def _check_speech(self, X: Any) -> None:
        for step in steps_to_cepstra(self.estimator_):
            X = transform(step, X)
        for row, frames in enumerate(X.compute() if is_dask(X) else X if _is_sequence(X) else []):
            if np.ndim(frames) == 2:
                with naming_utterance(row, getattr(frames, "source", "")):
                    check_speech(len(frames), getattr(frames, "sound", None))

    def _check_enrolment(self, X: Any, rows: Rows) -> None:
        """Refuse to enrol what is not speech, before the training and not after it."""
        front_end = audio_front_end(self.estimator)
        if front_end is not None and len(rows):
            recordings = list_recordings(X)
            map_recordings(
                partial(_check_recording, front_end), [recordings[i] for i in rows], rows
            )

    def _check_claims(self, X: Any) -> None:
        takes_frames = get_tags(self).input_tags.three_d_array
        if isinstance(X, Iterator) or (takes_frames and getattr(X, "ndim", 0) == 2):
            raise ValueError("Decisions take a list of utterances. For one, pass [utterance].")

    @property
    def threshold_(self) -> float:
        """The log-likelihood ratio from which a claim is accepted. It follows ``set_params``."""
        return self._threshold(n_candidates=1)

    def _threshold(self, n_candidates: int) -> float:
        """The threshold when a stranger gets ``n_candidates`` tries, and the prior is split."""
        check_is_fitted(self)
        self._check_parameters()
        if self.false_accept_rate is None:
            odds_against = self.c_fa * (1 - self.p_target) / (self.c_miss * self.p_target)
            return float(np.log(odds_against * n_candidates))
        llrs, rate = self.impostor_llrs_, self.false_accept_rate / n_candidates
        supported = min(max(rate, _ENOUGH_ERRORS / len(llrs)), max(rate, 0.5))
        # Beyond the rates that the scores can show, their tail is taken to be Gaussian.
        beyond = llrs.std() * (ndtri(supported) - ndtri(rate))
        return float(np.nextafter(llrs[-1 - int(supported * len(llrs))], np.inf) + beyond)

    def verify(self, X: Any, speakers: ArrayLike, *, return_scores: bool = False) -> Any:
        """Accept or reject each utterance, ``(n_utterances,)``; with the scores, if asked.

        ``speakers`` is the claim: one label for all the utterances, or one for each.
        """
        self._check_claims(X)
        threshold, rows = self.threshold_, np.arange(len(X))
        columns = find_columns(self.classes_, speakers)
        if len(columns) not in (1, len(rows)):
            raise ValueError(f"There are {len(columns)} claims for {len(rows)} utterances.")
        llrs = self.score_pairs(X, rows, np.broadcast_to(columns, rows.shape))
        return (llrs >= threshold, llrs) if return_scores else llrs >= threshold

    def identify(self, X: Any, *, return_scores: bool = False) -> Any:
        """Name each utterance's speaker, or answer ``unknown``; with the best scores, if asked.

        A stranger is tried against everyone, so the threshold rises with the number enrolled.
        """
        self._check_claims(X)
        scores = self.score_matrix(X)
        if self.unknown in self.classes_.tolist():
            raise ValueError(
                f"A speaker is named {self.unknown!r}. Set unknown= to something else."
            )
        names, best = self.classes_.astype(object)[scores.argmax(axis=1)], scores.max(axis=1)
        names[best < self._threshold(len(self.classes_))] = self.unknown
        return (names, best) if return_scores else names

    def _check_parameters(self) -> None:
        check_number(self, "false_accept_rate", above=0, below=1, optional=True)
        check_number(self, "p_target", above=0, below=1)
        check_number(self, "c_miss", above=0)
        check_number(self, "c_fa", above=0)


def _is_sequence(X: Any) -> bool:
    return isinstance(X, list | tuple) or getattr(X, "ndim", 2) != 2


def _check_recording(front_end: CepstralFeatures, _: int, recording: Any) -> None:
    audio = front_end.read(recording)
    analysis = CepstralFeatures()._analysis(min(audio.rate, HIGHEST_LEARNED_RATE))
    frames = analysis.extract(*audio)
    check_speech(len(frames), Sound.of(frames, analysis))
