"""The commands that decide: ``verify`` and ``identify``."""

from argparse import Namespace

import skspk
from skspk.cli.inputs import label_of, read_inputs
from skspk.cli.reports import Report


def verify(args: Namespace) -> Report:
    """Accept or reject the claim that each file is a speaker's."""
    verifier = _load_verifier(args)
    claim, threshold = label_of(verifier, args.speaker), verifier.threshold_
    accepted, llrs = verifier.verify(
        read_inputs(args.audio, args.channel, verifier), claim, return_scores=True
    )
    facts = [
        {
            "audio": path,
            "speaker": claim,
            "accepted": is_accepted,
            "llr": llr,
            "threshold": threshold,
        }
        for path, is_accepted, llr in zip(args.audio, accepted.tolist(), llrs.tolist(), strict=True)
    ]
    lines = [
        f"{f['audio']}: {'accepted' if f['accepted'] else 'rejected'} as {claim} "
        f"(log-likelihood ratio {f['llr']:.1f}, threshold {threshold:.1f})"
        for f in facts
    ]
    return Report(facts, lines, int(not accepted.all()))


def identify(args: Namespace) -> Report:
    """Name the speaker of each file, or answer "unknown"."""
    verifier = _load_verifier(args).set_params(unknown=None)
    names, llrs = verifier.identify(
        read_inputs(args.audio, args.channel, verifier), return_scores=True
    )
    found = list(zip(args.audio, names.tolist(), llrs.tolist(), strict=True))
    facts = [{"audio": path, "speaker": name, "llr": llr} for path, name, llr in found]
    lines = [
        f"{path}: {'unknown' if name is None else name} (best log-likelihood ratio {llr:.1f})"
        for path, name, llr in found
    ]
    return Report(facts, lines, int(None in names.tolist()))


def _load_verifier(args: Namespace) -> skspk.Verifier:
    verifier = skspk.load(args.model)
    if not isinstance(verifier, skspk.Verifier):
        raise ValueError(f"{args.model} is not calibrated. Save it wrapped in skspk.Verifier.")
    if args.false_accept_rate is not None:
        verifier.set_params(false_accept_rate=args.false_accept_rate)
    return verifier
