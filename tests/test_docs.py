"""The README and the manual are run as they are written."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from networks import tiny_network
from oracles import draw_vectors

import skspk
from skspk.cli import main
from skspk.datasets import make_voices
from skspk.io import write_rttm

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Nothing is downloaded, and test_cluster.py has workers in processes of their own.
STAND_INS = {
    '"campplus"': '"tiny.onnx"',
    "Client()": "Client(processes=False, dashboard_address=None)",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """What the examples assume: a corpus, clips of ann and bob, their talks, and a network."""
    folder = tmp_path_factory.mktemp("manual")
    voices = make_voices(6, n_sessions=2, n_background=3)
    lines = ["path,speaker,session,role,sex,age"]
    for row, session in enumerate(voices.session):
        path = Path("recordings", session, f"{row}.wav")
        (folder / path.parent).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / path, *voices.data[row])
        age = str(6 + 3 * int(voices.speaker[row][-2:]))
        cells = [path.as_posix(), *session.split("/"), voices.role[row], voices.sex[row], age]
        lines.append(",".join(cells))
    (folder / "manifest.csv").write_text("\n".join(lines))

    ann, bob = (
        [samples for samples, _ in voices.data[voices.speaker == name]]
        for name in np.unique(voices.speaker[voices.role == "enroll"])[:2]
    )
    sides = np.concatenate(ann[:3]), np.concatenate(bob[:3])
    for name, samples in {
        **dict(zip(["ann-1", "ann-2", "ann-3", "new"], ann, strict=True)),
        "bob": bob[0],
        "meeting": np.concatenate(sides),
        "later": np.concatenate(sides[::-1]),
        "call": np.column_stack(sides),
        "another-call": np.column_stack(sides[::-1]),
    }.items():
        soundfile.write(folder / f"{name}.wav", samples, voices.data[0][1])
    for name, (first, second) in {"meeting": ["ann", "bob"], "later": ["bob", "ann"]}.items():
        write_rttm(folder / f"{name}.rttm", {name: [(0, 9, first), (9, 18, second)]})
    (folder / "tiny.onnx").write_bytes(tiny_network().SerializeToString())
    return folder


@pytest.fixture
def workspace(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path, dirs_exist_ok=True))


@pytest.fixture
def kaldi_files(tmp_path):
    """What the page on vectors assumes: train/, test.ark, pairs.txt and a recipe's model."""

    def text(values):
        return f"[ {' '.join(map(str, values))} ]"

    X, speakers = draw_vectors(40, 3)
    entries = [f"u{row} {text(vector)}\n" for row, vector in enumerate(X)]
    ends = np.cumsum(list(map(len, entries[12:])))
    offsets = [end - len(text(vector)) - 1 for end, vector in zip(ends, X[12:], strict=True)]
    transform = "\n".join(text(row)[1:-1] for row in np.eye(20))
    (tmp_path / "train").mkdir()
    for name, lines in {
        "train/xvector.ark": entries[12:],
        "train/xvector.scp": [f"u{12 + i} xvector.ark:{at}\n" for i, at in enumerate(offsets)],
        "train/utt2spk": [f"u{row} s{speakers[row]}\n" for row in range(12, len(X))],
        "test.ark": entries[:12],
        "pairs.txt": [f"{int(row < 3)} u0 u{row}\n" for row in range(1, 12)],
        "mean.vec": [f" {text(X.mean(axis=0))}\n"],
        "transform.mat": [f" [\n{transform}]\n"],
        "plda": [f"<Plda> {text(X[0])}\n [\n{transform}]\n {text(np.ones(20))}\n</Plda> "],
    }.items():
        (tmp_path / name).write_bytes("".join(lines).encode())


@pytest.mark.usefixtures("workspace", "kaldi_files")
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run_and_print_what_they_promise(page, capsys):
    source = "\n".join(blocks(page, "python"))
    for written, stand_in in STAND_INS.items():
        source = source.replace(written, stand_in)
    exec(compile(source, page.name, "exec"), {"__name__": "__main__"})
    lines = iter(capsys.readouterr().out.splitlines())
    for promise in re.findall("# Prints (.*)", source):
        assert any(line.startswith(promise) for line in lines), promise


@pytest.mark.usefixtures("workspace")
@pytest.mark.parametrize(("page", "n_commands"), [("README.md", 7), ("docs/conversations.md", 3)])
@pytest.mark.slow
def test_the_commands_succeed(page, n_commands):
    lines = re.findall(r"^skspk (.*)", "".join(blocks(ROOT / page, "bash")), re.M)
    assert [main(shlex.split(line, comments=True)) for line in lines] == [0] * n_commands


@pytest.mark.parametrize(
    "module",
    [skspk, skspk.datasets, skspk.io, skspk.metrics, skspk.scoring],
    ids=lambda m: m.__name__,
)
def test_every_public_name_has_an_example_and_is_in_the_reference(module):
    reference = (ROOT / "docs" / "api.rst").read_text()
    for name in module.__all__:
        if callable(value := getattr(module, name)):
            assert ">>>" in (value.__doc__ or ""), name
            assert name in reference
