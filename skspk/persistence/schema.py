"""What is saved of each class, beside its parameters. A file can name no other class of ours.

Whatever follows from these attributes is derived again after loading.
"""

from skspk.decisions.calibration import Calibration
from skspk.decisions.quality import QualityMeter
from skspk.decisions.repeats import RepeatFinder
from skspk.decisions.side_information import SideInformation
from skspk.decisions.tones import ToneFilter
from skspk.decisions.wording import WordingMatcher
from skspk.features.analysis import Analyser
from skspk.features.filters import Bank, Filters, Framing
from skspk.features.restoration import Restorer
from skspk.features.speech import SpeechDetector
from skspk.features.speech_network import SpeechNetwork
from skspk.gmm.residuals import ResidualConstants

#: Frozen dataclasses, which are saved with every field. None takes its default on loading.
RECORDS: dict[str, type] = {
    record.__name__: record
    for record in (
        *(Framing, Bank, Filters, SpeechNetwork, SpeechDetector, Restorer, Analyser),
        *(ResidualConstants, ToneFilter, RepeatFinder, WordingMatcher),
        *(QualityMeter, SideInformation, Calibration),
    )
}
#: What a fitted estimator may lack. No score depends on these, and a UBM made by hand has none.
OPTIONAL = {
    *("n_features_in_", "feature_names_in_", "front_end_", "settings_"),
    *("log_likelihood_history_", "n_iter_", "converged_", "n_frames_"),
}

_INPUT = ("n_features_in_", "feature_names_in_")
_CEPSTRA = ("sample_rate_", "is_wideband_", "filters_", "analyser_")
_PROJECTION = ("mean_", "components_", "shrinkage_")
_WORLD = ("world_", "world_utterances_")
_WRAPPER = ("trained_", "models_")

SCHEMA: dict[str, tuple[str, ...]] = {
    "CepstralFeatures": _CEPSTRA,
    "ProsodicFeatures": _CEPSTRA,
    "NeuralEmbedder": ("network_",),
    **dict.fromkeys(("RandomChannel", "RoomChannel", "TelephoneChannel"), ()),
    "CMSTransformer": _INPUT,
    "RastaFilter": _INPUT,
    "FeatureWarper": _INPUT,
    "SubspaceCompensator": (*_INPUT, "ubm_", "loadings_"),
    "UBM": (
        *_INPUT,
        *("weights_", "means_", "covariances_", "front_end_", "settings_"),
        *("log_likelihood_history_", "n_iter_", "converged_", "n_frames_"),
    ),
    "MAPAdaptedGMM": (*_INPUT, "ubm_", "models_"),
    "ResidualGMM": (*_INPUT, "ubm_", "loadings_", "shares_", "gains_", "constants_", "models_"),
    "MMIEWeightGMM": (*_INPUT, "ubm_", *_WORLD, "models_"),
    "GMMWeightSupervector": (*_INPUT, "ubm_", *_WORLD),
    "GMMMeanSupervector": (*_INPUT, "ubm_"),
    "IVectorExtractor": (*_INPUT, "ubm_", "loadings_", "log_likelihood_history_"),
    "ChannelWhitener": (*_INPUT, "components_", "gains_"),
    "NAP": (*_INPUT, "components_"),
    "SpeakerLDA": (*_INPUT, *_PROJECTION),
    "WCCN": (*_INPUT, *_PROJECTION),
    "SpeakerSVM": (*_INPUT, "background_", "models_"),
    "CosineScorer": (*_INPUT, "mean_", "models_"),
    "PLDAScorer": (*_INPUT, *_PROJECTION, "between_variances_", "models_"),
    "ScoreCalibrator": (*_INPUT, "classes_", "coef_", "intercept_"),
    "ScoreNormalizer": (
        *_WRAPPER,
        *("impostors_", "impostor_rows_", "n_highest_", "folds_"),
        *("cohort_models_", "cohort_owners_", "cohort_rows_"),
    ),
    "Diarizer": ("verifier_", "segmentation_"),
    "SpeakerClustering": ("labels_", "n_speakers_"),
    "ScoreFusion": (*_WRAPPER, "weights_", "intercept_"),
    "BackgroundSampler": (*_WRAPPER, "background_sources_"),
    "Augmenter": (*_WRAPPER, "background_sources_"),
    "Verifier": (*_WRAPPER, "quality_meter_", "calibration_", "is_pretrained_"),
}
