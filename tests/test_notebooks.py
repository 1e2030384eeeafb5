"""The notebooks run on any corpus with roles, and their committed outputs are fit to publish."""

import csv
import re
from functools import partial
from itertools import pairwise
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import soundfile
from networks import tiny_network

from skspk import metrics
from skspk.datasets import make_voices

nbformat = pytest.importorskip("nbformat")

FOLDER = Path(__file__).resolve().parent.parent / "notebooks"
NAMES = sorted(path.stem for path in FOLDER.glob("*.ipynb"))


def read(name):
    return nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)


def cells_of(notebook, kind):
    return [cell for cell in notebook.cells if cell.cell_type == kind]


def outputs_of(notebook):
    return [output for cell in cells_of(notebook, "code") for output in cell.outputs]


def complaints_of(notebook):
    outputs = outputs_of(notebook)
    return [out for out in outputs if out.output_type == "error" or out.get("name") == "stderr"]


def count_figures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs_of(notebook))


@pytest.fixture(scope="module")
def write_manifest(tmp_path_factory):
    """Write a small synthetic corpus, and give a function that lists it with chosen columns."""
    folder = tmp_path_factory.mktemp("voices")
    voices = make_voices(6, n_sessions=2, n_background=6)
    voices["path"] = [f"{row}.wav" for row in range(len(voices.data))]
    for path, (samples, rate) in zip(voices.path, voices.data, strict=True):
        soundfile.write(folder / path, samples, rate)

    def write(columns):
        with open(folder / "manifest.csv", "w", newline="") as file:
            rows = zip(*(voices[column] for column in columns), strict=True)
            csv.writer(file).writerows([columns, *rows])
        return folder / "manifest.csv"

    return write


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
@pytest.mark.filterwarnings(
    "error", "ignore::ResourceWarning", "default::DeprecationWarning", "error:::__main__"
)
def test_runs_on_another_corpus_without_warnings(
    name, write_manifest, monkeypatch, tmp_path, capfd
):
    # Only one notebook trains a system for each sex. The others show that they can do without it.
    columns = ["path", "speaker", "session", "role"] + ["sex"] * (name == "mmie_weights")
    network = tmp_path / "tiny.onnx"
    network.write_bytes(tiny_network().SerializeToString())
    monkeypatch.setenv("SKSPK_CORPUS", str(write_manifest(columns)))
    monkeypatch.setenv("SKSPK_NETWORK", str(network))
    monkeypatch.chdir(tmp_path)
    # On so few trials, the bootstrap would take most of the time.
    for function in ["compare_systems", "confidence_interval", "error_rates"]:
        monkeypatch.setattr(metrics, function, partial(getattr(metrics, function), n_resamples=20))
    figures, variables = [], {"__name__": "__main__"}

    def show():
        figures.append(plt.gcf())
        figures[-1].canvas.draw()
        plt.close()

    monkeypatch.setattr(plt, "show", show)
    for number, cell in enumerate(cells_of(read(name), "code"), 1):
        exec(compile(cell.source, f"{name}, cell {number}", "exec"), variables)
    assert capfd.readouterr().err == ""
    assert len(figures) == count_figures(read(name)) > 0


@pytest.mark.parametrize("name", NAMES)
def test_committed_outputs_come_from_one_clean_run(name):
    notebook = read(name)
    counts = [cell.execution_count for cell in cells_of(notebook, "code")]
    assert counts == list(range(1, len(counts) + 1))
    assert complaints_of(notebook) == []


@pytest.mark.parametrize("name", NAMES)
def test_committed_outputs_hold_no_audio_paths_or_widgets(name):
    assert (FOLDER / f"{name}.ipynb").stat().st_size < 600_000
    for output in outputs_of(read(name)):
        data = output.get("data", {"text/plain": output.get("text")})
        assert set(data) <= {"text/plain", "text/html", "image/png"}
        text = data["text/plain"] + data.get("text/html", "")
        assert not re.search(r"<audio|sk-container|(?<![\w<])/\w+/", text)


@pytest.mark.parametrize("name", NAMES)
def test_has_one_title_and_skips_no_heading_level(name):
    prose = "\n".join(cell.source for cell in cells_of(read(name), "markdown"))
    levels = [len(marks) for marks in re.findall(r"^(#+) ", prose, flags=re.MULTILINE)]
    assert levels[0] == 1
    assert all(2 <= level <= previous + 1 for previous, level in pairwise(levels))


def test_the_manual_lists_every_notebook():
    page = (FOLDER.parent / "docs" / "notebooks.md").read_text()
    assert sorted(re.findall(r"generated/notebooks/(\w+)", page)) == NAMES
