import csv
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skspk.io import Trials, join_scores, read_scores, read_trials, write_scores

LAYOUTS = ["kaldi", "voxceleb", "nist"]


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "list.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "list.txt"

    return write


def test_voxceleb_list(shared_data):
    trials = read_trials(shared_data / "scores/voxceleb1-o-first200.txt")
    assert (len(trials), trials.target.sum()) == (200, 100)
    same = [a[:7] == b[:7] for a, b in zip(trials.enroll, trials.test, strict=True)]
    assert_array_equal(trials.target, same)


@pytest.mark.parametrize(
    "text",
    [
        "007 é1 target\nNA b nontarget\n",
        " 007  é1   target \n\nNA b nontarget",
        "1 007 é1\n0 NA b\n",
        "007 é1 1\nNA b 0\n",
        "\ufeff007;é1;TRUE\r\n;;\r\nNA;b;FALSE\r\n",
        "Our trials, 2024;;\n007;é1;tgt\nNA;b;imp\n",
        "Enroll and test pairs\n\nTEST,Label,Enrol,Notes\né1,1,007,fine\nb,0,NA\n",
        "modelid\tsegmentid\tside\ttargettype\n007\té1\ta\ttarget\nNA\tb\ta\tnontarget\n",
        "007,é1,A,target\nNA,b,A,nontarget\n",
        '"007", "é1", "target",\n"NA", "b", "nontarget",\n',
    ],
)
def test_spellings_of_one_trial_list(file, text):
    trials = read_trials(file(text))
    assert trials.enroll.tolist() == ["007", "NA"]
    assert trials.test.tolist() == ["é1", "b"]
    assert trials.target.tolist() == [True, False]


@pytest.mark.parametrize(
    "text",
    [
        "007 a 1.5\n12 b -2e-1\n",
        "007 a 1,5\n12 b -0,2\n",
        "1.5 007 a\n-.2 12 b\n",
        "007 a 1.5 target\n12 b -0.2 nontarget\n",
        "007;a;1,5\n12;b;−0,2\n",
        "modelid\tsegmentid\tLLR\n007\ta\t1.5\n12\tb\t-0.2\n",
        '007,a,"1,5"\n12,b,"-0,2"\n',
        "MODELID\tSEGMENTID\tSIDE\tLLR\n007\ta\ta\t1,5\n12\tb\ta\t-0,2\n",
    ],
)
def test_spellings_of_one_score_file(file, text):
    scores = read_scores(file(text))
    assert (scores.enroll.tolist(), scores.test.tolist()) == (["007", "12"], ["a", "b"])
    assert scores.score.tolist() == [1.5, -0.2]


def test_unlabelled_pairs_and_nist_sides(file):
    pairs = read_trials(file("my a.wav,my b.wav\n"))
    assert (pairs.test.tolist(), pairs.target) == (["my b.wav"], None)
    assert read_trials(file("m call a\nm call b\n")).test.tolist() == ["call", "call:b"]


def test_layout_settles_ambiguity(file):
    path = file("1 5 0\n0 6 1\n")
    for read in (read_trials, read_scores):
        with pytest.raises(ValueError, match="layout="):
            read(path)
        assert read(path, layout="kaldi").enroll.tolist() == ["1", "0"]
        assert read(path, layout="voxceleb").enroll.tolist() == ["5", "6"]


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_trials, "\n", "no rows"),
        (read_trials, "a b target\n\nc d maybe\ne f target", "line 3: the label 'maybe'"),
        (read_trials, "a b target\nc my d target\ne f target", "line 2: found 4 fields, not 3"),
        (read_trials, "a,b,1\nc,,0\n", "line 2: the test is missing"),
        (read_trials, "a,b,1\nc\nd,e,0\n", "line 2: the test is missing"),
        (read_trials, 'a,b,1\nc,"d,0\ne,f,1\n', "line 2: .*quotes"),
        (read_trials, "a target\nb nontarget\n", "line 1: .* is none of"),
        (read_trials, "a b 1\né b 0\n".encode("cp1252"), "line 2: .*UTF-8"),
        (read_trials, "a b 1\n".encode("utf-16-le"), "UTF-8"),
        (read_scores, "a b 1.0\nc d NaN\n", "line 2: the score 'NaN'"),
        (read_scores, "a;b;1.5\nc;d;1,234\n", "line 2: .*thousands"),
        (read_scores, "enroll,test,score\na,b,1,5\n", "line 2: found 4 fields"),
        (read_scores, "a,b,1,5\nc,d,0,25\n", "line 1: .* is none of"),
        (read_scores, "a b target\n", "line 1: .* is none of"),
    ],
)
def test_errors_name_file_line_and_cause(file, read, text, message):
    with pytest.raises(ValueError, match=rf"list\.txt.*{message}"):
        read(file(text))


names = st.text("ab01é =+-@'\",;|:.#", min_size=1, max_size=6).map(lambda s: s.strip() or "a")


@pytest.mark.parametrize("name", ["scores", "scores.csv"])
@pytest.mark.parametrize("layout", LAYOUTS)
@given(rows=st.lists(st.tuples(names, names, st.floats(allow_nan=False)), min_size=1))
def test_written_scores_come_back_exactly(tmp_path_factory, name, layout, rows):
    enroll, test, scores = zip(*rows, strict=True)
    path = tmp_path_factory.getbasetemp() / name
    write_scores(path, Trials(enroll, test), scores, layout=layout)
    found = read_scores(path, layout=layout)
    assert (tuple(found.enroll), tuple(found.test)) == (enroll, test)
    assert found.score.tobytes() == np.array(scores).tobytes()


