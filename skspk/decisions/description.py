"""A vector for each of some stretches of a recording, and their scores against each other."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skspk._base.labels import Rows
from skspk._base.rows import Probes, take_rows
from skspk._runtime.threads import spare_threads, thread_map
from skspk.features import NeuralEmbedder
from skspk.features.analysis import Analysis
from skspk.features.stretches import Stretches
from skspk.gmm.mixture import Array
from skspk.gmm.speaker_hmm import Pairs
from skspk.scoring.systems import accumulate, classifier_of, first_steps

# A network takes no less than 0.1 s.
_LEAST_SECONDS = 0.12
_STRETCHES_AT_ONCE = 24
# A network is steadier than the GMMs as a voice drifts, and finds more alike in a shared line.
_GMM_THRESHOLD, _NETWORK_THRESHOLD = 0.35, 0.55


class Description(NamedTuple):
    """The stretches that hold speech enough: their rows, vectors, seconds and outer times."""

    rows: Rows
    vectors: Array
    seconds: Array
    bounds: Array

    def compare(self, gap: float) -> tuple[Array, Pairs]:
        """All the dot products, and the `Pairs` of stretches at least ``gap`` seconds apart."""
        with spare_threads():  # On one thread, BLAS rounds alike on any number of cores.
            products = (self.vectors @ self.vectors.T).astype(np.float64)
        starts, ends = self.bounds.T
        is_later = starts[:, None] > ends + gap - 1e-6
        weights = np.outer(self.seconds, self.seconds) * (is_later | is_later.T)
        return products, Pairs(weights * products, weights, self.seconds)


def describe(system: Any, analysis: Analysis, spans: Sequence[NDArray] | NDArray) -> Description:
    """Describe stretches, each ``(n, 2)`` seconds, by a system that scores by dot products."""
    seconds = np.array([np.diff(own).sum() for own in spans])
    rows, vectors = np.flatnonzero(seconds >= _LEAST_SECONDS), np.empty((0, 0), np.float32)
    if len(rows):
        statistics = accumulate(system, Stretches(analysis, [spans[row] for row in rows.tolist()]))
        if len(used := np.flatnonzero(_has_frames(statistics))):
            classifier: Any = classifier_of(system)

            def embed(few: Rows) -> Array:
                return classifier.embed(classifier.compensate(take_rows(statistics, few)))

            parts = thread_map(embed, np.array_split(used, -(-len(used) // _STRETCHES_AT_ONCE)))
            vectors = np.concatenate(parts)
        rows = rows[used]
    bounds = [(spans[row].min(), spans[row].max()) for row in rows.tolist()]
    return Description(rows, vectors, seconds[rows], np.reshape(bounds, (-1, 2)))


def usual_threshold(system: Any) -> float:
    """The least that two stretches of one voice score, as a share of what each does on its own."""
    has_network = any(isinstance(step, NeuralEmbedder) for step in first_steps(system))
    return _NETWORK_THRESHOLD if has_network else _GMM_THRESHOLD


def split_speech(analysis: Analysis, seconds: float) -> NDArray:
    """Cut each phrase into equal blocks of about this length, ``(n_blocks, 2)``."""
    edges = [
        np.linspace(start, end, max(1, round((end - start) / seconds)) + 1)
        for start, end in analysis.speech.spans
    ]
    return np.vstack([np.empty((0, 2)), *(np.column_stack([own[:-1], own[1:]]) for own in edges)])


def _has_frames(statistics: Any) -> NDArray[np.bool_]:
    if isinstance(statistics, Probes):
        return np.all([_has_frames(view) for view in statistics], axis=0)
    return statistics.reshape(len(statistics), -1).any(axis=1)
