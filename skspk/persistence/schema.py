"""What is saved of each class, beside its parameters. A file can name no other class of ours.

Whatever follows from these attributes is derived again after loading.
"""

_INPUT = ("n_features_in_", "feature_names_in_")
_PROJECTION = ("mean_", "components_", "shrinkage_")
_WORLD = ("world_", "world_utterances_")
_WRAPPER = ("trained_", "models_")

SCHEMA: dict[str, tuple[str, ...]] = {
    "CepstralFeatures": ("sample_rate_", "is_wideband_"),
    "ProsodicFeatures": ("sample_rate_", "is_wideband_"),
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
    "ResidualGMM": (*_INPUT, "ubm_", "loadings_", "shares_", "gains_", "models_"),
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
    "ScoreFusion": (*_WRAPPER, "weights_", "intercept_"),
    "BackgroundSampler": (*_WRAPPER, "background_sources_"),
    "Augmenter": (*_WRAPPER, "background_sources_"),
    "Verifier": (*_WRAPPER, "conditions_", "calibrator_", "impostor_llrs_", "is_pretrained_"),
}
