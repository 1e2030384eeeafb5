"""Measure error rates on real speech: the papers' systems, and each ingredient of the default."""

import argparse
import io
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.stats import yeojohnson, zscore
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils import Bunch

import skspk
from benchmarks.common import MANIFEST, markdown_table, measure
from skspk import UBM, MAPAdaptedGMM, MMIEWeightGMM, ScoreFusion, ScoreNormalizer, score_matrix
from skspk.datasets import RoomChannel, TelephoneChannel, load_corpus
from skspk.metrics import (
    DetDisplay,
    compare_systems,
    confidence_interval,
    equal_error_rate,
    min_dcf,
)

METRICS = [(equal_error_rate, 100, ".2f"), (min_dcf, 1, ".3f")]
BASELINE = "Standard recipe: 1,024 components, mean MAP"


class Experiment:
    """A corpus under one channel: every test row against every enrolled speaker."""

    def __init__(self, corpus: Bunch, audio: NDArray, det: str | None) -> None:
        self.corpus, self.audio, self.det = corpus, audio, det
        self.test, self.background = corpus.role == "test", corpus.role == "background"
        self.y, self.tested = corpus.target[~self.test], corpus.speaker[self.test]
        self.enrolled = np.unique(corpus.speaker[corpus.role == "enroll"])
        self.is_target = self.tested[:, None] == self.enrolled
        # Every other speaker, enrolled or not, chose the defaults; the rest confirm them.
        strangers = np.setdiff1d(self.tested, self.enrolled)
        self.choosers = np.concatenate([self.enrolled[::2], strangers[::2]])
        self.front_end = make_pipeline(skspk.CepstralFeatures(), skspk.CMSTransformer(True))
        self.features = self.front_end.fit_transform(audio)
        self.ubm = UBM(1024).fit(self.features[self.background])

    def run(self, system: Any, X: Any = None, **metadata: Any) -> NDArray:
        X = self.features if X is None else X
        return score_matrix(system.fit(X[~self.test], self.y, **metadata), X[self.test])

    def half(self, chooses: bool) -> tuple[NDArray, ...]:
        return np.ix_(
            *(np.isin(who, self.choosers) == chooses for who in (self.tested, self.enrolled))
        )

    def rates(self, scores: NDArray, cells: Any = ...) -> str:
        trials = self.is_target[cells], scores[cells]
        return " / ".join(f"{k * metric(*trials):{style}}" for metric, k, style in METRICS)

    def with_intervals(self, scores: NDArray, reference: NDArray) -> list[str]:
        who, cells = {"enrolled": self.enrolled, "tested": self.tested[:, None]}, []
        for metric, k, style in METRICS:
            value, low, high = k * np.array(
                confidence_interval(metric, self.is_target, scores, **who)
            )
            change = compare_systems(metric, self.is_target, scores, reference, **who)
            mark = " ▼" * (change.high < 0) + " ▲" * (change.low > 0)
            cells.append(f"{value:{style}} ({low:{style}}–{high:{style}}){mark}")
        return cells


def papers(e: Experiment) -> str:
    """The papers' systems, from features; the times are to enrol and score under a trained UBM."""
    warped = make_pipeline(skspk.CepstralFeatures(), skspk.FeatureWarper(), MAPAdaptedGMM(UBM(512)))
    rows = [["Warping, 512 components, mean MAP", e.rates(e.run(warped, e.audio)), ""]]
    gmm = MAPAdaptedGMM(e.ubm)
    timed = {
        f"Weights, {c}": MMIEWeightGMM(e.ubm, criterion=c)
        for c in ("mle", "map", "mmie", "mmie_approx")
    }
    for name, system in {"Mean MAP": gmm, **timed}.items():
        took = measure(partial(e.run, system))
        rows.append([name, e.rates(took.result), f"{took.seconds:.2f} s"])
    svm, raw = (
        make_pipeline(skspk.GMMWeightSupervector(e.ubm, scaling=s), LinearSVC())
        for s in ("sqrt", None)
    )
    fusion = ScoreFusion([("gmm", ScoreNormalizer(gmm)), ("svm", ScoreNormalizer(svm))], [0.7, 0.3])
    fused = e.run(fusion)
    rows += [
        ["`LinearSVC()` on raw weights", e.rates(e.run(raw)), ""],
        ["`LinearSVC()` on square-root weights", e.rates(e.run(svm)), ""],
        ["Mean MAP, T-norm", e.rates(score_matrix(fusion.estimators_[0], e.features[e.test])), ""],
        ["0.7 of that + 0.3 of the T-normed SVM", e.rates(fused), ""],
    ]
    worlds = mmie_without_background(e)
    return "\n\n".join(
        [
            markdown_table(["System", "EER % / minDCF", "Enrol and score"], rows),
            markdown_table(
                ["MMIE world", "Choosing half"],
                [[k, e.rates(v, e.half(True))] for k, v in worlds.items()],
            ),
        ]
    )


def mmie_without_background(e: Experiment) -> dict[str, NDArray]:
    enrols = e.corpus.role == "enroll"
    X, y, tests = e.features[enrols], e.corpus.target[enrols], e.features[e.test]
    fraction = min(1, 0.05 * e.ubm.n_frames_ / sum(map(len, X)))
    model = MMIEWeightGMM(e.ubm, world_fraction=fraction)
    others = [model.fit(X, np.where(y == s, y, "-1")).score_matrix(tests) for s in e.enrolled]
    return {
        "drawn from the UBM": MMIEWeightGMM(e.ubm).fit(X, y).score_matrix(tests),
        "the other enrolled speakers": np.hstack(others),
    }


