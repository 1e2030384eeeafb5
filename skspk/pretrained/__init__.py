"""The default verifier: unfitted, and already trained."""

import os
from typing import Any

from sklearn.base import clone

from skspk.features import NeuralEmbedder
from skspk.pretrained.verifier import Verifier
from skspk.recipe import as_embedder, gmm_system, with_network

__all__ = ["Verifier", "load_pretrained", "make_verifier"]


def make_verifier(
    n_components: int = 256,
    *,
    network: str | os.PathLike[str] | NeuralEmbedder | None = None,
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
    network : str, path-like or NeuralEmbedder, default=None
        A speaker network to fuse with them, as for :func:`load_pretrained`. A file is read here,
        and a known name is downloaded by ``fit``.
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
        system = with_network(system, network, sample_rate, memory)
    return Verifier(system, **{"pretrained": True} | options)


def load_pretrained(network: str | os.PathLike[str] | NeuralEmbedder | None = None) -> Verifier:
    """Load the verifier of :func:`make_verifier`, trained and calibrated, with nobody enrolled.

    It comes with the package. It was trained on 2,200 adults and children in 45 languages, from
    LibriSpeech (Panayotov et al., 2015) and speechocean762 (Zhang et al., 2021), both CC BY 4.0,
    and Common Voice (Ardila et al., 2020), CC0.

    Parameters
    ----------
    network : str, path-like or NeuralEmbedder, default=None
        A speaker network to fuse with it, which misses fewer true claims and needs no fit:
        ``"campplus"`` or ``"wespeaker-resnet34"``, which are downloaded once, or an ONNX file. For
        a file without metadata, pass a :class:`NeuralEmbedder` with its ``framework``.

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
    if network is None:
        return make_verifier()._take_pretrained()
    embedder = clone(as_embedder(network)).fit().self_contained()
    return make_verifier(network=embedder)._take_pretrained(embedder)
