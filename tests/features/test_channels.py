import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.signal import welch

from skspk.datasets import RandomChannel, RoomChannel, TelephoneChannel


def hiss(seed):
    return np.random.default_rng(seed).normal(0, 0.1, 160000), 16000


def spectrum(audio):
    hertz, power = welch(*audio, nperseg=128)
    return hertz, 10 * np.log10(power / power.max())


def test_a_call_is_band_limited_and_has_eight_bits():
    (call,) = TelephoneChannel().transform([hiss(0)])
    hertz, level = spectrum(call)
    assert (len(call[0]), call[1]) == (80000, 8000)
    assert level[(hertz < 150) | (hertz > 3600)].max() < -25
    assert level[(hertz > 400) & (hertz < 3300)].min() > -25
    assert 100 < len(np.unique(call[0])) <= 255


def test_noise_comes_at_the_ratio_asked_for():
    quiet, noisy = (
        TelephoneChannel(snr_range=(snr, snr)).transform([hiss(0)])[0][0] for snr in (90, 10)
    )
    shared = np.corrcoef(quiet, noisy)[0, 1] ** 2
    assert 10 * np.log10(shared / (1 - shared)) == pytest.approx(10, abs=0.3)


@pytest.mark.parametrize("kind", [TelephoneChannel, RoomChannel])
def test_a_session_has_one_channel_whatever_else_is_in_the_batch(kind):
    outputs = kind().transform([hiss(0), hiss(1), hiss(2)], sessions=["a", "a", "b"])
    first, same, other = (spectrum(audio)[1][8:50] for audio in outputs)
    assert np.std(first - same) < 0.5 < 2 < np.std(first - other)
    assert_array_equal(kind().transform([hiss(2)], sessions=["b"])[0][0], outputs[2][0])
    assert not np.allclose(kind(random_state=1).transform([hiss(2)], ["b"])[0][0], outputs[2][0])


def test_random_channels_range_from_nearly_clean_to_narrow_and_keep_the_length():
    samples = hiss(0)[0][:16001]
    copies = RandomChannel().transform([(samples, 16000)] * 80, sessions=range(80))
    assert {(x.shape, x.dtype.name, rate) for x, rate in copies} == {((16001,), "float32", 16000)}
    likeness = np.array([np.corrcoef(samples, x)[0, 1] for x, _ in copies])
    assert likeness.max() > 0.98
    assert likeness.min() < 0.4
    hertz, _ = spectrum(copies[0])
    highs = np.array([spectrum(copy)[1][hertz > 6000].max() for copy in copies])
    assert 0.1 < np.mean(highs < -35) < 0.5


def test_a_random_channel_belongs_to_its_session_whatever_the_length():
    short = hiss(1)[0][:100000], 16000
    names = np.repeat(range(12), 2)
    copies = RandomChannel(snr_range=(30, 40)).transform([hiss(0), short] * 12, sessions=names)
    levels = np.array([spectrum(copy)[1][4:22] for copy in copies])
    assert np.std(levels[::2] - levels[1::2], axis=1).max() < 0.6
    assert np.median(np.std(levels[2::2] - levels[:-2:2], axis=1)) > 1.5


def test_recorded_noise_is_resampled_and_added():
    whistle = np.sin(2 * np.pi * 1000 * np.arange(8000) / 8000), 8000
    channel = RandomChannel(noises=[whistle], snr_range=(0, 0))
    copies = channel.transform([(hiss(0)[0][:8000], 16000)] * 40, sessions=range(40))
    peaks = np.array([np.abs(np.fft.rfft(x)) ** 2 for x, _ in copies])
    assert 0.1 < np.mean(peaks[:, 500] > 0.2 * peaks.sum(axis=1)) < 0.5
