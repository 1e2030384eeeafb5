"""Scoring a trial list whose entries are identifiers."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skspk._base.labels import rows_by_label
from skspk.gmm.mixture import Array
from skspk.io import Trials, read_trials
from skspk.scoring._systems import change_classifier
from skspk.scoring.enrolment import changeable
from skspk.scoring.matrix import enrolled_speakers, score_trials

# Bounds the memory of a list of file pairs, which has a model for each first file.
_MODELS_AT_ONCE = 256


def score_trial_list(
    system: Any, trials: Trials | str | os.PathLike[str], recordings: Any
) -> Array:
    """Score a trial list, whether it names enrolled speakers or pairs of files.

    Parameters
    ----------
    system : fitted classifier, Pipeline or search
        It is left unchanged.
    trials : skspk.io.Trials, or the path of a list
        An ``enroll`` entry that is no enrolled speaker names an utterance, which gets a model of
        its own.
    recordings : folder, corpus or mapping
        Where identifiers lead: paths relative to a folder, the ``utterance`` column of a corpus,
        or the keys of a mapping.

    Returns
    -------
    scores : ndarray of shape (n_trials,)
        In the order of ``trials``.

    Examples
    --------
    >>> import skspk
    >>> from sklearn.pipeline import make_pipeline
    >>> voices = skspk.datasets.make_voices()
    >>> gmm = make_pipeline(skspk.CepstralFeatures(), skspk.MAPAdaptedGMM(skspk.UBM(16)))
    >>> gmm = gmm.fit(voices.data, voices.target)
    >>> trials = skspk.io.Trials(enroll=voices.utterance[:3], test=voices.utterance[3:6])
    >>> skspk.score_trial_list(gmm, trials, voices).shape
    (3,)
    """
    trials = trials if isinstance(trials, Trials) else read_trials(trials)
    find = _finder(recordings)
    speakers = enrolled_speakers(system)
    label_of = dict(zip(map(str, speakers.tolist()), speakers.tolist(), strict=True))
    names, groups = rows_by_label(trials.enroll)
    is_enrolled = np.array([name in label_of for name in names.tolist()], bool)
    # Everything is looked up first, so that a mistake in the list shows at once.
    pairs = np.flatnonzero(~is_enrolled)
    first_files = [find(name, "an enrolled speaker or ") for name in names[pairs].tolist()]
    test_names, test_rows = np.unique(trials.test, return_inverse=True)
    tests = [find(name, "") for name in test_names.tolist()]
    scores = np.empty(len(trials))

    def score(system: Any, models: NDArray, labels: list) -> None:
        rows = np.concatenate([groups[model] for model in models])
        claims = np.repeat(labels, [len(groups[model]) for model in models])
        scores[rows] = score_trials(system, tests, claims, test_rows[rows])

    if is_enrolled.any():
        score(system, np.flatnonzero(is_enrolled), [label_of[n] for n in names[is_enrolled]])
    for start in range(0, len(pairs), _MODELS_AT_ONCE):
        files = first_files[start : start + _MODELS_AT_ONCE]
        score(_enrol_each(system, files), pairs[start:][: len(files)], list(range(len(files))))
    return scores


def _enrol_each(system: Any, files: list[Any]) -> Any:
    labels = np.arange(len(files))
    return change_classifier(system, lambda c, X: changeable(c)._with_speakers(X, labels), files)


def _finder(recordings: Any) -> Callable[[str, str], Any]:
    is_folder = isinstance(recordings, str | os.PathLike)
    if isinstance(recordings, Mapping) and {"utterance", "data"} <= recordings.keys():
        recordings = dict(zip(recordings["utterance"], recordings["data"], strict=True))

    def find(name: str, alternative: str) -> Any:
        if is_folder and Path(recordings, name).is_file():
            return Path(recordings, name)
        if not is_folder and name in recordings:
            return recordings[name]
        wanted = (
            f"a file under {Path(recordings).absolute()}"
            if is_folder
            else "an utterance of the corpus"
        )
        raise ValueError(f"The trial list names {name!r}, which is not {alternative}{wanted}.")

    return find
