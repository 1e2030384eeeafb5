"""skspk, through its public API, with validation and default settings."""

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


def embed(network: str, paths: list[str]) -> Work:
    embedder = skspk.NeuralEmbedder(network).fit()
    return lambda: embedder.transform(paths)


def verify(enrolment: list[str], speakers: list[str], paths: list[str]) -> Work:
    verifier = skspk.enroll(skspk.load_pretrained(), enrolment, speakers)
    return lambda: score_matrix(verifier, paths)[:, verifier.classes_.argsort()]


def clip(enrolment: list[str], samples: NDArray, rate: int) -> Work:
    verifier = skspk.enroll(skspk.load_pretrained(), enrolment, ["ann"] * len(enrolment))
    return lambda: verifier.verify([(samples, rate)], "ann")[0]
