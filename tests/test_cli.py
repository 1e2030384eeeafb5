import io
import json
import multiprocessing
import os
import shutil
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
from networks import tiny_network
from sklearn.utils import Bunch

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
        return status, err if status == 2 else json.loads(out, parse_constant=pytest.fail)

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


@pytest.mark.slow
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


def test_evaluate_gives_error_rates_by_group(run, manifest, capsys):
    _, facts = run("evaluate", manifest, *SMALL, "--by", "sex", "--by", "age,sex", "--same-group")
    female, male = facts["by"]["sex"]
    assert (female["sex"], female["targets"], female["impostors"]) == ("f", 16, 48)
    assert male["eer_low"] <= male["eer"] < male["eer_high"]
    alone = facts["by"]["age,sex"][0]
    assert (alone["age"], alone["eer"], alone["problem"]) == ("6", None, "no impostor trials")
    assert main(["evaluate", str(manifest), *SMALL, "--by", "speech_seconds", "--by", "age"]) == 0
    out = capsys.readouterr().out
    assert "intervals need 3 speakers" in out
    assert "nan" not in out
    assert "no column 'height'" in run("evaluate", manifest, "--by", "height")[1]
    assert "needs groups" in run("evaluate", manifest, "--same-group")[1]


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


def test_enrolments_at_once_all_arrive_and_a_killed_one_harms_nothing(tmp_path):
    skspk.save(skspk.CosineScorer().fit(np.eye(2), ["a", "b"]), model := tmp_path / "model")
    np.save(vector := tmp_path / "vector.npy", [1.0, 1.0])

    def enroll(name, *patch):
        setattr(*patch)
        sys.exit(main(["enroll", str(model), name, str(vector)]))

    dies_writing = np.lib.format, "write_array", lambda *_, **__: os._exit(9)
    writes_slowly = os, "fsync", lambda _: time.sleep(0.5)
    running = [
        multiprocessing.get_context("fork").Process(target=enroll, args=[name, *patch])
        for name, patch in [("x", dies_writing), ("y", writes_slowly), ("z", writes_slowly)]
    ]
    for process in running:
        process.start()
    for process in running:
        process.join()
    assert [process.exitcode for process in running] == [9, 0, 0]
    assert skspk.load(model).classes_.tolist() == ["a", "b", "y", "z"]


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


@pytest.fixture
def clips(corpus):
    """Two clips of the first enrolled speaker, and one of the last."""
    return corpus.data[np.flatnonzero(corpus.role == "enroll")[[0, 1, -1]]].tolist()


def test_a_new_user_needs_no_corpus(run, clips, tmp_path, capsys, monkeypatch):
    model = tmp_path / "team.skspk"
    assert run("enroll", model, "ann", tmp_path / "absent.wav")[0] == 2
    assert not model.exists()
    assert main(["enroll", str(model), "Jose\u0301", clips[0]]) == 0
    assert "created from the pretrained" in capsys.readouterr().out
    assert "--append" in run("enroll", model, "Jos\u00e9", clips[1])[1]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(clips[1]).read_bytes())))
    facts = run("enroll", model, "Jos\u00e9", "-", "--append")[1]
    assert (facts["speakers"], facts["created"]) == (["Jos\u00e9"], False)
    at_once = skspk.enroll(skspk.load_pretrained(), clips[:2], "x").score_matrix(clips)[:, 0]
    answers = run("verify", model, "Jose\u0301", *clips)[1]
    assert [answer["llr"] for answer in answers] == pytest.approx(at_once, rel=1e-3)
    assert run("remove", model, "Jos\u00e9")[1]["speakers"] == []
    assert main(["identify", str(model), clips[0]]) == 1
    assert "unknown (nobody is enrolled)" in capsys.readouterr().out
    assert "not enrolled" in run("verify", model, "ann", clips[0])[1]


def test_compare_answers_with_its_status(run, model, clips):
    status, facts = run("compare", *clips[:2])
    assert (status, facts["same"]) == (0, True)
    assert facts["llr"] == pytest.approx(skspk.load_pretrained().compare(clips[:1], clips[1:2])[0])
    assert run("compare", clips[0], clips[2], "--model", model)[0] == 1
    assert "only once" in run("compare", "-", "-")[1]


def test_standard_input_is_read_up_to_a_limit(run, model, clips, monkeypatch):
    monkeypatch.setattr("skspk.io._encoded.MAX_PIPED_BYTES", 1000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(clips[0]).read_bytes())))
    assert "standard input sends more than the 1,000 bytes" in run("identify", model, "-")[1]


