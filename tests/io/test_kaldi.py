import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skspk.io import read_kaldi

MATRIX = np.random.default_rng(0).normal(3, 5, (30, 4)).astype(np.float32)
ENTRY = b"a \0BFM " + struct.pack("<bibi", 4, 30, 4, 4) + MATRIX.tobytes()


@pytest.fixture
def samples(shared_data):
    return shared_data / "formats/kaldi/kaldi-io"


@pytest.mark.parametrize(
    ("name", "lengths", "twins"),
    [
        (
            "feats.ark",
            [285, 199, 415, 105, 118, 255, 111, 418, 130, 359],
            {"feats_compressed.ark": 10, "feats_ascii.ark": 2},
        ),
        (
            "conf.ark",
            [58, 299, 58, 625, 427, 77, 63, 1191, 369, 206],
            {"conf_ascii.ark": 10, "conf.scp": 10},
        ),
        ("ali.ark", [449, 267, 246, 261, 396, 470, 242, 329, 239, 395], {"ali_ascii.ark": 10}),
    ],
)
def test_archives_made_by_kaldi(samples, name, lengths, twins):
    arrays = read_kaldi(samples / name)
    assert [len(array) for array in arrays.values()] == lengths
    for twin, count in twins.items():
        others = read_kaldi(samples / twin)
        assert list(others) == list(arrays)[:count]
        for key, other in others.items():
            assert_allclose(other, arrays[key], atol=2e-5, strict=True)


@pytest.mark.parametrize(
    "name", ["feats.scp", *(f"data/raw_mfcc_mini_librispeech2.1.{end}" for end in ("ark", "scp"))]
)
def test_features_of_a_data_directory(shared_data, name):
    arrays = read_kaldi(shared_data / "formats/kaldi/mini_librispeech2" / name)
    assert [array.shape for array in arrays.values()] == [(1987, 13), (693, 13), (969, 13)]


def test_sample_index_repeats_a_key(samples):
    with pytest.raises(ValueError, match=r"feats_ascii\.scp, line 5.*slice2' is repeated"):
        read_kaldi(samples / "feats_ascii.scp")


@pytest.mark.parametrize("method", ["kSpeechFeature", "kTwoByteAuto", "kOneByteAuto"])
def test_compression_agrees_with_kaldis_own_code(tmp_path, method):
    kaldi = pytest.importorskip("kaldi_native_io")
    path = tmp_path / "a.ark"
    with kaldi.CompressedMatrixWriter(f"ark:{path}") as writer:
        writer.write("a", MATRIX, getattr(kaldi.CompressionMethod, method))
    with kaldi.RandomAccessFloatMatrixReader(f"ark:{path}") as reader:
        assert_allclose(read_kaldi(path)["a"], reader["a"], atol=1e-5, strict=True)


def test_doubles_and_empty_entries(tmp_path):
    doubles = b"d \0BDV " + struct.pack("<bi2d", 4, 2, 0.1, 0.2)
    (tmp_path / "a.ark").write_bytes(b"e  [ ]\r\nf \n" + doubles)
    arrays = {key: array.tolist() for key, array in read_kaldi(tmp_path / "a.ark").items()}
    assert arrays == {"e": [], "f": [], "d": [0.1, 0.2]}


def test_ranges_include_both_ends(tmp_path):
    (tmp_path / "my feats.ark").write_bytes(ENTRY)
    expected = {
        "[:]": MATRIX,
        "[0:5]": MATRIX[:6],
        "[:,1:2]": MATRIX[:, 1:3],
        "[20:31,3:3]": MATRIX[20:, 3:],
    }
    index = tmp_path / "a.scp"
    index.write_text("".join(f"{text} my feats.ark:2{text}\n" for text in expected))
    for text, array in read_kaldi(index).items():
        assert_array_equal(array, expected[text], strict=True)
    for text in ["[5:2]", "[0:40]", "[30:31]", "[:,0:4]", "[:,:,:]", "[x]"]:
        index.write_text(f"a my feats.ark:2{text}\n")
        with pytest.raises(ValueError, match=r"line 1: .* is not a range within shape \(30, 4\)"):
            read_kaldi(index)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ENTRY * 2, "'a' twice"),
        (b"a \0BFM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 2**31 - 1), "truncated"),
        (b"a \0BFM " + struct.pack("<bibi", 4, -1, 4, -1) + bytes(4), "damaged"),
        (b"a \0BCM " + struct.pack("<ffii", 0, 1, 2**31 - 1, 1) + bytes(8), "truncated"),
        (b"a [\n 1 2\n 3 4\n", "truncated"),
        (b"a [\n 1 2\n 3 ]\n", "not a matrix"),
        (b"some words here\n", "not a matrix"),
    ],
)
def test_bad_archives_are_explained(tmp_path, content, cause):
    (tmp_path / "bad.ark").write_bytes(content)
    with pytest.raises(ValueError, match=rf"bad\.ark.*{cause}"):
        read_kaldi(tmp_path / "bad.ark")


@given(length=st.integers(1, len(ENTRY) - 1))
def test_a_cut_anywhere_in_an_entry_is_noticed(tmp_path_factory, length):
    path = tmp_path_factory.getbasetemp() / "cut.ark"
    path.write_bytes(b"first" + ENTRY + ENTRY[:length])
    with pytest.raises(ValueError, match=r"entry 2 .*cannot be read"):
        read_kaldi(path)


def test_commands_are_never_run(tmp_path):
    command = f"touch {tmp_path / 'ran'} |"
    (tmp_path / "a.scp").write_text(f"a {command}\n")
    for path in (tmp_path / "a.scp", command):
        with pytest.raises(ValueError, match="never run"):
            read_kaldi(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (ENTRY[2:], MATRIX),
        (b"\0BDV " + struct.pack("<bi2d", 4, 2, 1.5, -2), [1.5, -2]),
        (b" [ 1.5 -2 ]\n", [1.5, -2]),
        (b" [\n  1 2 \n  3 4 ]\n", [[1, 2], [3, 4]]),
    ],
    ids=["matrix", "vector", "text vector", "text matrix"],
)
def test_a_file_without_keys_gives_its_array(tmp_path, content, expected):
    (path := tmp_path / "lone").write_bytes(content)
    assert_array_equal(read_kaldi(path), expected)
    path.write_bytes(content[:-3])
    with pytest.raises(ValueError, match="lone cannot be read: it is truncated"):
        read_kaldi(path)
    path.write_bytes(b"[noise] " + content)
    assert_array_equal(read_kaldi(path)["[noise]"], expected)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_text_archives_may_have_any_line_ends(tmp_path, line_end):
    long = b"".join(b"\n %d 0.5" % row for row in range(3000))
    text = b"m [\n 1 2\n 3 4 ]\nrow [\n 1 2 ]\nv [ 1 2 ]\ni 5 6\ne\nlong [%b ]\n" % long
    (path := tmp_path / "a.ark").write_bytes(text.replace(b"\n", line_end))
    assert {key: array.tolist() for key, array in read_kaldi(path).items()} == {
        "m": [[1, 2], [3, 4]],
        "row": [[1, 2]],
        "v": [1, 2],
        "i": [5, 6],
        "e": [],
        "long": [[row, 0.5] for row in range(3000)],
    }
