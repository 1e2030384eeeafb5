"""skspk, through its public API, with validation and default settings."""

import copy

from numpy.typing import NDArray

import skspk
from benchmarks.common import blas_kernels
from benchmarks.peers.formulas import Model
from benchmarks.peers.worker import Watch, Work
from skspk import UBM, CepstralFeatures, FeatureWarper, MAPAdaptedGMM, score_matrix


def describe() -> str:
    return f"{skspk.__version__}, {blas_kernels()}"


def model_of(ubm: UBM) -> Model:
    return Model(ubm.weights_, ubm.means_, ubm.covariances_)


def train(watch: Watch, frames: NDArray, n_components: int) -> None:
    ubm = UBM(n_components).fit(frames)
    watch(lambda: model_of(ubm))


def em(frames: NDArray, model: Model) -> Work:
    def work() -> Model:
        ubm = UBM(len(model.weights), max_iter=1, warm_start=True)
        ubm.weights_, ubm.means_, ubm.covariances_ = model
        return model_of(ubm.fit(frames))

    return work


def score(utterances: list[NDArray], system: MAPAdaptedGMM, n_top: int | None) -> Work:
    system.set_params(n_top=n_top)
    return lambda: score_matrix(system, utterances)


def warp(utterances: list[NDArray]) -> Work:
    return lambda: FeatureWarper().fit_transform(utterances)


def mfcc(waveforms: list[NDArray], rate: int) -> Work:
    recordings = [(samples, rate) for samples in waveforms]
    return lambda: CepstralFeatures(delta_order=0, vad=False).fit_transform(recordings)


def train_ivectors(utterances: list[NDArray], ubm: UBM, rank: int, n_iter: int) -> Work:
    def work() -> tuple[NDArray, NDArray]:
        extractor = skspk.IVectorExtractor(ubm, rank, n_iter=n_iter).fit(utterances)
        return ubm.means_, extractor.loadings_ * ubm.covariances_[:, :, None] ** 0.5

    return work


def extract_ivectors(utterances: list[NDArray], extractor: skspk.IVectorExtractor) -> Work:
    return lambda: extractor.transform(utterances)


def plda(
    pretrained: tuple, enrolment: NDArray, tests: NDArray, columns: NDArray, rows: NDArray
) -> Work:
    def work() -> NDArray:
        scorer = skspk.PLDAScorer(length_norm="kaldi", pretrained=pretrained)
        return skspk.score_trials(
            scorer.fit(enrolment, range(len(enrolment))), tests, columns, rows
        )

    return work


def embed(network: str, paths: list[str]) -> Work:
    embedder = skspk.NeuralEmbedder(network).fit()
    return lambda: embedder.transform(paths)


def verify(enrolment: list[str], speakers: list[str], paths: list[str]) -> Work:
    verifier = skspk.enroll(skspk.load_pretrained(), enrolment, speakers)
    return lambda: score_matrix(verifier, paths)[:, verifier.classes_.argsort()]


def clip(enrolment: list[str], samples: NDArray, rate: int) -> Work:
    verifier = skspk.enroll(skspk.load_pretrained(), enrolment, ["ann"] * len(enrolment))
    return lambda: verifier.verify([(samples, rate)], "ann")[0]


def enrol(clips: list[NDArray], rate: int) -> Work:
    empty, recordings = skspk.load_pretrained(), [(samples, rate) for samples in clips]
    return lambda: len(skspk.enroll(copy.copy(empty), recordings, "ann").classes_)