@pytest.mark.parametrize("command", ["verify", "identify"])
def test_unusable_files_stop_no_others(command, model, corpus, clips, tmp_path, capsys):
    soundfile.write(tmp_path / "hush.wav", np.zeros(8000), 8000)
    paths = [str(tmp_path / "hush.wav"), clips[0], str(tmp_path / "no\nsuch.wav")]
    claim = [corpus.speaker[corpus.role == "enroll"][0]] * (command == "verify")
    assert main([command, str(model), *claim, *paths, "--json"]) == 2
    out, err = capsys.readouterr()
    found = [(a["audio"], a["accepted"], a["llr"] is None) for a in json.loads(out)]
    assert found == [(paths[0], False, True), (paths[1], True, False), (paths[2], False, True)]
    assert [("hush.wav" in s, "such.wav" in s) for s in err.splitlines()] == [(1, 0), (0, 1)]
    assert main([command, str(model), *claim, *paths]) == 2
    assert capsys.readouterr().out.count("\n") == 3


@pytest.mark.parametrize("name", ["ann\nx.wav: bob", "a\tb", " ann", ""])
def test_a_name_that_could_forge_a_line_is_refused(run, model, clips, name):
    assert "The name" in run("enroll", model, name, clips[0])[1]


def test_printing_never_turns_an_acceptance_into_a_rejection(run, model, clips, monkeypatch):
    run("enroll", model, "Иван", clips[0])
    arguments, narrow = ["verify", str(model), "Иван", clips[0]], io.BytesIO()
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(narrow, "cp1252"))
    assert main(arguments) == 0
    assert rb"accepted as \u0418" in stream.buffer.getvalue()
    with open("/dev/full", "w") as out, open("/dev/full", "w") as err:
        monkeypatch.setattr(sys, "stdout", out)
        monkeypatch.setattr(sys, "stderr", err)
        assert main(arguments) == 2


def test_memory_errors_and_long_input_take_one_short_line(run, monkeypatch):
    assert run("metrics", "Z" * 5000)[1].count("Z") <= 200
    monkeypatch.setattr(skspk.io, "read_scores", lambda *_, **__: bytearray(2**60))
    assert run("metrics", "scores") == (2, "skspk: error: Out of memory.\n")


def run_apart(prelude, *arguments, **options):
    code = f"import sys\n{prelude}\nfrom skspk.cli import main\nsys.exit(main({list(arguments)}))"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([sys.executable, "-c", code], text=True, check=False, **options)


def test_a_command_imports_only_what_it_needs(model, clips):
    def imported(*arguments):
        prelude = "import atexit; atexit.register(lambda: print(*sys.modules))"
        return set(run_apart(prelude, *arguments).stdout.splitlines()[-1].split())

    assert not imported("--help") & {"numpy", "sklearn", "numba"}
    deciding = imported("identify", str(model), clips[0])
    assert "skspk.cli.decisions" in deciding
    assert not deciding & {"skspk.metrics", "skspk.datasets", "sklearn.svm", "matplotlib"}


@pytest.mark.parametrize(
    "reaction",
    [
        "interrupt()",
        "try: interrupt()\n        except KeyboardInterrupt: raise ImportError(name)",
        "type('Swallows', (), {'__del__': interrupt})()",
    ],
)
def test_ctrl_c_during_imports_is_quiet(reaction):
    prelude = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
interrupt = lambda *_: signal.raise_signal(signal.SIGINT)
class Finder:
    def find_spec(self, name, *_):
        if name != "numpy": return
        {reaction}
