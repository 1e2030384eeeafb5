"""Which of a recording's segments have one speaker, from their scores against each other.

Too many speakers are supposed at first. A speaker is the mean of their segments, and a hidden
Markov model shares the segments out again, as in VBx (Landini et al., 2022). No segment is scored
against speech that it touches, so it cannot vote for itself, and needless speakers fade. Two who
score against each other nearly as each does against themself are one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import squareform

from skspk._runtime.compiler import kernel
from skspk.gmm.mixture import Array

# The first guess has a speaker for every so many seconds, found among runs of so many.
_SECONDS_A_GUESS, _MOST_GUESSES, _RUN_SECONDS = 8, 30, 2
# A speaker's mean is drawn towards everyone's, as by so many seconds of their speech.
_RELEVANCE_SECONDS = 2.0
# The nats that a second of speech counts for, for each standard deviation of its score.
_NATS_A_SECOND = 5.0
_PASSES = 2


@dataclass(frozen=True, eq=False)
class Pairs:
    """The scores of some segments against each other, as sums that a group of segments can add.

    A pair's weight is the product of its seconds, or 0 if its two sides are not independent.
    """

    sums: Array
    weights: Array
    seconds: Array

    def grouped(self, shares: Array) -> "Pairs":
        """The same for groups, given each segment's ``(n_segments, n_groups)`` shares in them."""
        sums, weights = (shares.T @ pairs @ shares for pairs in (self.sums, self.weights))
        return Pairs(sums, weights, self.seconds @ shares)

    @cached_property
    def spread(self) -> float:
        """The standard deviation of the scores, which a channel that all share leaves alone."""
        is_used = self.weights > 0
        if is_used.sum() < 2:
            return 1.0
        weights = self.weights[is_used]
        return float(np.cov(self.sums[is_used] / weights, aweights=weights, ddof=0)) ** 0.5 or 1.0

    @property
    def own_scores(self) -> Array:
        """Each group's mean score against itself; the usual one, if it is too short to tell."""
        sums, weights, prior = self.sums.diagonal(), self.weights.diagonal(), _RELEVANCE_SECONDS**2
        return (sums + prior * sums.sum() / max(weights.sum(), 1e-30)) / (weights + prior)

    def similarities(self) -> Array:
        """Each two groups' mean score against each other, over that against themselves."""
        own = np.maximum(self.own_scores[:, None] + self.own_scores, 1e-30) / 2
        ratios = np.divide(self.sums, self.weights * own, np.ones_like(own), where=self.weights > 0)
        return np.where(np.eye(len(own), dtype=bool), -np.inf, ratios)


@dataclass(frozen=True)
class Clustering:
    """When to stop merging: at ``n_speakers``, or else when no two reach the ``threshold``."""

    threshold: float
    min_seconds: float
    n_speakers: int | None = None

    def find_speakers(self, pairs: Pairs, guess: NDArray, stay: float) -> tuple[Array, Array]:
        """Each segment's posterior and log-likelihood under each speaker.

        ``stay`` is the probability that a segment has the last one's speaker, without a new draw.
        """
        shares = one_hot(guess)
        while True:
            for _ in range(_PASSES):
                fits = _log_likelihoods(pairs, shares)
                new = np.empty_like(fits)
                _posteriors(fits, pairs.seconds @ shares / pairs.seconds.sum(), stay, new)
                is_left = np.isin(np.arange(new.shape[1]), new.argmax(axis=1))
                if is_left.sum() < (self.n_speakers or 1):
                    break
                shares = new[:, is_left]
            if (fewer := self._with_one_fewer(pairs, shares)) is None:
                return shares, _log_likelihoods(pairs, shares)
            shares = fewer

    def link(self, pairs: Pairs) -> NDArray[np.intp]:
        """Number whole speakers, such as those of a recording's parts, by merging alone."""
        labels = np.arange(len(pairs.seconds))
        while (pair := self._next_merge(pairs)) is not None:
            sums, weights = (_merge(_merge(x, *pair).T, *pair) for x in (pairs.sums, pairs.weights))
            pairs = Pairs(sums, weights, _merge(pairs.seconds[None], *pair)[0])
            labels[labels == pair[1]] = pair[0]
            labels -= labels > pair[1]
        return labels

    def _with_one_fewer(self, pairs: Pairs, shares: Array) -> Array | None:
        speakers = pairs.grouped(shares)
        pair = self._next_merge(speakers)
        is_spare = shares.shape[1] > (self.n_speakers or 1)
        is_brief = is_spare and speakers.seconds.min() < self.min_seconds
        if is_brief and not speakers.similarities().max() >= self.threshold:
            return np.delete(shares, speakers.seconds.argmin(), axis=1)
        return None if pair is None else _merge(shares, *pair)

    def _next_merge(self, speakers: Pairs) -> tuple[int, int] | None:
        similarities = speakers.similarities()
        first, second = divmod(int(similarities.argmax()), len(similarities))
        if self.n_speakers is not None:
            return (first, second) if len(similarities) > self.n_speakers else None
        return (first, second) if similarities[first, second] >= self.threshold else None


