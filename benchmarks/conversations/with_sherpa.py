"""sherpa-onnx's diarisation on one thread. It runs in the peer's own environment."""

import pickle
import sys
import time
from pathlib import Path

import sherpa_onnx as sherpa


def diarize(segmentation: str, network: str, threshold: float, recordings: list) -> tuple:
    """The turns of each recording, and the processor's seconds."""
    model = sherpa.OfflineSpeakerSegmentationPyannoteModelConfig(segmentation)
    diarizer = sherpa.OfflineSpeakerDiarization(
        sherpa.OfflineSpeakerDiarizationConfig(
            sherpa.OfflineSpeakerSegmentationModelConfig(model, num_threads=1),
            sherpa.SpeakerEmbeddingExtractorConfig(network, num_threads=1),
            sherpa.FastClusteringConfig(num_clusters=-1, threshold=threshold),
        )
    )
    start = time.process_time()
    results = [diarizer.process(samples).sort_by_start_time() for samples in recordings]
    turns = [[(turn.start, turn.end, turn.speaker) for turn in own] for own in results]
    return turns, time.process_time() - start


if __name__ == "__main__":
    request, answer = map(Path, sys.argv[1:])
    answer.write_bytes(pickle.dumps(diarize(*pickle.loads(request.read_bytes()))))
