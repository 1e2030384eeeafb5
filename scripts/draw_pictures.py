"""Draw the manual's pictures, from LibriSpeech and AMI, into docs/pictures.

python scripts/draw_pictures.py ../shared/data [NAME ...]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Ellipse
from PIL import Image
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skspk
from skspk import UBM, CepstralFeatures, CMSTransformer, FeatureWarper, MAPAdaptedGMM, RastaFilter
from skspk.datasets import TelephoneChannel, load_corpus
from skspk.io import read_audio, read_rttm
from skspk.metrics import ScoreDistributionDisplay, min_dcf_scorer
from skspk.model_selection import SessionKFold

FOLDER = Path(__file__).resolve().parent.parent / "docs" / "pictures"


def librispeech(data, n_speakers):
    """So many enrolled speakers, with their tests."""
    corpus = load_corpus(data / "librispeech")
    speakers = np.unique(corpus.speaker[corpus.role == "enroll"])[:n_speakers]
    return corpus[np.isin(corpus.speaker, speakers)]


def background(data):
    corpus = load_corpus(data / "librispeech")
    return corpus[corpus.role == "background"][::5]


def timeline(data):
    corpus, rng = librispeech(data, 3), np.random.default_rng(0)
    clips, readers, start = [], [], 0.0
    for row in rng.permutation(len(corpus.data))[:20]:
        samples, rate = read_audio(corpus.data[row])
        clips.append(samples)
        readers.append((start, start := start + len(samples) / rate, corpus.speaker[row]))
    meeting = data / "conversations" / "meetings" / "meeting-2.ogg"
    (annotated,) = read_rttm(meeting.with_suffix(".rttm")).values()
    panels = {
        "Readers who take turns": ((np.concatenate(clips), rate), readers),
        "A real meeting": (meeting, annotated),
    }
    figure, axes = plt.subplots(2, figsize=(8, 4.4))
    diarizer = skspk.Diarizer().fit()
    for ax, (title, (recording, reference)) in zip(axes, panels.items(), strict=True):
        skspk.DiarizationDisplay.from_estimator(diarizer, recording, reference, ax=ax)
        ax.set(title=title, ylabel="Found (true)")
    return figure


def scores(data):
    corpus = librispeech(data, 20)
    enrolment, test = corpus[corpus.role == "enroll"][::3], corpus[corpus.role == "test"][::2]
    verifier = skspk.load_pretrained().set_params(false_accept_rate=0.01)
    skspk.enroll(verifier, enrolment.data, enrolment.speaker, force=True)
    figure, ax = plt.subplots(figsize=(7, 2.8))
    ScoreDistributionDisplay.from_estimator(verifier, test.data, test.speaker, ax=ax)
    ax.axvline(verifier.threshold_, color="black", label="threshold for 1% false accepts")
    ax.set_xlabel("Log-likelihood ratio")
    ax.legend()
    return figure


def normalizers(data):
    audio = max(map(read_audio, librispeech(data, 1).data), key=lambda clip: len(clip[0]))
    calls = [TelephoneChannel(random_state=seed).transform([audio])[0] for seed in (0, 1)]
    # Silence is kept, so that the frames of the two calls line up.
    cepstra = CepstralFeatures(vad=False, fmin=300, fmax=3400).fit_transform(calls)
    column = np.abs(cepstra[0].mean(axis=0) - cepstra[1].mean(axis=0)).argmax()
    steps = {"CMS": CMSTransformer(), "RASTA": RastaFilter(), "Warping": FeatureWarper()}
    versions = {"None": cepstra} | {name: s.fit_transform(cepstra) for name, s in steps.items()}
    figure, axes = plt.subplots(
        4, 2, figsize=(8, 4.8), sharex="col", sharey="row", width_ratios=[4, 1]
    )
    for (left, right), (name, utterances) in zip(axes, versions.items(), strict=True):
        for frames in utterances:
            left.plot(frames.times[:300], frames[:300, column], lw=1)
            right.hist(frames[:, column], bins=25, orientation="horizontal", alpha=0.5)
        left.set_ylabel(name)
    axes[0, 0].set_title(f"Coefficient c{column + 1}, through two telephones")
    axes[0, 1].set_title("Whole utterance")
    left.set_xlabel("Seconds")
    right.set_xlabel("Frames")
    return figure


def iterative_map(data):
    corpus, front_end = librispeech(data, 1), CepstralFeatures()
    world, own = (
        [frames[:, :2] for frames in front_end.fit_transform(part.data)]
        for part in (background(data), corpus[corpus.role == "enroll"])
    )
    ubm = UBM(6).fit(world)
    fits = (MAPAdaptedGMM(ubm, n_iter=n).fit(own, ["own"] * len(own)) for n in range(1, 11))
    paths = np.stack([ubm.means_, *(gmm.means_[0] for gmm in fits)], axis=1)
    figure, ax = plt.subplots(figsize=(7, 4))
    ax.plot(*np.vstack(own).T, ".", color="0.8", ms=2, zorder=0, label="the speaker's frames")
    for path, variances in zip(paths, ubm.covariances_, strict=True):
        ax.add_patch(Ellipse(path[0], *2 * np.sqrt(variances), fill=False, color="C0"))
        ax.plot(*path.T, "k.-", lw=1, ms=3)
    for step, style, label in [
        (0, "C0o", "UBM"),
        (1, "C1s", "one iteration"),
        (-1, "C3^", "ten iterations"),
    ]:
        ax.plot(*paths[:, step].T, style, label=label)
    ax.set(xlabel="c1", ylabel="c2")
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def search(data):
    corpus, factors, iterations = (
        background(data) + librispeech(data, 16),
        [1, 4, 16, 64],
        [1, 2, 3],
    )
    grid = {"mapadaptedgmm__n_iter": iterations, "mapadaptedgmm__relevance_factor": factors}
    with TemporaryDirectory() as cache:
        steps = CepstralFeatures(memory=cache), FeatureWarper()
        gmm = make_pipeline(*steps, MAPAdaptedGMM(UBM(128, memory=cache)))
        found = GridSearchCV(gmm, grid, scoring=min_dcf_scorer, cv=SessionKFold(2), refit=False)
        found.fit(corpus.data, corpus.target, groups=corpus.session)
    costs = -found.cv_results_["mean_test_score"].reshape(len(iterations), len(factors))
    figure, ax = plt.subplots(figsize=(5.5, 2.6))
    figure.colorbar(ax.imshow(costs, aspect="auto"), label="minDCF (lower is better)")
    ax.set_xticks(range(len(factors)), factors)
    ax.set_yticks(range(len(iterations)), iterations)
    ax.set(xlabel="Relevance factor", ylabel="Iterations")
    return figure


def main():
    pictures = {
        draw.__name__: draw for draw in [timeline, scores, normalizers, iterative_map, search]
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=list(pictures), help=", ".join(pictures))
    args = parser.parse_args()
    plt.rcParams["figure.constrained_layout.use"] = True
    for name in args.names:
        path = FOLDER / f"{name}.png"
        pictures[name](args.data).savefig(path, dpi=100)
        # With a palette, the file is far smaller.
        Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)


if __name__ == "__main__":
    main()
