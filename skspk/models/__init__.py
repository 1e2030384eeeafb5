"""The UBM, the classifiers and the supervectors: thin estimators over `skspk.gmm`."""

from skspk.models.compensation import SubspaceCompensator
from skspk.models.ivectors import IVectorExtractor
from skspk.models.map import MAPAdaptedGMM
from skspk.models.nap import NAP
from skspk.models.plda import PLDAScorer
from skspk.models.projections import WCCN, SpeakerLDA
from skspk.models.residuals import ResidualGMM
from skspk.models.supervectors import GMMMeanSupervector, GMMWeightSupervector
from skspk.models.ubm import UBM
from skspk.models.vectors import CosineScorer, SpeakerSVM
from skspk.models.weights import MMIEWeightGMM
from skspk.models.whitening import ChannelWhitener

__all__ = [
    "NAP",
    "UBM",
    "WCCN",
    "ChannelWhitener",
    "CosineScorer",
    "GMMMeanSupervector",
    "GMMWeightSupervector",
    "IVectorExtractor",
    "MAPAdaptedGMM",
    "MMIEWeightGMM",
    "PLDAScorer",
    "ResidualGMM",
    "SpeakerLDA",
    "SpeakerSVM",
    "SubspaceCompensator",
]
