import json
import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import skspk
from skspk.cli import main
from skspk.datasets import load_corpus
from skspk.metrics import equal_error_rate, min_dcf
from skspk.scoring import make_trials

SMALL = ["--system", "gmm", "--components", "32"]


@pytest.fixture
def run(capsys):
    """Runs a command under --json, and returns its status with its facts or its error."""

    def run(*arguments):
        status = main([*map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        return status, err if status == 2 else json.loads(out)

    return run


@pytest.fixture(scope="module")
def corpus(manifest):
    return load_corpus(manifest)


@pytest.fixture(scope="module")
def trained(manifest, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.skspk"
    assert main(["train", str(manifest), str(path), *SMALL]) == 0
    return path


@pytest.fixture
def model(trained, tmp_path):
    return shutil.copy(trained, tmp_path)


def test_the_demo_says_that_it_is_synthetic(capsys):
    assert main(["demo"]) == 0
    out = capsys.readouterr().out
    assert "synthetic" in out
    assert 0 < float(out.split("EER")[1].split("%")[0]) < 15


def test_evaluate_reports_what_the_library_computes(run, manifest, corpus, system, tmp_path):
    status, facts = run("evaluate", manifest, *SMALL, "--det", tmp_path / "det.png")
    test = corpus.role == "test"
    gmm = system().set_params(cmstransformer=skspk.FeatureWarper())
    gmm.fit(corpus.data[~test], corpus.target[~test])
    trials = make_trials(gmm, corpus.data[test], corpus.target[test])
    assert (status, facts["trials"], facts["targets"]) == (0, 256, 32)
    assert (facts["eer"], facts["min_dcf"]) == (equal_error_rate(*trials), min_dcf(*trials))
    assert facts["eer_interval"][0] < facts["eer"] < facts["eer_interval"][1]
    assert (tmp_path / "det.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["weights", "svm"])
def test_a_folder_without_roles_is_cross_validated(run, manifest, corpus, name):
    _, facts = run("evaluate", manifest.parent / "recordings", "--system", name, "--components", 64)
    assert facts["targets"] >= np.sum(corpus.role != "background")
    assert facts["eer"] < 0.35


def test_verify_and_identify_answer_with_their_status(run, model, corpus):
    row = np.flatnonzero(corpus.role == "enroll")[0]
    audio, speaker, other = corpus.data[row], corpus.speaker[row], corpus.speaker[-1]
    assert run("verify", model, speaker, audio)[0] == 0
    assert run("identify", model, audio)[1][0]["speaker"] == speaker
    assert run("remove", model, speaker)[0] == 0
    status, (answer,) = run("identify", model, audio)
    assert (status, answer["speaker"]) == (1, None)
    status, (answer,) = run("verify", model, skspk.load(model).classes_[-1], audio)
    assert (status, answer["accepted"]) == (1, False)
    assert "007" in run("enroll", model, "007", audio)[1]["speakers"]
    assert run("verify", model, "007", audio, "--false-accept-rate", 0.01)[0] == 0
    assert "--replace" in run("enroll", model, "007", corpus.data[corpus.speaker == other][0])[1]
    assert (
        run("enroll", model, "007", corpus.data[corpus.speaker != speaker][0], "--replace")[0] == 0
    )
    assert run("verify", model, "007", audio)[0] == 1


@pytest.mark.parametrize("by_file", [False, True])
def test_scores_reach_metrics_by_identifier(run, model, manifest, corpus, tmp_path, by_file):
    enrol, test = (np.flatnonzero(corpus.role == role)[::2] for role in ("enroll", "test"))
    names = corpus.utterance if by_file else corpus.speaker
    lines = [
        f"{int(corpus.speaker[e] == corpus.speaker[t])} {names[e]} {corpus.utterance[t]}\n"
        for e in enrol
        for t in test
    ]
    (tmp_path / "trials").write_text("".join(lines))
    (tmp_path / "key").write_text("".join(reversed(lines)))
    scored = run(
        "score", model, tmp_path / "trials", tmp_path / "scores", "--data", manifest.parent
    )
    assert scored[1]["trials"] == len(lines)
    _, facts = run("metrics", tmp_path / "scores", tmp_path / "key")
    assert facts == pytest.approx(run("metrics", tmp_path / "scores", tmp_path / "trials")[1])
    assert facts["eer"] < 0.25
    assert facts["min_cllr"] <= facts["cllr"]


def test_errors_take_one_line_and_lose_nothing(run, model, manifest, corpus, tmp_path):
    soundfile.write(tmp_path / "hush.wav", np.zeros(8000), 8000)
    before, speaker = skspk.load(model).classes_.tolist(), corpus.speaker[corpus.role == "test"][0]
    for arguments, cause in [
        (["evaluate", tmp_path / "missing.csv"], "missing.csv"),
        (["evaluate", manifest, "--p-target", "2"], "p_target"),
        (["train", manifest, model], "exists already"),
        (["train", manifest, tmp_path / "no" / "model"], "folder that exists"),
        (["verify", model, "nobody", corpus.data[0]], "'nobody' is not enrolled"),
        (["verify", model, speaker, tmp_path / "hush.wav"], "hush.wav"),
        (["enroll", model, "new", corpus.data[0], tmp_path / "hush.wav"], "no speech"),
        (["enroll", model, corpus.data[0], corpus.data[1]], "cannot be a speaker's name"),
        (["identify", manifest, corpus.data[0]], "no skspk model"),
        (["score", model, manifest, model], "would destroy it"),
    ]:
        status, error = run(*arguments)
        assert (status, error.count("\n")) == (2, 1)
        assert cause in error
    assert skspk.load(model).classes_.tolist() == before


def test_enrolments_at_once_all_arrive_and_a_killed_one_harms_nothing(model, corpus):
    def enroll(name, prelude):
        arguments = ["enroll", str(model), name, corpus.data[0]]
        imports = "import os, sys, time, numpy.lib.format as npy, skspk.cli"
        code = f"{imports}; {prelude}; sys.exit(skspk.cli.main({arguments}))"
        return subprocess.Popen([sys.executable, "-c", code])

    before = skspk.load(model).classes_.tolist()
    dies_writing = "npy.write_array = lambda *a, **k: os._exit(9)"
    writes_slowly = "os.fsync = lambda _: time.sleep(1)"
    running = [enroll("x", dies_writing), enroll("y", writes_slowly), enroll("z", writes_slowly)]
    assert [process.wait() for process in running] == [9, 0, 0]
    assert skspk.load(model).classes_.tolist() == sorted([*before, "y", "z"])


def test_a_system_of_features_takes_htk_files(run, features, voices, tmp_path):
    paths = [tmp_path / "htk" / session / f"{i}.mfc" for i, session in enumerate(voices.session)]
    for path, frames in zip(paths, features, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        header = struct.pack(">iihh", len(frames), 100000, 4 * frames.shape[1], 9)
        path.write_bytes(header + frames.astype(">f4").tobytes())
    model, speaker = tmp_path / "model", voices.speaker[-1]
    assert run("train", tmp_path / "htk", model, "--components", 16)[1]["sample_rate"] is None
    _, (answer,) = run("verify", model, speaker, paths[-1])
    (tmp_path / "list").write_text(
        f"{speaker} {paths[-1].relative_to(tmp_path / 'htk').as_posix()}"
    )
    run("score", model, tmp_path / "list", tmp_path / "scores", "--data", tmp_path / "htk")
    assert skspk.io.read_scores(tmp_path / "scores").score == pytest.approx([answer["llr"]])


def test_a_side_of_a_call_is_chosen_by_name(run, model, corpus, tmp_path):
    rows = np.flatnonzero(corpus.role == "enroll")[[0, -1]]
    sides = [soundfile.read(path)[0] for path in corpus.data[rows]]
    soundfile.write(tmp_path / "call.wav", np.column_stack(sides), 8000)
    assert "--channel" in run("identify", model, tmp_path / "call.wav")[1]
    for side, speaker in zip(["0", "B"], corpus.speaker[rows], strict=True):
        assert (
            run("identify", model, tmp_path / "call.wav", "--channel", side)[1][0]["speaker"]
            == speaker
        )
