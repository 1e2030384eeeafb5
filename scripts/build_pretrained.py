"""Train the verifier of skspk.load_pretrained. Needs a few minutes.

    python scripts/build_pretrained.py ../shared/data

It learns from the background rows of librispeech and phones, from three kinds of noise and from
synthetic sounds. The other rows and kinds are left for benchmarks.decisions to judge it on.
"""

import argparse
from pathlib import Path

import numpy as np
import synthetic_sounds

import skspk
from skspk.datasets import load_corpus
from skspk.io import read_audio
from skspk.pretrained.verifier import FILE

NOISES = ("rain", "helicopter", "dog")
N_CHANNELS, SIMULATED_SECONDS = 300, 16000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of librispeech, phones and noise")
    parser.add_argument("--output", type=Path, default=FILE)
    args = parser.parse_args()

    corpora = [load_corpus(args.data / name / "manifest.csv") for name in ("librispeech", "phones")]
    X, y, speakers, sessions = (
        np.concatenate([corpus[column][corpus.role == "background"] for corpus in corpora])
        for column in ("data", "target", "speaker", "session")
    )
    paths = [path for kind in NOISES for path in sorted((args.data / "noise" / kind).iterdir())]
    rng, noises = np.random.default_rng(0), list(map(read_audio, paths))
    noises += [
        (synthetic_sounds.draw_sound(rng).repeat(2), 2 * synthetic_sounds.RATE) for _ in paths
    ]
    verifier = skspk.make_verifier(pretrained=False, n_channels=N_CHANNELS)
    verifier.estimator.set_params(simulator__noises=noises, simulated_seconds=SIMULATED_SECONDS)
    verifier.fit(X, y, speakers=speakers, sessions=sessions)
    skspk.save(verifier, args.output)


if __name__ == "__main__":
    main()
