"""The README and the manual are run as they are written."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from oracles import draw_vectors

import skspk
from skspk.cli import main
from skspk.io import write_rttm

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.fixture
def workspace(manifest, voices, tmp_path, monkeypatch):
    """What the examples assume: recordings/, manifest.csv, a speaker called ann, and her files."""
    row = list(voices.role).index("enroll")
    name = voices.speaker[row]
    shutil.copytree(manifest.parent / "recordings", tmp_path / "recordings")
    (tmp_path / "recordings" / name).rename(tmp_path / "recordings" / "ann")
    (tmp_path / "manifest.csv").write_text(manifest.read_text().replace(name, "ann"))
    for file, audio in zip(
        ["new", "ann-1", "ann-2", "ann-3"],
        voices.data[voices.speaker == name][[0, 0, 1, 2]],
        strict=True,
    ):
        soundfile.write(tmp_path / f"{file}.wav", *audio)
    people = np.unique(voices.speaker[voices.role == "enroll"])[:2]
    turns = [audio for who in people for audio in voices.data[voices.speaker == who][:3]]
    for file, order in [("meeting", turns), ("later", turns[::-1])]:
        soundfile.write(
            tmp_path / f"{file}.wav", np.concatenate([x for x, _ in order]), turns[0][1]
        )
    write_rttm(tmp_path / "meeting.rttm", {"meeting": [(0, 9, "ann"), (9, 18, "bob")]})
    sides = [np.concatenate([x for x, _ in turns[i : i + 3]]) for i in (0, 3)]
    soundfile.write(tmp_path / "call.wav", np.column_stack(sides), turns[0][1])
    monkeypatch.chdir(tmp_path)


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
def test_python_examples_run(page):
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {"__name__": "__main__"})


@pytest.mark.usefixtures("workspace")
@pytest.mark.slow
def test_the_commands_in_the_readme_succeed():
    lines = re.findall(r"^skspk (.*)", "".join(blocks(PAGES[0], "bash")), re.M)
    small = {"evaluate": ["--components", "32"], "train": ["--components", "32"]}
    commands = [shlex.split(line, comments=True) for line in lines]
    assert [main(command + small.get(command[0], [])) for command in commands] == [0] * 6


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
