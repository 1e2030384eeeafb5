import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skspk import CepstralFeatures, ProsodicFeatures
from skspk.datasets import make_voices


@pytest.mark.parametrize("rate", [8000, 16000, 22050])
@pytest.mark.parametrize("pitch", [110, 160, 230, 340])
def test_the_pitch_of_harmonics_in_noise_is_found(rate, pitch):
    rng, times = np.random.default_rng(0), np.arange(rate // 2) / rate
    numbers = np.arange(1, 3500 // pitch)[:, None]
    phases = 2 * np.pi * (pitch * numbers * times + rng.random(numbers.shape))
    voice, noise = (np.sin(phases) / numbers).sum(axis=0), rng.normal(0, 0.1, len(times))
    front_end = ProsodicFeatures(vad=False, sample_rate=rate)
    voiced, unvoiced = front_end.fit_transform([(0.1 * (voice + noise), rate), (noise, rate)])
    assert np.exp(np.median(voiced[:, -2])) == pytest.approx(pitch, rel=0.04)
    assert np.median(voiced[:, -1]) > np.median(unvoiced[:, -1])


def test_the_cepstra_are_unchanged_and_each_frame_has_its_own_energy():
    samples, rate = make_voices().data[0]
    padded = np.pad(samples, (1234, 50))
    (cepstra,) = CepstralFeatures().fit_transform([(padded, rate)])
    front_end = ProsodicFeatures()
    frames, quiet = front_end.fit_transform([(padded, rate), (padded / 64, rate)])
    assert_array_equal(frames[:, :-4], cepstra)
    assert_allclose(quiet, frames, atol=1e-3)
    assert len(front_end.get_feature_names_out()) == frames.shape[1]

    starts = np.rint((frames.times - 0.0125) * rate).astype(int)
    expected = np.log([padded[start : start + rate // 40].var() for start in starts])
    assert_allclose(frames[:, -4] - frames[:, -4].mean(), expected - expected.mean(), atol=0.01)
