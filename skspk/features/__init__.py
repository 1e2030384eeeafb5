"""From audio to frames, and the normalisers of frames."""

from skspk.features.cepstral import CepstralFeatures
from skspk.features.front_end import AudioFrontEnd
from skspk.features.neural.embedder import NeuralEmbedder
from skspk.features.normalizers import CMSTransformer, FeatureWarper, RastaFilter
from skspk.features.prosody import ProsodicFeatures

__all__ = [
    "AudioFrontEnd",
    "CMSTransformer",
    "CepstralFeatures",
    "FeatureWarper",
    "NeuralEmbedder",
    "ProsodicFeatures",
    "RastaFilter",
]
