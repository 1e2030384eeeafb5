"""Decisions: accept or reject a claimed identity, and name a speaker or answer "unknown"."""

import re
import warnings
from collections.abc import Iterator
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import get_tags

from skspk._base.labels import Rows, group_speakers, is_background
from skspk._base.models import Models
from skspk._base.protocol import editing_lock
from skspk._base.rows import Probes, count_rows, take_rows
from skspk._base.validation import ParameterError, check_labels, check_number
from skspk.decisions import voiceprints
from skspk.decisions.calibrated import CalibratedSystem
from skspk.decisions.calibration import Calibration, TooLittleError, lack_of_trials
from skspk.decisions.quality import QualityMeter
from skspk.decisions.screening import screen_pair
from skspk.decisions.side_information import fit_side_information
from skspk.decisions.simulated_trials import enrols_singly, simulate_trials
from skspk.decisions.streams import Stream
from skspk.detection.cost import DetectionCost
from skspk.features.analysis import packaged_analyser
from skspk.features.recordings import Recordings, list_items, list_recordings
from skspk.gmm.mixture import Array
from skspk.io import Recording
from skspk.io._encoded import is_pipe
from skspk.scoring.calibration import ScoreCalibrator
from skspk.scoring.matrix import mark_targets
from skspk.scoring.routing import Metadata, fit_system
from skspk.scoring.runs import analyser_of
from skspk.scoring.session_trials import session_trials
from skspk.scoring.splitting import FEWEST_BACKGROUND
from skspk.scoring.systems import audio_front_end, first_steps, is_frozen

_DECIDED_AT_ONCE, _COMPARED_AT_ONCE = 64, 8
_FEWEST_ACCEPTED = 0.05
_USUAL_RATE, _USUAL_THRESHOLD = 0.01, np.log(9.9)


