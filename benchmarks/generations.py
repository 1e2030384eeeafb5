"""Compare three generations on real speech: GMMs, i-vectors, and a network's embeddings."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.pipeline import make_pipeline
from sklearn.utils import Bunch

import skspk
from benchmarks.common import MANIFEST, markdown_table
from skspk import UBM, WCCN, CosineScorer, PLDAScorer, ScoreNormalizer, SpeakerLDA
from skspk.datasets import TelephoneChannel, load_corpus
from skspk.metrics import equal_error_rate, min_dcf

NETWORK = MANIFEST.parent.parent / "networks" / "campplus.onnx"
Results = Iterator[tuple[str, NDArray]]


def run(system: Any, corpus: Bunch, X: Any, **metadata: NDArray) -> NDArray:
    """Train on the background alone, enrol, and score every test row."""
    background, enrols = corpus.role == "background", corpus.role == "enroll"
    metadata = {name: column[background] for name, column in metadata.items()}
    system.fit(X[background], corpus.target[background], **metadata)
    skspk.enroll(system, X[enrols], corpus.speaker[enrols])
    return skspk.score_matrix(system, X[corpus.role == "test"])


def gmm(corpus: Bunch, _: Path) -> Results:
    steps = skspk.CepstralFeatures(), skspk.CMSTransformer(True), skspk.MAPAdaptedGMM(UBM(1024))
    yield "GMM-UBM, 1,024 components", run(make_pipeline(*steps), corpus, corpus.data)


def ivectors(corpus: Bunch, _: Path) -> Results:
    pipeline = make_pipeline(
        skspk.CepstralFeatures(n_coefficients=24),
        skspk.CMSTransformer(with_std=True, skip=list(range(4, 24))),
        skspk.IVectorExtractor(UBM(256), 300, n_iter=5),
        PLDAScorer(shrinkage=0.5),
    )
    system = skspk.Augmenter(pipeline, background_seconds=37_000)
    yield "i-vectors, PLDA", run(system, corpus, corpus.data, speakers=corpus.speaker)


def network(corpus: Bunch, path: Path) -> Results:
    embeddings = skspk.NeuralEmbedder(path).fit_transform(corpus.data)
    for name, system in {
        "cosine": CosineScorer(),
        "LDA, cosine": make_pipeline(SpeakerLDA(), CosineScorer()),
        "WCCN, cosine": make_pipeline(WCCN(), CosineScorer()),
        "PLDA": PLDAScorer(),
        "PLDA without shrinkage": PLDAScorer(shrinkage=0),
        "PLDA, AS-norm": ScoreNormalizer(PLDAScorer(), "as"),
    }.items():
        metadata = {} if name == "cosine" else {"speakers": corpus.speaker}
        yield f"{path.stem}, {name}", run(system, corpus, embeddings, **metadata)


def fused(corpus: Bunch, path: Path) -> Results:
    verifier = skspk.make_verifier(network=path)
    yield f"`make_verifier` with {path.stem}", run(verifier, corpus, corpus.data)


GENERATIONS = {generation.__name__: generation for generation in (gmm, ivectors, network, fused)}


def rates(corpus: Bunch, scores: NDArray) -> list[str]:
    """Of all the trials, of the half of the speakers that chose the defaults, and of the other."""
    tested = corpus.speaker[corpus.role == "test"]
    enrolled = np.unique(corpus.speaker[corpus.role == "enroll"])
    choosers = np.concatenate([enrolled[::2], np.setdiff1d(tested, enrolled)[::2]])
    rows, columns = np.isin(tested, choosers), np.isin(enrolled, choosers)
    halves = ..., np.ix_(rows, columns), np.ix_(~rows, ~columns)
    trials = [((tested[:, None] == enrolled)[cells], scores[cells]) for cells in halves]
    return [f"{100 * equal_error_rate(*each):.2f} / {min_dcf(*each):.3f}" for each in trials]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.generations", description=__doc__)
    add = parser.add_argument
    add("--manifest", type=Path, default=MANIFEST, help="a corpus with all three roles")
    add("--network", type=Path, default=NETWORK, help="an ONNX speaker network")
    add("--generations", nargs="+", choices=GENERATIONS, default=list(GENERATIONS))
    add("--telephone", action="store_true", help="simulate telephone calls")
    arguments = parser.parse_args()
    corpus = load_corpus(arguments.manifest)
    if arguments.telephone:
        corpus["data"] = TelephoneChannel().transform(corpus.data, corpus.session)
    with sklearn.config_context(enable_metadata_routing=True):
        rows = [
            [name, *rates(corpus, scores)]
            for generation in arguments.generations
            for name, scores in GENERATIONS[generation](corpus, arguments.network)
        ]
    print(markdown_table(["EER % / minDCF", "All", "Choosing half", "Confirming half"], rows))


if __name__ == "__main__":
    main()
