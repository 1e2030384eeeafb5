"""Error rates and costs of verification trials, their uncertainty, scorers and displays."""

from skspk.detection.error_rates import (
    actual_dcf,
    actual_primary_cost,
    cllr,
    equal_error_rate,
    min_cllr,
    min_dcf,
    min_primary_cost,
)
from skspk.metrics.diarization import der_scorer, diarization_error_rate
from skspk.metrics.displays.calibration import CalibrationDisplay
from skspk.metrics.displays.det import DetDisplay
from skspk.metrics.displays.diarization import DiarizationDisplay
from skspk.metrics.displays.distribution import ScoreDistributionDisplay
from skspk.metrics.displays.search import SearchDisplay
from skspk.metrics.failures import error_rates, worst_trials
from skspk.metrics.scorers import TrialScorer, eer_scorer, make_dcf_scorer, min_dcf_scorer
from skspk.metrics.uncertainty import compare_systems, confidence_interval

__all__ = [
    "CalibrationDisplay",
    "DetDisplay",
    "DiarizationDisplay",
    "ScoreDistributionDisplay",
    "SearchDisplay",
    "TrialScorer",
    "actual_dcf",
    "actual_primary_cost",
    "cllr",
    "compare_systems",
    "confidence_interval",
    "der_scorer",
    "diarization_error_rate",
    "eer_scorer",
    "equal_error_rate",
    "error_rates",
    "make_dcf_scorer",
    "min_cllr",
    "min_dcf",
    "min_dcf_scorer",
    "min_primary_cost",
    "worst_trials",
]
