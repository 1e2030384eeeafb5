"""The commands that change who is enrolled: ``enroll`` and ``remove``."""

import os
from argparse import Namespace
from typing import Any

import numpy as np

import skspk
from skspk._base.messages import quote
from skspk._base.names import clean_name
from skspk.cli.inputs import label_of, read_input
from skspk.cli.reports import Report
from skspk.cli.systems import network_of
from skspk.scoring.matrix import enrolled_speakers
from skspk.scoring.systems import audio_front_end


def enroll(args: Namespace) -> Report:
    name = clean_name(args.speaker)
    if name in ("unknown", "-") or os.path.isfile(args.speaker):
        raise ValueError(f"{quote(name)} cannot be a speaker's name. Give MODEL SPEAKER AUDIO.")
    if args.append and args.replace:
        raise ValueError("Pass --append or --replace, not both.")
    notes, network = [], network_of(args)

    def create() -> Any:
        if args.append:
            raise FileNotFoundError(
                f"{args.model} does not exist, so there is nothing to append to. Check its name, "
                "or leave out --append to create it."
            )
        notes.append(f"{args.model} did not exist, and was created from the pretrained verifier.")
        return skspk.load_pretrained(network)

    with skspk.editing(args.model, create=create) as system:
        if network is not None and not notes and not _holds(system, network):
            raise ValueError(
                f"{args.model} was made without that network, and its speakers cannot gain one. "
                "Leave out --network, or enrol them in a new file."
            )
        label = label_of(system, name)
        if label in enrolled_speakers(system).tolist() and not (args.append or args.replace):
            raise ValueError(
                f"{quote(name)} is already enrolled. "
                "Pass --append to add this speech, or --replace to start afresh."
            )
        utterances = [read_input(path, args.channel, system) for path in args.audio]
        skspk.enroll(
            system, utterances, label, replace=args.replace, append=args.append, force=args.force
        )
    report = report_saved(args.model, system)
    return Report(report.facts | {"created": bool(notes)}, [*notes, *report.lines])


def _holds(system: Any, network: Any) -> bool:
    own = getattr(audio_front_end(system), "network_", None)
    return own is not None and np.array_equal(own, network.fit().network_)


def remove(args: Namespace) -> Report:
    with skspk.editing(args.model) as system:
        skspk.unenroll(system, [label_of(system, name) for name in args.speakers])
    return report_saved(args.model, system)


def report_saved(path: str, system: Any) -> Report:
    """Say who is in a saved system, and what it takes."""
    speakers, front_end = enrolled_speakers(system).tolist(), audio_front_end(system)
    rate = front_end and (front_end.sample_rate or getattr(front_end, "sample_rate_", None))
    takes = "features or vectors" if front_end is None else "audio"
    line = f"Saved {path} ({os.path.getsize(path) / 1e6:.0f} MB): {len(speakers)} speaker(s), "
    facts = {"model": path, "speakers": speakers, "sample_rate": rate}
    return Report(facts, [f"{line}for {takes}" + (f", analysed at {rate} Hz" if rate else "")])
