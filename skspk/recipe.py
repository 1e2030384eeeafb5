"""The best system found, assembled from parts that each stand alone."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline, make_pipeline

from skspk.features import CMSTransformer, NeuralEmbedder, ProsodicFeatures
from skspk.features.channels import RandomChannel
from skspk.features.neural.sources import KNOWN_NETWORKS
from skspk.models import UBM, ChannelWhitener, CosineScorer, ResidualGMM
from skspk.scoring import Augmenter, BackgroundSampler, ScoreFusion
from skspk.scoring.systems import audio_front_end

# Impostors spread 75 times as widely under the GMMs as in cosines, so the GMMs have a fusion
# weight of 1/8 in effect. With more, they bring their errors in poor channels along.
_NETWORK_AND_GMM_WEIGHTS = (500, 1)
# These change nothing that is learnt, or list parts that are compared by themselves.
_NEUTRAL_PARAMETERS = ("__memory", "__channel", "__verbose", "__steps", "__estimators")


def gmm_system(n_components: int = 256, sample_rate: int | None = None, memory: Any = None) -> Any:
    """Four residual GMMs that see the speech differently, trained in simulated channels too."""

    def system(n_coefficients: int, n_centred: int | None = None, **analysis: Any) -> Pipeline:
        pitch_and_voicing = [2 * n_coefficients + 2, 2 * n_coefficients + 3]
        later_cepstra = range(n_centred or n_coefficients, n_coefficients)
        return make_pipeline(
            ProsodicFeatures(
                n_coefficients=n_coefficients,
                sample_rate=sample_rate,
                narrowband="upsample",
                restore=True,
                memory=memory,
                **analysis,
            ),
            CMSTransformer(with_std=True, skip=[*later_cepstra, *pitch_and_voicing]),
            # More passes over all the frames gain no accuracy here.
            ResidualGMM(UBM(n_components, max_iter=1, memory=memory)),
        )

    systems = [
        ("mel", system(19)),
        # A channel is smooth in frequency, so the means of the later cepstra are mostly the voice.
        ("timbre", system(19, n_centred=4)),
        # With little range, noise and a codec's holes look much like the gaps in clean speech.
        ("linear", system(22, scale="linear", dynamic_range=30)),
        # The band that calls and low-rate codecs keep.
        ("narrow", system(22, n_centred=4, fmax=3700, n_filters=30, dynamic_range=30)),
    ]
    return Augmenter(ScoreFusion(systems), simulator=RandomChannel())


def is_default_system(system: Any) -> bool:
    """Whether a system is `gmm_system`, with or without a network, however it reads and caches."""
    default, first = gmm_system(), audio_front_end(system)
    if isinstance(first, NeuralEmbedder):
        default = _fuse(default, first)
    ours, theirs = default.get_params(), system.get_params()

    def agree(name: str) -> bool:
        if isinstance(ours[name], BaseEstimator):
            return type(ours[name]) is type(theirs[name])
        is_neutral = f"__{name}".endswith(_NEUTRAL_PARAMETERS)
        return is_neutral or np.array_equal(ours[name], theirs[name])

    return ours.keys() == theirs.keys() and all(map(agree, ours))


def as_embedder(network: Any) -> NeuralEmbedder:
    """A network's name, file or content, as an estimator; or that estimator."""
    return network if isinstance(network, NeuralEmbedder) else NeuralEmbedder(network)


def with_network(gmms: Any, network: Any, sample_rate: int | None, memory: Any) -> ScoreFusion:
    """Fuse a system with the whitened cosine of a network's embeddings."""
    embedder = as_embedder(network)
    if not (isinstance(embedder.model, str) and embedder.model in KNOWN_NETWORKS):
        embedder = embedder.self_contained()  # The file may be gone by the time of saving.
    given = {"sample_rate": sample_rate, "memory": memory}
    return _fuse(gmms, clone(embedder).set_params(**{k: v for k, v in given.items() if v}))


def _fuse(gmms: Any, embedder: NeuralEmbedder) -> ScoreFusion:
    pipeline = make_pipeline(embedder, ChannelWhitener(), CosineScorer(with_mean=False))
    cosines = BackgroundSampler(
        Augmenter(pipeline, background_seconds=0, simulator=RandomChannel())
    )
    # The network comes first, so that a failed download does not wait for the GMMs' training.
    return ScoreFusion([("network", cosines), ("gmms", gmms)], _NETWORK_AND_GMM_WEIGHTS)
