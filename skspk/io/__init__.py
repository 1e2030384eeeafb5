"""Read audio, other toolkits' features, trial lists, scores and turns."""

from skspk.io.audio import Recording, audio_rate, read_audio
from skspk.io.htk import read_htk
from skspk.io.kaldi import read_kaldi
from skspk.io.trial_files import read_scores, read_trials, write_scores
from skspk.io.trials import Trials, join_scores
from skspk.io.turns import Turn, read_rttm, write_rttm

__all__ = [
    "Recording",
    "Trials",
    "Turn",
    "audio_rate",
    "join_scores",
    "read_audio",
    "read_htk",
    "read_kaldi",
    "read_rttm",
    "read_scores",
    "read_trials",
    "write_rttm",
    "write_scores",
]
