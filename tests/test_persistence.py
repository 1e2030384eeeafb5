import io
import json
import os
import pickle
import subprocess
import sys
import tempfile
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.lib import format as npy
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC

import skspk
from skspk import UBM, CosineScorer, GMMWeightSupervector, MAPAdaptedGMM, load, save, score_matrix
from skspk.datasets import make_voices
from skspk.metrics import eer_scorer
from skspk.model_selection import SessionKFold


@pytest.fixture
def small(tmp_path):
    save(CosineScorer().fit(np.eye(2), ["a", "b"]), tmp_path / "small.skspk")
    return tmp_path / "small.skspk"


def rewrite(path, name, content, **options):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w", **options) as archive:
        for member, old in members.items():
            archive.writestr(member, content(old) if member == name else old)


@pytest.mark.slow
def test_scores_are_identical_in_a_new_process(system, test, tmp_path):
    train = make_voices(6, n_sessions=2, n_background=6, duration=1.5)
    svm = system(GMMWeightSupervector(UBM(32), criterion="mmie"), StandardScaler(), LinearSVC())
    members = [("gmm", skspk.ScoreNormalizer(system(), "as")), ("svm", skspk.ScoreNormalizer(svm))]
    verifier = skspk.Verifier(skspk.ScoreFusion(members)).fit(train.data, train.target)
    save(verifier, tmp_path / "model")
    np.save(tmp_path / "audio.npy", test.data[0][0])
    code = (
        "import numpy as np, skspk; "
        "np.save('scores', skspk.load('model').score_matrix([(np.load('audio.npy'), 8000)]))"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert_array_equal(np.load(tmp_path / "scores.npy"), verifier.score_matrix(test.data[:1]))


def through_a_file(system):
    save(system, file := io.BytesIO())
    return load(io.BytesIO(file.getvalue()))


def test_a_class_may_gain_a_parameter(system, train, tmp_path):
    save(system().fit(train.data, train.target), path := tmp_path / "model")
    rewrite(path, "system.json", lambda old: old.replace(b'"n_top": 10, ', b"", 1))
    assert b"n_top" not in zipfile.ZipFile(path).read("system.json")
    assert clone(load(path))[-1].n_top == 10


def test_a_file_holds_no_audio_nothing_twice_and_no_cohort_that_follows(system, train, test):
    def on_the_right(audio):
        return [(np.column_stack([x[::-1], x]), rate) for x, rate in audio]

    gmm = system().set_params(cepstralfeatures__channel=1)
    normalizer = skspk.ScoreNormalizer(skspk.ScoreFusion([("a", gmm), ("b", gmm)]), "s")
    save(normalizer.fit(on_the_right(train.data), train.target), file := io.BytesIO())
    arrays = [
        array
        for name, array in np.load(io.BytesIO(file.getvalue())).items()
        if name != "system.json"
    ]
    assert len({(array.shape, array.tobytes()) for array in arrays}) == len(arrays)
    assert max(map(len, (a for a in arrays if a.ndim))) < 300  # Three seconds of frames.
    assert [array.shape for array in arrays if array.ndim == 3] == [(8, 32, 38)]
    audio, loaded = on_the_right(test.data[:2]), through_a_file(normalizer)
    expected = skspk.enroll(normalizer, audio, "zoe").score_matrix(audio)
    assert_array_equal(skspk.enroll(loaded, audio, "zoe").score_matrix(audio), expected)


def test_names_that_differ_only_in_form_all_survive(tmp_path):
    names = ["Jose\u0301", "Jos\u00e9", " ann"]
    models = skspk.Models.from_arrays(names, total=np.eye(3))
    loaded = through_a_file(CosineScorer().fit(np.zeros((1, 3)), [-1]).with_models(models))
    assert_allclose(skspk.score_trials(loaded, np.eye(3), names, [0, 1, 2]), 1)
    skspk.unenroll(loaded, names[1:])
    with pytest.raises(ValueError, match="already enrolled"):
        skspk.enroll(loaded, [[0, 1, 1]], names[1])


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="needs to change user")
def test_a_second_user_can_edit_a_shared_file():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        path, scorer = Path(folder, "team"), CosineScorer().fit(np.eye(2), ["a", "b"])
        with skspk.editing(path, create=lambda: scorer):
            skspk.enroll(scorer, [[1, 1]], "c")
        Path(folder, ".team.lock").chmod(0o644)  # As the first release left it.
        os.setresuid(65534, 65534, 0)
        try:
            with skspk.editing(path) as system:
                skspk.unenroll(system, "a")
        finally:
            os.setresuid(0, 0, 0)
        assert load(path).classes_.tolist() == ["b", "c"]


