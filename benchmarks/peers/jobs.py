"""The jobs: their data, and who runs them with which settings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import background, stream_frames, take
from benchmarks.peers.agreement import (
    MARGIN,
    Run,
    cut_trace,
    is_untied,
    judge,
    judge_training,
    largest,
    parameter_error,
    scale,
)
from benchmarks.peers.formulas import (
    Model,
    cosine_scores,
    em_pass,
    ivector_gain,
    speaker_directions,
)
from benchmarks.peers.toolkits import (
    BOB,
    KALDI,
    LIBROSA,
    OURS,
    SHERPA,
    SIDEKIT,
    SKLEARN,
    Toolkits,
    Unavailable,
)
from benchmarks.peers.with_skspk import model_of
from skspk import UBM, IVectorExtractor, MAPAdaptedGMM, PLDAScorer
from skspk.datasets import load_corpus
from skspk.gmm.ivectors import initialise
from skspk.io import read_audio
from skspk.metrics import equal_error_rate

N_TOP, WINDOW, RATE, UTTERANCE_FRAMES = 10, 301, 16000, 500
# Neighbouring frames are alike, so one in five of many makes a steadier held-out likelihood.
_THINNING = 5
CLIP_SECONDS, IVECTOR_PASSES = 5, 5
# Unlike systems give unlike scores. One with more errors than this has not done the job at all.
_WORST_EER = 0.1


@dataclass(frozen=True)
class Size:
    train_frames: int = 200_000
    test_frames: int = 20_000
    components: int = 512
    em_components: int = 2048
    speakers: int = 100
    warp_frames: int = 30_500
    minutes: float = 23
    patience: float = 35  # Seconds that a peer's tuned training has to reach the likelihood.
    enrolled: int | None = None  # By default, all of the corpus's speakers.
    test_files: int = 200
    utterances: int = 1000
    ivector_components: int = 256
    rank: int = 200
    trials: int = 1_000_000


QUICK = Size(12_000, 2000, 32, 32, 5, 1500, 0.5, 0.5, 2, 10, 60, 16, 10, 10_000)


class Files(NamedTuple):
    paths: list[str]
    speakers: list[str]


class Jobs:
    def __init__(self, toolkits: Toolkits, manifest: Path, network: Path, size: Size) -> None:
        self.toolkits, self.manifest, self.size = toolkits, manifest.resolve(), size
        self.network = str(network.resolve())
        self.recordings, self.speakers = background(manifest)

    @cached_property
    def _frames(self) -> tuple[NDArray, NDArray]:
        """Training frames, and held-out frames from other utterances."""
        stream = stream_frames(self.recordings)
        train = np.concatenate(take(stream, self.size.train_frames))
        return train, np.concatenate(take(stream, _THINNING * self.size.test_frames))

    @cached_property
    def _trials(self) -> tuple[Files, Files]:
        """The corpus's enrolment and test files."""
        corpus = load_corpus(self.manifest)
        chosen = np.full(len(corpus.role), True)
        if self.size.enrolled:
            enrolled = np.unique(corpus.speaker[corpus.role == "enroll"])
            chosen = np.isin(corpus.speaker, enrolled[: self.size.enrolled])
        enrolment, tests = (
            Files(list(map(str, corpus.data[rows])), list(map(str, corpus.speaker[rows])))
            for rows in (chosen & (corpus.role == role) for role in ("enroll", "test"))
        )
        return enrolment, tests

    def _run(self, run: Run, job: str, **arguments: Any) -> Run:
        try:
            run.measured = self.toolkits.run(run.toolkit, job, **arguments)
        except Unavailable as error:
            if run.toolkit == OURS:
                raise
            run.outcome = f"MISSING, {error}"
        return run

    def train(self) -> Iterator[Run]:
        """Peers' usual settings set the likelihood to reach. Then they try to reach it sooner."""
        frames, held_out = self._frames[0], self._frames[1][::_THINNING]
        data = {"frames": frames, "held_out": held_out, "n_components": self.size.components}
        run = partial(self._run, job="train", **data)
        settings = {
            SKLEARN: ("defaults", "20 iterations of k-means from random frames, then EM"),
            KALDI: ("its recipes' 20 iterations", "10 iterations, then single passes"),
            SIDEKIT: ("default splitting", "3 iterations a split, then EM"),
        }
        usual = [run(Run(name, text), tuned=False) for name, (text, _) in settings.items()]
        traces = [each.measured.result for each in usual if each.measured]
        best = max((value for trace in traces for _, value in trace), default=np.nan)
        yield judge_training(run(Run(OURS)), best)
        for whole in usual:
            if not whole.measured:
                yield whole
                continue
            whole.aside = True  # Its shortest sufficient part counts instead.
            yield judge_training(whole, best)
            deadline = self.size.patience
            if early := cut_trace(whole, best - MARGIN):
                deadline = min(deadline, early.measured.seconds)
                yield judge_training(early, best)
            tuned = Run(whole.toolkit, settings[whole.toolkit][1])
            if run(tuned, tuned=True, target=best - MARGIN, deadline=deadline).measured:
                tuned = judge_training(tuned, best)
                tuned.at_least = not tuned.agrees
                tuned.aside = tuned.at_least and early is not None
            yield tuned

    def em(self) -> Iterator[Run]:
        frames, n_components = self._frames[0], self.size.em_components
        # Toolkits treat starved components differently, so the lightest are left out.
        start = model_of(UBM(n_components * 17 // 16, max_iter=1).fit(frames))
        kept = np.argsort(start.weights)[-n_components:]
        model = Model(*(part[kept] for part in start))
        model.weights[:] /= model.weights.sum()
        expected = cache(lambda n_frames: em_pass(model, frames[:n_frames]))
        top, few = {"n_top": min(30, n_components // 2)}, max(4000, len(frames) // 50)
        for run, n_frames, options in [
            (Run(OURS), len(frames), {}),
            (Run(SKLEARN), len(frames), {}),
            (Run(KALDI, "exact"), len(frames), {}),
            (Run(KALDI, f"top-{top['n_top']}, with selection", aside=True), len(frames), top),
            (
                Run(KALDI, f"top-{top['n_top']}, selected before", aside=True),
                len(frames),
                top | {"stored": True},
            ),
            (Run(SIDEKIT), len(frames), {}),
            (Run(BOB), few, {}),
        ]:
            if self._run(run, "em", frames=frames[:n_frames], model=model, **options).measured:
                error = parameter_error(run.measured.result, expected(n_frames), n_frames)
                judge(run, error, 0.01, "largest relative error against float64")
                scale(run, n_frames, len(frames), "frames")
            yield run

    def score(self) -> Iterator[Run]:
        frames, held_out = self._frames[0], self._frames[1][: self.size.test_frames]
        utterances = np.split(held_out, len(held_out) // UTTERANCE_FRAMES)
        rows = np.sort(np.unique(self.speakers, return_index=True)[1])[: self.size.speakers]
        enrolment = list(stream_frames(self.recordings[rows]))
        ubm = UBM(self.size.components).fit(frames)
        system = MAPAdaptedGMM(ubm).fit(enrolment, np.arange(len(rows)))
        run = partial(self._run, job="score", utterances=utterances)
        top = run(Run(OURS, f"top-{N_TOP}", agrees=True), system=system, n_top=N_TOP)
        exact = run(Run(OURS, "exact", aside=True), system=system, n_top=None)
        error = largest(exact.measured.result - top.measured.result)
        judge(exact, error, np.inf, f"largest difference from our {top.settings} scores")
        yield from (top, exact)
        models = {"model": model_of(ubm), "speakers": system.means_}
        for name, ours, share, options in [
            (KALDI, top, 1, {"n_top": N_TOP}),
            (SKLEARN, exact, 0.25, {}),
            (SIDEKIT, exact, 1, {}),
            (BOB, exact, 0.05, {}),
        ]:
            part = utterances[: max(2, round(share * len(utterances)))]
            peer = run(Run(name, ours.settings), utterances=part, **models, **options)
            if peer.measured:
                error = largest(peer.measured.result - ours.measured.result[: len(part)])
                judge(peer, error, 1e-3, f"largest difference from our {ours.settings} scores")
                scale(peer, len(part), len(utterances), "utterances")
            yield peer

    def warp(self) -> Iterator[Run]:
        utterances = take(stream_frames(self.recordings, warp=False), self.size.warp_frames)
        run = partial(self._run, job="warp", one_core=True, utterances=utterances)
        ours, peer = run(Run(OURS, agrees=True)), run(Run(SIDEKIT))
        if peer.measured:
            # SIDEKIT pads utterances shorter than the window, and gives ties no common mid-rank.
            trios = zip(utterances, ours.measured.result, peer.measured.result, strict=True)
            errors = [largest((a - b)[is_untied(x)]) for x, a, b in trios if len(x) >= WINDOW]
            judge(peer, max(errors), 1e-5, "largest difference, but for ties and short utterances")
        yield from (ours, peer)

    def mfcc(self) -> Iterator[Run]:
        waveforms = take(map(_waveform, self.recordings), round(60 * self.size.minutes * RATE))
        run = partial(self._run, job="mfcc", one_core=True, waveforms=waveforms, rate=RATE)
        ours = run(Run(OURS, agrees=True))
        yield ours
        expected = np.concatenate(ours.measured.result)
        # Like Kaldi, we remove each frame's offset and pre-emphasise within it. librosa is faster
        # without that, and gets the benefit: the first line shows that nothing else differs.
        for peer, tolerance, options in [
            (Run(LIBROSA, "our analysis"), 1e-3, {"by_frame": True}),
            (Run(LIBROSA, "offsets kept, signal pre-emphasised whole"), 0.3, {"by_frame": False}),
            (Run(KALDI, "its own filter bank", aside=True), np.inf, {}),
            (Run(SIDEKIT, "its own filter bank", aside=True), np.inf, {}),
        ]:
            if run(peer, **options).measured:
                errors = (np.concatenate(peer.measured.result) - expected) / expected.std(axis=0)
                judge(peer, np.sqrt(np.mean(errors**2)), tolerance, "RMS difference in deviations")
            yield peer

    @cached_property
    def _for_ivectors(self) -> tuple[list[NDArray], UBM]:
        frames = take(stream_frames(self.recordings), self.size.utterances * UTTERANCE_FRAMES)
        utterances = np.split(np.concatenate(frames), self.size.utterances)
        return utterances, UBM(self.size.ivector_components).fit(utterances)

    def train_ivectors(self) -> Iterator[Run]:
        """All align the frames, and make as many passes from the same loadings."""
        utterances, ubm = self._for_ivectors
        model, rank = model_of(ubm), self.size.rank
        start = initialise(ubm._mixture(), rank, np.random.RandomState(0)).loadings
        shared = {"model": model, "start": start * np.sqrt(model.variances)[:, :, None]}
        run = partial(self._run, job="train_ivectors", utterances=utterances, n_iter=IVECTOR_PASSES)
        ours = run(Run(OURS, agrees=True), ubm=ubm, rank=rank)
        gain = ivector_gain(model, *ours.measured.result, utterances[::10])
        yield ours
        for peer in _ivector_peers():
            if run(peer, **shared).measured:
                theirs = ivector_gain(model, *peer.measured.result, utterances[::10])
                judge(peer, abs(theirs / gain - 1), 0.1, "relative difference in the objective")
            yield peer

    def extract_ivectors(self) -> Iterator[Run]:
        utterances, ubm = self._for_ivectors
        extractor = IVectorExtractor(ubm, self.size.rank, n_iter=IVECTOR_PASSES).fit(utterances)
        loadings = extractor.loadings_ * np.sqrt(ubm.covariances_)[:, :, None]
        run = partial(self._run, job="extract_ivectors", utterances=utterances)
        ours = run(Run(OURS, agrees=True), extractor=extractor)
        yield ours
        for peer, tolerance in zip(_ivector_peers(), (0.1, 1e-3), strict=True):
            if run(peer, model=model_of(ubm), loadings=loadings).measured:
                errors = peer.measured.result - ours.measured.result
                judge(peer, np.sqrt(np.mean(errors**2)), tolerance, "RMS difference from ours")
            yield peer

    def plda(self) -> Iterator[Run]:
        """Trials are drawn at random, a twenty-fifth as many as the cells of their matrix."""
        rng, n_each = np.random.default_rng(0), round((25 * self.size.trials) ** 0.5)
        speakers = np.arange(2 * n_each) % n_each
        points = rng.normal(size=(n_each, self.size.rank))[speakers]
        vectors = np.float32(points + rng.normal(size=points.shape))
        scorer = PLDAScorer(shrinkage=0.1, length_norm=False).fit(vectors, speakers)
        data = {"pretrained": (scorer.mean_, scorer.components_, scorer.between_variances_)}
        data["enrolment"], data["tests"] = np.split(vectors, 2)
        data["columns"], data["rows"] = rng.integers(n_each, size=(2, self.size.trials))
        ours, peer = (
            self._run(run, "plda", **data) for run in (Run(OURS, agrees=True), Run(KALDI))
        )
        if peer.measured:
            error = largest(peer.measured.result - ours.measured.result)
            judge(peer, error, 1e-3, "largest difference from our scores")
        yield from (ours, peer)

    def verify(self) -> Iterator[Run]:
        enrolment, tests = self._trials
        rows = np.linspace(0, len(tests.paths) - 1, self.size.test_files, dtype=int)
        tests = Files(*([column[row] for row in rows] for column in tests))
        data = {"enrolment": enrolment.paths, "speakers": enrolment.speakers, "paths": tests.paths}
        for run, options in self._verifiers():
            if self._run(run, "verify", **data, **options).measured:
                judge(run, _eer(run.measured.result, enrolment, tests), _WORST_EER, "EER")
            yield run

    def clip(self) -> Iterator[Run]:
        enrolment, tests = self._trials
        own, others = (
            [path for path, speaker in zip(*files, strict=True) if speaker == enrolment.speakers[0]]
            for files in (enrolment, tests)
        )
        samples = np.concatenate(take(map(_waveform, others), CLIP_SECONDS * RATE))
        for run, options in self._verifiers():
            if self._run(
                run, "clip", enrolment=own, samples=samples, rate=RATE, **options
            ).measured:
                judge(run, int(not run.measured.result), 0, "rejections of the true speaker")
            yield run

    def enrol(self, n_clips: int) -> Iterator[Run]:
        paths, speakers = self._trials[0]
        own = [path for path, name in zip(paths, speakers, strict=True) if name == speakers[0]]
        clips = np.split(np.concatenate(take(map(_waveform, own), 15 * RATE)), n_clips)
        (ours, _), (peer, network) = self._verifiers()
        for run, options in [
            (ours, {}),
            (replace(peer, settings="a clip at a time"), network | {"in_streams": False}),
            (replace(peer, settings="a stream a core"), network | {"in_streams": True}),
        ]:
            if self._run(run, "enrol", clips=clips, rate=RATE, **options).measured:
                judge(run, abs(run.measured.result - 1), 0, "models too many or too few")
            yield run

    def _verifiers(self) -> list[tuple[Run, dict[str, str]]]:
        peer = Run(SHERPA, Path(self.network).name)
        return [(Run(OURS, "load_pretrained()"), {}), (peer, {"network": self.network})]

    def embed(self) -> Iterator[Run]:
        """Our time counts only at an EER that is no worse than the peer's."""
        enrolment, tests = self._trials

        def eer_of(run: Run) -> float:
            known, new = np.split(run.measured.result, [len(enrolment.paths)])
            scores = cosine_scores(new, speaker_directions(known, enrolment.speakers))
            return _eer(scores, enrolment, tests)

        data = {"network": self.network, "paths": enrolment.paths + tests.paths}
        ours, peer = (self._run(Run(name), "embed", **data) for name in (OURS, SHERPA))
        if peer.measured:
            judge(peer, eer_of(peer), _WORST_EER, "EER")
        judge(ours, eer_of(ours), eer_of(peer) if peer.agrees else _WORST_EER, "EER")
        yield from (ours, peer)


def _ivector_peers() -> list[Run]:
    return [Run(KALDI, "posteriors pruned as in its recipes"), Run(SIDEKIT, "float32")]


def _eer(scores: NDArray, enrolment: Files, tests: Files) -> float:
    is_target = np.array(tests.speakers)[:, None] == np.unique(enrolment.speakers)
    return equal_error_rate(is_target, scores)


def _waveform(recording: Any) -> NDArray:
    samples, rate = read_audio(recording)
    if rate != RATE:
        raise ValueError(f"{recording} is sampled at {rate} Hz, and this job needs {RATE} Hz.")
    return samples
