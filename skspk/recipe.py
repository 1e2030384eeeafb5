"""The best system found, assembled from parts that each stand alone."""

from typing import Any

from sklearn.pipeline import Pipeline, make_pipeline

from skspk.features import CMSTransformer, ProsodicFeatures
from skspk.features.channels import RandomChannel
from skspk.models import UBM, ResidualGMM
from skspk.scoring import Augmenter, ScoreFusion, Verifier


def make_verifier(
    n_components: int = 256, *, sample_rate: int | None = None, memory: Any = None, **options: Any
) -> Verifier:
    """Make the most accurate system that skspk has, from audio to calibrated scores.

    It fuses four :class:`ResidualGMM` systems that see the speech differently, and trains them on
    copies of the background in many simulated channels too. ``fit(X, y)`` is enough: with too
    little background, it enrols in :func:`load_pretrained`'s system.

    Parameters
    ----------
    n_components : int, default=256
        The size of each system's UBM.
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
        ("linear", system(22, scale="linear")),
        # Enough cepstra to resolve the harmonics of the pitch.
        ("fine", system(28, n_filters=40)),
    ]
    fused = Augmenter(ScoreFusion(systems), simulator=RandomChannel())
    return Verifier(fused, **{"pretrained": True} | options)
