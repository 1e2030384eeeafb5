"""A small cut of ``python -m benchmarks.decisions``, with bounds widened for its few trials."""

from importlib import import_module

import pytest

import skspk


@pytest.fixture(scope="module")
def sections(shared_data, pytestconfig):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(pytestconfig.rootpath)
        sections = import_module("benchmarks.decisions.sections")
    yield sections
    for speech in (sections.readers, sections.on_phones, sections.recordings):
        speech.cache_clear()


@pytest.fixture(scope="module")
def bench(sections):
    return sections.Bench(skspk.load_pretrained().set_params(false_accept_rate=0.01), n_clips=2)


@pytest.mark.parametrize("row", ["librispeech", "upsampled", "gsm", "baby", "children"])
def test_a_shared_channel_lets_few_strangers_in_and_most_owners(bench, row):
    alone, ten, _ = bench.results(row)
    assert ten.false_accepts.percent <= 6
    assert alone.false_accepts.percent <= 12
    assert ten.misses.percent <= (25 if row == "librispeech" else 40)
    assert alone.misses.percent <= (25 if row == "librispeech" else 40)


def test_five_people_with_short_clips_and_no_background_are_recognised(sections, bench):
    [row] = sections.five_people(bench)
    assert row["Misses"].value <= 35
    assert row["False accepts"].value <= 5


def test_sounds_held_out_of_training_are_not_enrolled(sections, bench):
    clips = [clip for kind in sections.HELD_OUT_SOUNDS for clip in sections.sounds(kind)[::4]]
    offered = {f"sound{i}": [(clip, sections.RATE)] for i, clip in enumerate(clips)}
    assert len(sections.with_enrolled(bench.verifier, offered).classes_) <= len(clips) / 4


def test_speech_is_not_refused(sections, bench):
    for row in sections.speech(bench):
        assert row["Refused"].value <= 3, row["5 s of speech"]
