"""Running sherpa-onnx on the same two networks."""

import hashlib
import pickle
import subprocess
import tempfile
from pathlib import Path

import onnx

from benchmarks.conversations.material import DATA, Conversation
from benchmarks.peers.toolkits import SHERPA, Toolkits
from skspk.features.neural.sources import KNOWN_SEGMENTATIONS, read_network

NETWORK = DATA / "networks" / "campplus.onnx"
# What it needs to be told of the hub's file.
METADATA = {
    "model_type": "pyannote-segmentation-3.0",
    "sample_rate": "16000",
    "window_size": "160000",
    "receptive_field_size": "991",
    "receptive_field_shift": "270",
    "num_speakers": "3",
    "powerset_max_classes": "2",
    "num_classes": "7",
    "version": "1",
}


def run_sherpa(
    conversations: list[Conversation], threshold: float, environments: Path
) -> tuple[list, float]:
    """Its turns and its processor's seconds. They take long, and are kept with its environment."""
    recordings = [conversation.samples for conversation in conversations]
    key = hashlib.sha256(b"".join(samples.tobytes() for samples in recordings)).hexdigest()[:16]
    python = Toolkits(environments, [0])._python(SHERPA)
    if not (answer := environments / f"turns-{key}-{threshold}.pickle").exists():
        model = onnx.load_from_string(read_network("pyannote", KNOWN_SEGMENTATIONS))
        onnx.helper.set_model_props(model, METADATA)
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(model, segmentation := f"{folder}/segmentation.onnx")
            request = Path(folder, "request")
            request.write_bytes(pickle.dumps((segmentation, str(NETWORK), threshold, recordings)))
            script = Path(__file__).with_name("with_sherpa.py")
            subprocess.run([python, "-P", script, request, answer], check=True)
    return pickle.loads(answer.read_bytes())
