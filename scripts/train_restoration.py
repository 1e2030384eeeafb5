"""Train the network of skspk.features.restoration. Needs PyTorch, and half an hour.

    python scripts/train_restoration.py ../shared/data

It learns from the background rows of librispeech and phones, from synthetic sounds, and from three
kinds of noise. The other rows and kinds are left for benchmarks.decisions to judge it on.
"""

import argparse
import io
from pathlib import Path

import joblib
import numpy as np
import soundfile
import soxr
import synthetic_sounds as sounds
import torch
from scipy.fft import dct
from scipy.signal import oaconvolve
from torch.nn import functional

from skspk.datasets import load_corpus
from skspk.features import channels, restoration
from skspk.features.recordings import Mono
from skspk.features.spectra import Spectrogram
from skspk.io import read_audio

# Its filters and constants are those to train with.
RESTORER = restoration.Restorer.packaged()
HERTZ, SHARES = RESTORER.filters.centres, RESTORER.shares
RATE, N_BANDS = RESTORER.framing.rate, len(HERTZ)
NOISES = ("rain", "helicopter", "dog")
WIDTH, BATCH_FRAMES, LEARNING_RATE = 96, 6400, 2.5e-3
WEIGHTS = Path(restoration.__file__).with_suffix(".npz")


def density(samples):
    """The power of each frame and band, against the recording's mean."""
    audio = Mono(samples + np.float32(1e-12), RATE)
    power = RESTORER.densities(Spectrogram.of(audio, RESTORER.framing))
    return power / ((power @ SHARES).mean() + 1e-30)


def damage(rng, samples):
    """Add echoes, a codec or distortion: all that cannot be added to band powers."""
    kind = rng.choice(
        ["room", "codec", "room codec", "opus", "bent"], p=(0.4, 0.38, 0.06, 0.08, 0.08)
    )
    if "room" in kind:
        samples = oaconvolve(samples, channels._random_room(RATE, rng))[: len(samples)]
    if kind == "bent":
        samples = samples / samples.std() * np.float32(rng.uniform(0.2, 1.5))
        return np.tanh(samples) if rng.random() < 0.5 else samples.clip(-1, 1)
    if kind == "opus":
        file, level = io.BytesIO(), rng.uniform(0.97, 1)
        samples = samples / (2 * np.abs(samples).max())
        soundfile.write(file, samples, RATE, "OPUS", format="OGG", compression_level=level)
        return read_audio(file.getvalue())[0]
    return channels._through_random_codec(samples, RATE, rng) if "codec" in kind else samples


def gather_speech(data, seed=0):
    """Band powers of speech as it is heard, and as it was, in bfloat16. Half is undamaged."""
    rng, heard, spoken = np.random.default_rng(seed), [], []
    for name in ("librispeech", "phones"):
        corpus = load_corpus(data / name / "manifest.csv")
        for path in corpus.data[corpus.role == "background"]:
            samples, rate = read_audio(path)
            for copy in range(4):
                speed = sounds.log_uniform(rng, 0.85, 1.18) if copy else 1
                played = soxr.resample(samples, rate * speed, RATE, "MQ")
                before = density(played)
                after = density(damage(rng, played)) if copy > 1 else before
                heard.append(torch.from_numpy(after).bfloat16())
                spoken.append(torch.from_numpy(before).bfloat16())
    return tuple(torch.cat(pool).view(torch.int16).numpy() for pool in (heard, spoken))


