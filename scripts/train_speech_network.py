"""Train the network of skspk.features.speech_network. Needs PyTorch, and a few minutes.

    python scripts/train_speech_network.py ../shared/data

It learns from the background rows of librispeech and phones, from synthetic voices and sounds,
and from the clips of noise that `is_for_training` picks.
"""

import argparse
import csv
import io
from pathlib import Path

import joblib
import numpy as np
import soundfile
import soxr
import synthetic_sounds as sounds
from scipy.ndimage import binary_closing, binary_dilation, binary_opening

from skspk.datasets import TelephoneChannel, make_voices
from skspk.features import speech_network
from skspk.features.recordings import Mono
from skspk.features.spectra import Spectrogram

# Its filters and constants are those to train with.
NETWORK = speech_network.SpeechNetwork.packaged()
RATE = NETWORK.framing.rate
WIDTH = 72
BATCH_PAIRS = 6400
WEIGHTS = Path(speech_network.__file__).with_suffix(".npz")


def read_rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def is_for_training(row, rows):
    """Fire, chainsaws, two pieces of music and half of the babies' recordings are held out."""
    babies = sorted({other["source"] for other in rows if other["kind"] == "baby"})
    return (
        row["kind"] in ("rain", "helicopter", "dog")
        or row["source"] in babies[: len(babies) // 2]
        or row["path"] == "music/jazz.ogg"
    )


def power_of(samples, rate):
    """Band powers of mean 1, for each pair of frames."""
    spectrogram = Spectrogram.of(Mono(samples + np.float32(1e-12), rate), NETWORK.framing)
    power = speech_network.pair_frames(spectrogram.band_powers(NETWORK.filters))
    return power / (power.mean() + 1e-30)


def through_mp3(samples, rate, level):
    file = io.BytesIO()
    samples = 0.7 * samples / np.abs(samples).max()
    soundfile.write(file, samples, rate, format="MP3", compression_level=level)
    return soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0][: len(samples)]


def through_a_channel(rng, samples, rate):
    draw = rng.random()
    if draw < 0.55:
        return sounds.reverberate(rng, samples, rate), rate
    if draw < 0.8:
        return TelephoneChannel().transform([(samples, rate)])[0]
    if draw < 0.9:
        return through_mp3(samples, rate, rng.uniform(0.8, 0.99)), rate
    return np.tanh(samples / samples.std() * np.float32(rng.uniform(0.3, 2))), rate


def label(power):
    """Mark the speech in a clean recording by its level, with the gaps inside words."""
    levels = 10 * np.log10((power / np.sqrt(power.mean(axis=1, keepdims=True))).mean(axis=0) + 1e-9)
    floor, peak = np.percentile(levels, [5, 97])
    loud = np.pad(levels > max(peak - 27, floor + 0.3 * (peak - floor)), 8)
    return binary_closing(binary_opening(loud, np.ones(2)), np.ones(8))[8:-8]


def gather_speech(data, seed=0):
    """Band powers of speech, side by side, and their labels."""
    rng, clips = np.random.default_rng(seed), []
    for corpus in ("librispeech", "phones"):
        for row in read_rows(data / corpus / "manifest.csv"):
            if row["role"] == "background":
                clips.append(soundfile.read(data / corpus / row["path"], 5 * RATE, dtype="float32"))
    voices = make_voices(1, n_background=120, n_sessions=2, n_utterances=1, random_state=12345)
    powers, labels = [], []
    for samples, rate in [*clips, *voices.data]:
        faster = soxr.resample(samples, rate * rng.uniform(0.85, 1.18), rate, "LQ")
        clean, changed = power_of(samples, rate), power_of(*through_a_channel(rng, faster, rate))
        marks = label(power_of(faster, rate))
        n = min(len(marks), changed.shape[1])
        powers += [clean, changed[:, :n]]
        labels += [label(clean), marks[:n]]
    return np.hstack(powers), np.concatenate(labels)


