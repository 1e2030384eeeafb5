"""Wrappers to nest, and vectors to fit them on."""

import io
from typing import ClassVar

import numpy as np
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skspk
from skspk import (
    UBM,
    CosineScorer,
    MAPAdaptedGMM,
    MMIEWeightGMM,
    ScoreFusion,
    ScoreNormalizer,
    SpeakerSVM,
    Verifier,
)
from skspk.metrics import eer_scorer
from skspk.model_selection import SessionKFold


def corpus(n_enrolled=24, n_background=30, n_sessions=3, seed=0, n_features=12):
    """Vectors with two utterances a session, their labels, and their metadata."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(n_enrolled + n_background), 2 * n_sessions)
    X = np.random.default_rng(9).normal(size=(999, n_features))[who]
    X += rng.normal(0, 0.4, X.shape)
    metadata = {"speakers": who, "sessions": np.arange(len(who)) // 2}
    return X, np.where(who < n_enrolled, who, -1), metadata


X, Y, METADATA = corpus()
TESTS = corpus(seed=1)[0][::7]
FIXED = {
    **{m: lambda s, m=m: ScoreNormalizer(s, m) for m in ("t", "z", "s", "as")},
    "capped": lambda s: ScoreNormalizer(s, "s", cohort_size=7),
    "fusion": lambda s: ScoreFusion([("a", s), ("b", CosineScorer())], [2, 1]),
    "pipeline": lambda s: make_pipeline("passthrough", s),
}
HOLDING = {
    "learn": lambda s: ScoreFusion([("a", s), ("b", CosineScorer())], "learn"),
    "verifier": Verifier,
    "search": lambda s: GridSearchCV(s, {}, scoring=eer_scorer, cv=SessionKFold(2)),
}
WRAPPERS = FIXED | HOLDING


def nestings(names, **sizes):
    return st.lists(st.sampled_from(sorted(names)), **{"min_size": 1, "max_size": 3} | sizes)


def nest(names, system, wrappers=WRAPPERS):
    for name in names:
        system = wrappers[name](system)
    return system


def fit(system, X=X, y=Y, metadata=METADATA):
    """A fusion of one system passes the metadata on, whatever that system is."""
    return ScoreFusion([("only", system)]).fit(X, y, **metadata)


class Spy(TransformerMixin, BaseEstimator):
    """Notes what it is fitted on and what it then transforms."""

    fits: ClassVar = []

    def fit(self, X, y, speakers=None, sessions=None):
        self.seen_ = {"X": X, "y": y, "speakers": speakers, "sessions": sessions, "later": []}
        self.fits.append(self.seen_)
        return self

    def transform(self, X):
        self.seen_["later"].append(X)
        return X


RULES = {
    "cosine": CosineScorer(),
    "svm": SpeakerSVM(),
    "map": MAPAdaptedGMM(UBM(2), adapt="mvw"),
    "variances": MAPAdaptedGMM(UBM(2), adapt="v"),
    "weights": MMIEWeightGMM(UBM(4), criterion="map"),
}


def reloaded(system):
    skspk.save(system, file := io.BytesIO())
    return skspk.load(io.BytesIO(file.getvalue()))


class NearestMean(skspk.SpeakerClassifier):
    """A classifier from outside the package, which notes the marks that it meets."""

    leaks: ClassVar = []

    def train(self, X, y):
        self.marks_ = set(marks_of(X))
        return super().train(X, y)

    def make_models(self, probes, y):
        return skspk.Models({name: {"mean": probes[y == name, 1:].mean(axis=0)} for name in y})

    def score_models(self, probes, models):
        self.leaks.append(self.marks_ & set(marks_of(probes)))
        return -np.linalg.norm(probes[:, None, 1:] - models.stacked("mean"), axis=2)


def marks_of(X):
    return np.round(X[:, 0] * 100).astype(int).tolist()
