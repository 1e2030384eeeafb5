"""The best system found, assembled from parts that each stand alone."""

import os
from typing import Any

from sklearn.pipeline import Pipeline, make_pipeline

from skspk.features import CMSTransformer, NeuralEmbedder, ProsodicFeatures
from skspk.features.channels import RandomChannel
from skspk.features.neural.sources import KNOWN_NETWORKS
from skspk.models import UBM, ChannelWhitener, CosineScorer, ResidualGMM
from skspk.scoring import Augmenter, BackgroundSampler, ScoreFusion, Verifier

# Impostors spread 75 times as widely under the GMMs as in cosines, so the GMMs get an eighth of the
# say. With more, they bring their errors in poor channels along.
_NETWORK_AND_GMM_WEIGHTS = (500, 1)


def make_verifier(
    n_components: int = 256,
    *,
    network: str | os.PathLike[str] | None = None,
    sample_rate: int | None = None,
    memory: Any = None,
    **options: Any,
) -> Verifier:
    """Make the most accurate system that skspk has, from audio to calibrated scores.

    It fuses four :class:`ResidualGMM` systems that see the speech differently, and trains them on
    copies of the background in many simulated channels too. ``fit(X, y)`` is enough: with too
    little background, it enrols in :func:`load_pretrained`'s system.

    Parameters
    ----------
    n_components : int, default=256
        The size of each system's UBM.
    network : str or path-like, default=None
        A speaker network to fuse with them, as for :class:`NeuralEmbedder`. A file is read here,
        and a known name is downloaded by ``fit``. No network comes calibrated, so ``fit`` then
        needs other people's speech, such as :func:`~skspk.datasets.fetch_librispeech` gives.
    sample_rate : int, default=None
        As for :class:`CepstralFeatures`.
    memory : str, path or joblib.Memory, default=None
        Where to cache features and UBMs, for a search.
    **options
        For :class:`Verifier`: ``false_accept_rate``, or the costs.

    Returns
    -------
    verifier : Verifier
        Unfitted. Print it to see its parts, and ``get_params()`` for what a search can vary.

    Examples
    --------
    >>> import skspk
    >>> voices = skspk.datasets.make_voices(4, n_background=0)
    >>> test = voices.role == "test"
    >>> verifier = skspk.make_verifier().fit(voices.data[~test], voices.target[~test])
    >>> verifier.score_matrix(voices.data[test]).shape
    (16, 4)
    """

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
    fused = Augmenter(ScoreFusion(systems), simulator=RandomChannel())
    if network is not None:
        # The network comes first, so that a failed download does not wait for the GMMs' training.
        both = [("network", _network_system(network, sample_rate, memory)), ("gmms", fused)]
        return Verifier(ScoreFusion(both, _NETWORK_AND_GMM_WEIGHTS), **options)
    return Verifier(fused, **{"pretrained": True} | options)


def _network_system(network: Any, sample_rate: int | None, memory: Any) -> BackgroundSampler:
    embedder = NeuralEmbedder(network, sample_rate=sample_rate, memory=memory)
    if not (isinstance(network, str) and network in KNOWN_NETWORKS):
        embedder = embedder.self_contained()  # The file may be gone by the time of saving.
    pipeline = make_pipeline(embedder, ChannelWhitener(), CosineScorer(with_mean=False))
    return BackgroundSampler(Augmenter(pipeline, background_seconds=0, simulator=RandomChannel()))
