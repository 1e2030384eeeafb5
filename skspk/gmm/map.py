"""Iterative maximum a posteriori adaptation (Vogt, Pelecanos and Sridharan, eq. 7-8)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from skspk._runtime.threads import thread_map
from skspk.gmm.mixture import Array, Mixture
from skspk.gmm.statistics import Statistics, accumulate
from skspk.gmm.utterances import Recall, Utterances, afresh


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
    ubm: Mixture,
    utterances: Utterances,
    *,
    relevance: float,
    n_iter: int,
    parts: str,
    recall: Recall = afresh,
) -> dict[str, Any]:
    """Adapt the ``parts`` (m, v, w). Each iteration realigns the frames; the prior stays.

    After a single pass, the counts and relevance are all that `merge` needs beside the parameters.
    """
    model, order = ubm, 2 if "v" in parts else 1
    for _ in range(n_iter):
        align = partial(accumulate, model, utterances, order=order)
        stats = recall(("statistics", order), utterances.arrays, align) if model is ubm else align()
        model = Mixture(
            adapt_weights(ubm.weights, stats.counts, relevance) if "w" in parts else ubm.weights,
            adapt_means(ubm, stats, relevance) if "m" in parts else ubm.means,
            adapt_variances(ubm, stats, relevance, "m" in parts) if "v" in parts else ubm.variances,
        )
    moved = {
        name: getattr(model, name) for name in ("weights", "means", "variances") if name[0] in parts
    }
    return moved if n_iter > 1 else {**moved, "counts": stats.counts, "relevance": relevance}


def merge(ubm: Mixture, old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Give the single-pass model of two models' speech together, relative to the UBM as they are.

    A moment about the UBM's mean is (relevance × prior + sum) / (relevance + count), so the sums
    follow from the models, and add.
    """
    relevance, counts = new["relevance"], old["counts"] + new["counts"]

    def pooled(moment: Callable[[dict[str, Any]], Array], prior: float) -> Array:
        sums = sum(
            moment(m) * (m["relevance"] + m["counts"][:, None]) - m["relevance"] * prior
            for m in (old, new)
        )
        return (relevance * prior + sums) / (relevance + counts[:, None])

    merged = {**new, "counts": counts}
    if "weights" in new:
        merged["weights"] = adapt_weights(ubm.weights, counts, relevance)
    shifts = pooled(lambda m: m.get("shifts", 0), prior=0)
    if "shifts" in new:
        merged["shifts"] = shifts.astype(np.float32)
    if "spreads" in new:
        squares = pooled(lambda m: m["spreads"] + np.float64(m.get("shifts", 0)) ** 2, prior=1)
        merged["spreads"] = (squares - shifts**2).astype(np.float32)
    return merged


def mean_shifts(ubm: Mixture, relevance: float, utterances: Utterances) -> Array:
    """How far each utterance moves the means, scaled by √weight / σ: a float32 row for each."""
    scale, singles = np.sqrt(ubm.weights[:, None] / ubm.variances), utterances.singles()
    vectors = np.empty((len(utterances), ubm.means.size), np.float32)

    def fill(row: int) -> None:
        means = adapt_means(ubm, accumulate(ubm, singles[row], order=1), relevance)
        vectors[row] = (scale * (means - ubm.means)).ravel()

    thread_map(fill, range(len(utterances)))
    return vectors
