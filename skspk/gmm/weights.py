"""Weight-only adaptation (Preti, Scheffer and Bonastre): MLE, MAP, MMIE and its approximation.

Component likelihoods do not depend on the weights. The UBM's posteriors are therefore computed
once, and reweighted: ``posteriors @ (weights / ubm_weights)`` is each frame's likelihood ratio.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from skspk._runtime.threads import thread_map
from skspk.gmm import map as map_rule
from skspk.gmm.likelihood import posterior_matrix
from skspk.gmm.mixture import Array, Mixture
from skspk.gmm.utterances import Utterances

PAPER_ITERATIONS = {"mle": 2, "map": 1, "mmie": 1, "mmie_approx": 3}
# Keeps every score finite, when a test frame falls where the speaker had none.
WEIGHT_FLOOR = 1e-6
_SPEAKERS_PER_PRODUCT = 32


def normalise(weights: Array) -> Array:
    """Make weights sum to one, with none below the floor."""
    weights = np.maximum(weights / weights.sum(axis=-1, keepdims=True), WEIGHT_FLOOR)
    return weights / weights.sum(axis=-1, keepdims=True)


def count_frames(posteriors: csr_array, ratios: Array) -> Array:
    """Each component's share of the frames, once its weight is multiplied by its ratio."""
    return ratios * (posteriors.T @ (1 / (posteriors @ ratios.astype(np.float32))))


def discriminant_sums(posteriors: csr_array, ratios: Array, counted: Any = 1) -> Array:
    """Eq. 9 summed over frames, up to a factor for each component that cancels in eq. 10."""
    return posteriors.T @ (counted / (1 + posteriors @ ratios.astype(np.float32)))


def mmie_update(weights: Array, client_sums: Array, world_sums: Array) -> Array:
    """Eq. 10: shrink the weights of components that the world uses too."""
    return normalise(weights * client_sums / np.maximum(client_sums + world_sums, 1e-30))


def mmie_approx_update(weights: Array, world_weights: Array) -> Array:
    """Eq. 11: the same, judged from the weights alone."""
    return normalise(weights * weights / (world_weights + weights))


@dataclass(frozen=True, eq=False)
class WeightRule:
    """One criterion with its settings. ``world`` holds the posteriors of MMIE's world frames."""

    ubm: Mixture
    criterion: str
    n_iter: int
    relevance: float
    world: csr_array | None
    world_utterances: NDArray[np.intp] | None = None
    closest: float = 1.0

    @property
    def is_single_pass(self) -> bool:
        """Whether the weights follow from the counts under the UBM, which add."""
        return self.criterion in ("mle", "map") and self.n_iter == 1

    def make_models(self, speakers: list[Utterances]) -> list[dict[str, Array]]:
        """Each speaker's weights, and after a single pass the counts that they follow from."""

        def in_one_pass(speaker: Utterances) -> dict[str, Array]:
            posteriors = posterior_matrix(self.ubm, speaker)
            return self.model_of_counts(count_frames(posteriors, np.ones(len(self.ubm))))

        if self.is_single_pass:
            return thread_map(in_one_pass, speakers)
        return [{"weights": weights} for weights in self.adapt(speakers)]

    def model_of_counts(self, counts: Array) -> dict[str, Array]:
        """A single-pass model."""
        return {"weights": self._step(counts), "counts": counts}

    def _step(self, counts: Array) -> Array:
        """One step of MAP, or of MLE."""
        if self.criterion == "map":
            return map_rule.adapt_weights(self.ubm.weights, counts, self.relevance)
        return normalise(counts)

    def adapt(self, speakers: list[Utterances]) -> Array:
        """Return a row of weights for each speaker."""
        if self.criterion != "mmie":
            return np.array(thread_map(lambda one: self._from_own_frames(one)[0], speakers))
        size = min(_SPEAKERS_PER_PRODUCT, -(-len(speakers) // 2))
        groups = [speakers[i : i + size] for i in range(0, len(speakers), size)]
        return np.concatenate(thread_map(self._against_world, groups))

    def _from_own_frames(self, speaker: Utterances) -> tuple[Array, csr_array]:
        prior, posteriors = self.ubm.weights, posterior_matrix(self.ubm, speaker)
        weights = prior
        is_generative = self.criterion in ("mle", "map")
        for _ in range(self.n_iter if is_generative else PAPER_ITERATIONS["mle"]):
            weights = self._step(count_frames(posteriors, weights / prior))
        if self.criterion == "mmie_approx":
            for _ in range(self.n_iter):
                weights = mmie_approx_update(weights, prior)
        return weights, posteriors

    def _against_world(self, speakers: list[Utterances]) -> Array:
        """Adapt several speakers at once, so that one pass over the world serves them all."""
        starts, clients = zip(*map(self._from_own_frames, speakers), strict=True)
        weights = np.array(starts)
        counted = self._close_frames(weights / self.ubm.weights)
        for _ in range(self.n_iter):
            ratios = weights / self.ubm.weights
            client_sums = np.array(list(map(discriminant_sums, clients, ratios)))
            world_sums = discriminant_sums(self.world, ratios.T, counted).T
            weights = mmie_update(weights, client_sums, world_sums)
        return weights

    def _close_frames(self, ratios: Array) -> Any:
        """For each speaker, mark the world frames of the utterances that score highest as them."""
        if self.world is None or self.world_utterances is None or self.closest == 1:
            return 1
        _, starts, owners = np.unique(self.world_utterances, return_index=True, return_inverse=True)
        totals = np.add.reduceat(np.log(self.world @ ratios.T.astype(np.float32)), starts)
        scores = totals / np.bincount(owners)[:, None]
        return (scores >= np.quantile(scores, 1 - self.closest, axis=0))[owners]
