import struct
from collections import Counter

import numpy as np
import pytest
import soundfile

from skspk.datasets import load_corpus
from skspk.io import Recording, read_audio

MATRIX = b"\0BFM " + struct.pack("<bibi6f", 4, 2, 4, 3, *range(6))
HTK = struct.pack(">iihh6f", 2, 100_000, 12, 9, *range(6))


def test_shared_corpus_as_manifest_and_as_folders(shared_data, tmp_path):
    folder = shared_data / "librispeech"
    corpus = load_corpus(folder)
    assert Counter(corpus.role) == {"background": 1355, "enroll": 391, "test": 1070}
    assert len(set(corpus.speaker[corpus.target == "-1"])) == 284
    assert set(corpus.sex) == {"f", "m"}
    for role in set(corpus.role):
        (tmp_path / role).symlink_to(folder / role)
    walked = load_corpus(tmp_path)
    names = ["utterance", "target", "speaker", "session", "role"]
    first, second = (set(zip(*(c[name] for name in names), strict=True)) for c in (corpus, walked))
    assert first == second


@pytest.mark.parametrize(
    "text",
    [
        "path,speaker,session\né 1.wav,007,1\nb/2.wav,NA,1\n",
        "\ufeffPATH;Speaker ID;Session\r\n\r\né 1.wav;007;1\r\n;;\r\nb/2.wav;NA;1\r\n",
        "Speaker and path list\n\nspeaker\tfile\tsession\n007\té 1.wav\t1\nNA\tb\\2.wav\t1",
        ',path,speaker,session,notes\n0,"é 1.wav", 007 ,1,"a,\nb;c"\n1,b/2.wav,NA,1\n',
    ],
)
def test_spellings_of_one_manifest(make, monkeypatch, text):
    root = make("é 1.wav", "b/2.wav", files={"list.csv": text})
    monkeypatch.chdir(root / "b")
    corpus = load_corpus("../list.csv")
    assert corpus.data.tolist() == [str(root / "é 1.wav"), str(root / "b/2.wav")]
    assert corpus.target.tolist() == corpus.speaker.tolist() == ["007", "NA"]
    assert corpus.session.tolist() == ["007/1", "NA/1"]
    assert corpus.utterance[0] == "é 1.wav"
    assert set(corpus) - {"notes"} == {"data", "target", "speaker", "session", "utterance"}


def test_manifest_with_roles_channels_and_times(make):
    text = """id;path;speaker;role;gender;channel;start;end
        u1;a.wav;ann;Enrol;Female;A;0,5;2
        u2;a.wav;ann;TEST;F;0;2;
        ;a.wav;bob;background;m;1;;
        ;b.wav;;background;;;;"""
    root = make("a.wav", "b.wav", files={"manifest.csv": text})
    corpus, a, b = load_corpus(root), str(root / "a.wav"), str(root / "b.wav")
    assert corpus.data.tolist() == [Recording(a, 0, 0.5, 2), Recording(a, 0, 2), Recording(a, 1), b]
    assert corpus.role.tolist() == ["enroll", "test", "background", "background"]
    assert corpus.target.tolist() == ["ann", "ann", "-1", "-1"]
    assert corpus.session.tolist() == ["ann/a.wav", "ann/a.wav", "bob/a.wav", "b.wav/b.wav"]
    assert corpus.utterance.tolist() == ["u1", "u2", "a.wav, channel 1", "b.wav"]
    assert corpus.sex.tolist() == ["f", "f", "m", ""]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.wav,ann", "no header with the columns 'path' and 'speaker'"),
        ("path,speaker", "no rows"),
        ("path,speaker,Speaker\na.wav,a,b", "two speaker columns"),
        ("path,speaker\n\na.wav,", "line 3: the speaker is missing"),
        ("path,speaker\n,ann", "line 2: the path is missing"),
        ("path,speaker\nc.wav,ann", "line 2: there is no file"),
        ("path,speaker\na.wav,Lee, Ann", "line 2: found 3 fields"),
        ("path,speaker\na.wav,ann\na.wav,bob", "line 3: 'a.wav' is also on line 2"),
        ("path,speaker\na.wav,ann\na.htk,bob", "line 3: audio and feature files are mixed"),
        ("path,speaker,role\na.wav,ann,train", "line 2: the role 'train'"),
        ("path,speaker,channel\na.wav,ann,-1", "line 2: the channel '-1'"),
        ("path,speaker,start\na.wav,ann,1:30", "line 2: the start in seconds '1:30'"),
        ("path,speaker,start,end\na.wav,ann,2,1", "line 2: times"),
        ("path,speaker,start\na.htk,ann,2", "line 2: a feature file has no"),
    ],
)
def test_manifest_errors_name_file_line_and_cause(make, text, message):
    root = make("a.wav", files={"manifest.csv": text, "a.htk": HTK})
    with pytest.raises((ValueError, FileNotFoundError), match=rf"manifest\.csv.*{message}"):
        load_corpus(root)


