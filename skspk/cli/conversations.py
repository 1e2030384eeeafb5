"""The commands that find speakers: ``diarize`` and ``cluster``."""

import csv
import io
import os
import re
from argparse import Namespace
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import skspk
from skspk._base.messages import name_file
from skspk._runtime.files import replacing
from skspk.cli.inputs import read_input
from skspk.cli.reports import Report, check_output
from skspk.datasets._folder import list_audio
from skspk.io import Recording, Turn, write_rttm


def diarize(args: Namespace) -> Report:
    names = [Path(path).stem for path in args.audio]
    if args.rttm:
        check_output(args.rttm)
        if len(set(names)) < len(names):
            raise ValueError("Two of the files have one name, and RTTM could not tell them apart.")
    diarizer = _load_diarizer(args)
    facts, lines, errors, found = [], [], [], {}
    for path, name in zip(args.audio, names, strict=True):
        try:
            (turns,) = diarizer.predict([read_input(path, args.channel, diarizer.verifier_)])
        except (ValueError, OSError) as error:
            # A lone file needs no number.
            errors.append(re.sub(r"^Utterance 0(: | \((.*?)\)(?=:))", r"\2", str(error)))
            facts.append({"audio": path, "turns": [], "problem": errors[-1]})
            continue
        found[name] = turns
        facts.append({"audio": path, "turns": [turn._asdict() for turn in turns], "problem": ""})
        lines += _table(path, turns)
    if args.rttm and found:
        write_rttm(args.rttm, found)
    return Report(facts, lines, errors=errors)


def _load_diarizer(args: Namespace) -> skspk.Diarizer:
    """The options that are given replace those of a saved diarizer."""
    saved = _load(args)
    diarizer = skspk.Diarizer(saved)
    if isinstance(saved, skspk.Diarizer):
        diarizer = saved.set_params(verifier=saved.verifier_)
    given = {"n_speakers": args.speakers, "segmentation": args.segmentation}
    diarizer.set_params(**{name: value for name, value in given.items() if value is not None}).fit()
    if args.false_accept_rate is not None:
        diarizer.verifier_.set_params(false_accept_rate=args.false_accept_rate)
    return diarizer


def _load(args: Namespace) -> Any:
    return None if args.model is None else skspk.load(args.model)


def _table(path: str, turns: list[Turn]) -> list[str]:
    seconds: dict[Any, float] = defaultdict(float)
    for start, end, speaker in turns:
        seconds[speaker] += end - start
    shares = ", ".join(f"{speaker} for {_clock(total)}" for speaker, total in seconds.items())
    if not turns:
        return [f"{path}: no speech"]
    rows = [("start", "end", "speaker"), *((_clock(a), _clock(b), who) for a, b, who in turns)]
    head = f"{path}: {len(seconds)} speaker(s); {shares}"
    return [head, *(f"{start:>10} {end:>10}  {speaker}" for start, end, speaker in rows)]


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}"


def cluster(args: Namespace) -> Report:
    manifest = Path(args.manifest or Path(args.folder) / "speakers.csv")
    if not (paths := list_audio(Path(args.folder))):
        raise ValueError(f"{name_file(args.folder)} has no audio files.")
    check_output(str(manifest))
    if manifest.exists():
        raise FileExistsError(f"{manifest} exists already. Delete it, or name another file.")
    clusterer = skspk.SpeakerClustering(_load(args), args.speakers)
    recordings, errors = {path: Recording(path, args.channel) for path in paths}, []
    try:
        labels = clusterer.fit_predict(list(recordings.values()))
    except (ValueError, OSError):  # Group the rest, if only some files are at fault.
        problems = clusterer._fitted_verifier().decide(list(recordings.values()))["problem"]
        faults = {path: why for path, why in zip(paths, problems, strict=True) if why}
        if len(faults) in (0, len(paths)):
            raise
        errors = [f"{name_file(path)} is left out: {why}" for path, why in faults.items()]
        paths = [path for path in paths if path not in faults]
        labels = clusterer.fit_predict([recordings[path] for path in paths])
    speakers = [f"speaker{label:0{len(str(labels.max()))}}" for label in labels]
    _write_manifest(manifest, paths, speakers, args.channel)
    counts = Counter(speakers)
    line = f"Wrote {manifest}: {len(paths)} file(s) of {len(counts)} speaker(s)"
    return Report({"manifest": str(manifest), "speakers": counts}, [line], errors=errors)


def _write_manifest(manifest: Path, paths: list[Path], speakers: list[str], channel: Any) -> None:
    text, extra = io.StringIO(), {} if channel is None else {"channel": channel}
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["path", "speaker", *extra])
    for speaker, path in sorted(zip(speakers, paths, strict=True)):
        # A spreadsheet takes no cell that starts with a dot for a formula.
        relative = Path(os.path.relpath(path.absolute(), manifest.parent.absolute())).as_posix()
        writer.writerow([f"./{relative}", speaker, *extra.values()])
    with replacing(manifest) as file:
        file.write(text.getvalue().encode())
