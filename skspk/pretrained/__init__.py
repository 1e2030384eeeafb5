"""The default verifier: unfitted, and already trained."""

import os
from typing import Any

from skspk.pretrained.verifier import Verifier
from skspk.recipe import gmm_system, with_network

__all__ = ["Verifier", "load_pretrained", "make_verifier"]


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
    system = gmm_system(n_components, sample_rate, memory)
    if network is not None:
        return Verifier(with_network(system, network, sample_rate, memory), **options)
    return Verifier(system, **{"pretrained": True} | options)


def load_pretrained() -> Verifier:
    """Load the verifier of :func:`make_verifier`, trained and calibrated, with nobody enrolled.

    It comes with the package. It was trained on English speech by 347 adults and children, from
    LibriSpeech (Panayotov et al., 2015) and speechocean762 (Zhang et al., 2021), both CC BY 4.0.

    Returns
    -------
    verifier : Verifier
        A new one at each call. It decides by the default costs, until ``set_params`` changes them
        or sets a ``false_accept_rate``.

    Examples
    --------
    >>> import skspk
    >>> recordings = skspk.datasets.make_voices(1, n_background=0).data
    >>> verifier = skspk.enroll(skspk.load_pretrained(), recordings[:3], "ann")
    >>> verifier.verify(recordings[:1], "ann").tolist()
    [True]
    """
    return make_verifier()._take_pretrained()