def test_features_of_equal_length_stay_separate_utterances(make):
    text = "path,speaker\nann/a.fea_htk.1,ann\nx.ark:2,bob\n"
    files = {"ann/a.fea_htk.1": HTK, "bob/b.mfc": HTK, "x.ark": b"k " + MATRIX, "m.csv": text}
    root = make(files=files)
    for corpus in (load_corpus(root), load_corpus(root / "m.csv")):
        assert corpus.data.shape == (2,)
        assert [frames.tolist() for frames in corpus.data] == [[[0, 1, 2], [3, 4, 5]]] * 2


def test_folder_keeps_all_audio_and_nothing_else(make):
    clutter = {"notes.txt": "hi", "ann/1.txt": "hi", "ann/._1.wav": "x", "ann/1.htk": HTK}
    root = make("ann/1.WAV", "ann/bare", "bob/s/1.wav", "bob/s/2.m4a", ".x/1.wav", files=clutter)
    (root / "bob/loop").symlink_to(root)
    corpus = load_corpus(root)
    assert corpus.utterance.tolist() == ["ann/1.WAV", "ann/bare", "bob/s/1.wav", "bob/s/2.m4a"]
    assert corpus.session.tolist() == ["ann/ann/1.WAV", "ann/ann/bare", "bob/s", "bob/s"]
    assert "role" not in corpus


def test_role_folders(make):
    corpus = load_corpus(make("Enrol/ann/1.wav", "background/1.wav", "test/ann/1.wav"))
    assert corpus.role.tolist() == ["enroll", "background", "test"]
    assert corpus.target.tolist() == ["ann", "-1", "ann"]
    assert len(set(corpus.session)) == 3


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "no audio files"),
        (["ann/1.wav", "stray.wav"], "stray.wav is not at speaker/file"),
        (["all/ann/s/deep.wav"], "deep.wav is not at speaker/file"),
        (["test/ann/1.wav", "train/ann/2.wav"], "2.wav has no role"),
    ],
)
def test_misplaced_audio_is_an_error(make, names, message):
    with pytest.raises(ValueError, match=message):
        load_corpus(make(*names))


def test_kaldi_directory_with_calls(make):
    lists = {
        "wav.scp": "r1 /bin/sph2pipe -f wav -p -c 2 audio/a.sph |\n"
        "r2 flac -c -d -s audio/b.flac |\nr3 audio/my call.wav\n",
        "segments": "u1 r1 0.5 2\nu2 r1 2 -1\nu3 r2 0 1\nu4 r3 0 1\n",
        "utt2spk": "u1 007\nu2 007\nu3 NA\nu4 NA\n",
        "spk2gender": "007 m\nNA f\n",
        "reco2file_and_channel": "r1 call1 B\nr3 call3 A\n",
    }
    audio = ["audio/a.sph", "audio/b.flac", "audio/my call.wav"]
    root = make(*audio, files={f"data/dev/{name}": text for name, text in lists.items()})
    corpus = load_corpus(root / "data/dev")
    a, b, c = (str(root / name) for name in audio)
    parts = [(a, 1, 0.5, 2), (a, 1, 2, None), (b, None, 0, 1), (c, 0, 0, 1)]
    assert corpus.data.tolist() == [Recording(*part) for part in parts]
    assert corpus.session.tolist() == ["007/call1", "007/call1", "NA/r2", "NA/call3"]
    assert corpus.utterance.tolist() == ["u1", "u2", "u3", "u4"]
    assert corpus.sex.tolist() == ["m", "m", "f", "f"]


def test_kaldi_features_on_request(make):
    files = {"wav.scp": "u a.wav", "utt2spk": "u s", "feats.scp": "u a.mat", "a.mat": MATRIX}
    root = make("a.wav", files=files)
    assert load_corpus(root).data.tolist() == [str(root / "a.wav")]
    assert load_corpus(root, features=True).data[0].shape == (2, 3)


def test_kaldi_features_stand_in_for_commands(shared_data):
    corpus = load_corpus(shared_data / "formats/kaldi/mini_librispeech2")
    assert [frames.shape for frames in corpus.data] == [(1987, 13), (693, 13), (969, 13)]
    assert corpus.sex.tolist() == ["f", "m", "f"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"wav.scp": "u touch ran |"}, "wav.scp, line 1: .*never run"),
        ({"wav.scp": "u flac -cds a.wav | touch ran |"}, "never run"),
        ({"wav.scp": "u sph2pipe -t 0:1 a.wav |"}, "never run"),
        ({"wav.scp": "u gone.wav"}, "wav.scp, line 1: there is no file gone.wav"),
        ({"wav.scp": "u a.wav\nv a.wav"}, "utt2spk has no line for 'v'"),
        ({"utt2spk": "u s\nv s"}, "wav.scp has no line for 'v'"),
        ({"utt2spk": ""}, "Write utt2spk"),
        ({"segments": "u u zero 1"}, "segments, line 1"),
    ],
)
def test_kaldi_errors(make, monkeypatch, files, message):
    root = make("a.wav", files={"wav.scp": "u a.wav", "utt2spk": "u s"} | files)
    monkeypatch.chdir(root)
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        load_corpus(root)
    assert not (root / "ran").exists()


