"""The commands that train: ``demo``, ``evaluate`` and ``train``."""

import os
import re
from argparse import Namespace
from typing import Any

import numpy as np

import skspk
from skspk.cli import corpora
from skspk.cli.error_rates import check_options, costs_of, report_error_rates
from skspk.cli.groups import report_groups
from skspk.cli.reports import Report, check_output
from skspk.cli.speakers import report_saved
from skspk.cli.systems import build_system
from skspk.datasets._corpus import Corpus, kind_of
from skspk.metrics import error_rates
from skspk.model_selection import cross_val_trials
from skspk.pretrained.verifier import is_pretrained_better
from skspk.scoring.corpora import fit_on, has_role


def demo(args: Namespace) -> Report:
    check_options(args)
    args.components = args.components or 64
    args.network = args.framework = args.network_rate = args.sample_rate = None
    report = _evaluate(args, skspk.datasets.make_voices(16, n_background=40))
    note = "These voices are synthetic. For error rates on real speech: skspk evaluate CORPUS"
    return Report({"synthetic": True, **report.facts}, [note, *report.lines])


def evaluate(args: Namespace) -> Report:
    check_options(args)
    return _evaluate(args, corpora.load(args))


def train(args: Namespace) -> Report:
    check_options(args)
    check_output(args.model)
    if os.path.exists(args.model):
        raise FileExistsError(f"{args.model} exists already. Delete it, or choose another name.")
    corpus = corpora.load(args)
    verifier = build_system(
        args, kind_of(corpus), false_accept_rate=args.false_accept_rate, **costs_of(args)
    )
    verifier = fit_on(verifier, corpus, np.flatnonzero(~has_role(corpus, "test")))
    skspk.save(verifier, args.model)
    return report_saved(args.model, verifier)


def _evaluate(args: Namespace, corpus: Corpus) -> Report:
    groupings = [[name.strip() for name in by.split(",")] for by in args.by or []]
    if args.same_group and not groupings:
        raise ValueError("--same-group needs groups. Add, for example, --by sex.")
    names = {name for by in groupings for name in by}
    columns = [name if name in corpus else re.sub("^(enroll|test)_", "", name) for name in names]
    trials = cross_val_trials(_system_to_evaluate(args, corpus), corpus, columns=columns)
    enrolled, tested = set(trials.enroll_speaker), set(trials.test_speaker)
    facts = {"speakers": len(enrolled), "strangers": len(tested - enrolled)}
    lines = ["Voices  {speakers} enrolled, {strangers} strangers".format(**facts)]

    rates = error_rates(trials, **costs_of(args))
    overall = report_error_rates(args, trials.is_target, trials.score, rates)
    groups = report_groups(args, trials, groupings)
    return Report(overall.facts | facts | groups.facts, lines + overall.lines + groups.lines)


def _system_to_evaluate(args: Namespace, corpus: Corpus) -> Any:
    """These error rates need no threshold, and calibrating would take most of the time."""
    system = build_system(args, kind_of(corpus))
    if not isinstance(system, skspk.Verifier):
        return system
    training = list(corpus.data), corpus.target, {"speakers": corpus.speaker}
    return system if is_pretrained_better(system.estimator, *training) else system.estimator