def gaussianised_t_norm(scores: NDArray, cohort_scores: NDArray) -> NDArray:
    """T-norm after the Yeo-Johnson transform that makes each row's cohort most nearly Gaussian."""
    normed = []
    for own, cohort in zip(scores, cohort_scores, strict=True):
        gaussian, power = yeojohnson(zscore(cohort))
        own = yeojohnson((own - cohort.mean()) / cohort.std(), power)
        normed.append((own - gaussian.mean()) / gaussian.std())
    return np.array(normed)


def supervector_scores(e: Experiment) -> dict[str, NDArray]:
    vectorizer = skspk.GMMMeanSupervector(UBM(256)).fit(e.features[e.background])
    vectors = vectorizer.transform(e.features)
    real, who = vectors[e.background], e.corpus.speaker[e.background]
    rooms = vectorizer.transform(
        e.front_end.transform(RoomChannel().transform(e.audio[e.background]))
    )
    simulated = skspk.NAP().fit(np.vstack([real, rooms]), np.tile(np.arange(len(real)), 2))
    versions = {
        "Mean supervectors, 256 components, cosine, S-norm": vectors,
        "with NAP from simulated channels": simulated.transform(vectors),
        "with NAP from background speakers' utterances": skspk.NAP()
        .fit(real, who)
        .transform(vectors),
    }
    return {k: e.run(ScoreNormalizer(skspk.CosineScorer(), "s"), v) for k, v in versions.items()}


def ingredients(e: Experiment) -> str:
    """Each row is compared with the one that it builds on."""
    rows: list[list[str]] = []

    def add(name: str, scores: NDArray, reference: NDArray) -> NDArray:
        halves = [e.rates(scores, e.half(chooses)) for chooses in (True, False)]
        rows.append([name, *e.with_intervals(scores, reference), *halves])
        return scores

    gmm, tests = MAPAdaptedGMM(e.ubm, relevance_factor=14), e.features[e.test]
    baseline = e.run(gmm)
    add(BASELINE, baseline, baseline)
    both = MAPAdaptedGMM(UBM(512), adapt="mv")
    last = add("512 components, variances adapted too", e.run(both), baseline)
    compensated = make_pipeline(skspk.SubspaceCompensator(UBM(256)), both)
    add("+ subspace compensation", e.run(compensated), last)

    verifier, start = skspk.make_verifier(), time.perf_counter()
    mel = clone(verifier.estimator.estimator.estimators[0][1])
    best = e.run(verifier, e.audio)
    seconds = time.perf_counter() - start
    systems = verifier.estimator_.estimator_.named_estimators_
    members = {name: score_matrix(system, e.audio[e.test]) for name, system in systems.items()}
    last = add("`ResidualGMM`, 256 components", e.run(clone(mel[-1])), baseline)
    last = add("+ pitch, energy and restoration", e.run(mel, e.audio), last)
    last = add("+ simulated channels", members["mel"], last)
    for n, name in enumerate(list(members)[1:], 2):
        last = add(f"+ fusion with `{name}`", np.mean(list(members.values())[:n], axis=0), last)
    add("**`make_verifier()`**, against the standard recipe", best, baseline)

    if e.det:
        axes = Figure(figsize=(4.2, 4.2), layout="constrained").add_subplot()
        for name, scores in [("GMM-UBM", baseline), ("make_verifier()", best)]:
            DetDisplay.from_predictions(e.is_target, scores, name=name, ax=axes)
        axes.figure.savefig(e.det, dpi=130)

    for method in ("z", "t", "s", "as"):
        add(
            f"Standard recipe, {method.upper()}-norm", e.run(ScoreNormalizer(gmm, method)), baseline
        )
    (name, cosine), *projected = supervector_scores(e).items()
    add(name, cosine, baseline)
    for name, scores in projected:
        add(name, scores, cosine)
    t_norm = ScoreNormalizer(MMIEWeightGMM(e.ubm))
    normed = e.run(t_norm, speakers=e.corpus.speaker[~e.test])
    mmie = add("MMIE weights", t_norm.estimator_.score_matrix(tests), baseline)
    add(
        "against close impostors",
        e.run(MMIEWeightGMM(e.ubm, world_fraction=0.25, closest=0.2)),
        mmie,
    )
    add("with T-norm", normed, mmie)
    add(
        "with T-norm, made Gaussian first",
        gaussianised_t_norm(mmie, t_norm.cohort_.score_matrix(tests)),
        normed,
    )
    header = ["System", "EER %", "minDCF", "Choosing half", "Confirming half"]
    skspk.save(verifier, file := io.BytesIO())
    size = len(file.getvalue()) / 1e6
    timing = f"make_verifier() trained and scored in {seconds:.0f} s, and saves to {size:.0f} MB."
    return "\n\n".join([markdown_table(header, rows), timing])


SECTIONS: dict[str, Callable[[Experiment], str]] = {f.__name__: f for f in (papers, ingredients)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--manifest", default=MANIFEST)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--telephone", action="store_true", help="simulate telephone calls")
    parser.add_argument("--det", help="where the ingredients section draws its DET plot")
    args = parser.parse_args()
    corpus = load_corpus(args.manifest)
    audio = (
        TelephoneChannel().transform(corpus.data, corpus.session) if args.telephone else corpus.data
    )
    experiment = Experiment(corpus, audio, args.det)
    for name in args.sections:
        print(SECTIONS[name](experiment), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
