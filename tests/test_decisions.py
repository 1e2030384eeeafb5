"""A small cut of ``python -m benchmarks.decisions``, with bounds widened for its few trials."""

from importlib import import_module

import pytest

import skspk

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sections(benchmark_modules):
    return import_module("benchmarks.decisions.sections")


@pytest.fixture(scope="module")
def bench(sections):
    return sections.Bench(skspk.load_pretrained().set_params(false_accept_rate=0.01), n_clips=2)


@pytest.mark.parametrize(
    ("row", "most_misses"),
    [("same-words", 10), ("other-words", 50), ("languages", 30), ("children", 10)],
)
def test_real_strangers_stay_out_whatever_they_share(bench, row, most_misses):
    alone, ten, compared = bench.results(row)
    assert alone.false_accepts.percent <= 4
    assert ten.false_accepts.percent <= 2.5
    assert compared.false_accepts.percent <= 4
    assert alone.misses.percent <= most_misses


@pytest.mark.parametrize(
    ("row", "most"),
    [("upsampled", 3), ("baby", 3), ("gsm", 8), ("whisper", 25), ("wrong-rate", 35)],
)
def test_a_shared_channel_lets_few_strangers_in_and_most_owners(bench, row, most):
    """The last three rows are beyond the benchmark's limits, and must at least get no worse."""
    alone = bench.results(row).alone
    assert alone.false_accepts.percent <= most
    assert alone.misses.percent <= 35


def test_the_briefest_clips_let_few_strangers_in(sections, bench):
    people, clean = bench.readers.first(8), sections.clean
    group = sections.Group(people.enrolments(clean, 3, 0.6), *people.tests(clean, 2, 0.6))
    assert sections.run_trials(bench.verifier, [group]).alone.false_accepts.percent <= 4


def test_five_people_with_short_clips_and_no_background_are_recognised(sections, bench):
    [row] = sections.five_people(bench)
    assert row["Misses"].value <= 35
    assert row["False accepts"].value <= 2.5


def test_sounds_held_out_of_training_are_not_enrolled(sections, bench):
    clips = [clip for kind in sections.HELD_OUT_SOUNDS for clip in sections.sounds(kind)[::4]]
    offered = {f"sound{i}": [(clip, sections.RATE)] for i, clip in enumerate(clips)}
    assert len(sections.with_enrolled(bench.verifier, offered).classes_) <= len(clips) / 4


def test_speech_is_not_refused(sections, bench):
    for row in sections.speech(bench):
        assert row["Refused"].value <= 3, row["5 s of speech"]