class BaseVerifier(CalibratedSystem):
    """A system, its calibration and a threshold.

    The public :class:`skspk.Verifier`, which documents the parameters, adds only the choice to
    start from the pretrained system.
    """

    __metadata_request__fit: ClassVar = {"populations": True}
    holds_out = True
    false_accept_rate: float | None
    p_target: float
    c_miss: float
    c_fa: float
    unknown: Any
    n_channels: int

    def _fit(self, X: Any, y: NDArray, metadata: Metadata) -> Models:
        self._check_parameters()
        rows, self.quality_meter_ = np.flatnonzero(~is_background(y)), None
        if audio_front_end(self) is not None:
            analyser = analyser_of(first_steps(self)) or packaged_analyser()
            self.quality_meter_ = QualityMeter(analyser)
        # What is not speech is refused before the training, and not after it.
        self._check_speech(X, rows)
        self._fit_calibration(X, y, metadata)
        (models,) = self._keep([fit_system(self.estimator, X, y, metadata)])
        if self.calibration_.side_information is None:
            return Models.from_arrays(models, model=models.values())
        return self._enrol(list_recordings(X), y)

    def _fit_calibration(self, X: Any, y: NDArray, metadata: Metadata) -> None:
        if "populations" in metadata:
            check_labels(metadata["populations"], len(y), "populations")
        if (meter := self.quality_meter_) is not None and enrols_singly(self.estimator):
            X = list_recordings(X)
            trials = simulate_trials(self.estimator, meter, X, y, metadata, self.n_channels)
            side_information = fit_side_information(trials, is_general="populations" in metadata)
            scores = side_information.normalize(
                trials.scores, trials.tests, trials.speakers, trials.repetition, 0
            )
            scores, is_target = scores[trials.is_unaltered], trials.is_target[trials.is_unaltered]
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
        scores, _ = self._try(X, models, None)
        side_information = self.calibration_.side_information
        self.calibration_ = Calibration.fit(side_information, is_target.ravel(), scores.ravel())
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
        llrs = self._score_pairs(X, models, np.arange(len(X)), _claims(models, speakers, len(X)))
        accepted = llrs >= self.threshold_
        return (accepted, llrs) if return_scores else accepted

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
        names = np.full(len(scores), self.unknown, object)
        best = scores.max(axis=1, initial=-np.inf)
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
        llrs = []
        for first, second in self._pairs_of_probes(A, B):
            cells = [np.arange(len(first[1]))] * 2
            llrs.append(
                self.score_probes(first, second, *cells) + self.score_probes(second, first, *cells)
            )
        return np.concatenate(llrs) / 2

    def _pairs_of_probes(self, A: Any, B: Any) -> Iterator[tuple[Probes, Probes]]:
        """A few pairs at a time, each without any sound that is on both its sides."""
        chunks = np.array_split(np.arange(len(A)), -(-len(A) // _COMPARED_AT_ONCE))
        if (meter := self._screener(A)) is None:
            a, b = self.make_probes(A), self.make_probes(B)
            yield from ((take_rows(a, rows), take_rows(b, rows)) for rows in chunks)
            return
        pairs = zip(*(chain.from_iterable(self._runs(side)) for side in (A, B)), strict=True)
        for rows in chunks:
            sides = zip(*(screen_pair(meter, *next(pairs)) for _ in rows), strict=True)
            first, second = (self._probes_of(Recordings(side), to_enrol=True) for side in sides)
            yield first, second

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
                own = None if claims is None else (np.arange(len(rows)), claims[rows])
                found, seconds[rows] = self._try(take_rows(X, rows), models, own)
                scores[rows] = self.calibration_.llrs(found).reshape(scores[rows].shape)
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

    def stream(self, speaker: Any, sample_rate: int) -> Stream:
        """Begin to decide on live audio whether it is ``speaker``'s.

        Give the stream's ``add`` each chunk, until it answers ``"accepted"`` or ``"rejected"``. The
        false-accept rate holds over the whole stream.
        """
        return Stream(self, speaker, sample_rate)

    def export_speaker(self, speaker: Any) -> bytes:
        """One speaker's model as a voiceprint, which holds no name and no audio."""
        models = self._enrolled()
        (model,) = models.take(models.columns([speaker])).values()
        return voiceprints.encode(model, voiceprints.digest_of(self.trained_[0]))

    def import_speaker(self, speaker: Any, voiceprint: bytes, *, replace: bool = False) -> Self:
        """Enrol ``speaker`` from a voiceprint that this trained system exported.

        Another model of theirs is an error, unless this is to ``replace`` it.
        """
        (label,) = self._enrolled().spell(check_labels([speaker], 1)).tolist()
        if is_background(label):
            raise ValueError("-1 is the background's label, and cannot be a speaker's.")
        new = Models(
            {label: voiceprints.decode(voiceprint, voiceprints.digest_of(self.trained_[0]))}
        )
        with editing_lock:
            if label in self.models_ and not replace and self.export_speaker(label) != voiceprint:
                raise ValueError(
                    f"Speaker {label} is already enrolled, from other speech. Pass replace=True to "
                    "take this voiceprint in its place."
                )
            self.models_ |= new
        return self

    def _blames_utterance(self, error: Exception) -> bool:
        """A recording's fault is told under its name. Any other is the system's."""
        is_named = self.quality_meter_ is None or str(error).startswith("Utterance")
        return is_named and not isinstance(error, ParameterError)

    def _list(self, X: Any, each: bool = True) -> Any:
        """Check that ``X`` is a collection of utterances and, if ``each``, that they are usable."""
        if audio_front_end(self) is not None and not hasattr(X, "pluck"):
            if each:
                return list_recordings(X)
            # `decide` may read an utterance twice, and a pipe cannot be opened again.
            return [Recording(item) if is_pipe(item) else item for item in list_items(X)]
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


def _check_strangers(y: NDArray) -> None:
    n_speakers = len(group_speakers(y)[0])
    if n_speakers < 3 and is_background(y).sum() < FEWEST_BACKGROUND:
        raise TooLittleError(f"Calibration needs strangers, and there are {n_speakers} class(es).")


def _claims(models: Models, speakers: ArrayLike, n_utterances: int) -> Rows:
    columns = models.columns(speakers)
    if len(columns) not in (1, n_utterances):
        raise ValueError(f"There are {len(columns)} claims for {n_utterances} utterances.")
    return np.broadcast_to(columns, n_utterances)
