"""The public verifier, which starts from the pretrained one where that is the better."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from skspk._base.labels import is_background
from skspk._base.models import Models
from skspk._base.validation import check_choice
from skspk.decisions.calibration import TooLittleError
from skspk.decisions.verifier import BaseVerifier
from skspk.features import AudioFrontEnd, NeuralEmbedder
from skspk.features.recordings import list_recordings
from skspk.persistence import load
from skspk.pretrained.network import add_network
from skspk.recipe import is_default_system
from skspk.scoring.routing import Metadata
from skspk.scoring.systems import audio_front_end

FILE = Path(__file__).with_name("verifier.skspk")
_ENOUGH_SECONDS, _ENOUGH_PEOPLE = 1800, 60
_READ_AT_ONCE = 16


class Verifier(BaseVerifier):
    """Calibrate a system's scores into log-likelihood ratios, and decide with them.

    A microphone, a language or a phrase that enrolment and test share sounds like part of the
    voice. So for audio, ``fit`` holds a third of the people out, and learns how strangers score
    given each side's length, band and noise, and how the enrolment matches itself. Then it trains
    on everything. A score does not depend on who else is enrolled. Tones, and sound that recurs
    from clip to clip, are left out; audio that holds no speech is refused.

    ``fit`` may be given ``populations``, such as each utterance's language and its speaker's sex.
    Most strangers are then drawn from a speaker's own, and otherwise from neighbours in ``X``.
    Such a verifier is also taken to be meant for other speech than its own, and is more cautious.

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
    max_seconds : float or None, default=3600
        A longer recording is refused, to enrol or to decide on, before more of it is decoded.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    estimator_ : the fitted system
    is_pretrained_ : bool
        Whether that is the pretrained one.
    calibration_ : object
        All that turns a score into a log-likelihood ratio. Its last step is ``calibrator_``.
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
    >>> verifier = Verifier(gmm, n_channels=20)
    >>> verifier = verifier.fit(voices.data, voices.target, sessions=voices.session)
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
        pretrained: bool = False,
        n_channels: int = 120,
        max_seconds: float | None = 3600,
    ) -> None:
        self.estimator = estimator
        self.false_accept_rate = false_accept_rate
        self.p_target = p_target
        self.c_miss = c_miss
        self.c_fa = c_fa
        self.unknown = unknown
        self.pretrained = pretrained
        self.n_channels = n_channels
        self.max_seconds = max_seconds

    def _fit(self, X: Any, y: NDArray, metadata: Metadata) -> Models:
        self._check_parameters()
        self.is_pretrained_ = False
        if not self.pretrained or audio_front_end(self) is None:
            return super()._fit(X, y, metadata)
        recordings = list_recordings(X)
        if not is_pretrained_better(self.estimator, recordings, y, metadata):
            try:
                return super()._fit(X, y, metadata)
            except TooLittleError as error:
                message = f"{error.args[0]} The pretrained system is used, and not the one given."
                warnings.warn(message, stacklevel=3)
        first = audio_front_end(self)
        is_network = isinstance(first, NeuralEmbedder)
        self._take_pretrained(clone(first).fit().self_contained() if is_network else None)
        if is_background(y).any():  # An error in reading then names the caller's row.
            self._check_speech(recordings, np.flatnonzero(~is_background(y)))
        if not (models := self._enrol(recordings, y)):
            message = "The background is too small to train on, so the pretrained system is used."
            warnings.warn(message, stacklevel=3)
        return models

    def _take_pretrained(self, embedder: NeuralEmbedder | None = None) -> Any:
        """Become the pretrained verifier, with any fitted network, and nobody enrolled."""
        source = load(FILE)
        self.trained_, self.models_, self.is_pretrained_ = source.trained_, Models(), True
        self.quality_meter_, self.calibration_ = source.quality_meter_, source.calibration_
        if embedder is not None:
            fusion, self.calibration_ = add_network(self.trained_[0], self.calibration_, embedder)
            self.trained_ = [fusion]
        return self

    def _reader(self) -> AudioFrontEnd | None:
        # The system that was given says how to read, whichever is in use.
        return audio_front_end(self.estimator) if self.is_pretrained_ else super()._reader()

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice(self, "pretrained", [True, False])


def is_pretrained_better(system: Any, X: list[Any], y: NDArray, metadata: Metadata) -> bool:
    """Whether ``system`` is the pretrained one, and has too little background to beat it."""
    if not is_default_system(system):
        return False
    rows = np.flatnonzero(is_background(y))
    names = metadata.get("speakers", y)[rows]
    is_unnamed = is_background(names)
    if len(np.unique(names[~is_unnamed])) + is_unnamed.sum() < _ENOUGH_PEOPLE:
        return True
    seconds = 0.0
    front_end: Any = audio_front_end(system)
    for run in np.array_split(rows, -(-len(rows) // _READ_AT_ONCE)):
        seconds += sum(len(x) / rate for x, rate in front_end.read_rows(X, run))
        if seconds >= _ENOUGH_SECONDS:
            return False
    return True
