"""The commands that train: ``demo``, ``evaluate`` and ``train``."""

import os
import warnings
from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

import skspk
from skspk._base.labels import Rows, is_background
from skspk._base.sessions import TOO_KIND, knows_sessions
from skspk.cli import corpora
from skspk.cli.error_rates import check_options, costs_of, report_error_rates
from skspk.cli.reports import Report, check_output
from skspk.cli.speakers import report_saved
from skspk.cli.systems import build_system
from skspk.model_selection import SessionKFold
from skspk.scoring import enrolled_speakers, make_trials


def demo(args: Namespace) -> Report:
    check_options(args)
    args.components, args.network, args.sample_rate = args.components or 64, None, None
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
        args, corpora.kind_of(corpus), false_accept_rate=args.false_accept_rate, **costs_of(args)
    )
    skspk.save(_fit(verifier, corpus, np.flatnonzero(~corpora.is_test(corpus))), args.model)
    return report_saved(args.model, verifier)


def _fit(system: Any, corpus: Bunch, rows: Rows) -> Any:
    metadata = {}
    if isinstance(system, skspk.Verifier):
        metadata["speakers"] = corpus.speaker[rows]
        # Sessions can be simulated for audio; the rest have only the corpus's word to go by.
        if corpora.kind_of(corpus) != "audio" or knows_sessions(corpus.target, corpus.session):
            metadata["sessions"] = corpus.session[rows]
    return system.fit(corpus.data[rows], corpus.target[rows], **metadata)


def _evaluate(args: Namespace, corpus: Bunch) -> Report:
    system, trials = build_system(args, corpora.kind_of(corpus)), []
    for train, test in _folds(corpus):
        fitted = _fit(clone(system), corpus, train)
        y_true, y_score = make_trials(fitted, corpus.data[test], corpus.speaker[test])
        speakers = np.meshgrid(enrolled_speakers(fitted), corpus.speaker[test])
        trials.append([np.ravel(matrix) for matrix in (y_true, y_score, *speakers)])
    y_true, y_score, enrolled, tested = map(np.concatenate, zip(*trials, strict=True))
    report = report_error_rates(args, y_true, y_score, enrolled=enrolled, tested=tested)
    voices = {"speakers": len(set(enrolled)), "strangers": len(set(tested) - set(enrolled))}
    line = "Voices  {speakers} enrolled, {strangers} strangers".format(**voices)
    return Report(report.facts | voices, [line, *report.lines])


def _folds(corpus: Bunch) -> list[tuple[Rows, Rows]]:
    """The corpus's own split, or else two folds. Either warns if its figures will be too kind."""
    if not (is_test := corpora.is_test(corpus)).any():
        return list(SessionKFold(2).split(corpus.data, corpus.target, corpus.session))
    is_enrolment = ~is_test & ~is_background(corpus.target)
    if not is_enrolment.any():
        raise ValueError("The corpus has test rows but nobody to enrol. Give some the role enroll.")
    if shared := np.isin(corpus.session[is_test], corpus.session[is_enrolment]).sum():
        warnings.warn(
            f"{shared:,} of the {is_test.sum():,} test utterances come from a session that their "
            "speaker is enrolled from, so the figures will be too kind.",
            stacklevel=1,
        )
    elif not knows_sessions(corpus.target, corpus.session):
        warnings.warn(TOO_KIND, stacklevel=1)
    return [(np.flatnonzero(~is_test), np.flatnonzero(is_test))]