def gather_real_sounds(data, seed=1):
    """Recorded sounds at many speeds, forwards and backwards."""
    rng, powers = np.random.default_rng(seed), []
    for path in (path for kind in NOISES for path in sorted((data / "noise" / kind).iterdir())):
        samples, rate = read_audio(path)
        for _ in range(8):
            played = np.pad(np.trim_zeros(samples), rate // 8)[:: rng.choice([1, 1, -1])].copy()
            played = soxr.resample(played, rate * sounds.log_uniform(rng, 0.5, 2), RATE, "LQ")
            powers.append(density(played))
    return np.concatenate(powers)


def gather_synthetic_sounds(draw, count, seed):
    """Holding each sample twice mirrors a sound's spectrum into the upper band."""
    rng = np.random.default_rng(seed)

    def widen(sound):
        speed = rng.choice([0, 0, 1.5, 2])
        return soxr.resample(sound, sounds.RATE * speed, RATE, "QQ") if speed else sound.repeat(2)

    return np.concatenate([density(widen(np.float32(draw(rng)))) for _ in range(count)])


def draw_colours(rng, size, spread):
    ripples = np.cos(np.outer(np.arange(1, 9), np.arange(N_BANDS)) * np.pi / N_BANDS)
    decibels = rng.normal(0, [5, 3, 2, 2, 1.5, 1.5, 1, 1], (size, 8)) @ ripples
    return np.float32(10 ** (decibels * rng.uniform(0, spread, (size, 1)) / 10))[:, None]


def gather_bands(count, seed=4):
    """The gains of band limits, a third of the time."""
    rng, hertz = np.random.default_rng(seed), np.float32(HERTZ)
    bands = [channels._random_band(hertz, rng) ** 2 for _ in range(count)]
    return np.where(rng.random((count, 1)) < 0.35, bands, np.float32(1))


def draw_batch(rng, heard, spoken, real, synthetic, steady, bands):
    """Mix speech and other sounds as powers. Return the levels as heard, and as spoken."""
    n_frames = rng.choice([64, 160, 320, 320, 400, 400])
    size = BATCH_FRAMES // n_frames

    def crop(pool, count):
        return rng.integers(len(pool) - n_frames, size=(count, 1)) + np.arange(n_frames)

    def mean_of(power):
        return (power.mean(axis=1) @ SHARES)[:, None, None] + RESTORER.faintest_stretch

    def draw_sounds(shares, snrs, share):
        pools = zip([real, synthetic, steady], rng.multinomial(size, shares), strict=True)
        power = rng.permutation(np.concatenate([pool[crop(pool, n)] for pool, n in pools]))
        power *= draw_colours(rng, size, 1.5)
        gains = 10 ** (-rng.uniform(*snrs, size) / 10) * (rng.random(size) < share)
        return power * (np.float32(gains)[:, None, None] / mean_of(power))

    rows = crop(heard, size)
    after, before = (
        (pool[rows].astype(np.int32) << 16).view(np.float32) for pool in (heard, spoken)
    )
    noise = draw_sounds([0.2, 0.62, 0.18], (4, 26), 0.55) + draw_sounds(
        [0.2, 0, 0.8], (15, 45), 0.2
    )
    # Two sounds in one band add or cancel, the more so the narrower the band.
    beats = np.float32(1.2 * (SHARES[0] / SHARES) ** 0.5) * (
        2 * rng.random(after.shape, np.float32) - 1
    )
    after += noise + beats * np.sqrt(after * noise)
    microphones, band = draw_colours(rng, size, 1.2), rng.choice(bands, size)[:, None]
    after *= microphones
    after *= band
    level = mean_of(after)
    before *= microphones
    return [np.log(power / level + RESTORER.floor) for power in (after, before)]


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        linear, depth = torch.nn.Linear, len(RESTORER.dilations)
        self.first, self.outline = linear(2 * N_BANDS, WIDTH), linear(2 * N_BANDS, WIDTH, False)
        self.layers = torch.nn.ModuleList(linear(3 * WIDTH, WIDTH) for _ in range(depth))
        self.whole = torch.nn.ModuleList(linear(WIDTH, WIDTH, False) for _ in range(depth))
        self.last = linear(WIDTH, 4 * N_BANDS)
        self.error = linear(WIDTH, 1)

    def forward(self, pairs, outline):
        """The change in each level, and the error to expect of each frame."""
        with torch.autocast("cpu", torch.bfloat16):
            hidden = self.first(pairs) + self.outline(outline)
            for layer, whole, gap in zip(self.layers, self.whole, RESTORER.dilations, strict=True):
                wide = functional.pad(hidden, (0, 0, gap, gap))
                taps = torch.cat([wide[:, : -2 * gap], hidden, wide[:, 2 * gap :]], 2)
                hidden = hidden + (layer(taps) + whole(hidden.mean(1, keepdim=True))).relu()
            doubt, estimate = self.last(hidden).float().chunk(2, dim=2)
            error = self.error(hidden).float().repeat_interleave(2, dim=1)[..., 0]
        return doubt.sigmoid() * (estimate - pairs) / RESTORER.scale, error

    def arrays(self):
        found = {"outline": self.outline.weight.T}
        for name in ("first", "last", "error"):
            found[name], found[f"{name}_bias"] = (
                getattr(self, name).weight.T,
                getattr(self, name).bias,
            )
        for i, (layer, whole) in enumerate(zip(self.layers, self.whole, strict=True)):
            found[f"taps{i}"], found[f"bias{i}"] = (
                layer.weight.T.reshape(3, WIDTH, WIDTH),
                layer.bias,
            )
            found[f"whole{i}"] = whole.weight.T
        return {name: array.detach().numpy().astype(np.float16) for name, array in found.items()}


def train(pools, n_steps, seed=0):
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    rng, network, losses = np.random.default_rng(seed), Network(), []
    matrices = [p for p in network.parameters() if p.ndim == 2 and len(p) > 1]
    others = [p for p in network.parameters() if p.ndim == 1 or len(p) == 1]
    optimisers = [
        torch.optim.Muon(matrices, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=0, fused=True),
    ]
    # The error counts as the features do: each cepstrum against its own spread.
    numbers = np.arange(N_BANDS)
    emphasis = np.minimum(0.3 + numbers / 5, 3) * np.where(numbers < 30, 1, 0.4)
    cosines = torch.from_numpy(np.float32(dct(np.eye(N_BANDS), norm="ortho") * emphasis))
    for step in range(n_steps):
        after, before = draw_batch(rng, *pools)
        pairs, outline = map(torch.from_numpy, RESTORER.describe(after))
        is_loud = np.exp(before) @ SHARES > RESTORER.loud
        weights = torch.from_numpy(np.float32(0.15 + is_loud))
        wanted = torch.from_numpy(before - after)
        change, expected = network(pairs, outline)
        errors = ((change.reshape(wanted.shape) - wanted) @ cosines).square().mean(2)
        misjudged = (expected - (errors.detach() + 0.05).sqrt()).square()
        # The root gives slight damage its say, and so keeps clean speech as it is.
        each = ((errors * weights).sum(1) / weights.sum(1) + 0.05).sqrt()
        network.zero_grad()
        (each.mean() + 0.1 * (misjudged * weights).mean()).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(step / 100, 1 - step / n_steps)
            optimiser.step()
        losses.append(each.mean().item())
        if (step + 1) % 1000 == 0:
            print(f"step {step + 1}: loss {np.mean(losses[-1000:]):.4f}", flush=True)
    return network.arrays()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of librispeech, phones and noise")
    parser.add_argument("--steps", type=int, default=36000)
    parser.add_argument("--cache", help="a folder to keep the band powers in")
    parser.add_argument("--output", default=WEIGHTS)
    args = parser.parse_args()
    cached = joblib.Memory(args.cache, verbose=0).cache
    speech, real = cached(gather_speech)(args.data), cached(gather_real_sounds)(args.data)
    synthetic = cached(gather_synthetic_sounds)(sounds.draw_sound, 5000, 2)
    steady = cached(gather_synthetic_sounds)(sounds.steady_noise, 300, 3)
    np.savez(
        args.output, **train((*speech, real, synthetic, steady, gather_bands(5000)), args.steps)
    )


if __name__ == "__main__":
    main()
