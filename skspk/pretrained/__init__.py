"""The default verifier, already trained."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from skspk._base.labels import is_background
from skspk.persistence import load
from skspk.recipe import make_verifier
from skspk.scoring import Verifier
from skspk.scoring.routing import Metadata
from skspk.scoring.systems import audio_front_end

FILE = Path(__file__).with_name("verifier.skspk")
_ENOUGH_SECONDS, _ENOUGH_PEOPLE = 1800, 60
_READ_AT_ONCE = 16
# These say how audio is read, cached or weighed, and not what is learnt from it.
_NEUTRAL_PARAMETERS = ("memory", "channel", "verbose")


def load_pretrained() -> Verifier:
    """Load the verifier of :func:`make_verifier`, trained and calibrated, with nobody enrolled.

    It comes with the package. It was trained on English speech by 347 adults and children, from
    LibriSpeech (Panayotov et al., 2015) and speechocean762 (Zhang et al., 2021), both CC BY 4.0.

    Returns
    -------
    verifier : Verifier
        A new one at each call. It decides by the default costs, until ``set_params`` changes them
        or sets a ``false_accept_rate``.

    Examples
    --------
    >>> import skspk
    >>> recordings = skspk.datasets.make_voices(1, n_background=0).data
    >>> verifier = skspk.enroll(skspk.load_pretrained(), recordings[:3], "ann")
    >>> verifier.verify(recordings[:1], "ann").tolist()
    [True]
    """
    return load(FILE)


def is_better(system: Any, X: list[Any], y: NDArray, metadata: Metadata) -> bool:
    """Whether ``system`` is the pretrained one, and has too little background to beat it."""
    if _settings(system) != _settings(make_verifier().estimator):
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


def _settings(system: Any) -> dict[str, str]:
    """The class of each part, and the value of each plain parameter."""
    return {
        name: type(value).__name__ if isinstance(value, BaseEstimator) else repr(value)
        for name, value in system.get_params().items()
        if name.rpartition("__")[2] not in (*_NEUTRAL_PARAMETERS, "steps", "estimators")
    }
