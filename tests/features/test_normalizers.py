import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from scipy.stats import norm, rankdata

from skspk import CMSTransformer, FeatureWarper, RastaFilter

NORMALIZERS = [CMSTransformer(), CMSTransformer(True, 31), RastaFilter(), FeatureWarper(31)]
lengths, windows = st.integers(1, 120), st.integers(2, 70)
dtypes = st.sampled_from([np.float32, np.float64])


def windows_of(frames, window):
    """Each frame's position in its window, and the window."""
    window = min(window, len(frames))
    for t in range(len(frames)):
        start = np.clip(t - window // 2, 0, len(frames) - window)
        yield t - start, frames[start : start + window].astype(np.float64)


@given(lengths, windows, st.sampled_from([3, 10**6]), dtypes)
def test_warping_is_the_normal_quantile_of_the_mid_rank(length, window, n_values, dtype):
    frames = np.random.default_rng(length).integers(n_values, size=(length, 3)).astype(dtype)
    ranks = [(rankdata(w, axis=0)[t] - 0.5) / len(w) for t, w in windows_of(frames, window)]
    assert_allclose(FeatureWarper(window).transform(frames), norm.ppf(ranks), atol=1e-6)


@pytest.mark.parametrize("length", [8193, 16384 + 20])
def test_a_long_recording_is_warped_without_seams(length):
    frames = np.random.default_rng(0).normal(size=(length, 1))
    ranks = [(np.sum(w < w[t]) + 0.5) / 31 for t, w in windows_of(frames, 31)]
    assert_allclose(FeatureWarper(31).transform(frames).ravel(), norm.ppf(ranks))


@pytest.mark.parametrize("gap", [1, 30, 31])
@pytest.mark.parametrize("pair", [(0.25, 0.25), (0.0, -0.0)])
def test_warping_notices_a_single_tie(gap, pair):
    frames = np.random.default_rng(0).normal(size=(200, 1)).astype(np.float32)
    frames[[100, -1 - gap, -1], 0] = pair[0], *pair
    ranks = [(rankdata(w, axis=0)[t] - 0.5) / 31 for t, w in windows_of(frames, 31)]
    assert_allclose(FeatureWarper(31).transform(frames), norm.ppf(ranks), atol=1e-6)


def test_warping_tells_apart_values_that_float32_cannot():
    assert np.all(np.diff(FeatureWarper().transform(1e4 + 1e-9 * np.arange(9)[:, None]).T) > 0)


@given(lengths, st.none() | windows, st.booleans(), st.sampled_from([0, 1e4]), dtypes)
def test_cms_matches_its_windows(length, window, with_std, offset, dtype):
    frames = (np.random.default_rng(length).normal(size=(length, 3)) + offset).astype(dtype)
    expected = [
        (w[t] - w.mean(axis=0)) / (np.maximum(w.std(axis=0), 1e-30) if with_std else 1)
        for t, w in windows_of(frames, window or length)
    ]
    assert_allclose(CMSTransformer(with_std, window).transform(frames), expected, atol=1e-4)


def test_skipped_features_stay_as_they_are():
    frames = np.random.default_rng(0).normal(5, 2, (50, 3))
    expected = np.where([True, False, True], frames, CMSTransformer(True).transform(frames))
    assert_array_equal(CMSTransformer(True, skip=[0, 2]).transform(frames), expected)
    with pytest.raises(ValueError, match="outside the 3 features"):
        CMSTransformer(skip=[3]).transform(frames)


@pytest.mark.parametrize("pole", [0.94, 0.98])
def test_rasta_is_the_filter_settled_on_the_mirrored_utterance(pole):
    frames = np.random.default_rng(0).normal(5, 1, (1500, 3))
    mirrored = np.pad(frames, [(1499, 0), (0, 0)], "reflect")
    expected = lfilter([0.2, 0.1, 0, -0.1, -0.2], [1, -pole], mirrored, axis=0)[1499:]
    found = RastaFilter(pole).transform(frames)
    assert_allclose(found, expected, atol=5e-3)
    assert_allclose(found[1000:], expected[1000:], atol=1e-9)


@pytest.mark.parametrize("length", [20, 400])
def test_rastas_first_frames_spread_like_the_rest(length):
    frames = np.random.default_rng(0).normal(50, 1, (length, 2000))
    spread = RastaFilter().transform(frames).std(axis=1)
    assert np.all((spread > 0.8 * spread[-1]) & (spread < 1.5 * spread[-1]))


@pytest.mark.parametrize("normalizer", NORMALIZERS, ids=repr)
def test_a_fixed_channel_a_constant_column_and_one_frame_come_to_nothing(normalizer):
    frames = np.random.default_rng(0).normal(size=(90, 4))
    frames[:, 2] = 0.1
    original = frames.copy()
    clean, shifted, single = normalizer.transform([frames, frames + [9, -3, 1e4, 0], frames[:1]])  # noqa: RUF005
    assert_allclose(clean, shifted, atol=1e-9)
    assert_array_equal(clean[:, 2], 0)
    assert_array_equal(single, np.zeros((1, 4)))
    assert_array_equal(normalizer.transform(frames), clean)
    assert_array_equal(frames, original)
