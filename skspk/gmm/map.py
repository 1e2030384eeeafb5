"""Iterative maximum a posteriori adaptation (Vogt, Pelecanos and Sridharan, eq. 7-8)."""

import numpy as np

from skspk._runtime.threads import thread_map
from skspk.gmm.mixture import Array, Mixture
from skspk.gmm.statistics import Statistics, accumulate
from skspk.gmm.utterances import Utterances


def adapt_means(prior: Mixture, stats: Statistics, relevance: float) -> Array:
    """Move each mean from its prior towards the frames assigned to it."""
    return (relevance * prior.means + stats.sums) / (relevance + stats.counts[:, None])


def adapt_weights(prior: Array, counts: Array, relevance: float) -> Array:
    """Move each weight from its prior towards its share of the frames."""
    alpha = counts / (counts + relevance)
    weights = alpha * counts / counts.sum() + relevance / (counts + relevance) * prior
    return weights / weights.sum()


def adapt_variances(prior: Mixture, stats: Statistics, relevance: float, means_move: bool) -> Array:
    """Blend the prior's variances with the spread of the frames about the new means."""
    counts = stats.counts[:, None]
    alpha, prior_share = counts / (counts + relevance), relevance / (counts + relevance)
    shift = (stats.means - prior.means) ** 2 * (prior_share if means_move else 1)
    return alpha * (stats.variances + shift) + prior_share * prior.variances


def adapt(
    ubm: Mixture, utterances: Utterances, *, relevance: float, n_iter: int, parts: str
) -> Mixture:
    """Adapt the ``parts`` (m, v, w). Each iteration realigns the frames; the prior stays."""
    model = ubm
    for _ in range(n_iter):
        stats = accumulate(model, utterances, order=2 if "v" in parts else 1)
        model = Mixture(
            adapt_weights(ubm.weights, stats.counts, relevance) if "w" in parts else ubm.weights,
            adapt_means(ubm, stats, relevance) if "m" in parts else ubm.means,
            adapt_variances(ubm, stats, relevance, "m" in parts) if "v" in parts else ubm.variances,
        )
    return model


def adapt_speakers(
    ubm: Mixture, speakers: list[Utterances], *, relevance: float, n_iter: int, parts: str
) -> dict[str, Array]:
    """Adapt to each speaker, and stack the parameters that moved."""
    names = [name for name in ("weights", "means", "variances") if name[0] in parts]
    stacks = {name: np.empty((len(speakers), *getattr(ubm, name).shape)) for name in names}

    def fill(row: int) -> None:
        model = adapt(ubm, speakers[row], relevance=relevance, n_iter=n_iter, parts=parts)
        for name, stack in stacks.items():
            stack[row] = getattr(model, name)

    thread_map(fill, range(len(speakers)))
    return stacks


def mean_shifts(ubm: Mixture, relevance: float, utterances: list[Utterances]) -> Array:
    """How far each utterance moves the means, scaled by √weight / σ: a float32 row for each."""
    scale = np.sqrt(ubm.weights[:, None] / ubm.variances)
    vectors = np.empty((len(utterances), ubm.means.size), np.float32)

    def fill(row: int) -> None:
        means = adapt_means(ubm, accumulate(ubm, utterances[row], order=1), relevance)
        vectors[row] = (scale * (means - ubm.means)).ravel()

    thread_map(fill, range(len(utterances)))
    return vectors
