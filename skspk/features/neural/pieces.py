"""From a waveform to its embedding: pauses are left out, and long speech is cut into pieces."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from skspk._runtime.threads import spare_threads, thread_map
from skspk.features.activity import find_speech
from skspk.features.neural.filter_bank import FilterBank
from skspk.features.recordings import Mono
from skspk.gmm.mixture import Array

if TYPE_CHECKING:
    from skspk.features.neural.network import Network

_LEAST_SECONDS = 0.1
# A network's memory grows with its input. Below the fewest frames, its strides leave it no spread.
_FEWEST_FRAMES, _MOST_FRAMES = 32, 4000
_MARGIN_FRAMES = 3  # Words start and end softly.


def embed_audio(audio: Mono, network: "Network", bank: FilterBank, vad: bool) -> Array:
    """Return the mean of the embeddings of the pieces, which are equally long."""
    _check_sound(audio)
    bands, powers = bank.apply(audio)
    if not powers.max() > 1e-30:
        raise ValueError(f"it has no speech: all {len(powers)} frames are silent. Remove it.")
    kept = np.arange(len(powers))
    if vad:
        kept = kept[maximum_filter1d(find_speech(powers), 2 * _MARGIN_FRAMES + 1)]
    kept = np.resize(kept, max(len(kept), _FEWEST_FRAMES))
    pieces = np.array_split(kept, -(-len(kept) // _MOST_FRAMES))

    def embed(rows: NDArray, n_threads: int = 1) -> Array:
        piece = np.ascontiguousarray(bands[rows])
        piece -= piece.mean(axis=0, dtype=np.float64)
        return network.embed(piece, n_threads)

    if len(pieces) > 1:
        return np.mean(thread_map(embed, pieces), axis=0)
    with spare_threads() as n_threads:
        return embed(kept, n_threads)


def without_padding(audio: Mono) -> Mono:
    """Cut digital silence from the ends, so that it shifts no frame, if enough is left."""
    samples, rate = audio
    if samples[0] and samples[-1]:
        return audio
    sounds = np.trim_zeros(samples)
    return Mono(sounds, rate) if len(sounds) >= _LEAST_SECONDS * rate else audio


def _check_sound(audio: Mono) -> None:
    samples, rate = audio
    if len(samples) < _LEAST_SECONDS * rate:
        raise ValueError(
            f"its {1000 * len(samples) // rate} ms of sound are too short for the network, which "
            f"needs {1000 * _LEAST_SECONDS:g} ms. Remove it."
        )
    if samples.min() == samples.max():
        raise ValueError(f"it has no speech: all {len(samples)} samples are silent. Remove it.")
