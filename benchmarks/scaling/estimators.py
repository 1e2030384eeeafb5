"""Every estimator, at two sizes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import has_fit_parameter

import skspk
from benchmarks.scaling.timing import Rows, corpus, features, is_test, pipeline, seconds_of
from skspk import UBM, CepstralFeatures, FeatureWarper, MAPAdaptedGMM
from skspk._base.rows import take_rows
from skspk.datasets import RandomChannel, RoomChannel, TelephoneChannel
from skspk.io import read_audio


def estimators() -> Rows:
    """Each estimator on every twentieth speaker of the corpus, and then on every second."""
    places = np.empty(len(is_test), int)
    for rows in (corpus.role == "background", corpus.role != "background"):
        places[rows] = np.unique(corpus.speaker[rows], return_inverse=True)[1]
    used = np.flatnonzero(places % 2 == 0)
    part, X = corpus[used], features()[used]
    is_small, is_use = places[used] % 20 == 0, is_test[used]

    def times(estimator: Any, data: Any, chosen: np.ndarray) -> tuple[float, float]:
        fitted, train = clone(estimator), np.flatnonzero(chosen & ~is_use)
        inputs = [take_rows(data, rows) for rows in (train, np.flatnonzero(chosen & is_use))]
        named = {"speakers": part.speaker[train]} if has_fit_parameter(fitted, "speakers") else {}
        fit = seconds_of(partial(fitted.fit, inputs[0], part.target[train], **named))
        use = next(m for m in ("score_matrix", "transform", "score_samples") if hasattr(fitted, m))
        return fit, seconds_of(partial(getattr(fitted, use), inputs[1]))

    for name, estimator, data in estimator_cases(part.data, X):
        # The first run only warms up.
        _, small, large = (times(estimator, data, rows) for rows in (is_small, is_small, used >= 0))
        yield timing_row(name, small, large)
    is_target = np.arange(100_000) % 41 == 0
    scores, calibrator = np.random.default_rng(0).normal(3.0 * is_target), skspk.ScoreCalibrator()
    small, large = (
        (
            seconds_of(partial(calibrator.fit, scores[::step], is_target[::step])),
            seconds_of(partial(calibrator.decision_function, scores[::step])),
        )
        for step in (10, 1)
    )
    yield timing_row("`ScoreCalibrator`, on 100,000 scores", small, large)


def timing_row(name: str, small: tuple[float, float], large: tuple[float, float]) -> list[str]:
    """The milliseconds to fit, and then to use."""
    return [
        name,
        *(f"{1000 * a:,.0f} / {1000 * b:,.0f}" for a, b in zip(small, large, strict=True)),
    ]


def estimator_cases(paths: Any, X: Any) -> Iterator[tuple[str, Any, Any]]:
    """A name, an estimator and its input."""
    ubm, audio = UBM(512).fit(X[::5]), list(map(read_audio, paths))
    gmm, extractor = MAPAdaptedGMM(ubm), skspk.IVectorExtractor(ubm, 100)
    weighted, plain = skspk.MMIEWeightGMM(ubm), make_pipeline(*pipeline()[:-1], gmm)
    to_weights, to_means = skspk.GMMWeightSupervector(ubm), skspk.GMMMeanSupervector(ubm)
    by_input = {
        "Ogg files": (paths, [CepstralFeatures()]),
        "waveforms": (
            audio,
            [
                *(CepstralFeatures(), skspk.ProsodicFeatures()),
                *(TelephoneChannel(), RoomChannel(), RandomChannel()),
                *(skspk.Augmenter(plain), skspk.BackgroundSampler(plain), skspk.Verifier(plain)),
            ],
        ),
        "frames": (
            X,
            [
                *(skspk.CMSTransformer(True), skspk.RastaFilter(), FeatureWarper(), UBM()),
                *(skspk.SubspaceCompensator(ubm), gmm, weighted, skspk.ResidualGMM(ubm)),
                *(to_weights, to_means, extractor, skspk.ScoreNormalizer(gmm)),
                skspk.ScoreFusion([("means", gmm), ("weights", weighted)]),
            ],
        ),
        "i-vectors": (
            clone(extractor).fit(X[::2]).transform(X),
            [skspk.SpeakerLDA(), skspk.WCCN(), skspk.ChannelWhitener(), skspk.PLDAScorer()],
        ),
        "mean supervectors": (
            clone(to_means).fit_transform(X),
            [skspk.NAP(), skspk.CosineScorer()],
        ),
        "weight supervectors": (clone(to_weights).fit_transform(X), [skspk.SpeakerSVM()]),
    }
    for kind, (data, members) in by_input.items():
        for estimator in members:
            yield f"`{type(estimator).__name__}`, on {kind}", estimator, data
