"""Who speaks when in a recording, and which recordings have one speaker."""

from skspk.conversations.diarizer import Diarizer
from skspk.conversations.recordings import SpeakerClustering

__all__ = ["Diarizer", "SpeakerClustering"]
