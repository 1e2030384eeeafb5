"""However recordings are shared among threads, each gets the score that it would get alone."""

import copy
import io
import os
import threading

import numpy as np
import pandas
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

import skspk
from skspk.features.analysis import Analysis
from skspk.features.recordings import Mono
from skspk.io import Turn
from skspk.scoring.systems import first_steps

RATE = 16000


@pytest.fixture(scope="module")
def team(readers):
    clips = [(enrolment[: 8 * RATE], RATE) for enrolment, _ in readers]
    return skspk.enroll(skspk.load_pretrained(), clips, [0, 1, 2])


@pytest.fixture(scope="module")
def clips(readers):
    return [(later[i * RATE :][: 2 * RATE], RATE) for i in range(9) for _, later in readers]


def test_a_batch_scores_as_its_clips_do_alone(team, clips):
    claims = np.random.default_rng(0).integers(3, size=len(clips))
    matrix = team.score_matrix(clips)
    assert_allclose(matrix, np.vstack([team.score_matrix([clip]) for clip in clips]), atol=1e-9)
    expected = matrix[np.arange(len(clips)), claims]
    assert_allclose(team.verify(clips, claims, return_scores=True)[1], expected, atol=1e-9)


def test_the_first_bad_clip_of_a_batch_is_named(team, clips):
    silence = np.zeros(RATE, np.float32), RATE
    with pytest.raises(ValueError, match="Utterance 13: it has no speech"):
        team.verify([*clips[:13], silence, *clips[13:18], silence], 0)


def test_a_list_of_trials_leaves_out_a_prompt_as_verify_does(readers):
    prompt = readers[2][0][RATE : 3 * RATE]
    enrolled, tested = (
        [(np.r_[prompt, own[side][: 4 * RATE]], RATE) for own in readers[:2]] for side in (0, 1)
    )
    verifier = skspk.enroll(skspk.load_pretrained(), enrolled, [0, 1], force=True)
    matrix, (rows, columns) = verifier.score_matrix(tested), np.array([[1, 0, 1], [0, 0, 1]])
    with_prompt = verifier.score_models(verifier.make_probes(tested), verifier.models_)
    assert with_prompt[1, 0] > matrix[1, 0] + 1
    assert_allclose(skspk.score_trials(verifier, tested, columns, rows), matrix[rows, columns])


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_beside_a_bad_clip_is_read_once(team, clips, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    soundfile.write(content := io.BytesIO(), *clips[0], format="wav", subtype="FLOAT")
    threading.Thread(target=pipe.write_bytes, args=[content.getvalue()], daemon=True).start()
    decided = team.decide([pipe, (np.zeros(RATE), RATE)], 0)
    assert_allclose(decided["score"], [team.score_matrix(clips[:1])[0, 0], -np.inf])


def test_editing_features_leaves_the_next_front_ends_alone(clips):
    front_end, analysis = skspk.CepstralFeatures().fit(clips), Analysis.of(Mono(*clips[0]), None)
    front_end.transform([analysis])[0][:] = 0
    assert_array_equal(front_end.transform([analysis])[0], front_end.transform(clips[:1])[0])


def test_among_many_clips_a_stranger_is_refused_only_with_enough_speech_to_matter(team, readers):
    own = [(part, RATE) for part in np.split(np.concatenate(readers[0]), 12)]
    stranger = readers[1][0]
    brief, longer = ((stranger[RATE:][: int(seconds * RATE)], RATE) for seconds in (2.5, 6))
    with pytest.raises(ValueError, match="Utterance 3: it is not the voice"):
        skspk.enroll(copy.copy(team), [*own[:3], brief], 7)
    with pytest.raises(ValueError, match="Utterance 12: it is not the voice"):
        skspk.enroll(copy.copy(team), [*own, longer], 7)
    verifier = skspk.enroll(copy.copy(team), [*own, brief], 7)
    assert not verifier.verify([(readers[1][1][: 5 * RATE], RATE)], 7)[0]


def test_a_table_of_turns_is_refused_with_the_remedy(team):
    with pytest.raises(ValueError, match="table of turns has no audio"):
        skspk.enroll(copy.copy(team), pandas.DataFrame([Turn(0, 1, "ann")]), 7)


def test_a_fusion_with_a_memory_leaves_the_verifier_its_recordings(team, clips, tmp_path):
    remembering = copy.deepcopy(team)
    for front_end in first_steps(remembering):
        front_end.memory = tmp_path
    assert_allclose(remembering.score_matrix(clips[:3]), team.score_matrix(clips[:3]))
    assert 7 in skspk.enroll(remembering, clips[:1], 7).classes_


def test_a_list_of_trials_names_a_bad_clip_by_its_row(team, clips):
    with pytest.raises(ValueError, match=r"^Utterance 2: it has no speech"):
        skspk.score_trials(team, [*clips[:2], (np.zeros(RATE), RATE)], [0, 1], [2, 1])