def gather_real_sounds(data, seed=1):
    """Recorded sounds at many speeds, forwards and backwards."""
    rng, rows, powers = np.random.default_rng(seed), read_rows(data / "noise/credits.csv"), []
    for row in rows:
        if is_for_training(row, rows):
            samples, rate = soundfile.read(data / "noise" / row["path"], dtype="float32")
            samples = np.pad(np.trim_zeros(samples), rate // 4)
            copies = {"baby": 16, "dog": 8, "music": 10}.get(row["kind"], 3)
            slowest = 0.8 if row["kind"] == "baby" else 0.6
            for copy in range(copies):
                speed = sounds.log_uniform(rng, slowest, 1 / slowest) if copy else 1
                played = soxr.resample(samples, rate * speed, rate, "LQ")[:: rng.choice([1, 1, -1])]
                if rng.random() < 0.3:
                    played = sounds.reverberate(rng, played, rate)
                powers.append(power_of(played, rate))
    return np.hstack(powers)


def gather_synthetic_sounds(draw, count, seed):
    rng = np.random.default_rng(seed)
    return np.hstack([power_of(draw(rng).astype(np.float32), sounds.RATE) for _ in range(count)])


def draw_batch(rng, speech, labels, real, synthetic, steady):
    """Mix speech and other sounds as powers, and pass them through random microphones."""
    n_pairs = rng.choice([16, 24, 24, 40, 64, 100, 150, 200])
    size = BATCH_PAIRS // n_pairs
    n_speech = size // 2

    def crop(pool, count):
        return rng.integers(len(pool) - n_pairs, size=(count, 1)) + np.arange(n_pairs)

    def draw_sounds(count, shares):
        pools = zip([real, synthetic, steady], rng.multinomial(count, shares), strict=True)
        return rng.permutation(np.concatenate([pool[crop(pool, n)] for pool, n in pools]))

    rows = crop(speech, n_speech)
    power = np.concatenate([speech[rows], draw_sounds(size - n_speech, [0.38, 0.58, 0.04])])
    marks = np.concatenate([labels[rows], np.zeros((size - n_speech, n_pairs), bool)])
    # Some sounds start or stop in the middle of a clip.
    after = np.arange(n_pairs) > rng.integers(n_pairs, size=(size, 1))
    present = (after ^ (rng.random((size, 1)) < 0.5)) | (rng.random((size, 1)) < 0.85)
    present |= n_pairs < 64
    power *= present[..., None]
    marks &= present
    snr = np.where(rng.random(size) < 0.6, rng.uniform(0, 25, size), rng.uniform(25, 70, size))
    behind = draw_sounds(size, [0.25, 0.25, 0.5])
    power += behind * (10 ** (-snr / 10)).astype(np.float32)[:, None, None]

    bands = np.arange(power.shape[2])
    ripples = np.cos(np.outer(np.arange(1, 7), bands) * np.pi / len(bands))
    decibels = rng.normal(0, [5, 3, 2, 2, 1.5, 1.5], (size, 6)) @ ripples
    below, above = rng.uniform(-20, 9, (size, 1)), rng.uniform(38, 75, (size, 1))
    decibels -= 5 * np.maximum(0, below - bands) + 6 * np.maximum(0, bands - above)
    power *= (10 ** (decibels / 10)).astype(np.float32)[:, None]

    # The edges of words are a matter of opinion.
    marks = marks[:, ::2] | marks[:, 1::2]
    weights = marks | ~binary_dilation(marks, np.ones((1, 5)))
    return NETWORK.normalise(power.transpose(0, 2, 1)), marks, weights


def train(pools, n_steps, seed=0):
    import torch
    from torch.nn import functional

    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    rng, dilations = np.random.default_rng(seed), (1, *NETWORK.dilations)
    inputs = [2 * NETWORK.filters.bank.n_filters] + [WIDTH] * len(NETWORK.dilations)
    layers = torch.nn.ModuleList(torch.nn.Linear(3 * n, WIDTH) for n in inputs)
    readout = torch.nn.Linear(WIDTH, 1)
    parameters = [*layers.parameters(), *readout.parameters()]
    optimiser = torch.optim.AdamW(parameters, weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, n_steps, pct_start=0.1)
    scale, losses = 0.4, []
    for step in range(n_steps):
        batch = draw_batch(rng, *pools)
        levels, marks, weights = (torch.from_numpy(array).float() for array in batch)
        hidden = scale * levels.transpose(1, 2).reshape(*marks.shape, -1)
        for number, (layer, gap) in enumerate(zip(layers, dilations, strict=True)):
            wide = functional.pad(hidden, (0, 0, gap, gap))
            out = layer(torch.cat([wide[:, : -2 * gap], hidden, wide[:, 2 * gap :]], 2)).relu()
            hidden = hidden + out if number else out
        loss = functional.binary_cross_entropy_with_logits(readout(hidden)[..., 0], marks, weights)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if (step + 1) % 500 == 0:
            print(f"step {step + 1}: loss {np.mean(losses[-500:]):.4f}", flush=True)

    arrays = {"readout": readout.weight[0], "offset": readout.bias}
    for number, layer in enumerate(layers):
        arrays[f"taps{number}"] = layer.weight.T.reshape(3, -1, WIDTH) * (1 if number else scale)
        arrays[f"bias{number}"] = layer.bias
    return {name: array.detach().numpy().astype(np.float16) for name, array in arrays.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of librispeech, phones and noise")
    parser.add_argument("--steps", type=int, default=14000)
    parser.add_argument("--cache", help="a folder to keep the band powers in")
    parser.add_argument("--output", default=WEIGHTS)
    args = parser.parse_args()
    cached = joblib.Memory(args.cache, verbose=0).cache
    speech, labels = cached(gather_speech)(args.data)
    real = cached(gather_real_sounds)(args.data)
    synthetic = cached(gather_synthetic_sounds)(sounds.draw_sound, 2500, 2)
    steady = cached(gather_synthetic_sounds)(sounds.steady_noise, 200, 3)
    speech, real, synthetic, steady = (x.T.copy() for x in (speech, real, synthetic, steady))
    np.savez(args.output, **train((speech, labels, real, synthetic, steady), args.steps))


if __name__ == "__main__":
    main()
