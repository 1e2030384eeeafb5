"""The estimator that groups recordings by speaker."""

from itertools import chain
from typing import Any, Self

import numpy as np
from scipy.cluster.hierarchy import average
from scipy.spatial.distance import squareform
from sklearn.base import ClusterMixin

from skspk._base.batch import spread
from skspk._base.labels import Rows
from skspk._base.rows import join_rows, take_rows
from skspk._base.validation import check_number
from skspk.conversations._base import VerifierUser
from skspk.gmm.mixture import Array
from skspk.scoring.systems import classifier_of, scores_by_dot_product

# Every two recordings are compared, so memory grows with the square of their number.
MOST_RECORDINGS = 20_000
# Beyond a gigabyte in all, vectors are folded to fit.
_MOST_VALUES = 250_000_000
_CALIBRATED_RECORDINGS = 200


class SpeakerClustering(ClusterMixin, VerifierUser):
    """Group recordings, each of one speaker, by who speaks.

    Clusters merge by their mean score against each other, the highest first, for as long as the
    verifier would take a pair with that score for one person.

    Parameters
    ----------
    verifier : fitted Verifier, default=None
        By default :func:`load_pretrained`'s. ``X`` is whatever it takes, 20,000 utterances at most.
        It is never trained, and a clone keeps it.
    n_speakers : int, default=None
        How many there are, if that is known.
    threshold : float, default=0
        The log-likelihood ratio from which clusters merge. A higher one finds more speakers.

    Attributes
    ----------
    labels_ : ndarray of shape (n_utterances,)
        The speakers, numbered from 0 as they first appear.
    n_speakers_ : int

    Examples
    --------
    >>> import skspk
    >>> voices = skspk.datasets.make_voices(2, n_background=0, n_sessions=1, n_utterances=3)
    >>> skspk.SpeakerClustering().fit_predict(voices.data).tolist()
    [0, 0, 0, 1, 1, 1]
    """

    def __init__(
        self, verifier: Any = None, n_speakers: int | None = None, *, threshold: float = 0
    ) -> None:
        self.verifier = verifier
        self.n_speakers = n_speakers
        self.threshold = threshold

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the utterances. ``y`` is ignored."""
        verifier = self._fitted_verifier()
        check_number(self, "threshold")
        n = len(X := verifier._list(X))
        if not (self.n_speakers or 1) <= n <= MOST_RECORDINGS:
            raise ValueError(
                f"There are {n:,} utterances. There must be from {self.n_speakers or 1}, one for "
                f"each speaker, to {MOST_RECORDINGS:,}."
            )
        sample = spread(np.arange(n * (self.n_speakers is None)), _CALIBRATED_RECORDINGS)
        scores, probes = _raw_scores(verifier, X, sample)
        tree = np.empty((0, 4))
        if n > 1:
            lowest = -np.inf
            if self.n_speakers is None:
                lowest = self._lowest_score(verifier, probes, scores[np.ix_(sample, sample)])
            highest = scores.max()
            scores = squareform(np.subtract(highest, scores, out=scores), checks=False)
            tree = average(scores)
            tree = tree[tree[:, 2] <= highest - lowest]
        self.labels_ = _cut(tree[: n - (self.n_speakers or 1)], n)
        self.n_speakers_ = int(self.labels_.max()) + 1
        return self

    def _lowest_score(self, verifier: Any, probes: Any, scores: Array) -> float:
        """The raw score that as many of a sample's pairs reach as reach the threshold."""
        is_pair = ~np.eye(len(scores), dtype=bool)
        llrs = verifier.score_models(probes, verifier.make_models(probes, np.arange(len(scores))))
        ordered = np.concatenate([[np.inf], -np.sort(-scores[is_pair]), [-np.inf]])
        n_reaching = np.sum((llrs + llrs.T)[is_pair] / 2 >= self.threshold)
        return ordered[n_reaching : n_reaching + 2].mean()


def _raw_scores(verifier: Any, X: Any, sample: Rows) -> tuple[Array, Any]:
    """Every utterance's score against each other, before calibration; and a sample's probes."""
    classifier: Any = classifier_of(verifier.trained_[0])
    is_dot_product, n = scores_by_dot_product(verifier.trained_[0]), len(X)

    def of_run(run: Any, first: int) -> tuple[Any, Any]:
        inner = verifier._probes_of(run)[0]
        own = sample[(first <= sample) & (sample < first + len(run))] - first
        return (
            _fold(classifier.embed(inner), _MOST_VALUES // n) if is_dot_product else inner,
            [verifier._probes_of(take_rows(run, own), to_enrol=True)] if len(own) else [],
        )

    kept, sampled = zip(*verifier._map(of_run, X), strict=True)
    joined, probes = join_rows(list(kept)), len(sample) and join_rows(list(chain(*sampled)))
    del kept
    if is_dot_product:
        return joined @ joined.T, probes
    classifier._check_editable(alone=True)
    scores = classifier.score_models(joined, classifier.make_models(joined, np.arange(n)))
    return (scores + scores.T) / 2, probes


def _fold(vectors: Array, width: int) -> Array:
    """A count sketch: add up slices under random signs, which keeps dot products on average."""
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), vectors.shape[1])
    first, *rest = np.hsplit(vectors * signs, range(width, vectors.shape[1], width))
    for other in rest:
        first[:, : other.shape[1]] += other
    return first.copy()


def _cut(merges: Array, n: int) -> Rows:
    """Number the clusters that some first merges leave, as they first appear."""
    roots = np.arange(n + len(merges))
    for node in reversed(range(len(merges))):
        roots[merges[node, :2].astype(int)] = roots[n + node]
    _, firsts, labels = np.unique(roots[:n], return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[labels]
