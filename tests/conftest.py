from importlib import import_module

import numpy as np
import pytest
import soundfile
from sklearn.pipeline import make_pipeline

from skspk import UBM, CepstralFeatures, CMSTransformer, MAPAdaptedGMM
from skspk.datasets import load_corpus, make_voices
from skspk.io import read_audio


def pytest_collection_modifyitems(items):
    """Start with the longest tests, or one worker would still be at them when the other is done."""
    items.sort(key=lambda item: item.path.name != "test_real_speech.py")


@pytest.fixture(scope="session")
def voices():
    return make_voices()


@pytest.fixture(scope="session")
def train(voices):
    return voices[voices.role != "test"]


@pytest.fixture(scope="session")
def test(voices):
    return voices[voices.role == "test"]


@pytest.fixture(scope="session")
def features(voices):
    return CMSTransformer().transform(CepstralFeatures().fit_transform(voices.data))


@pytest.fixture(scope="session")
def system():
    """Makes a pipeline from audio to the given last steps: by default, a small GMM-UBM."""

    def make(*steps):
        return make_pipeline(
            CepstralFeatures(), CMSTransformer(), *steps or [MAPAdaptedGMM(UBM(32))]
        )

    return make


@pytest.fixture(scope="session")
def manifest(voices, tmp_path_factory):
    """The voices on disk, as speaker/session/file.wav beside a manifest with roles."""
    folder, lines = tmp_path_factory.mktemp("voices"), ["path,speaker,session,role,sex,age"]
    for row, (audio, session, role) in enumerate(
        zip(voices.data, voices.session, voices.role, strict=True)
    ):
        path = folder / "recordings" / session / f"{row:03}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, *audio)
        age = 6 + 3 * int(voices.speaker[row][-2:])
        cells = [path.relative_to(folder).as_posix(), *session.split("/"), role, voices.sex[row]]
        lines.append(",".join([*cells, str(age)]))
    (folder / "manifest.csv").write_text("\n".join(lines) + "\n")
    return folder / "manifest.csv"


@pytest.fixture(scope="session")
def librispeech(shared_data):
    return load_corpus(shared_data / "librispeech" / "manifest.csv")


@pytest.fixture(scope="module")
def benchmark_modules(shared_data, pytestconfig):
    """Lets a module import ``benchmarks``, and frees the speech that it reads."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(pytestconfig.rootpath)
        yield
        for reader in vars(import_module("benchmarks.decisions.material")).values():
            if hasattr(reader, "cache_clear"):
                reader.cache_clear()


@pytest.fixture(scope="session")
def read_speech(librispeech):
    """Gives the first seconds of a reader's files in one role, end to end."""

    def read(speaker, role, seconds):
        paths = librispeech.data[(librispeech.speaker == speaker) & (librispeech.role == role)]
        return np.concatenate([read_audio(path)[0] for path in paths[:9]])[: seconds * 16000]

    return read


@pytest.fixture(scope="session")
def readers(librispeech, read_speech):
    """Three readers' samples, each from an enrolment session and from later ones."""
    names = np.unique(librispeech.speaker[librispeech.role == "enroll"])[[1, 9, 21]]
    return [(read_speech(name, "enroll", 30), read_speech(name, "test", 30)) for name in names]


@pytest.fixture
def count_calls(monkeypatch):
    """Spies on a function, and returns the list of its calls' arguments."""

    def spy(owner, name):
        calls, original = [], getattr(owner, name)

        def counted(*args, **kwargs):
            calls.append(args)
            return original(*args, **kwargs)

        monkeypatch.setattr(owner, name, counted)
        return calls

    return spy
