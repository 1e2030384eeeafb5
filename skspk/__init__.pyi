from . import datasets, io, metrics, model_selection, scoring
from ._base.models import Models
from ._base.protocol import SpeakerClassifier
from ._runtime.progress import show_progress
from .features import (
    AudioFrontEnd,
    CepstralFeatures,
    CMSTransformer,
    FeatureWarper,
    NeuralEmbedder,
    ProsodicFeatures,
    RastaFilter,
)
from .models import (
    NAP,
    UBM,
    WCCN,
    CosineScorer,
    GMMMeanSupervector,
    GMMWeightSupervector,
    IVectorExtractor,
    MAPAdaptedGMM,
    MMIEWeightGMM,
    ResidualGMM,
    SpeakerLDA,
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
    "WCCN",
    "AudioFrontEnd",
    "Augmenter",
    "CMSTransformer",
    "CepstralFeatures",
    "CosineScorer",
    "FeatureWarper",
    "GMMMeanSupervector",
    "GMMWeightSupervector",
    "IVectorExtractor",
    "MAPAdaptedGMM",
    "MMIEWeightGMM",
    "Models",
    "NeuralEmbedder",
    "ProsodicFeatures",
    "RastaFilter",
    "ResidualGMM",
    "ScoreCalibrator",
    "ScoreFusion",
    "ScoreNormalizer",
    "SpeakerClassifier",
    "SpeakerLDA",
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
