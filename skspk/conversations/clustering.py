"""The last stage of diarisation: from described segments to speakers, and when each speaks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from skspk._base.labels import rows_by_label
from skspk._runtime.threads import spare_threads
from skspk.conversations.segmentation import Segments
from skspk.decisions.description import Description
from skspk.gmm.mixture import Array
from skspk.gmm.speaker_hmm import Clustering, Pairs, guess_speakers, one_hot

# Blocks this close share sounds and a tune, whoever speaks.
_BLOCK_GAP_SECONDS = 0.4
_STAY = 0.95


class Speaker(NamedTuple):
    """Someone in one part of a recording."""

    speaks: NDArray[np.bool_]  # In each frame.
    vector: Array  # The mean of their stretches'.
    own_score: float
    seconds: float


def cluster(segments: Segments, description: Description, clustering: Clustering) -> list[Speaker]:
    """Give each segment a speaker, and each frame as many of those as speak in it."""
    if len(description.rows) == 0:
        return []
    owners, in_turn = segments.owners[description.rows], segments.windows is None
    products, pairs = description.compare(_BLOCK_GAP_SECONDS if in_turn else 0)
    pairs, described = pairs.grouped(members := one_hot(owners)), np.unique(owners)
    guess = guess_speakers(
        members.T @ products @ members, pairs.seconds, in_turn, clustering.n_speakers or 1
    )
    shares, fits = clustering.find_speakers(pairs, guess, _STAY if in_turn else 0)
    labels = shares.argmax(axis=1)
    if segments.windows is not None:
        for rows in rows_by_label(segments.windows[described])[1]:
            placed, speakers = linear_sum_assignment(fits[rows], maximize=True)
            labels[rows[placed]] = speakers
    shares = one_hot(labels)
    speaks = _most_voted(shares.T @ segments.activity[described], segments.activity.sum(axis=0))
    found, weights = pairs.grouped(shares), (members @ shares).T * description.seconds
    vectors = (weights / found.seconds[:, None]).astype(np.float32) @ description.vectors
    everyone = map(Speaker, speaks, vectors, found.own_scores, found.seconds)
    return [speaker for speaker in everyone if speaker.speaks.any()]


def _most_voted(votes: Array, n_speaking: Array) -> NDArray[np.bool_]:
    ranks = np.argsort(np.argsort(-votes, axis=0, kind="stable"), axis=0)
    return (ranks < np.rint(n_speaking)) & (votes > 0)


def link(speakers: list[Speaker], clustering: Clustering) -> NDArray[np.intp]:
    """Give one number to those, of different parts or channels, who are one person."""
    vectors = np.array([speaker.vector for speaker in speakers])
    seconds = np.array([speaker.seconds for speaker in speakers])
    with spare_threads():
        scores = (vectors @ vectors.T).astype(np.float64)
    np.fill_diagonal(scores, [speaker.own_score for speaker in speakers])
    weights = np.outer(seconds, seconds)
    return clustering.link(Pairs(weights * scores, weights, seconds))
