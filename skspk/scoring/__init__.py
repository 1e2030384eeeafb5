"""Scores: the matrix, trial lists, normalisation, fusion, augmentation and calibration."""

from skspk.scoring.calibration import ScoreCalibrator
from skspk.scoring.enrolment import enroll, unenroll
from skspk.scoring.matrix import enrolled_speakers, make_trials, score_matrix, score_trials
from skspk.scoring.tables import trial_table
from skspk.scoring.trial_lists import score_trial_list
from skspk.scoring.wrappers.augmentation import Augmenter
from skspk.scoring.wrappers.fusion import ScoreFusion
from skspk.scoring.wrappers.normalization import ScoreNormalizer
from skspk.scoring.wrappers.sampling import BackgroundSampler

__all__ = [
    "Augmenter",
    "BackgroundSampler",
    "ScoreCalibrator",
    "ScoreFusion",
    "ScoreNormalizer",
    "enroll",
    "enrolled_speakers",
    "make_trials",
    "score_matrix",
    "score_trial_list",
    "score_trials",
    "trial_table",
    "unenroll",
]
