"""sherpa-onnx: a one-thread stream a core for many files, and every core for one clip."""

from collections.abc import Callable

import numpy as np
import sherpa_onnx
import soundfile
from numpy.typing import NDArray

from benchmarks.peers.formulas import cosine_scores, speaker_directions
from benchmarks.peers.worker import Work, n_cores, on_all_cores


def describe() -> str:
    return f"{sherpa_onnx.__version__}, with its own ONNX Runtime"


def _embedder(network: str, n_threads: int) -> Callable[[NDArray, int], list[float]]:
    settings = sherpa_onnx.SpeakerEmbeddingExtractorConfig(network, num_threads=n_threads)
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(settings)

    def embed_clip(samples: NDArray, rate: int) -> list[float]:
        stream = extractor.create_stream()
        stream.accept_waveform(rate, samples)
        stream.input_finished()
        return extractor.compute(stream)

    return embed_clip


def _file_embedder(network: str) -> Callable[[list[str]], NDArray]:
    embed_clip = _embedder(network, 1)
    return lambda paths: np.array(
        on_all_cores(lambda path: embed_clip(*soundfile.read(path, dtype="float32")), paths)
    )


def embed(network: str, paths: list[str]) -> Work:
    embed_files = _file_embedder(network)
    return lambda: embed_files(paths)


def verify(network: str, enrolment: list[str], speakers: list[str], paths: list[str]) -> Work:
    embed_files = _file_embedder(network)
    directions = speaker_directions(embed_files(enrolment), speakers)
    return lambda: cosine_scores(embed_files(paths), directions)


def clip(network: str, enrolment: list[str], samples: NDArray, rate: int) -> Work:
    embed_clip = _embedder(network, n_cores())
    direction = speaker_directions(_file_embedder(network)(enrolment), [""] * len(enrolment))
    return lambda: cosine_scores(np.array([embed_clip(samples, rate)]), direction)[0, 0] > 0.5


def enrol(network: str, clips: list[NDArray], rate: int, in_streams: bool) -> Work:
    embed_clip = _embedder(network, 1 if in_streams else n_cores())
    each = on_all_cores if in_streams else map

    def work() -> int:
        vectors = np.array(list(each(lambda samples: embed_clip(samples, rate), clips)))
        return len(speaker_directions(vectors, [""] * len(clips)))

    return work
