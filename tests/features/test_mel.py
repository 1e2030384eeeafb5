import librosa
import numpy as np
from numpy.testing import assert_allclose

from skspk.features.mel import mel_filters


def test_the_mel_bank_is_librosas():
    rng = np.random.default_rng(0)
    for rate in (1800, 8000, 11025, 16000, 44100, 48000):
        for low in (0, 20, rate / 8):
            n_filters, high = rng.integers(5, 60), rng.uniform(0.3, 0.5) * rate
            expected = librosa.filters.mel(
                sr=rate, n_fft=2048, n_mels=n_filters, fmin=low, fmax=high
            )
            found = mel_filters(rate, 2048, n_filters, low, high)
            assert_allclose(found, expected, rtol=3e-7, atol=1e-12)
