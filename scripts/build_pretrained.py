"""Train the verifier of skspk.load_pretrained. Needs about ten minutes.

    python scripts/build_pretrained.py ../shared/data

It learns from the background rows of librispeech, phones and languages, from three kinds of noise
and from synthetic sounds. The other rows and kinds are left for benchmarks.decisions.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
import synthetic_sounds

import skspk
from skspk.features.analysis import Analysis, packaged_analyser
from skspk.features.recordings import Mono
from skspk.io import read_audio
from skspk.pretrained.verifier import FILE

NOISES = ("rain", "helicopter", "dog")
N_CHANNELS, SIMULATED_SECONDS = 300, 16000
ADULT_AGE = 16


def read_background(folder: Path) -> list[tuple]:
    """Each usable recording, its speaker, its session, and the strangers who are most like them."""
    rows = []
    for name in ("librispeech", "phones", "languages"):
        with (folder / name / "manifest.csv").open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                path = folder / name / row["path"]
                if row["role"] == "background" and is_speech(path):
                    sex = row["sex"] if int(row.get("age", ADULT_AGE)) >= ADULT_AGE else "child"
                    population = f"{name} {row.get('language', '')} {sex}"
                    rows.append((str(path), row["speaker"], row["session"], population))
    return rows


def is_speech(path: Path) -> bool:
    return not Analysis.of(Mono(*read_audio(path)), packaged_analyser()).speech.problem


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the corpora and the noise")
    parser.add_argument("--output", type=Path, default=FILE)
    args = parser.parse_args()

    X, speakers, sessions, populations = map(list, zip(*read_background(args.data), strict=True))
    paths = [path for kind in NOISES for path in sorted((args.data / "noise" / kind).iterdir())]
    rng, noises = np.random.default_rng(0), list(map(read_audio, paths))
    noises += [
        (synthetic_sounds.draw_sound(rng).repeat(2), 2 * synthetic_sounds.RATE) for _ in paths
    ]
    verifier = skspk.make_verifier(pretrained=False, n_channels=N_CHANNELS)
    verifier.estimator.set_params(simulator__noises=noises, simulated_seconds=SIMULATED_SECONDS)
    verifier.fit(X, np.full(len(X), -1), speakers, sessions, populations=populations)
    skspk.save(verifier, args.output)


if __name__ == "__main__":
    main()
