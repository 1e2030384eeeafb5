import warnings

import numpy as np
import pandas as pd
import pytest
from pyannote.core import Annotation, Segment
from pyannote.metrics.diarization import DiarizationErrorRate

from skspk.io import Turn, read_rttm, write_rttm
from skspk.metrics import DiarizationDisplay, diarization_error_rate


def random_turns(rng, n_speakers):
    """Speakers overlap each other, and themselves too."""
    starts = rng.uniform(0, 60, rng.integers(5, 30))
    return [(s, s + rng.exponential(3) + 0.01, f"s{rng.integers(n_speakers)}") for s in starts]


def annotation(turns):
    made = Annotation()
    for track, (start, end, speaker) in enumerate(turns):
        made[Segment(start, end), track] = speaker
    return made


@pytest.mark.parametrize("collar", [0, 0.25, 0.6])
@pytest.mark.parametrize("seed", range(12))
def test_it_agrees_with_pyannote(seed, collar):
    rng = np.random.default_rng(seed)
    reference, found = (random_turns(rng, rng.integers(1, 6)) for _ in range(2))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # That it takes the scored time from the turns.
        metric = DiarizationErrorRate(collar=2 * collar)
        theirs = metric(annotation(reference), annotation(found), detailed=True)
    ours = diarization_error_rate(reference, found, collar=collar, return_parts=True)
    assert ours["der"] == pytest.approx(theirs["diarization error rate"], abs=1e-6)
    assert ours["seconds"] == pytest.approx(theirs["total"], abs=1e-6)
    for name, key in [("missed", "missed detection"), ("false_alarm", "false alarm")]:
        assert ours[name] == pytest.approx(theirs[key] / theirs["total"], abs=1e-6)


def test_recordings_are_pooled_by_their_seconds_and_a_missing_one_is_missed():
    reference = {"a": [(0, 30, "ann")], "b": [(0, 10, "ann")]}
    table = pd.DataFrame({"start": [0], "end": [30], "speaker": [7]})
    assert diarization_error_rate(reference, {"a": table}, collar=0) == 0.25
    assert diarization_error_rate(reference["a"], [], collar=0) == 1
    with pytest.raises(ValueError, match="has the recording 'c'"):
        diarization_error_rate(reference, {"c": []})


@pytest.mark.parametrize("turn", [(2, 1, "a"), (0, np.nan, "a"), (0, 1), (-1, 1, "a"), "abc"])
def test_a_bad_turn_is_named(turn):
    with pytest.raises(ValueError, match="Item 1 of the hypothesis"):
        diarization_error_rate([(0, 5, "a")], [(0, 1, "a"), turn])


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame[["speaker", "end", "start"]],
        lambda frame: frame.itertuples(),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_dict("list"),
    ],
)
def test_a_data_frame_of_turns_can_be_handed_back(form, tmp_path):
    turns = [Turn(0, 4, "ann"), Turn(4, 9.5, "bob")]
    frame = pd.DataFrame(turns)
    write_rttm(tmp_path / "a.rttm", {"speaker": form(frame)})
    assert (found := read_rttm(tmp_path / "a.rttm")) == {"speaker": turns}
    assert diarization_error_rate(found, {"speaker": form(frame)}) == 0
    assert diarization_error_rate(form(frame), turns[:1], collar=0) == 5.5 / 9.5


def test_a_reference_without_speech_gives_no_nan():
    with pytest.raises(ValueError, match="no speech to score"):
        diarization_error_rate([], [(0, 1, "a")])


def test_rttm_keeps_turns_to_the_millisecond(tmp_path):
    turns = sorted(random_turns(np.random.default_rng(0), 3))
    write_rttm(tmp_path / "a.rttm", {"my call": turns})
    found = read_rttm(tmp_path / "a.rttm")["my_call"]
    assert [turn.speaker for turn in found] == [speaker for *_, speaker in turns]
    np.testing.assert_allclose([t[:2] for t in found], [t[:2] for t in turns], atol=5.1e-4)
    with pytest.raises(ValueError, match="would be one name"):
        write_rttm(tmp_path / "a.rttm", {"a": [(0, 1, "a b"), (1, 2, "a_b")]})


def test_rttm_as_tools_and_people_save_it(tmp_path):
    (path := tmp_path / "a.rttm").write_bytes(
        "\ufeff;; A title\r\n\r\nSPKR-INFO a 1 <NA> <NA> <NA> unknown José <NA>\r\n"
        "speaker\ta\t1\t2,5\t1\t<NA>\t<NA>\tJosé\t0.9\r\n"
        "  SPEAKER a 1 0 1 <NA> <NA> 007\r\n".encode()
    )
    assert read_rttm(path) == {"a": [(0, 1, "007"), (2.5, 3.5, "José")]}
    for line, cause in [
        ("a,1,0,1,ann", "is not RTTM"),
        ("SPEAKER a 1 0 -1 <NA> <NA> ann <NA> <NA>", "from 0 up"),
        ("SPEAKER a 1 0 1 <NA> <NA> Ann Lee <NA>", "has a space"),
    ]:
        path.write_text(f"\n{line}\n")
        with pytest.raises(ValueError, match=f"line 2: .*{cause}"):
            read_rttm(path)


def test_the_timeline_puts_each_speaker_over_their_match():
    turns, reference = [(0, 4, 1), (4, 9, "$0")], [(5, 9, "bob"), (0, 5, "ann"), (11, 12, "cyd")]
    display = DiarizationDisplay.from_predictions(turns, reference)
    labels = [label.get_text() for label in display.ax_.get_yticklabels()]
    assert labels == ["1 (ann)", r"\$0 (bob)", "none (cyd)"]
    (x, y), (_, below) = (
        bars.get_paths()[0].vertices.T
        for bars in (display.bars_["$0"], display.reference_bars_["bob"])
    )
    assert (x.min(), x.max()) == (4, 9)
    assert 0.5 < y.max() < below.min() < 1.5