def test_names_that_look_alike_are_one_speaker_and_files_are_still_found(make):
    composed, split = "Jos\u00e9 Li", "Jose\u0301\u00a0Li"
    files = {
        "list.csv": f"path,speaker,session\nf/{composed}/1.wav,{composed},\u00e9\n"
        f"f/{split}/2.wav,{split},e\u0301\n",
        "k/utt2spk": f"u {composed}\n{split} {split}\n",
        "k/wav.scp": f"u f/{composed}/1.wav\n{split} f/{split}/2.wav\n",
        "k/spk2gender": f"{split} m\n",
        "copied.csv": "path,speaker\ne\u0301.wav,a\n",
    }
    root = make(f"f/{composed}/1.wav", f"f/{split}/2.wav", "\u00e9.wav", files=files)
    for source in ("f", "list.csv", "k"):
        corpus = load_corpus(root / source)
        assert corpus.target.tolist() == [composed] * 2
        assert [len(read_audio(path)[0]) for path in corpus.data] == [80, 80]
    assert corpus.sex.tolist() == ["m", "m"]
    assert set(load_corpus(root / "list.csv").session) == {f"{composed}/\u00e9"}
    assert load_corpus(root / "copied.csv").data.tolist() == [str(root / "\u00e9.wav")]


@pytest.mark.parametrize("accent", ["\u00e9", "e\u0301"], ids=["composed", "split"])
@pytest.mark.parametrize("source", ["list.csv", "k"])
def test_a_listed_file_is_found_whichever_form_each_part_of_its_path_has(make, source, accent):
    stored, written = "e\u0301/\u00e9.wav", f"{accent}/{accent}.wav"
    files = {"list.csv": f"path,speaker\n{written},a\n", "k/wav.scp": f"u {written}\n"}
    root = make(stored, files=files | {"k/utt2spk": "u a\n"})
    (found,) = load_corpus(root / source).data
    assert (root / stored).samefile(found)


def test_a_name_that_would_forge_a_line_is_refused_with_its_place(make):
    root = make("f/a\nb/1.wav", "a.wav", files={"list.csv": 'path,speaker\na.wav,"a\nb"'})
    for source, place in [("f", r"1\.wav"), ("list.csv", "line 2")]:
        with pytest.raises(ValueError, match=f"{place}: The name .* line break"):
            load_corpus(root / source)


@pytest.mark.parametrize(
    ("header", "cells", "first", "last"),
    [
        # SpeechBrain's VoxCeleb recipe reads stop - start frames from the offset start.
        ("duration,start,stop", "4.0,11025,33075", 11025, 33075),
        ("duration,start,stop", "4.0,0,0", 0, 44100),
        ("duration,start,stop", "n/a,11025,33075", 11025, 33075),
        ("start,stop", "11025,33075", 11025, 33075),
        ("duration,start,stop", "2,1,3", 11025, 33075),
        ("start,stop", "1,3", 11025, 33075),
        ("start_sample,end_sample", "7,90", 7, 90),
        ("Start (ms),End (ms)", "1000,3000", 11025, 33075),
        ("begin,duration", "1,2", 11025, 33075),
        ("duration", "2", 0, 44100),
    ],
)
def test_times_in_any_unit_give_the_same_samples(make, header, cells, first, last):
    root = make(files={"list.csv": f"ID,wav,{header},spk_id\nu,a.wav,{cells},ann"})
    ramp = np.arange(44100, dtype=np.float32) / 44100
    soundfile.write(root / "a.wav", ramp, 11025, "FLOAT")
    assert np.array_equal(read_audio(load_corpus(root / "list.csv").data[0])[0], ramp[first:last])


