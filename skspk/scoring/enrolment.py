"""Adding speakers to a fitted system, and removing them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skspk._base.rows import count_rows
from skspk.io.sides import read_turns
from skspk.io.turns import Turn
from skspk.scoring.systems import classifier_of, run_front_end

_TURNS_SECONDS = 300


def enroll(
    system: Any, X: Any, y: Any, *, replace: bool = False, append: bool = False, force: bool = False
) -> Any:
    """Enrol more speakers in a fitted system, in place. Everyone else's model stays the same.

    Parameters
    ----------
    system : fitted classifier, Pipeline or search
        Its classifier must be a :class:`SpeakerClassifier`, as all of ours are.
    X : utterances
        Whatever ``system`` takes; or one speaker's turns from a :class:`Diarizer`, of which up to
        five minutes are used, without the overlap.
    y : label, or array-like of shape (n_utterances,)
    replace : bool, default=False
        Start afresh for a speaker who is already enrolled, which is otherwise an error.
    append : bool, default=False
        Add to the speech of one who is, as if all had been given at once. Rules that need the
        earlier frames, such as iterative MAP, refuse.
    force : bool, default=False
        Enrol even if a :class:`Verifier` of audio finds a second voice in a recording, or a
        recording of someone else, which is otherwise an error.

    Returns
    -------
    system

    Examples
    --------
    >>> import skspk
    >>> from sklearn.pipeline import make_pipeline
    >>> from skspk.datasets import make_voices
    >>> voices = make_voices(2)
    >>> gmm = make_pipeline(skspk.CepstralFeatures(), skspk.MAPAdaptedGMM(skspk.UBM(16)))
    >>> gmm = gmm.fit(voices.data, voices.target)
    >>> newcomer = make_voices(random_state=1).data[-2:]
    >>> len(skspk.enroll(gmm, newcomer, ["zoe", "zoe"]).classes_)
    3
    """
    if np.ndim(y) == 0 and isinstance(X, list) and X and all(isinstance(x, Turn) for x in X):
        most = min(getattr(system, "max_seconds", None) or np.inf, _TURNS_SECONDS)
        X = [read_turns(X, most)]  # Many are too short to stand alone.
    classifier, X = classifier_of(system), run_front_end(system, X)
    if np.ndim(y) == 0:
        y = [y] * (count_rows(X) or 1)
    classifier.partial_fit(X, y, replace=replace, append=append, force=force)
    return system


def unenroll(system: Any, speakers: ArrayLike) -> Any:
    """Remove speakers from a fitted system, in place. Everyone else's model stays the same.

    Parameters
    ----------
    system : fitted classifier, Pipeline or search
    speakers : label or array-like of labels

    Returns
    -------
    system

    Examples
    --------
    >>> import skspk
    >>> scorer = skspk.CosineScorer().fit([[1, 0], [0, 1]], ["ann", "bob"])
    >>> skspk.unenroll(scorer, "ann").classes_.tolist()
    ['bob']
    """
    classifier_of(system).remove_speakers(speakers)
    return system
