from . import datasets, io, metrics, model_selection, scoring
from ._runtime.progress import show_progress
from .features import (
    AudioFrontEnd,
    CepstralFeatures,
    CMSTransformer,
    FeatureWarper,
    NeuralEmbedder,
    RastaFilter,
)
from .models import (
    NAP,
    UBM,
    CosineScorer,
    GMMMeanSupervector,
    GMMWeightSupervector,
    MAPAdaptedGMM,
    MMIEWeightGMM,
    SpeakerSVM,
    SubspaceCompensator,
)
from .persistence import editing, load, save
from .recipe import make_verifier
from .scoring import (
    Augmenter,
    ScoreCalibrator,
    ScoreFusion,
    ScoreNormalizer,
    Verifier,
    enroll,
    score_matrix,
    score_trial_list,
    score_trials,
    unenroll,
)

__version__: str

__all__ = [
    "NAP",
    "UBM",
    "AudioFrontEnd",
    "Augmenter",
    "CMSTransformer",
    "CepstralFeatures",
    "CosineScorer",
    "FeatureWarper",
    "GMMMeanSupervector",
    "GMMWeightSupervector",
    "MAPAdaptedGMM",
    "MMIEWeightGMM",
    "NeuralEmbedder",
    "RastaFilter",
    "ScoreCalibrator",
    "ScoreFusion",
    "ScoreNormalizer",
    "SpeakerSVM",
    "SubspaceCompensator",
    "Verifier",
    "datasets",
    "editing",
    "enroll",
    "io",
    "load",
    "make_verifier",
    "metrics",
    "model_selection",
    "save",
    "score_matrix",
    "score_trial_list",
    "score_trials",
    "scoring",
    "show_progress",
    "unenroll",
]
