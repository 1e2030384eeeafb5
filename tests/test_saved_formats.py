"""Files that released versions saved, with the scores that they gave. They never change."""

import io
import json
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import skspk
from skspk import load, save, score_matrix
from skspk.datasets import make_voices
from skspk.scoring import enrolled_speakers
from skspk.scoring.routing import fit_system

DATA = Path(__file__).parent / "data"
FORMAT_2 = sorted((DATA / "format-2").glob("*.skspk"))


def through_a_file(system):
    save(system, file := io.BytesIO())
    return load(io.BytesIO(file.getvalue()))


def test_a_file_of_format_1_still_opens_scores_and_enrols():
    expected = np.load(DATA / "format-1.npz")
    system, audio = load(DATA / "format-1.skspk"), [(expected["samples"], 8000)]
    assert_allclose(system.score_matrix(audio), expected["scores"], atol=1e-4)
    skspk.enroll(system, audio, ["new"])
    assert system.identify(audio).tolist() == ["new"]


OLD = sorted((DATA / "format-1").glob("*.skspk"))


@pytest.fixture(scope="module")
def few_voices():
    """About as few voices as a verifier can be calibrated on."""
    return make_voices(8, n_sessions=1, n_utterances=1, n_background=9, duration=5)


@pytest.mark.parametrize("path", OLD, ids=[path.stem for path in OLD])
@pytest.mark.slow
def test_each_system_of_format_1_scores_as_it_did_clones_and_takes_a_speaker(path, few_voices):
    def on_the_right(audio):
        return (
            [(np.column_stack([x[::-1], x]), r) for x, r in audio]
            if "stereo" in path.stem
            else audio
        )

    expected = np.load(DATA / "format-1" / "scores.npz")
    audio = on_the_right([(np.load(DATA / "format-1.npz")["samples"], 8000)])
    for system in (load(path), through_a_file(load(path))):
        assert_allclose(score_matrix(system, audio), expected[path.stem], atol=1e-4)
        if hasattr(system, "threshold_"):
            assert system.threshold_ == expected[f"{path.stem}_threshold"]
        if "linear_svc" not in path.stem:
            first = system.classes_[0]
            with pytest.raises(ValueError, match=r"cannot be appended.*replace=True"):
                skspk.enroll(system, audio, first, append=True)
            with pytest.raises(ValueError, match="already enrolled"):
                skspk.enroll(system, audio, first)
            scores = score_matrix(skspk.enroll(system, audio, "zoe"), audio)
            assert_allclose(scores[:, :-1], expected[path.stem], atol=1e-4)
            assert scores.argmax() == 4
    refitted = clone(system).fit(on_the_right(few_voices.data), few_voices.target)
    assert len(refitted.classes_) == 8


@pytest.fixture(scope="module")
def clips():
    """One of them has a long pause."""
    return [(samples, 16000) for samples in np.load(DATA / "format-2.npz").values()]


@pytest.mark.parametrize("path", FORMAT_2, ids=lambda path: path.stem)
def test_each_system_of_format_2_scores_as_it_did_and_takes_a_speaker(path, clips):
    expected = np.load(DATA / "format-2" / "scores.npz")
    for system in (load(path, mmap=True), through_a_file(load(path))):
        scores, old = score_matrix(system, clips), expected[path.stem]
        if getattr(getattr(system, "calibration_", None), "side_information", None):
            # Its calibration is converted: it prefers the same speakers, and decides alike.
            assert_array_equal(scores.argmax(axis=1), old.argmax(axis=1))
            assert_array_equal(scores >= system.threshold_, old >= system.threshold_)
        else:
            assert_allclose(scores, old, rtol=0, atol=1e-4)
        if hasattr(system, "threshold_"):
            assert system.threshold_ == expected[f"{path.stem}_threshold"]
        if "linear_svc" not in path.stem:
            scores = score_matrix(skspk.enroll(system, clips[:1], "zoe"), clips)
            assert enrolled_speakers(system)[4] == "zoe"
            assert scores[0, 4] != scores[0, :4].max()
            if not hasattr(system, "threshold_") and "fusion" not in path.stem:
                assert scores.argmax() == 4


