"""Which rows of a corpus train a system and which test it, and what is known of each."""

import warnings
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skspk._base.columns import Columns, is_column
from skspk._base.labels import Rows, is_background
from skspk._base.messages import quote
from skspk._base.names import normal_forms
from skspk._base.rows import take_rows
from skspk._base.sessions import TOO_KIND, knows_sessions
from skspk.features.analysis import Analysis, packaged_analyser
from skspk.features.recordings import map_recordings
from skspk.scoring.routing import fit_system
from skspk.scoring.systems import audio_front_end

SPEECH_SECONDS, FRAMES = "speech_seconds", "frames"
# ``target`` stands for ``speaker``: outside the background they are the same.
_NOT_METADATA = ("data", "target", "speaker", "role")


def as_columns(corpus: Any) -> Columns:
    """Take a corpus, or any Bunch, dict or DataFrame with ``data`` and ``target``."""
    if not (hasattr(corpus, "keys") and "data" in corpus and "target" in corpus):
        raise ValueError(
            "corpus must have the columns data and target, as from skspk.datasets.load_corpus."
        )
    data = corpus["data"]
    data = data if isinstance(data, list) else np.asarray(data)
    others = (name for name in corpus if name != "data" and is_column(corpus[name], len(data)))
    columns = Columns(data=data, **{name: np.asarray(corpus[name]) for name in others})
    if "target" not in columns:
        raise ValueError(f"The corpus has {len(data)} utterances, but not as many targets.")
    return columns


def has_role(corpus: Columns, role: str) -> NDArray[np.bool_]:
    return corpus.role == role if "role" in corpus else np.zeros(len(corpus.target), bool)


def fit_on(system: Any, corpus: Columns, rows: Rows) -> Any:
    """Fit a clone on some rows, with the speakers and sessions for the steps that take them."""
    metadata = {"speakers": corpus.speaker[rows]} if "speaker" in corpus else {}
    # Sessions can be simulated for audio; the rest have only the corpus's word to go by.
    if "session" in corpus and (
        audio_front_end(system) is None or knows_sessions(corpus.target, corpus.session)
    ):
        metadata["sessions"] = corpus.session[rows]
    return fit_system(system, take_rows(corpus.data, rows), corpus.target[rows], metadata)


def warn_if_too_kind(corpus: Columns, train: Rows, test: Rows) -> None:
    """Warn if speakers are, or may be, tested on a session that they are enrolled from."""
    enrolment = train[~is_background(corpus.target[train])]
    if "session" not in corpus or len(enrolment) == 0:
        return
    sessions = list(zip(corpus.target.tolist(), corpus.session.tolist(), strict=True))
    heard = {sessions[row] for row in enrolment}
    if shared := sum(sessions[row] in heard for row in test):
        warnings.warn(
            f"{shared:,} of the {len(test):,} test utterances come from a session that their "
            "speaker is enrolled from, so the figures will be too kind.",
            stacklevel=3,
        )
    elif not knows_sessions(corpus.target, corpus.session):
        warnings.warn(TOO_KIND, stacklevel=3)


def describe_utterances(
    system: Any, corpus: Columns, wanted: Collection[str] | None
) -> dict[str, NDArray]:
    """Return the wanted metadata of every row, and the length of its speech."""
    known = {name: column for name, column in corpus.items() if name not in _NOT_METADATA}
    known = {name: column for name, column in known.items() if column.ndim == 1}
    front_end = audio_front_end(system)
    if front_end is None and getattr(corpus.data[0], "ndim", 0) == 2:
        known.setdefault(FRAMES, np.array([len(frames) for frames in corpus.data]))
    names = dict.fromkeys([*known, *[SPEECH_SECONDS] * (front_end is not None)])
    if wanted is not None:
        names = _choose(names, [wanted] if isinstance(wanted, str) else wanted)
    if front_end is not None and SPEECH_SECONDS in names and SPEECH_SECONDS not in known:
        rows = np.flatnonzero(~is_background(corpus.target))
        analyser = packaged_analyser()
        known[SPEECH_SECONDS] = np.full(len(corpus.target), np.nan)
        known[SPEECH_SECONDS][rows] = map_recordings(
            lambda _, recording: Analysis.of(front_end.read(recording), analyser).speech.seconds,
            take_rows(corpus.data, rows),
            rows,
        )
    return {"speaker": normal_forms(corpus.target), **{name: known[name] for name in names}}


def _choose(names: Mapping[str, None], wanted: Collection[str]) -> dict[str, None]:
    for name in wanted:
        if name not in names and name != "speaker":
            raise ValueError(
                f"The corpus has no column {quote(name)}. "
                f"Choose among {quote(', '.join(['speaker', *names]))}."
            )
    return {name: None for name in names if name in wanted}
