import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import soundfile

from skspk.datasets import fetch_librispeech, librispeech

SPEAKERS = b";ID |SEX| SUBSET\n1 | F | x | 1 | A\n2 | M | x | 1 | |B|C\n3 | F | x | 1 | D\n"


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Stand in for OpenSLR, with subsets of 25-second files."""
    (site := tmp_path / "site/12").mkdir(parents=True)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site.parent))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(librispeech, "_URL", f"http://127.0.0.1:{server.server_port}")
    soundfile.write(flac := io.BytesIO(), np.zeros(25_000), 1000, format="FLAC")

    def publish(subset, chapters, others=()):
        members = {"LibriSpeech/SPEAKERS.TXT": SPEAKERS} | dict.fromkeys(others, b"")
        for chapter, n_files in chapters.items():
            for index in range(n_files):
                name = f"{chapter}/{chapter.replace('/', '-')}-{index}.flac"
                members[f"LibriSpeech/{subset}/{name}"] = flac.getvalue()
        with tarfile.open(archive := site / f"{subset}.tar.gz", "w:gz") as tar:
            for name, content in members.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
        md5 = hashlib.md5(archive.read_bytes()).hexdigest()
        monkeypatch.setitem(librispeech._SUBSETS, subset, (12, md5))
        return archive

    publish("train-clean-5", {"1/10": 1, "1/11": 1})
    yield publish
    server.shutdown()
    server.server_close()


def test_roles_and_a_single_download(publish, tmp_path):
    archive = publish("dev-clean", {"2/20": 1, "2/21": 4, "2/22": 5, "3/30": 1})
    corpus = fetch_librispeech(data_home=tmp_path / "home")
    rows = list(zip(corpus.role, corpus.session, corpus.target, corpus.sex, strict=True))
    assert rows == [
        ("background", "1/10", "-1", "f"),
        ("background", "1/11", "-1", "f"),
        *[("enroll", "2/21", "2", "m")] * 3,
        ("test", "2/20", "2", "m"),
        *[("test", "2/22", "2", "m")] * 5,
        ("test", "3/30", "3", "f"),
    ]
    assert {soundfile.info(path).duration for path in corpus.data} == {25}
    archive.unlink()
    assert fetch_librispeech(data_home=tmp_path / "home").data.tolist() == corpus.data.tolist()


def test_unpacking_needs_no_extraction_filter(publish, tmp_path, monkeypatch):
    """Python has had filter= only since 3.11.4."""
    for method in ("extract", "extractall"):
        monkeypatch.delattr(tarfile.TarFile, method)
    assert fetch_librispeech(evaluation=[], data_home=tmp_path).target.tolist() == ["-1", "-1"]


def test_a_failed_download_can_be_repeated(publish, tmp_path):
    archive = publish("dev-clean", {"3/30": 1})
    content = archive.read_bytes()
    archive.write_bytes(content[:-1])
    with pytest.raises(ValueError, match="MD5"):
        fetch_librispeech(data_home=tmp_path)
    archive.unlink()
    with pytest.raises(OSError, match=r"save it as .*dev-clean\.tar\.gz"):
        fetch_librispeech(data_home=tmp_path)
    (tmp_path / "librispeech" / archive.name).write_bytes(content)
    assert len(fetch_librispeech(data_home=tmp_path).data) == 3


def test_an_archive_cannot_write_outside_its_folder(publish, tmp_path):
    publish("dev-clean", {"3/30": 1}, others=["../escaped"])
    with pytest.raises(ValueError, match="outside its folder"):
        fetch_librispeech(data_home=tmp_path)
    assert not list(tmp_path.rglob("escaped"))
    assert not (tmp_path / "librispeech/dev-clean").exists()


def test_bad_subsets_are_refused(publish, tmp_path):
    with pytest.raises(ValueError, match="no subset 'dev'"):
        fetch_librispeech(evaluation="dev", data_home=tmp_path)
    with pytest.raises(ValueError, match="Speaker 1 is in both"):
        fetch_librispeech(evaluation=["train-clean-5"], data_home=tmp_path)