@pytest.mark.slow
@pytest.mark.parametrize("path", FORMAT_2, ids=lambda path: path.stem)
def test_each_system_of_format_2_clones_and_fits_again(path):
    voices = make_voices(5, n_sessions=2, n_utterances=1, n_background=7, sample_rate=16000)
    metadata = {"speakers": voices.speaker, "sessions": voices.session}
    refitted = fit_system(clone(load(path)), voices.data, voices.target, metadata)
    assert len(enrolled_speakers(refitted)) == 5


# It changes every packaged weight, and every constant that a new system would take.
ANOTHER_VERSION = """
import dataclasses, sys, numpy as np, skspk
from skspk.features import layers, restoration, speech_network
from skspk.persistence.schema import RECORDS

for module in (restoration, speech_network):
    module.load_weights = lambda name: {k: w * 0.8 for k, w in layers.load_weights(name).items()}
for record in RECORDS.values():
    if defaults := record.__init__.__defaults__:
        record.__init__.__defaults__ = tuple(1.3 * x if type(x) is float else x for x in defaults)
clips = [(samples, 16000) for samples in np.load(sys.argv[1]).values()]
np.save("now.npy", skspk.load("model").score_matrix(clips))
assert not {"librosa", "av"} & set(sys.modules)
np.save("migrated.npy", skspk.load(sys.argv[2]).score_matrix(clips))
"""


def test_a_file_of_format_3_owes_the_package_no_weight_constant_or_filter(clips, tmp_path):
    verifier = load(old := DATA / "format-2" / "make_verifier.skspk")
    save(verifier, tmp_path / "model")
    command = [sys.executable, "-c", ANOTHER_VERSION, DATA / "format-2.npz", old]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert_array_equal(np.load(tmp_path / "now.npy"), scores := verifier.score_matrix(clips))
    assert np.abs(np.load(tmp_path / "migrated.npy") - scores).max() > 0.1


def parts_of(node, kind):
    """Every dict of attributes or fields in a file's contents."""
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else []
    own = [node[kind]] if isinstance(node, dict) and kind in node else []
    return own + [part for child in children for part in parts_of(child, kind)]


def test_a_file_that_lacks_any_attribute_or_constant_is_refused():
    save(load(DATA / "format-2" / "make_verifier.skspk"), file := io.BytesIO())
    with zipfile.ZipFile(file) as archive, zipfile.ZipFile(arrays := io.BytesIO(), "w") as rest:
        contents = json.loads(archive.read("system.json"))
        for name in set(archive.namelist()) - {"system.json"}:
            rest.writestr(name, archive.read(name))
    owners = {
        name: own
        for kind in ("fitted", "fields")
        for own in parts_of(contents, kind)
        for name in own
    }
    assert {"gains_", "weights", "analyser_", "calibration_", "reach"} < owners.keys()
    for name, own in owners.items():
        whole = dict(own)
        del own[name]
        with zipfile.ZipFile(damaged := io.BytesIO(arrays.getvalue()), "a") as archive:
            archive.writestr("system.json", json.dumps(contents))
        with pytest.raises(ValueError, match=f"lacks {name}"):
            load(io.BytesIO(damaged.getvalue()))
        own.clear()
        own.update(whole)


def test_an_estimator_that_lacks_an_attribute_is_neither_saved_nor_migrated(tmp_path):
    system = load(old := DATA / "format-2" / "residual_calls.skspk")
    del system[-1].gains_
    with pytest.raises(ValueError, match="ResidualGMM lacks gains_"):
        save(system, io.BytesIO())
    with zipfile.ZipFile(old) as source, zipfile.ZipFile(tmp_path / "model", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b'"gains_"', b'"other_"'))
    with pytest.raises(ValueError, match="ResidualGMM lacks gains_"):
        load(tmp_path / "model")


def test_saving_makes_no_copy_of_the_speakers(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(200, 10_000))
    scorer = skspk.CosineScorer().fit(vectors, np.arange(200))
    tracemalloc.start()
    try:
        save(scorer, tmp_path / "model")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < vectors.nbytes / 10
    assert_array_equal(
        load(tmp_path / "model").models_.stacked("total"), scorer.models_.stacked("total")
    )
