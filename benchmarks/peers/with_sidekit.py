"""SIDEKIT, with float32 likelihoods, on blocks of frames in one thread a core."""

import copy
import importlib.util
import sys
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from benchmarks.common import blas_kernels
from benchmarks.peers.formulas import Model
from benchmarks.peers.worker import Watch, Work, in_blocks, n_cores, on_all_cores

# These packages' __init__ files import torch and matplotlib, which the modules below do not need.
for name in ("sidekit", "sidekit.frontend", "sidekit.bosaris"):
    sys.modules[name] = importlib.util.module_from_spec(importlib.util.find_spec(name))
vars(sys.modules["sidekit"]).update(
    PARALLEL_MODULE="threading", PARAM_TYPE=np.float32, STAT_TYPE=np.float32
)
sys.modules["sidekit.statserver"] = SimpleNamespace(StatServer=None)  # So does this module.
sys.modules["sidekit.bosaris"].IdMap = importlib.import_module("sidekit.bosaris.idmap").IdMap

from sidekit import factor_analyser  # noqa: E402
from sidekit.frontend import features, normfeat  # noqa: E402
from sidekit.mixture import Mixture, sum_log_probabilities  # noqa: E402

np.lib.pad, np.int = np.pad, int  # noqa: NPY001  Old names that its front end uses.
threadpool_limits(1)
_e_on_batch = factor_analyser.e_on_batch


def describe() -> str:
    return f"{version('sidekit')}, {blas_kernels()}"


class _Mixture(Mixture):
    def _compute_all(self) -> None:
        super()._compute_all()
        for name in ("w", "mu", "invcov", "cst", "A"):
            setattr(self, name, getattr(self, name).astype(np.float32))

    def _expectation_list(self, stat_acc: Mixture, feature_list: list[NDArray], **_: Any) -> None:
        # SIDEKIT's own workers add into one accumulator without a lock. These have one each.
        def accumulate(first: int) -> Mixture:
            share = copy.deepcopy(stat_acc)
            for block in feature_list[first :: n_cores()]:
                self._expectation(share, block)
            return share

        for share in on_all_cores(accumulate, range(n_cores())):
            stat_acc.w += share.w
            stat_acc.mu += share.mu
            stat_acc.invcov += share.invcov

    def model(self) -> Model:
        return Model(self.w, self.mu, 1 / self.invcov)


def _mixture(model: Model) -> _Mixture:
    mixture = _Mixture()
    mixture.w, mixture.mu, mixture.invcov = model.weights, model.means, 1 / model.variances
    mixture.cov_var_ctl = np.ones_like(model.variances)
    mixture._compute_all()
    return mixture


def train(watch: Watch, frames: NDArray, n_components: int, tuned: bool) -> None:
    class Watched(_Mixture):
        def _maximization(self, *arguments: Any, **settings: Any) -> None:
            super()._maximization(*arguments, **settings)
            if len(self.w) == n_components:
                watch(self.model)

    # Iterations after each split: by default 1, 2, 2, 4, 4, 4, 4, 8, 8, ...
    n_splits = n_components.bit_length() - 1
    schedule = {"iterations": [3] * (n_splits - 1) + [1000]} if tuned else {}
    server = SimpleNamespace(stack_features=lambda blocks, **_: np.concatenate(blocks))
    Watched().EM_split(server, in_blocks(frames), n_components, **schedule)


def em(frames: NDArray, model: Model) -> Work:
    def work() -> Model:
        mixture, sums = _mixture(model), Mixture()
        sums.w, sums.mu, sums.invcov = map(np.zeros_like, model)
        mixture._expectation_list(sums, in_blocks(frames, 250))
        mixture._maximization(sums, floor_cov=1e-6)
        return mixture.model()

    return work


def score(utterances: list[NDArray], model: Model, speakers: NDArray) -> Work:
    # gmm_scoring does the same, but takes only a feature server, which needs torch.
    def likelihood(frames: NDArray, means: NDArray | None) -> float:
        joint = ubm.compute_log_posterior_probabilities(frames, means)
        best = joint.max(axis=1)
        return np.mean(best + np.log(np.exp(joint - best[:, None]).sum(axis=1)))

    def row(frames: NDArray) -> NDArray:
        return np.array([likelihood(frames, each) for each in speakers]) - likelihood(frames, None)

    ubm, speakers = _mixture(model), speakers.astype(np.float32)
    return lambda: np.array(on_all_cores(row, utterances))


def warp(utterances: list[NDArray]) -> Work:
    def work() -> list[NDArray]:
        copies = [frames.copy() for frames in utterances]
        for frames in copies:
            normfeat.stg(frames)
        return copies

    return work


def mfcc(waveforms: list[NDArray], rate: int) -> Work:
    bank = {"lowfreq": 20, "maxfreq": 0.475 * rate, "nlogfilt": 40}
    return lambda: [features.mfcc(samples, fs=rate, nceps=19, **bank)[0] for samples in waveforms]


def _statistics(ubm: Mixture, utterances: list[NDArray]) -> tuple[NDArray, ...]:
    # StatServer.accumulate_stat does the same, but takes only a feature server.
    def of_one(frames: NDArray) -> tuple[NDArray, NDArray]:
        shares, _ = sum_log_probabilities(ubm.compute_log_posterior_probabilities(frames))
        return shares.sum(axis=0), (shares.T @ frames).ravel()

    return tuple(map(np.float32, zip(*on_all_cores(of_one, utterances), strict=True)))


def _expect_on_all_cores(counts: NDArray, sums: NDArray, *model: Any) -> tuple[NDArray, ...]:
    shares = zip(np.array_split(counts, n_cores()), np.array_split(sums, n_cores()), strict=True)
    parts = on_all_cores(lambda share: _e_on_batch(*share, *model), shares)
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _whiten(model: Model, loadings: NDArray) -> NDArray:
    return np.float32(loadings / np.sqrt(model.variances)[:, :, None]).reshape(model.means.size, -1)


def train_ivectors(utterances: list[NDArray], model: Model, start: NDArray, n_iter: int) -> Work:
    def work() -> tuple[NDArray, NDArray]:
        with h5py.File("statistics.h5", "w") as file:
            file["stat0"], file["stat1"] = _statistics(ubm, utterances)
            file["segset"] = np.arange(len(utterances))
        analyser = factor_analyser.FactorAnalyser()
        analyser.total_variability_single(
            "statistics.h5", ubm, start.shape[2], n_iter, tv_init=_whiten(model, start)
        )
        return model.means, analyser.F.reshape(start.shape) * np.sqrt(model.variances)[:, :, None]

    ubm, factor_analyser.e_on_batch = _mixture(model), _expect_on_all_cores
    return work


def extract_ivectors(utterances: list[NDArray], model: Model, loadings: NDArray) -> Work:
    ubm, whitened = _mixture(model), _whiten(model, loadings)
    return lambda: _expect_on_all_cores(*_statistics(ubm, utterances), ubm, whitened)[0]
