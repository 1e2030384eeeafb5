"""A row for each trial, with what is known of both its sides."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skspk._base.columns import Columns, is_missing, is_numeric
from skspk._base.labels import Rows, is_background, rows_by_label
from skspk._base.names import normal_forms
from skspk._base.protocol import require_someone
from skspk._base.rows import take_rows
from skspk.scoring.corpora import (
    FRAMES,
    SPEECH_SECONDS,
    as_columns,
    describe_utterances,
    has_role,
    warn_if_too_kind,
)
from skspk.scoring.matrix import enrolled_speakers, make_trials
from skspk.scoring.systems import classifier_of

_OF_RECORDINGS = ("session", SPEECH_SECONDS, FRAMES)


def trial_table(system: Any, corpus: Any, *, columns: Collection[str] | None = None) -> Columns:
    """Try a corpus's test utterances against every enrolled speaker, and describe each trial.

    Parameters
    ----------
    system : fitted classifier, Pipeline or search
    corpus : :class:`~skspk.datasets.Corpus`
        The rows whose role is ``"test"`` are tested, and the others describe the enrolled
        speakers. With no roles, every row outside the background is tested.
    columns : list of str, optional
        The metadata to keep; by default all. Leaving out ``"speech_seconds"`` saves reading the
        audio a second time.

    Returns
    -------
    trials : Bunch of arrays of shape (n_trials,)
        It can be masked and joined like a corpus, and goes straight into ``pandas.DataFrame``.

        score, is_target
            The arguments of every metric.
        test_speaker, test_utterance, test_sex, ...
            Each of the corpus's columns, for the test utterance.
        enroll_speaker, enroll_sex, ...
            The same for the enrolled speaker. Where their utterances differ, it is the mean of
            numbers, and a list of texts such as ``"car, home"``. If the corpus has no enrolment
            rows, only the columns that never vary within a speaker are given. What is not known
            is NaN or empty text.
        test_speech_seconds, enroll_speech_seconds
            How much speech there is, in all. For features, ``test_frames`` and ``enroll_frames``.

    Examples
    --------
    >>> import skspk
    >>> from sklearn.pipeline import make_pipeline
    >>> corpus = skspk.datasets.make_voices(4, n_background=2)
    >>> train = corpus[corpus.role != "test"]
    >>> gmm = make_pipeline(skspk.CepstralFeatures(), skspk.MAPAdaptedGMM(skspk.UBM(8)))
    >>> trials = skspk.trial_table(gmm.fit(train.data, train.target), corpus, columns=["sex"])
    >>> list(trials)
    ['score', 'is_target', 'enroll_speaker', 'test_speaker', 'enroll_sex', 'test_sex']
    >>> len(trials.score), len(trials[trials.enroll_sex == trials.test_sex].score)
    (64, 32)
    """
    corpus = as_columns(corpus)
    if not (is_test := has_role(corpus, "test")).any():
        is_test = ~is_background(corpus.target) & ~has_role(corpus, "enroll")
    if not is_test.any():
        raise ValueError(
            "The corpus has no utterances to test. Give some the role test, or hold some out "
            "with skspk.model_selection.cross_val_trials."
        )
    require_someone(classifier_of(system).models_)
    train, test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
    warn_if_too_kind(corpus, train, test)
    return tabulate(system, corpus, describe_utterances(system, corpus, columns), train, test)


def tabulate(
    system: Any, corpus: Columns, metadata: dict[str, NDArray], train: Rows, test: Rows
) -> Columns:
    """Score the test rows, and describe the speakers by their rows among those of training."""
    is_target, scores = make_trials(system, take_rows(corpus.data, test), corpus.target[test])
    speakers = normal_forms(enrolled_speakers(system))
    enrolment = train[~is_background(corpus.target[train])]
    enrolled = _describe_speakers(speakers, metadata, enrolment, test)
    table = Columns(score=scores.ravel(), is_target=is_target.ravel())
    for name, column in metadata.items():
        if name in enrolled:
            table[f"enroll_{name}"] = np.tile(_shared(enrolled[name]), len(test))
        table[f"test_{name}"] = _shared(column[test]).repeat(len(speakers))
    return table


def _describe_speakers(
    speakers: NDArray, metadata: dict[str, NDArray], enrolment: Rows, test: Rows
) -> dict[str, NDArray]:
    rows = enrolment if len(enrolment) else test
    names, groups = rows_by_label(metadata["speaker"][rows])
    rows_of = {name: rows[group] for name, group in zip(names.tolist(), groups, strict=True)}
    own_rows = [rows_of.get(speaker, rows[:0]) for speaker in speakers.tolist()]
    described = {"speaker": speakers}
    for name, column in metadata.items():
        if name in ("speaker", "utterance"):
            continue
        # Test rows tell of a speaker, but not of the recordings that they were enrolled from.
        if len(enrolment) == 0 and (
            name in _OF_RECORDINGS or any(len(set(_known(column[r]))) > 1 for r in rows_of.values())
        ):
            continue
        values = [_summarise(name, column[own]) for own in own_rows]
        described[name] = np.array(values, None if is_numeric(column) else object)
    return described


def _summarise(name: str, column: NDArray) -> Any:
    values = _known(column)
    if not values:
        return np.nan if is_numeric(column) else ""
    if name in (SPEECH_SECONDS, FRAMES) and is_numeric(column):
        return sum(values)
    if len(set(values)) == 1:
        return values[0]
    return np.mean(values) if is_numeric(column) else ", ".join(sorted(map(str, set(values))))


def _known(column: NDArray) -> list[Any]:
    return [value for value in column.tolist() if not is_missing(value)]


def _shared(column: NDArray) -> NDArray:
    """As objects, texts cost a trial eight bytes however long they are."""
    return column.astype(object) if column.dtype.kind in "US" else column