def one_hot(labels: NDArray) -> Array:
    """A column for each distinct label."""
    return (labels[:, None] == np.unique(labels)).astype(np.float64)


def guess_speakers(products: Array, seconds: Array, in_runs: bool, fewest: int) -> NDArray:
    """Too many speakers, by Ward's method on vectors of which ``products`` is the Gram matrix."""
    runs = (np.cumsum(seconds) - seconds) // _RUN_SECONDS if in_runs else np.arange(len(seconds))
    shares = one_hot(runs)
    if shares.shape[1] < 2:
        return runs
    products = shares.T @ products @ shares
    lengths = np.sqrt(np.maximum(products.diagonal(), 1e-30))
    distances = np.sqrt(np.maximum(1 - products / lengths / lengths[:, None], 0))
    n_guesses = max(min(int(seconds.sum() / _SECONDS_A_GUESS) + 2, _MOST_GUESSES), fewest)
    tree = ward(squareform(distances, checks=False))
    return fcluster(tree, n_guesses, "maxclust")[shares.argmax(axis=1)]


def _merge(shares: Array, first: int, second: int) -> Array:
    merged = shares.copy()
    merged[:, first] += merged[:, second]
    return np.delete(merged, second, axis=1)


def _log_likelihoods(pairs: Pairs, shares: Array) -> Array:
    """``x · m − m · m / 2`` for each segment ``x`` and speaker ``m``, times the seconds."""
    drawn = shares + _RELEVANCE_SECONDS / pairs.seconds.sum()
    sums, weights = (values - np.diag(values.diagonal()) for values in (pairs.sums, pairs.weights))
    fits = sums @ drawn / np.maximum(weights @ drawn, 1e-30) - pairs.grouped(drawn).own_scores / 2
    return _NATS_A_SECOND * pairs.seconds[:, None] * fits / pairs.spread


@kernel
def _posteriors(log_likelihoods: Array, priors: Array, stay: float, out: Array) -> None:
    """The forward-backward algorithm, for the transitions ``stay × I + (1 − stay) × priors``."""
    n, k = log_likelihoods.shape
    likelihoods, before, after = np.empty((n, k)), priors.copy(), np.ones(k)
    for t in range(n):
        best, total = -np.inf, 0.0
        for s in range(k):
            best = max(best, log_likelihoods[t, s])
        for s in range(k):
            likelihoods[t, s] = np.exp(max(log_likelihoods[t, s] - best, -200.0))
            out[t, s] = likelihoods[t, s] * (stay * before[s] + (1 - stay) * priors[s])
            total += out[t, s]
        for s in range(k):
            before[s] = out[t, s] = out[t, s] / total
    for t in range(n - 1, -1, -1):
        total = anew = 0.0
        for s in range(k):
            total += out[t, s] * after[s]
            anew += priors[s] * likelihoods[t, s] * after[s]
        for s in range(k):
            out[t, s] *= after[s] / total
            after[s] = stay * likelihoods[t, s] * after[s] / anew + (1 - stay)