sys.meta_path.insert(0, Finder())"""
    result = run_apart(prelude, "metrics", "scores")
    assert (result.returncode, result.stderr) == (130, "")


def test_a_full_disk_is_one_error_even_as_python_exits():
    with open("/dev/full", "w") as full:
        result = run_apart("sys.stdout.reconfigure(write_through=False)", "--help", stdout=full)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)


@pytest.fixture
def vectors(tmp_path):
    """Writes .npy vectors about a point for each speaker, under names from a template."""

    def write(folder, template, seed=0, n_speakers=6):
        rng = np.random.default_rng(seed)
        for speaker, centre in enumerate(rng.normal(size=(n_speakers, 16))):
            for take in range(6):
                role = "enroll" if take < 3 else "test"
                path = tmp_path / folder / template.format(s=speaker, t=take, role=role, d=take % 3)
                path.parent.mkdir(parents=True, exist_ok=True)
                np.save(path, centre + rng.normal(0, 0.5, 16))
        return tmp_path / folder

    return write


def test_vectors_are_evaluated_trained_on_and_scored(run, vectors, tmp_path):
    corpus = load_corpus(vectors("npy", "s{s}/day{d}/{t}", n_speakers=9))
    rows = list(zip(corpus.utterance, corpus.speaker, corpus.data.tolist(), strict=True))
    ark = tmp_path / "x.ark"
    with ark.open("w") as file, (tmp_path / "xvector.scp").open("w") as index:
        for name, _, vector in rows:
            print(name, f"{ark}:{file.tell() + len(name) + 1}", file=index)
            print(name, "[", *vector, "]", file=file)
    (tmp_path / "utt2spk").write_text("".join(f"{name} {who}\n" for name, who, _ in rows))
    assert run("evaluate", tmp_path)[1]["eer"] < 0.05
    assert "cosine" in run("evaluate", tmp_path, "--system", "gmm")[1]
    model = tmp_path / "model"
    assert run("train", tmp_path / "xvector.scp", model)[0] == 0
    assert run("identify", model, tmp_path / "npy" / rows[0][0])[1][0]["speaker"] == "s0"
    (tmp_path / "utt2spk").unlink()
    (tmp_path / "trials").write_text("".join(f"{rows[0][0]} {name}\n" for name, _, _ in rows))
    skspk.save(skspk.CosineScorer().fit([np.zeros(16), np.ones(16)], ["-1", "x"]), model)
    unit = corpus.data / np.linalg.norm(corpus.data, axis=1, keepdims=True)
    for data in ([], ["--data", ark], ["--data", tmp_path / "npy"]):
        assert run("score", model, tmp_path / "trials", tmp_path / "scores", *data)[0] == 0
        scores = skspk.io.read_scores(tmp_path / "scores").score
        assert scores == pytest.approx(unit @ unit[0], abs=1e-5)


@pytest.mark.filterwarnings("always")
@pytest.mark.parametrize(
    ("template", "pattern", "warning"),
    [
        ("{t}_s{s}", "*_{speaker}.npy", "session of its own"),
        ("{role}/s{s}/{t}", None, "session of its own"),
        ("{role}/s{s}/day{d}/{t}", None, "18 of the 18 test utterances"),
        ("{role}/s{s}/day{t}/1", None, ""),
        ("s{s}_{d}_{t}", "{speaker}_{session}_*", ""),
    ],
)
def test_evaluate_says_when_figures_will_be_too_kind(vectors, capsys, template, pattern, warning):
    options = ["--pattern", pattern] if pattern else []
    assert main(["evaluate", str(vectors("npy", template)), *options]) == 0
    err = capsys.readouterr().err
    assert err.count("too kind") == bool(warning)
    assert warning in err


def test_another_corpus_becomes_the_background(run, vectors, tmp_path):
    own, others = vectors("own", "s{s}/day{d}/{t}"), vectors("others", "s{s}_{t}", seed=1)
    options = ["--background", others, "--background-pattern", "{speaker}_*"]
    assert len(run("train", own, tmp_path / "model", *options)[1]["speakers"]) == 6
    mean = np.mean([np.load(path) for path in others.iterdir()], axis=0)
    assert skspk.load(tmp_path / "model").estimator_.mean_ == pytest.approx(mean, abs=1e-6)
    assert "in both" in run("evaluate", own, "--background", own)[1]
    assert "LibriSpeech is audio" in run("evaluate", own, "--background", "librispeech")[1]


def test_train_gives_its_options_and_speakers_to_the_default_verifier(run, manifest, monkeypatch):
    seen = {}

    class Spy(skspk.Verifier):
        def fit(self, X, y, **metadata):
            seen.update(metadata, y=y)
            raise ValueError("seen")

    monkeypatch.setattr(
        skspk, "make_verifier", lambda **options: seen.update(options) or Spy(skspk.CosineScorer())
    )
    public = {"data": np.array(["public.flac"], object), "speaker": ["19"], "session": ["19/1"]}
    background = Bunch(**public, utterance=["u"])
    monkeypatch.setattr(skspk.datasets, "fetch_librispeech", lambda evaluation: background)
    options = ["--network", "n.onnx", "--sample-rate", 8000, "--background", "librispeech"]
    assert "seen" in run("train", manifest, manifest.parent / "m", *options, "--c-fa", 3)[1]
    assert (seen["network"].model, seen["sample_rate"], seen["c_fa"]) == ("n.onnx", 8000, 3)
    assert (seen["y"][-1], seen["speakers"][-1]) == ("-1", "background/19")
    assert len(set(seen["speakers"])) == 8 + 16 + 1


def test_enroll_and_compare_take_a_network(run, corpus, tmp_path):
    onnx.save(tiny_network(framework=None), network := tmp_path / "bare.onnx")
    model, (first, second) = tmp_path / "team.skspk", corpus.data[:2]
    assert "framework" in run("compare", first, second, "--network", network)[1]
    options = ["--network", network, "--framework", "3d-speaker"]
    fused = skspk.load_pretrained(skspk.NeuralEmbedder(network, framework="3d-speaker"))
    expected = fused.compare([first], [second])[0]
    assert run("compare", first, second, *options)[1]["llr"] == pytest.approx(expected)
    assert run("enroll", model, "ann", first, *options)[1]["created"]
    assert run("enroll", model, "bob", second, *options)[1]["speakers"] == ["ann", "bob"]
    assert run("compare", first, second, "--model", model)[1]["llr"] == pytest.approx(expected)
    assert "not both" in run("compare", first, second, "--model", model, *options)[1]
    assert "Give --network" in run("compare", first, second, *options[2:])[1]
    run("enroll", plain := tmp_path / "plain.skspk", "ann", first)
    assert "without that network" in run("enroll", plain, "bob", second, *options)[1]