def test_written_layouts(tmp_path):
    texts = ["m s:b 0.1\n", "0.1 m s:b\n", "modelid\tsegmentid\tside\tLLR\nm\ts\tb\t0.1\n"]
    for layout, text in zip(LAYOUTS, texts, strict=True):
        write_scores(tmp_path / "s", Trials(["m"], ["s:b"]), [0.1], layout=layout)
        assert (tmp_path / "s").read_text() == text


@pytest.mark.parametrize("delimiter", ",; \t")
@pytest.mark.parametrize("name", ["s.txt", "s.csv"])
def test_identifiers_never_become_formulas(tmp_path, name, delimiter):
    identifiers = ["=1+1", "@a", "+b", "-c", "x,=1", "x;=1", "x =1"]
    write_scores(tmp_path / name, Trials(identifiers, identifiers), np.ones(7))
    rows = csv.reader((tmp_path / name).read_text().splitlines(), delimiter=delimiter)
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=@+-"))]


@pytest.mark.parametrize(
    ("test", "scores", "message"),
    [("a\nb", [1], "line break"), ("b", [np.nan], "'b' has a NaN"), ("b", [1, 2], "one score")],
)
def test_a_refused_write_leaves_the_old_file(file, test, scores, message):
    path = file("old")
    with pytest.raises(ValueError, match=message):
        write_scores(path, Trials(["a"], [test]), scores)
    assert path.read_text() == "old"


@given(st.permutations(range(12)))
def test_scores_join_by_identifier(order):
    rows, order = np.arange(10), np.array(order)
    key = Trials(rows // 3, rows % 3, target=rows % 2)
    y_true, y_score = join_scores(key, Trials(order // 3, order % 3, score=order))
    assert_array_equal(y_true, rows % 2 == 1)
    assert_array_equal(y_score, rows)


@pytest.mark.parametrize(
    ("key", "scored", "scores", "message"),
    [
        ("xy", "x", [1], "has no score; 1 of"),
        ("xy", "xyy", [1, 2, 2], "is repeated in the scores"),
        ("yy", "xy", [1, 2], "is repeated in the key"),
        ("xy", "yx", [np.nan, 2], "has a NaN score"),
    ],
)
def test_a_bad_join_names_the_trial(key, scored, scores, message):
    with pytest.raises(ValueError, match=f"'m' against 'y' {message}"):
        join_scores(
            Trials(["m", "m"], list(key), [1, 0]),
            Trials(["m"] * len(scored), list(scored), score=scores),
        )


def test_trials_check_their_arrays():
    with pytest.raises(ValueError, match="one length"):
        Trials(["a"], ["b", "c"])
    with pytest.raises(ValueError, match="True and False"):
        Trials(["a"], ["b"], target=["nontarget"])


@pytest.mark.parametrize(
    "line",
    [
        "{0} {1} {2:d} {3:f}\n",  # SpeechBrain's speaker_verification_cosine.py
        "{0} {1} {3:.5f} {4} 21.0312 19.5000 0.2113 0.1870\n",  # WeSpeaker's score_norm.py
    ],
)
@pytest.mark.parametrize("layout", [None, "kaldi"])
def test_other_toolkits_scores(file, line, layout):
    rows = [("id1/a", "id1/b", 1, 1.0, "target"), ("id1/a", "id2/c", 0, -0.25, "nontarget")]
    scores = read_scores(file("".join(line.format(*row) for row in rows)), layout=layout)
    columns = scores.enroll, scores.test, scores.target, scores.score
    assert list(zip(*columns, strict=True)) == [row[:4] for row in rows]


@pytest.mark.parametrize(
    "lines",
    [
        ["modelid\tsegmentid", "m\ts"],
        ["modelid\tsegmentid\tside", "m\ts\ta"],
        ["modelid\tsegmentid\tside", "m\ts\tA", "m\ts\tB"],
    ],
)
def test_nist_scores_repeat_the_lines_of_their_list(file, tmp_path, lines):
    trials = read_trials(file("\n".join(lines)))
    write_scores(tmp_path / "out", trials, np.ones(len(trials)), layout="nist")
    expected = [f"{lines[0]}\tLLR", *(f"{line}\t1.0" for line in lines[1:])]
    assert (tmp_path / "out").read_text().splitlines() == expected


def test_a_full_disk_leaves_the_old_scores(file, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space.*list\.txt"):
        write_scores(path := file("old"), Trials(["a"], ["b"]), [1])
    assert path.read_text() == "old"


def test_a_key_finds_scores_whose_names_are_composed_otherwise(file):
    key = read_trials(file("Jose\u0301\u00a0Li 1.wav target\n"))
    assert join_scores(key, Trials(["Jos\u00e9 Li"], ["1.wav"], score=[2]))[1].tolist() == [2]


@pytest.mark.parametrize("text", ["{0} {0} {0} {0} {0}", "a b 1.5\na c {0}\na d 2.5"])
def test_errors_quote_little_of_their_input(file, text):
    with pytest.raises(ValueError, match="ZZZ") as error:
        read_scores(file(text.format("Z" * 5000)))
    assert str(error.value).count("Z") <= 200
