import numpy as np
import pytest

from skspk.datasets import load_corpus


@pytest.fixture
def folder(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.wav").touch()
    return tmp_path


def test_a_manifests_other_columns_are_kept_with_numbers_as_numbers(folder):
    (folder / "manifest.csv").write_text(
        ";path;speaker;Age;snr;room;country;target;duration\n"
        "0;a.wav;1;7;1,5;007;NA;x;2\n1;b.wav;2;31;NA;12;GB;y;3\n2;c.wav;3;9;-3;1;;z;4\n"
    )
    corpus = load_corpus(folder)
    assert list(corpus)[5:] == ["Age", "snr", "room", "country", "target_", "duration"]
    assert (corpus.Age.dtype.kind, corpus.Age.tolist()) == ("i", [7, 31, 9])
    assert np.array_equal(corpus.snr, [1.5, np.nan, -3], equal_nan=True)
    assert (corpus.room.tolist(), corpus.country.tolist()) == (["007", "12", "1"], ["NA", "GB", ""])
    assert corpus[corpus.Age < 16].target.tolist() == ["1", "3"]


def test_kaldis_tables_become_columns(folder):
    tables = {
        "wav.scp": "a a.wav\nb b.wav\nc c.wav",
        "utt2spk": "a 01\nb 01\nc 02",
        "spk2utt": "01 a b\n02 c",
        "spk2gender": "01 f\n02 m",
        "spk2age": "02 30\n99 5",
        "spk2age.old": "01 1",
        "utt2lang": "a en\nb cy\nc en",
        "spk2town": "01",
    }
    for name, text in tables.items():
        (folder / name).write_text(text)
    with pytest.warns(UserWarning, match="spk2town, line 1"):
        corpus = load_corpus(folder)
    assert list(corpus)[5:] == ["sex", "age", "lang"]
    assert np.array_equal(corpus.age, [np.nan, np.nan, 30], equal_nan=True)
    assert corpus.lang.tolist() == ["en", "cy", "en"]


def test_one_long_transcript_does_not_pad_the_others(folder):
    (folder / "manifest.csv").write_text(f"path,speaker,text\na.wav,a,{'la ' * 999}\nb.wav,b,hi")
    texts = load_corpus(folder).text
    assert (texts[1], len(texts[0])) == ("hi", 2996)
    assert texts.nbytes < 100
