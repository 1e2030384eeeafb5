"""What a Kaldi directory's commands and segments would give in Kaldi."""

import numpy as np
import pytest
import soundfile

from skspk.datasets import load_corpus
from skspk.io import read_audio

A, B = np.random.default_rng(0).integers(-9000, 9000, (2, 16000)) / 2**15


@pytest.fixture
def read(make, tmp_path):
    """Reads the one utterance of a directory. Every file has 16,000 samples."""
    soundfile.write(tmp_path / "call.sph", np.column_stack([A, B]), 8000, format="NIST")
    for name, rate in [("a.sph", 8000), ("my a.flac", 16000), ("a.wav", 48000)]:
        soundfile.write(tmp_path / name, A, rate, format="NIST" if "sph" in name else None)

    def read(command, segment=None):
        files = {"wav.scp": f"u {command}", "utt2spk": "u s"}
        root = make(files=files | ({"segments": f"u u {segment}"} if segment else {}))
        return read_audio(load_corpus(root).data[0])[0]

    return read


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("ffmpeg -v 8 -i a.wav -f wav -acodec pcm_s16le -|", A),
        ("ffmpeg -nostdin -i a.sph -ar 8000 -f wav pipe:1 |", A),
        ("/usr/bin/ffmpeg -i a.wav -f wav -ar 16000 -ab 16 -ac 1 - 2>/dev/null |", A),
        ("ffmpeg -i call.sph -ac 1 -f wav - |", (A + B) / 2),
        ("ffmpeg -i call.sph -ac 1 -map_channel 0.0.1 -f wav - |", B),
        ('ffmpeg -i call.sph -af "pan=mono|c0=c1" -f wav - |', B),
        ("sox 'my a.flac' -t wav - |", A),
        ("sox -t sph call.sph -b16 -e signed -r 16k -c 1 -t wav - remix 2 |", B),
        ("sox call.sph -c 1 -t wav - |", (A + B) / 2),
        ("cat a.wav |", A),
        ('flac -c -d -s "my a.flac" |', A),
        ("sph2pipe -f wav -p -c 2 call.sph | sox -t wav - -r 8000 -t wav - remix 1 |", B),
        ("sph2pipe -f wav -c 2 a.sph |", A),  # its README: no effect on one channel
    ],
)
def test_commands_that_only_decode(read, command, expected):
    assert np.array_equal(read(command), expected)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("ffmpeg -i a.wav -ar 8000 -f wav - |", "lowers the rate from 48000 to 8000"),
        ("sox a.wav -r 8k -t wav - | sox - -r 48k -t wav - |", "lowers the rate"),
        ("ffmpeg -ss 1 -i a.wav -f wav - |", "'-ss'"),
        ("ffmpeg -i a.wav -af volume=2 -f wav - |", "'-af'"),
        ("ffmpeg -i a.wav -acodec pcm_mulaw -f wav - |", "'-acodec'"),
        ("ffmpeg -i a.wav -i a.sph -f wav - |", "'-i'"),
        ("sox a.wav -t wav - speed 0.9 |", "'speed'"),
        ("sox -r 16000 a.wav -t wav - |", "'-r'"),
        ("sox --vol 2 a.wav -t wav - |", "'--vol'"),
        ("sox a.wav -b 8 -t wav - |", "'-b'"),
        ("sox call.sph -t wav - remix 1 2 |", "'2'"),
        ("sox a.wav a.sph -t wav - |", "'a.sph'"),
        ("cat a.wav a.wav |", "'a.wav'"),
        ("cat a.wav | cat a.sph |", "exactly one file"),
        ("cat a.wav | wav-reverberate - - |", "'wav-reverberate'"),
        ("cat $DATA/a.wav |", "needs a shell"),
        ("cat 'a.wav |", "quotation mark"),
        ("| cat a.wav", "not a pipeline"),
    ],
)
def test_commands_that_may_change_the_sound(read, command, reason):
    with pytest.raises(ValueError, match=f"wav.scp, line 1: .*never run.*{reason}"):
        read(command)


def test_a_segments_channel_counts_among_those_that_the_command_puts_out(read):
    assert np.array_equal(read("sph2pipe -f wav -c 2 call.sph |", "0 1 0"), B[:8000])
    assert np.array_equal(read("sph2pipe -f wav call.sph |", "0 1 1"), B[:8000])
    with pytest.raises(ValueError, match="segments, line 1: there is no channel 1"):
        read("sph2pipe -f wav -c 2 call.sph |", "0 1 1")


def test_a_segment_may_pass_the_end_by_half_a_second_as_in_extract_segments(read):
    assert np.array_equal(read("a.sph", "1 2.49"), A[8000:])
    with pytest.raises(ValueError, match="lasts 2 s"):
        read("a.sph", "1 2.51")
    with pytest.raises(ValueError, match="the earlier first"):
        read("a.sph", "1 0.5")
