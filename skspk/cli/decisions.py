"""The commands that decide: ``verify``, ``identify`` and ``compare``."""

import math
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import skspk
from skspk._base.messages import name_file
from skspk.cli.inputs import label_of, read_input
from skspk.cli.reports import Report, rows_of
from skspk.cli.systems import network_of

_Answer = dict[str, Any]


def verify(args: Namespace) -> Report:
    verifier = _load_verifier(args)
    claim, threshold = label_of(verifier, args.speaker), float(verifier.threshold_)
    answers = [answer | {"threshold": threshold} for answer in _decide(args, verifier, claim)]
    return _report(
        answers,
        lambda answer: (
            f"{'accepted' if answer['accepted'] else 'rejected'} as {claim} "
            f"(log-likelihood ratio {answer['llr']:.1f}, threshold {threshold:.1f})"
        ),
    )


def identify(args: Namespace) -> Report:
    def describe(answer: _Answer) -> str:
        if answer["llr"] is None:
            return "unknown (nobody is enrolled)"
        name = answer["speaker"] if answer["accepted"] else "unknown"
        return f"{name} (best log-likelihood ratio {answer['llr']:.1f})"

    return _report(_decide(args, _load_verifier(args).set_params(unknown=None), None), describe)


def compare(args: Namespace) -> Report:
    if (network := network_of(args)) is not None and args.model is not None:
        raise ValueError("Pass --model or --network, not both: a model holds its own network.")
    verifier, paths = _load_verifier(args, network), [args.first, args.second]
    first, second = (read_input(path, args.channel, verifier) for path in paths)
    llr, threshold = float(verifier.compare([first], [second])[0]), float(verifier.threshold_)
    is_same = llr >= threshold
    line = (
        f"{'The same speaker' if is_same else 'Different speakers'} "
        f"(log-likelihood ratio {llr:.1f}, threshold {threshold:.1f})"
    )
    facts = {"audio": paths, "same": is_same, "llr": llr, "threshold": threshold}
    return Report(facts, [line], int(not is_same))


def _load_verifier(args: Namespace, network: Any = None) -> skspk.Verifier:
    path = args.model
    verifier = skspk.load_pretrained(network) if path is None else skspk.load(path, mmap=True)
    if not isinstance(verifier, skspk.Verifier):
        raise ValueError(f"{args.model} is not calibrated. Save it wrapped in skspk.Verifier.")
    if args.false_accept_rate is not None:
        verifier.set_params(false_accept_rate=args.false_accept_rate)
    return verifier


def _decide(args: Namespace, verifier: skspk.Verifier, claim: Any) -> list[_Answer]:
    """An answer for every file. One that is unusable has a ``problem``, and no ``llr``."""
    unusable = {"speaker": claim, "accepted": False, "llr": None, "seconds": 0.0}
    answers, readable = [{"audio": path, **unusable} for path in args.audio], []
    for answer in answers:
        try:
            readable.append((answer, read_input(answer["audio"], args.channel, verifier)))
        except (ValueError, OSError) as error:
            answer["problem"] = str(error)
    if readable:
        columns = verifier.decide([utterance for _, utterance in readable], claim)
        for (answer, _), row in zip(readable, rows_of(columns), strict=True):
            score = row.pop("score")
            answer.update(row, llr=score if math.isfinite(score) else None)  # JSON has no infinity
    return answers


def _report(answers: list[_Answer], describe: Callable[[_Answer], str]) -> Report:
    lines = [f"{a['audio']}: {'unusable' if a['problem'] else describe(a)}" for a in answers]
    errors = [_name_problem(a["audio"], a["problem"]) for a in answers if a["problem"]]
    return Report(answers, lines, int(not all(a["accepted"] for a in answers)), errors)


def _name_problem(path: str, problem: str) -> str:
    name = "standard input" if path == "-" else name_file(path)
    return problem if name in problem else f"{name}: {problem}"
