"""Format 2 left its filters, its two small networks and its scoring constants to the package.

Those are the packaged ones still. Whoever changes one must keep its old value here, and the files
in ``tests/data/format-2`` fail until they do. A verifier of audio had another calibration, which is
turned into the nearest of the present kind.
"""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from skspk._base.batch import spread
from skspk._base.models import Models
from skspk._base.rows import Probes
from skspk.decisions.calibration import Calibration
from skspk.decisions.enrolment import blank_entries, measure_repetition
from skspk.decisions.quality import NOT_SELF_SCORED, QualityMeter
from skspk.decisions.side_information import SideInformation
from skspk.features.analysis import packaged_analyser
from skspk.gmm.residuals import ResidualConstants
from skspk.scoring.systems import audio_front_end, classifier_of

#: The entries of speakers' models that have another name now.
RENAMED_ENTRIES = {"heard": "quality"}
# The seconds of tests and enrolments at which the two calibrations are made to agree.
_TESTS, _ENROLMENTS = np.meshgrid([1, 2, 4, 8], [4, 8, 16, 32])
_COHORT_SIZE, _COHORT_PRIOR = 20, 2
# The pretrained calibration is known by these.
_PRETRAINED_UNITS = (5.21921, 12.40897)
# The upper quartile of a Gaussian, as a share of the way to its last 1%.
_QUARTILE = 0.29


def complete(estimator: Any, fitted: dict[str, Any]) -> None:
    """Give a fitted estimator what its file lacks. ``fitted`` is all that the file holds of it."""
    match type(estimator).__name__:
        case "CepstralFeatures" | "ProsodicFeatures" if "sample_rate_" in fitted:
            estimator._prepare(fitted["sample_rate_"], fitted.get("is_wideband_", False))
        case "ResidualGMM" if "ubm_" in fitted:
            estimator.constants_ = ResidualConstants(most_power=None)
        case "Verifier" if "trained_" in fitted:
            _complete_verifier(estimator, fitted)


def _complete_verifier(verifier: Any, fitted: dict[str, Any]) -> None:
    takes_audio = audio_front_end(verifier) is not None
    verifier.quality_meter_ = meter = QualityMeter(packaged_analyser()) if takes_audio else None
    verifier.is_pretrained_ = fitted.get("is_pretrained_", False)
    calibrator, side_information = copy.copy(fitted["calibrator_"]), None
    if meter is not None and (conditions := fitted.get("conditions_")):
        side_information, scale = _side_information(conditions)
        calibrator.coef_ = scale * calibrator.coef_
        system, old = verifier.trained_[0], verifier.models_
        verifier.models_ = Models(
            (label, blank_entries(meter) | old[label] | {"quality": quality, "repetition": own})
            for label, own in zip(old, measure_repetition(system, old.part("model")), strict=True)
            for quality in [np.append(old[label]["quality"], NOT_SELF_SCORED)]
        )
        side_information = _allow_for_speakers(side_information, system, verifier.models_)
    verifier.calibration_ = Calibration(side_information, calibrator, fitted["impostor_llrs_"])


def _side_information(old: dict[str, Any]) -> tuple[SideInformation, float]:
    """One with about the same 1% point, and the factor that gives its scores the old scale."""
    (offset, unit), anchor = old["units"], max(old["pivot"][0], 1)
    centres, log_spreads, (widening,), lifts = np.split(old["moments"], [4, 8, 9])
    seconds = np.column_stack([_TESTS.ravel(), _ENROLMENTS.ravel()])
    durations = np.insert((1 + np.minimum(seconds, old["longest"])) ** -0.5, 0, 1, axis=1)
    deviations = unit * np.exp(durations @ log_spreads[:3])
    brevity = np.maximum(seconds.prod(axis=1) ** -0.5 - 1 / SideInformation.long_seconds, 0)
    means, spreads = np.linalg.lstsq(
        np.column_stack([np.ones(len(brevity)), brevity]),
        np.column_stack([offset + unit * durations @ centres[:3], anchor * deviations]),
    )[0].T
    spreads = np.maximum(spreads, 0)
    # A loss counted from 0.15 of its spread on, and levelled off at about 1.2.
    losses = lifts * (unit + anchor * deviations.mean() * widening) * 0.7 / old["spread"]
    new = SideInformation(
        good_channel=old["usual"] - 0.15 * old["spread"],
        worst_loss=1.2 * old["spread"],
        usual=np.zeros(2),
        ordinary=np.zeros(2),
        mean_weights=np.r_[means, losses, 0],
        spread_weights=spreads,
        self_weights=(0.0, 0.0),  # The file does not say what is ordinary.
    )
    if not np.allclose(old["units"], _PRETRAINED_UNITS):
        # The trials of any other may have been as repetitive as its speakers are.
        new = replace(new, repetition_ramp=(*new.repetition_ramp[:2], 0.0))
    separations = np.maximum(durations @ old["targets"], 0.5)
    scales = separations / deviations * (spreads[0] + spreads[1] * brevity) ** 2 / spreads[0]
    return new.within(np.median(separations * deviations)), np.median(scales)


def _allow_for_speakers(side: SideInformation, system: Any, models: Models) -> SideInformation:
    """Format 2 consulted the other speakers. Raise the mean once by as much as they are alike."""
    models = models.take(spread(np.arange(len(models)), _COHORT_SIZE))
    if len(models) < 3 or (probes := _as_probes(models.part("model"))) is None:
        return side
    scores = classifier_of(system).score_models(probes, models.part("model"))
    quality, n_others = models.stacked("quality"), len(models) - 1
    margins = side.normalize(scores, quality[:, None], quality, models.stacked("repetition"), 0)
    excess = np.quantile(margins[~np.eye(len(models), dtype=bool)], 0.75) + 1 - _QUARTILE
    lift = max(excess, 0) * side.spread_weights[0] * n_others / (n_others + _COHORT_PRIOR)
    return replace(side, mean_weights=side.mean_weights + np.r_[lift, 0, 0, 0, 0])


def _as_probes(models: Models) -> Any:
    """Models as tests, if they are residuals, or a fusion of those."""
    names = list(next(iter(models.values())))
    if names == ["residual"]:
        return models.stacked("residual")
    parts = [_as_probes(models.part(name)) if name.isdigit() else None for name in names]
    return None if any(part is None for part in parts) else Probes(parts)
