from itertools import pairwise

import numpy as np
import pytest

import skspk
from skspk.decisions import streams

RATE = 16000


@pytest.fixture(scope="module")
def verifier(readers):
    verifier = skspk.load_pretrained().set_params(false_accept_rate=0.01)
    return skspk.enroll(verifier, [(readers[0][0][: 15 * RATE], RATE)], "ann")


def run(verifier, chunks):
    stream = verifier.stream("ann", RATE)
    for chunk in chunks:
        stream.add(chunk)
    return stream.decision, stream.score, stream.seconds


def test_the_speaker_is_accepted_early_and_strangers_are_rejected(verifier, readers):
    own, *others = (run(verifier, np.split(later, 100)) for _, later in readers)
    assert own[0] == "accepted"
    assert own[1] > verifier.threshold_
    assert 0.5 < own[2] < 8
    assert [decision for decision, *_ in others] == ["rejected"] * 2


@pytest.mark.parametrize("reader", [0, 1])
def test_the_answer_does_not_depend_on_the_chunks(verifier, readers, reader):
    samples = np.int16(readers[reader][1] * 32767)
    content, rng = samples.astype("<i2").tobytes(), np.random.default_rng(0)
    cuts = [0, *np.sort(rng.integers(len(content), size=500)), len(content)]
    expected = run(verifier, [samples])
    assert run(verifier, (content[a:b] for a, b in pairwise(cuts))) == expected
    assert run(verifier, np.array_split(samples / 32768, 777)) == expected


def test_waiting_in_silence_costs_no_try_and_no_memory(verifier, readers):
    stream, rng = verifier.stream("ann", RATE), np.random.default_rng(0)
    for _ in range(70):
        assert stream.add(rng.normal(0, 1e-4, RATE)) == "undecided"
        assert sum(map(len, stream._chunks)) <= 2 * RATE
    assert (stream.score, stream.seconds) == (0, 0)
    assert stream.add(readers[0][1]) == "accepted"
    assert stream.add(readers[1][1]) == "accepted"


def test_a_claim_that_stays_in_doubt_ends_after_a_few_tries(
    verifier, readers, monkeypatch, count_calls
):
    monkeypatch.setattr(streams, "_CLEAR_STRANGER", -np.inf)
    tries, stream = count_calls(skspk.Verifier, "decide"), verifier.stream("ann", RATE)
    assert stream.add(np.tile(readers[1][1], 3)) == "rejected"
    assert len(tries) == 8
    assert max(len(X[0].samples) for _, X, _ in tries) <= 33 * RATE


def test_finishing_decides_on_what_there_is(verifier, readers):
    stream, clip = verifier.stream("ann", RATE), readers[1][1][RATE:][: round(1.4 * RATE)]
    assert stream.add(clip) == "undecided"
    assert stream.finish() == "rejected"
    assert stream.score == pytest.approx(verifier.score_matrix([(clip, RATE)])[0, 0], abs=1e-4)
    assert verifier.stream("ann", RATE).finish() == "rejected"


def test_bad_input_is_named(verifier):
    for chunk, cause in [(np.zeros((100, 2)), "mono"), ("a.wav", "mono"), ([np.nan], "NaN")]:
        with pytest.raises(ValueError, match=cause):
            verifier.stream("ann", RATE).add(chunk)
    with pytest.raises(ValueError, match="not enrolled"):
        verifier.stream("bob", RATE)
    with pytest.raises(ValueError, match="rate"):
        verifier.stream("ann", 16)


def test_wide_integers_and_views_of_floats_are_samples(verifier, readers):
    samples = np.int32(readers[0][1] * 2**23)
    expected = run(verifier, [samples])
    assert run(verifier, np.array_split(samples, 3000)) == expected
    assert run(verifier, [memoryview(np.float32(samples / 2**31))]) == expected
