"""Format 2 left its filters, its two small networks and its scoring constants to the package.

Those are the packaged ones still. Whoever changes one must keep its old value here, and the files
in ``tests/data/format-2`` fail until they do.
"""

from typing import Any

from skspk.decisions.calibration import Calibration
from skspk.decisions.quality import QualityMeter
from skspk.decisions.side_information import SideInformation
from skspk.features.analysis import packaged_analyser
from skspk.gmm.residuals import ResidualConstants
from skspk.scoring.systems import audio_front_end

#: The entries of speakers' models that have another name now.
RENAMED_ENTRIES = {"heard": "quality"}


def complete(estimator: Any, fitted: dict[str, Any]) -> None:
    """Give a fitted estimator what its file lacks. ``fitted`` is all that the file holds of it."""
    match type(estimator).__name__:
        case "CepstralFeatures" | "ProsodicFeatures" if "sample_rate_" in fitted:
            estimator._prepare(fitted["sample_rate_"], fitted.get("is_wideband_", False))
        case "ResidualGMM" if "ubm_" in fitted:
            estimator.constants_ = ResidualConstants()
        case "Verifier" if "trained_" in fitted:
            _complete_verifier(estimator, fitted)


def _complete_verifier(verifier: Any, fitted: dict[str, Any]) -> None:
    if side_information := fitted.get("conditions_"):
        side_information["anchor"] = side_information.pop("pivot")
        side_information = SideInformation(**side_information)
    verifier.calibration_ = Calibration(
        side_information, fitted["calibrator_"], fitted["impostor_llrs_"]
    )
    takes_audio = audio_front_end(verifier) is not None
    verifier.quality_meter_ = QualityMeter(packaged_analyser()) if takes_audio else None
    verifier.is_pretrained_ = fitted.get("is_pretrained_", False)
