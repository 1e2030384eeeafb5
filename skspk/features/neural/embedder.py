"""The estimator that turns recordings into embeddings."""

import copy
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skspk._base.cluster import is_dask, map_partitions
from skspk._base.validation import check_choice, check_number
from skspk.features.front_end import AudioFrontEnd
from skspk.features.memory import map_remembering
from skspk.features.neural.filter_bank import FRAMEWORKS, RATES, FilterBank, trained_filter_bank
from skspk.features.neural.pieces import embed_audio, without_padding
from skspk.features.neural.sources import name_network, read_network
from skspk.gmm.mixture import Array

if TYPE_CHECKING:
    from skspk.features.neural.network import Network


class NeuralEmbedder(AudioFrontEnd):
    """Turn each recording into a speaker embedding, with an ONNX network.

    ``X`` is what :class:`CepstralFeatures` takes, and the result is a float32 array of shape
    ``(n_utterances, n_features)``. The network is one of 3D-Speaker's or WeSpeaker's, and gets the
    filter bank that it was trained on. It needs the ``neural`` extra.

    Parameters
    ----------
    model : str, path-like, bytes or uint8 array
        ``"campplus"`` or ``"wespeaker-resnet34"``, which ``fit`` downloads once; or an ONNX file,
        or its content.
    vad : bool, default=True
        Leave out pauses, which saves their time.
    framework : {"3d-speaker", "wespeaker"}, default=None
        What trained the network, for a file that does not say.
    network_rate : int, default=None
        The sample rate that it was trained at, for a file that does not say; by default 16 kHz.
        All audio is resampled to it.
    sample_rate : int, default=None
        The rate of bare waveforms.
    channel : int or "mix", default=None
        As for :func:`skspk.io.read_audio`. A ``Recording`` can choose its own.
    memory : str, path or joblib.Memory, default=None
        Where to cache each file's embedding, under its content, the network's and these settings.

    Attributes
    ----------
    network_ : ndarray of uint8
        The content of the ONNX file. A saved system holds it in place of ``model``.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skspk import CosineScorer, NeuralEmbedder
    >>> system = make_pipeline(NeuralEmbedder("campplus"), CosineScorer())
    >>> system.fit(["ann.wav", "bob.wav"], ["ann", "bob"]).predict(["new.wav"])  # doctest: +SKIP
    array(['ann'], dtype='<U3')
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | bytes | NDArray[np.uint8],
        *,
        vad: bool = True,
        framework: str | None = None,
        network_rate: int | None = None,
        sample_rate: int | None = None,
        channel: int | str | None = None,
        memory: Any = None,
    ) -> None:
        self.model = model
        self.vad = vad
        self.framework = framework
        self.network_rate = network_rate
        self.sample_rate = sample_rate
        self.channel = channel
        self.memory = memory

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Read the network and try it out. Nothing is learnt from ``X``."""
        network = self._open(self.model)
        self._filter_bank(network, is_fitted=False)
        self.network_ = network.content
        self._opened = network.content, network
        return self

    def transform(self, X: Any) -> Any:
        """Return a row for each recording; for a Dask bag, a lazy bag of vectors."""
        check_is_fitted(self, "network_")
        if is_dask(X):
            return map_partitions(self._embed_all, X)
        return np.array(self._embed_all(X))

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Name the features ``embedding0``, ``embedding1``, ...."""
        return np.array([f"embedding{i}" for i in range(self._network().n_features)], dtype=object)

    def self_contained(self) -> Self:
        """Return a copy whose ``model`` is the network's content, and so needs no file."""
        other = copy.copy(self)
        other.model = self.network_ if hasattr(self, "network_") else self._open(self.model).content
        return other

    def _embed_all(self, X: Any) -> list[Array]:
        network = self._network()
        bank = self._filter_bank(network)
        settings = type(self).__name__, network.digest, bank, self.vad

        def embed(recording: Any) -> Array:
            audio = self.read(recording)
            audio = without_padding(audio) if self.vad else audio
            return embed_audio(audio, network, bank, self.vad)

        return map_remembering(embed, X, self.memory, (*settings, self.channel))

    def _open(self, model: Any) -> "Network":
        try:
            from skspk.features.neural.network import open_network
        except ImportError as error:
            raise ImportError('NeuralEmbedder needs: pip install "skspk[neural]"') from error
        content = read_network(model)
        with self._blaming_network():
            return open_network(content)

    def _network(self) -> "Network":
        """The fitted network. One that comes out of a file or a pickle is checked again."""
        check_is_fitted(self, "network_")
        if getattr(self, "_opened", [None])[0] is not self.network_:
            # As an array, so that a saved file cannot pass off a path or a name as the content.
            self._opened = self.network_, self._open(np.asarray(self.network_))
        return self._opened[1]

    def _filter_bank(self, network: "Network", is_fitted: bool = True) -> FilterBank:
        check_choice(self, "vad", [True, False])
        check_choice(self, "framework", [None, *FRAMEWORKS])
        check_number(self, "network_rate", whole=True, optional=True, **RATES)
        self._check_sample_rate()
        with self._blaming_network():
            return trained_filter_bank(network, self.framework, self.network_rate, is_fitted)

    @contextmanager
    def _blaming_network(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"Cannot use {name_network(self.model)}: {error}") from error

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_opened"}

    def __sklearn_clone__(self) -> Self:
        """Share ``model``, which may be a large array, rather than copy it."""
        settings = self.get_params(deep=False)
        model = settings.pop("model")
        return type(self)(model, **{k: clone(v, safe=False) for k, v in settings.items()})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = True
        return tags
