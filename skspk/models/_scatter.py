"""What LDA, WCCN and PLDA share: whose vectors they learn from, and how much they shrink."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skspk._base.batch import spread as spread_out
from skspk._base.labels import is_background
from skspk._base.validation import check_labels, check_number
from skspk._runtime.threads import thread_map
from skspk.detection.error_rates import min_cllr
from skspk.gmm import plda
from skspk.gmm.mixture import Array

MOST_FEATURES = 4096
_FEW_SPEAKERS = 20
_SHRINKAGES = np.array([0.001, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.9])
_MOST_FOLDS, _HELD_OUT_SPEAKERS, _HELD_OUT_EACH = 5, 100, 5
# New speakers and channels are less like the background than its own speakers are like each other,
# so the strongest shrinkage is taken that costs the held-out ones no more than this.
_TOLERANCE = 1.2


def named_vectors(
    estimator: Any, X: Array, y: ArrayLike | None, speakers: ArrayLike | None
) -> tuple[Array, plda.Codes]:
    """The background's vectors whose speakers are named, or failing those, everyone's."""
    name = type(estimator).__name__
    if X.shape[1] > MOST_FEATURES:
        raise ValueError(
            f"{name} takes at most {MOST_FEATURES} features, but X has {X.shape[1]}. Put PCA or "
            "IVectorExtractor before it."
        )
    if y is None and speakers is None:
        raise ValueError(
            f"{name} requires y to be passed, but the target y is None. {_remedy(name)}"
        )
    who = (
        check_labels(y, len(X)) if speakers is None else check_labels(speakers, len(X), "speakers")
    )
    is_named = ~is_background(who)
    in_background = is_background(who if y is None else check_labels(y, len(X)))
    rows = is_named & in_background if _can_teach(who[is_named & in_background]) else is_named
    names, codes = np.unique(who[rows], return_inverse=True)
    if len(names) < 2:
        raise ValueError(
            f"{name} needs more than one class of named speakers, but has {len(names)} "
            f"(n_samples={len(X)}). {_remedy(name)}"
        )
    n_ignored = len(X) - len(codes)
    if speakers is None and n_ignored and (len(names) < _FEW_SPEAKERS or n_ignored > len(codes)):
        raise ValueError(
            f"{name} would learn from the {len(names)} enrolled speakers alone, and ignore the "
            f"{n_ignored} background vectors, whose speakers it does not know. {_remedy(name)}"
        )
    if not _can_teach(codes):
        raise ValueError(
            f"{name} needs two vectors of some speaker, but each of the {len(names)} has one. Cut "
            "the recordings into pieces, and give those one name in speakers=."
        )
    return X[rows].astype(np.float64, copy=False), codes


def _can_teach(speakers: NDArray) -> bool:
    return 1 < len(np.unique(speakers)) < len(speakers)


def _remedy(name: str) -> str:
    return (
        f"Name every row's speaker with fit(X, y, speakers=...); in a Pipeline, with "
        f"{name.lower()}__speakers=... or metadata routing. CosineScorer alone needs no names."
    )


def measure(estimator: Any, vectors: Array, speakers: plda.Codes) -> tuple[plda.Scatter, float]:
    """The scatter of centred vectors, and the estimator's shrinkage for it."""
    name, is_auto = type(estimator).__name__, estimator.shrinkage == "auto"
    if not is_auto:
        check_number(estimator, "shrinkage", at_least=0, at_most=1)
    spread = plda.scatter(vectors, speakers)
    if not _varies(spread):
        raise ValueError(
            f"{name} cannot learn how a speaker's vectors vary, because they are all alike "
            f"(n_features={vectors.shape[1]}). Give it different utterances of each speaker."
        )
    shrinkage = choose_shrinkage(vectors, speakers) if is_auto else estimator.shrinkage
    variances = np.linalg.eigvalsh(plda.shrink(spread.within, shrinkage))
    if variances[0] < 1e-12 * variances[-1]:
        raise ValueError(
            f"{name} has too few vectors for shrinkage={shrinkage}: in some directions no "
            'speaker\'s vectors vary. Use shrinkage="auto", or more speech.'
        )
    return spread, float(shrinkage)


def _varies(spread: plda.Scatter) -> bool:
    return np.trace(spread.within) > 1e-20 * np.trace(spread.of_means)


def choose_shrinkage(vectors: Array, speakers: plda.Codes) -> float:
    """Cross-validate PLDA over speakers, by the minimum Cllr of pairs of held-out vectors."""
    repeated = np.flatnonzero(np.bincount(speakers) > 1)
    n_folds = min(_MOST_FOLDS, len(repeated) // 2)

    def losses(fold: int) -> list[float]:
        held_out = repeated[fold::n_folds]
        kept = ~np.isin(speakers, held_out)
        spread = plda.scatter(vectors[kept], np.unique(speakers[kept], return_inverse=True)[1])
        if not _varies(spread):
            return [0.0] * len(_SHRINKAGES)
        groups = (
            np.flatnonzero(speakers == one) for one in spread_out(held_out, _HELD_OUT_SPEAKERS)
        )
        rows = np.concatenate([spread_out(own, _HELD_OUT_EACH) for own in groups])
        first, second = np.triu_indices(len(rows), 1)
        is_target = speakers[rows[first]] == speakers[rows[second]]
        scores = (_score_pairs(vectors[rows], spread, amount) for amount in _SHRINKAGES)
        return [min_cllr(is_target, matrix[first, second]) for matrix in scores]

    if n_folds < 2:
        return _SHRINKAGES[-1]
    loss = np.mean(thread_map(losses, range(n_folds)), axis=0)
    return _SHRINKAGES[loss <= _TOLERANCE * loss.min()][-1]


def _score_pairs(vectors: Array, spread: plda.Scatter, shrinkage: float) -> Array:
    components, between = plda.estimate(spread, shrinkage)
    projected = vectors @ components.T
    enrolled = plda.enrol(between, projected, np.ones(len(vectors), np.intp))
    return enrolled.expand(projected) @ enrolled.weights.T
