"""The best system found, assembled from parts that each stand alone."""

from typing import Any

from sklearn.pipeline import make_pipeline

from skspk.features import CepstralFeatures, CMSTransformer
from skspk.models import UBM, MAPAdaptedGMM, SubspaceCompensator
from skspk.scoring import Augmenter, ScoreFusion, ScoreNormalizer, Verifier


def make_verifier(
    n_components: int = 512, *, sample_rate: int | None = None, memory: Any = None, **options: Any
) -> Verifier:
    """Make the most accurate system that skspk has, from audio to calibrated scores.

    It fuses four GMM-UBM systems that see the speech differently. Each removes the variation that
    all utterances share, adapts means and variances, and is S-normalised. ``fit(X, y)`` is enough:
    a background is made up if there is too little, and so are sessions to calibrate on.

    Parameters
    ----------
    n_components : int, default=512
        The size of the UBMs that speakers are adapted from.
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
    >>> verifier = skspk.make_verifier(32).fit(voices.data[~test], voices.target[~test])
    >>> verifier.score_matrix(voices.data[test]).shape
    (16, 4)
    """

    def system(skip: list[int] | None = None, **analysis: Any) -> ScoreNormalizer:
        # A looser tolerance than the default costs no accuracy here.
        small, large = (
            UBM(n, tol=0.1, memory=memory) for n in (-(-n_components // 2), n_components)
        )
        pipeline = make_pipeline(
            CepstralFeatures(sample_rate=sample_rate, memory=memory, **analysis),
            CMSTransformer(with_std=True, skip=skip),
            SubspaceCompensator(small),
            MAPAdaptedGMM(large, adapt="mv"),
        )
        return ScoreNormalizer(pipeline, "s", cohort_size=200)

    systems = [
        ("mel", system()),
        # A channel is smooth in frequency, so the means of the later cepstra are mostly the voice.
        ("timbre", system(skip=list(range(4, 19)))),
        ("linear", system(scale="linear", n_coefficients=22)),
        # Enough cepstra to resolve the harmonics of the pitch.
        ("fine", system(n_coefficients=28, n_filters=40)),
    ]
    return Verifier(Augmenter(ScoreFusion(systems)), **options)
