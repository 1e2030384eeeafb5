"""Time and memory on hours of talk, twenty speakers and many clips. Each runs in its own process.

python -m benchmarks.conversations.scaling
"""

import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from sklearn.metrics import adjusted_rand_score

import skspk
from benchmarks.common import MANIFEST, markdown_table, memory_mb
from benchmarks.conversations.material import RATE, readers, speech_of
from skspk.datasets import load_corpus
from skspk.io import Recording
from skspk.metrics import diarization_error_rate

HALF = "reporting"


def write_talk(path: Path, minutes: int, n_speakers: int) -> list:
    """Readers in turns of 3 to 12 s. Each starts again when their speech runs out."""
    rng, turns, now = np.random.default_rng(0), [], 0.0
    used = dict.fromkeys(list(readers(HALF))[:n_speakers], 0)
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        while now < 60 * minutes:
            name, size = str(rng.choice(list(used))), round(rng.uniform(3, 12) * RATE)
            file.write(speech_of(HALF, name).take(used[name] + np.arange(size), mode="wrap"))
            turns.append((now, now + size / RATE, name))
            used[name], now = used[name] + size, turns[-1][1]
    return turns


def diarize(path: Path, reference: list) -> list:
    diarizer = skspk.Diarizer().fit()
    diarizer.predict([Recording(path, end=20)])
    start = time.process_time()
    (turns,) = diarizer.predict([path])
    spent, der = time.process_time() - start, diarization_error_rate(reference, turns)
    found = f"{len({turn.speaker for turn in turns})} found, DER {der:.1%}"
    return [f"{spent:.1f}", round(memory_mb()), found]


def cluster(n_clips: int = 10_000, seconds: float = 2.5) -> list:
    """Excerpts of readers' files, which overlap by half."""
    corpus, verifier = load_corpus(MANIFEST), skspk.load_pretrained()
    clips = [
        (Recording(path, start=start, end=start + seconds), speaker)
        for path, speaker in zip(corpus.data, corpus.speaker, strict=True)
        for start in np.arange(0.5, soundfile.info(path).duration - seconds, seconds / 2)
    ][:n_clips]
    X, start = [clip for clip, _ in clips], time.process_time()
    usable = np.flatnonzero(verifier.decide(X)["problem"] == "")
    middle = time.process_time()
    labels = skspk.SpeakerClustering(verifier).fit_predict([X[row] for row in usable])
    spent, index = (
        time.process_time() - middle,
        adjusted_rand_score([clips[i][1] for i in usable], labels),
    )
    found = (
        f"{len(usable)} clips in {spent / (middle - start):.2f}× their analysis, ARI {index:.2f}"
    )
    return [f"{spent:.1f}", round(memory_mb()), found]


def main() -> None:
    rows = []
    pool = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    with pool, tempfile.TemporaryDirectory() as folder:
        for minutes, n_speakers in [(24, 5), (240, 5), (15, 20)]:
            turns = write_talk(path := Path(folder, "talk.wav"), minutes, n_speakers)
            rows.append([f"{minutes} minutes of {n_speakers}", *pool.apply(diarize, (path, turns))])
        rows.append(["Clustering", *pool.apply(cluster)])
    print(markdown_table(["Job", "Processor's seconds", "Peak MB", "Result"], rows))


if __name__ == "__main__":
    main()
