"""The ``score`` command."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from sklearn.utils import get_tags

import skspk
from skspk import io
from skspk.cli.reports import Report, check_output
from skspk.datasets import load_corpus
from skspk.datasets._kaldi import VECTOR_INDEXES
from skspk.scoring.systems import audio_front_end


def score(args: Namespace) -> Report:
    check_output(args.scores)
    output, data = Path(args.scores), Path(args.data or Path(args.trials).parent)
    if output.is_file() and (is_zipfile(output) or any(map(output.samefile, (args.trials, data)))):
        raise FileExistsError(f"Writing scores to {output} would destroy it. Choose another name.")
    trials, system = io.read_trials(args.trials, layout=args.layout), skspk.load(args.model)
    scores = skspk.score_trial_list(system, trials, _recordings(data, system))
    io.write_scores(output, trials, scores, layout=args.layout or "kaldi")
    lines = [f"Wrote {len(trials):,} scores to {args.scores}"] * (args.scores != "/dev/stdout")
    return Report({"scores": args.scores, "trials": len(trials)}, lines)


def _recordings(data: Path, system: Any) -> Any:
    """Where the list's identifiers lead. Scoring needs no speakers, so an index is enough."""
    if audio_front_end(system) is not None:
        indexes = [data, data / "utt2spk", data / "manifest.csv"]
        return load_corpus(data) if any(map(os.path.isfile, indexes)) else data
    takes_frames = get_tags(system).input_tags.three_d_array
    names = ["feats.scp"] if takes_frames else [*VECTOR_INDEXES, "feats.scp"]
    indexes = [data] if data.suffix in (".scp", ".ark") else [data / name for name in names]
    if index := next(filter(os.path.isfile, indexes), None):
        return io.read_kaldi(index)
    # With each file as its own speaker, a folder may have any layout.
    is_listed = data.is_file() or (data / "manifest.csv").is_file()
    return load_corpus(data, pattern=None if is_listed else "**/{speaker}")