def test_vectors_make_a_matrix_from_any_source(make):
    import kaldi_native_io

    vectors = np.random.default_rng(0).normal(size=(3, 5)).astype(np.float32)
    root = make(files={"utt2spk": "u0 ann\nu1 ann\nu2 bob\n"})
    with kaldi_native_io.FloatVectorWriter(f"ark,scp:{root}/x.ark,{root}/xvector.scp") as writer:
        for row, vector in enumerate(vectors):
            writer.write(f"u{row}", vector)
    for row, speaker in enumerate(["ann", "ann", "bob"]):
        (root / "npy" / speaker).mkdir(parents=True, exist_ok=True)
        np.save(root / "npy" / speaker / str(row), vectors[None, None, row])
    corpora = [load_corpus(root / name) for name in ("", "xvector.scp", "npy")]
    (root / "xvector.scp").rename(root / "feats.scp")
    for corpus in [*corpora, load_corpus(root)]:
        assert np.array_equal(corpus.data, vectors)
        assert corpus.target.tolist() == ["ann", "ann", "bob"]
    np.save(root / "npy/bob/3", np.ones(4))
    with pytest.raises(ValueError, match=r"'bob/3.npy' has the shape \(4,\)"):
        load_corpus(root / "npy")
    np.save(root / "npy/bob/3", np.array([{}]))
    with pytest.raises(ValueError, match=r"3\.npy .* no NumPy array of numbers"):
        load_corpus(root / "npy")


LONG = "Z" * 5000


@pytest.mark.parametrize(
    "files",
    [
        {"manifest.csv": f"path,speaker\n{LONG},a"},
        {"manifest.csv": f"path,speaker\n{LONG}.ark:1,a"},
        {"manifest.csv": f"path,speaker\na.wav,a\x01{LONG}"},
        {"manifest.csv": f"path,speaker,id\na.wav,a,{LONG}\na.wav,a,{LONG}"},
        *({"manifest.csv": f"path,speaker,{c}\na.wav,a,{LONG}"} for c in ("role", "side", "end")),
        {"utt2spk": LONG},
        {"utt2spk": f"{LONG} s\n{LONG} s"},
        {"utt2spk": "u s", "wav.scp": f"{LONG} a.wav"},
        {"utt2spk": "u s", "wav.scp": f"u {LONG}"},
        {"utt2spk": "u s", "wav.scp": f"u {LONG} |"},
        {"utt2spk": "u s", "wav.scp": f"u sox a.wav -t wav - {LONG} |"},
        {"utt2spk": "u s", "wav.scp": "u a.wav", "segments": f"u {LONG}"},
        {"utt2spk": "u s", "feats.scp": f"u {LONG} |"},
        {"utt2spk": "u s", "feats.scp": f"u a.mat[{LONG}]", "a.mat": MATRIX},
    ],
)
def test_errors_quote_little_of_their_input(make, files):
    with pytest.raises((ValueError, FileNotFoundError)) as error:
        load_corpus(make("a.wav", files=files))
    assert 0 < str(error.value).count("Z") <= 200


def test_a_manifest_of_json_lines_is_read(make):
    lines = [
        '{"audio_filepath": "a.wav", "offset": 0, "duration": 0.004, "label": "007"}',
        '{"label": 12, "duration": 0.005, "offset": 0.004, "audio_filepath": "a.wav", "age": 30}',
        "",
        '{"audio_filepath": "b.wav", "duration": 0.01, "label": "Zo\\u00eb, \\"Z\\"", "age": null}',
    ]
    folder = make("a.wav", "b.wav", files={"train.json": "\r\n".join(lines)})
    corpus, a = load_corpus(folder / "train.json"), str(folder / "a.wav")
    stretches = [Recording(a, None, 0, 0.004), Recording(a, None, 0.004, 0.004 + 0.005)]
    assert corpus.data.tolist() == [*stretches, str(folder / "b.wav")]
    assert corpus.speaker.tolist() == ["007", "12", 'Zoë, "Z"']
    np.testing.assert_array_equal(corpus.age, [np.nan, 30, np.nan])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"path": "a.wav", "label": "x"}\n\n{"path": "a.w', "line 3: JSON needs a whole object"),
        ('[\n{"path": "a.wav", "label": "x"}]', "line 1: JSON needs a whole object"),
        ('# A title\n{"path": "a.wav", "label": "x"}', "line 1: JSON needs a whole object"),
        ('{"path": "a.wav", "text": "x"}', "no key 'speaker'"),
        ('{"path": "a.wav", "label": "x"}\n{"label": "y"}', "line 2: the path is missing"),
    ],
)
def test_faulty_json_lines_are_explained(make, text, cause):
    with pytest.raises(ValueError, match=rf"m\.json.*{cause}"):
        load_corpus(make("a.wav", files={"m.json": text}) / "m.json")


def test_a_corpus_prints_as_a_summary(make):
    corpus = load_corpus(make("ann/x/1.wav", "ann/x/2.wav", "ann/y/1.wav", "bob/x/1.wav"))
    assert str(corpus) == repr(corpus)
    assert str(corpus) == (
        "<Corpus of 4 utterances, 2 speakers, 3 sessions; "
        "columns: data, target, speaker, session, utterance>"
    )
