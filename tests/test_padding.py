"""A padded batch gives the unpadded result, or an error that names padding."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skspk import UBM, CepstralFeatures, CMSTransformer, MAPAdaptedGMM

RNG = np.random.default_rng(0)
UTTERANCES = [RNG.normal(row % 2, 1, (n, 4)) for row, n in enumerate([90, 60, 75, 82])]
WAVEFORMS = [RNG.uniform(-0.5, 0.5, n).astype(np.float32) for n in (4000, 2500, 3900)]


def pad(arrays, side="end", **how):
    def widths(array):
        n = len(arrays[0]) - len(array)
        pair = {"end": (0, n), "start": (n, 0), "both": (n // 2, n - n // 2)}[side]
        return [pair] + [(0, 0)] * (array.ndim - 1)

    return np.array([np.pad(array, widths(array), **how) for array in arrays])


@pytest.mark.parametrize("side", ["end", "start", "both"])
@pytest.mark.parametrize("filler", [0, -100, np.nan, -np.inf, "edge", "mean"])
@pytest.mark.parametrize("form", [np.asarray, list, np.ndarray.tolist])
def test_padded_frames_are_refused(side, filler, form):
    how = {"mode": filler} if isinstance(filler, str) else {"constant_values": filler}
    with pytest.raises(ValueError, match=r"Utterance 1 .*padding"):
        CMSTransformer().transform(form(pad(UTTERANCES, side, **how)))


def test_zeros_are_padding_alone_and_among_other_lengths_too():
    padded = pad(UTTERANCES)[1]
    for X in ([padded], [UTTERANCES[2], padded]):
        with pytest.raises(ValueError, match="ends in padding: 30 identical frames"):
            UBM(2).fit(X)


@pytest.mark.parametrize("form", [np.ma.asarray, list])
def test_masked_frames_give_the_unpadded_result(form):
    batch = np.ma.masked_invalid(pad(UTTERANCES, constant_values=np.nan))
    first, second = (
        MAPAdaptedGMM(UBM(2, random_state=0)).fit(X, list("abab")).decision_function(X)
        for X in (form(batch), UTTERANCES)
    )
    assert_allclose(first, second)
    batch[0, 3, 1] = np.ma.masked
    with pytest.raises(ValueError, match="Utterance 0 has frames that are partly masked"):
        UBM(2).fit(form(batch))
    with pytest.raises(ValueError, match=r"masked.*padding"):
        UBM(2).fit(batch[1])


def test_data_that_only_resembles_padding_is_taken():
    for X in (
        np.random.default_rng(0).integers(2, size=(200, 40, 1)),
        np.zeros((2, 30, 3)),
        [np.pad(u[:50], [(4, 0), (0, 0)]) for u in UTTERANCES],
        [np.pad(u, [(0, 9), (0, 0)], constant_values=np.log(1e-10)) for u in UTTERANCES],
        pad(UTTERANCES)[1],  # a table
        CepstralFeatures(vad=False).fit_transform([(pad(WAVEFORMS)[1], 8000)] * 2),
    ):
        assert list(map(len, CMSTransformer().transform(X))) == list(map(len, X))


@pytest.mark.parametrize("side", ["end", "start", "both"])
@pytest.mark.parametrize("filler", [0, -1])
def test_padded_waveforms_give_the_unpadded_result(side, filler):
    features = CepstralFeatures(sample_rate=8000, vad=False)
    batch, expected = pad(WAVEFORMS, side, constant_values=filler), features.transform(WAVEFORMS)
    pairs = [(row, 8000) for row in batch]
    for X in (batch, batch[:, None], pairs, np.ma.masked_equal(batch, filler)):
        for found, frames in zip(features.transform(X), expected, strict=True):
            assert_array_equal(found, frames)
    with pytest.raises(ValueError, match=r"Utterance 1.*padding"):
        features.transform(pad(WAVEFORMS, side, constant_values=np.nan))
