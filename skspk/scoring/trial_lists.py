"""Scoring a trial list whose entries are identifiers."""

import os
import pickle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skspk._base.labels import number_labels, rows_by_label
from skspk._base.rows import take_rows
from skspk.gmm.mixture import Array
from skspk.io import Trials, read_trials
from skspk.io.identifiers import Finder
from skspk.scoring.matrix import score_trials
from skspk.scoring.systems import classifier_of, make_probes

# A list of pairs has a model for each first file. These bound its memory.
_MODELS_AT_ONCE = 256
_MOST_PROBE_BYTES = 2**30
_SAMPLE = 8


def score_trial_list(
    system: Any, trials: Trials | str | os.PathLike[str], recordings: Any
) -> Array:
    """Score a trial list, whether it names enrolled speakers or pairs of files.

    Parameters
    ----------
    system : fitted classifier, Pipeline or search
        It is left unchanged. For pairs, nobody need be enrolled.
    trials : skspk.io.Trials, or the path of a list
        An ``enroll`` entry that is no enrolled speaker names an utterance, which gets a model of
        its own.
    recordings : folder, corpus or mapping
        Where identifiers lead: paths relative to a folder, the ``utterance`` column of a corpus,
        or the keys of a mapping. A file's suffix may be left out, and a side picks its channel.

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
    find = Finder(recordings, has_sides=trials.side is not None).find
    models = classifier_of(system).models_
    label_of = {str(label): label for label in models}
    (first, columns), (second, rows) = (
        np.unique(side, return_inverse=True) for side in (trials.enroll, trials.test)
    )
    claims = [label_of.get(models.spelling(name)) for name in first.tolist()]
    is_file = np.array([claim is None for claim in claims], bool)
    # Everything is looked up first, so that a mistake in the list shows at once.
    found = {name: find(name, "an enrolled speaker or ") for name in first[is_file].tolist()}
    found |= {name: find(name) for name in second.tolist()}
    names, scores, is_pair = np.array(sorted(found)), np.empty(len(trials)), is_file[columns]
    utterances = [found[name] for name in names.tolist()]
    rows = np.searchsorted(names, second)[rows]

    if not is_pair.all():
        speakers = np.array(claims, dtype=object)[columns[~is_pair]]
        scores[~is_pair] = score_trials(system, utterances, speakers, rows[~is_pair])
    if is_pair.any():
        enrolled = np.searchsorted(names, first)[columns[is_pair]]
        scores[is_pair] = _score_pairs(system, utterances, enrolled, rows[is_pair])
    return scores


def _score_pairs(system: Any, X: list[Any], enrolled: NDArray, tested: NDArray) -> Array:
    classifier, scores = classifier_of(system), np.empty(len(enrolled))
    classifier._check_editable(alone=True)
    # Each utterance passes through the front end once, if the results fit in memory.
    size = len(X) > _MODELS_AT_ONCE and len(pickle.dumps(make_probes(system, X[:_SAMPLE])))
    kept = make_probes(system, X) if size * len(X) < _MOST_PROBE_BYTES * _SAMPLE else None

    def probes_of(rows: NDArray) -> tuple[Any, NDArray]:
        used, places = number_labels(rows)
        probes = make_probes(system, take_rows(X, used)) if kept is None else take_rows(kept, used)
        return probes, places

    runs = number_labels(enrolled)[1] // _MODELS_AT_ONCE
    for trials in rows_by_label(runs)[1]:
        (first, columns), (second, rows) = probes_of(enrolled[trials]), probes_of(tested[trials])
        scores[trials] = classifier.score_probes(first, second, rows, columns)
    return scores