def test_a_search_saves_its_best_and_no_cache_folder(system, voices, features, tmp_path):
    gmm = MAPAdaptedGMM(
        FrozenEstimator(UBM(8, random_state=np.random.RandomState(0)).fit(features))
    )
    pipeline = system(gmm).set_params(cepstralfeatures__memory=tmp_path / "secret")
    grid = {"mapadaptedgmm__n_iter": np.array([1, 2])}
    search = GridSearchCV(pipeline, grid, scoring=eer_scorer, cv=SessionKFold(2))
    save(search.fit(voices.data, voices.target, groups=voices.session), tmp_path / "model")
    assert b"secret" not in (tmp_path / "model").read_bytes()
    loaded = load(tmp_path / "model")
    assert_array_equal(score_matrix(loaded, voices.data[:3]), score_matrix(search, voices.data[:3]))


def test_code_and_unfitted_systems_are_refused_and_the_old_file_stays(system, train, small):
    before = small.read_bytes()
    with pytest.raises(NotFittedError):
        save(system(), small)
    with_code = system(FunctionTransformer(lambda X: X), MAPAdaptedGMM(UBM(2)))
    with pytest.raises(TypeError, match="In FunctionTransformer: A function cannot be saved"):
        save(with_code.fit(train.data, train.target), small)
    assert small.read_bytes() == before
    assert list(small.parent.iterdir()) == [small]


@pytest.mark.parametrize("mmap", [False, True])
def test_every_truncation_and_flipped_array_byte_is_refused(small, mmap):
    whole = small.read_bytes()
    for length in range(0, len(whole), 37):
        small.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"small\.skspk is truncated"):
            load(small, mmap=mmap)
    half = np.float64(0.5).tobytes()
    small.write_bytes(whole.replace(half, np.float64(0.25).tobytes(), 1))
    with pytest.raises(ValueError, match="damaged"):
        load(small, mmap=mmap)


@pytest.mark.parametrize("mmap", [False, True])
def test_a_damaged_header_that_asks_for_less_than_is_there_is_refused(tmp_path, mmap):
    save(CosineScorer().fit(np.eye(2, 5000), ["a", "b"]), path := tmp_path / "model")
    path.write_bytes(path.read_bytes().replace(b"<f8", b"<f4"))
    with pytest.raises(ValueError, match="damaged"):
        load(path, mmap=mmap)


def test_a_mapped_file_is_not_copied_and_outlasts_its_replacement(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(50, 10_000))
    save(scorer := CosineScorer().fit(vectors, np.arange(50)), path := tmp_path / "model")
    load(path)  # Its imports do not count.
    tracemalloc.start()
    try:
        mapped, peak = load(path, mmap=True), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < vectors.nbytes / 10
    with skspk.editing(path) as edited:
        skspk.unenroll(edited, np.arange(49))
    assert_array_equal(mapped.score_matrix(vectors), scorer.score_matrix(vectors))


def test_absurd_sizes_are_refused(small):
    header = io.BytesIO()
    npy.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    rewrite(small, "0.npy", lambda _: header.getvalue())
    with pytest.raises(ValueError, match="claims the shape"):
        load(small)
    rewrite(small, "0.npy", lambda _: bytes(10**6), compression=zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="more than its own size"):
        load(small)


def test_a_file_can_name_no_code(small):
    rewrite(small, "system.json", lambda old: old.replace(b"CosineScorer", b"subprocess.Popen"))
    with pytest.raises(ValueError, match="no estimator of skspk or scikit-learn"):
        load(small)
    pickled = io.BytesIO()
    np.save(pickled, np.array([print], dtype=object))
    rewrite(small, "0.npy", lambda _: pickled.getvalue())
    with pytest.raises(ValueError, match="allow_pickle"):
        load(small)
    small.write_bytes(pickle.dumps(print))
    with pytest.raises(ValueError, match="no skspk model"):
        load(small)


def test_a_newer_format_asks_for_an_upgrade(small):
    rewrite(small, "system.json", lambda old: json.dumps(json.loads(old) | {"format": 99}))
    with pytest.raises(ValueError, match="needs a newer skspk"):
        load(small)
