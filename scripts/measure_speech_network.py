"""Count the clips that the speech detector refuses. docs/accuracy.md quotes the result.

python scripts/measure_speech_network.py ../shared/data
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import lfilter, oaconvolve
from train_speech_network import RATE, is_for_training, label, power_of, read_rows, through_mp3

from skspk.datasets import TelephoneChannel
from skspk.features.analysis import Analysis, packaged_analyser
from skspk.features.recordings import Mono

CLIP = 5 * RATE


def half_a_second(rng, samples):
    """A random half second that is not mostly a pause."""
    filled = np.convolve(label(power_of(samples, RATE)), np.ones(25), "valid")
    start = rng.choice(np.flatnonzero(filled >= min(23, filled.max()))) * RATE // 50
    return samples[start : start + RATE // 2]


def in_a_room(rng, samples):
    n_taps = int(0.6 * RATE)
    echoes = rng.standard_normal(n_taps) * np.logspace(0, -3, n_taps)
    return oaconvolve(samples, np.r_[1, echoes / np.linalg.norm(echoes)])[: len(samples)]


def in_noise(rng, samples, snr, length, pole):
    noise = lfilter([1], [1, -pole], rng.standard_normal(length))
    noise *= 10 ** (-snr / 20) * samples.std() / noise.std()
    noise[rng.integers(length - len(samples) + 1) :][: len(samples)] += samples
    return noise


def versions(rng, samples):
    yield "as it is", samples, RATE
    yield "telephone", *TelephoneChannel().transform([(samples, RATE)])[0]
    yield "0.5 s", half_a_second(rng, samples), RATE
    yield "room, 0.6 s", in_a_room(rng, samples), RATE
    yield "white noise, 10 dB", in_noise(rng, samples, 10, len(samples), 0), RATE
    yield "lowest MP3", through_mp3(samples, RATE, 0.99), RATE
    yield "in 30 s of room tone", in_noise(rng, samples, 20, 30 * RATE, 0.95), RATE


def clips(data):
    """Speech of people who were neither trained nor tuned on, then every other sound."""
    rng, books = np.random.default_rng(0), read_rows(data / "librispeech/manifest.csv")
    speakers = sorted({row["speaker"] for row in books if row["role"] == "enroll"})[1::2]
    books = [row for row in books if row["role"] == "test" and row["speaker"] in speakers]
    phones = [row for row in read_rows(data / "phones/manifest.csv") if row["role"] == "test"]
    for corpus, rows in [("librispeech", books), ("phones", phones)]:
        for row in rows:
            samples, _ = soundfile.read(data / corpus / row["path"], CLIP, dtype="float32")
            for name, *audio in versions(rng, samples):
                yield f"{corpus}, {name}", *audio
    rows = read_rows(data / "noise/credits.csv")
    for row in rows:
        name = f"{'trained on' if is_for_training(row, rows) else 'held out'}: {row['kind']}"
        samples, _ = soundfile.read(data / "noise" / row["path"])
        for piece in np.array_split(samples, max(1, len(samples) // CLIP)):
            yield name, piece, RATE
        if row["kind"] == "music":
            yield f"{name}, whole", samples, RATE


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of librispeech, phones and noise")
    refusals = defaultdict(list)
    for name, samples, rate in clips(parser.parse_args().data):
        analysis = Analysis.of(Mono(np.float32(samples), rate), packaged_analyser())
        refusals[name].append(bool(analysis.speech.problem))
    for name, refused in sorted(refusals.items()):
        print(f"{name:40} {sum(refused):3} of {len(refused)} refused")


if __name__ == "__main__":
    main()
