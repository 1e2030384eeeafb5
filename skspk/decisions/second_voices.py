"""Noticing another person in an enrolment, who would afterwards pass for the speaker."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skspk._base.batch import runs_of, spread
from skspk._base.labels import group_speakers
from skspk._base.messages import quote
from skspk._base.models import Models
from skspk._base.rows import take_rows
from skspk.decisions.description import describe, split_speech, usual_threshold
from skspk.decisions.quality import Quality
from skspk.features.analysis import Analysis
from skspk.gmm.speaker_hmm import Clustering, guess_speakers
from skspk.scoring.systems import scores_by_dot_product

_INSIST = "If it is one person, pass force=True (or --force)."
_BLOCK_SECONDS, _GAP_SECONDS, _MOST_BLOCKS, _STAY = 1.5, 0.4, 120, 0.6
# Far slower than a diarizer to find a second voice, since nearly every enrolment has one voice.
_STRICTER_BY, _LEAST_SECONDS = 0.25, 4
_MOST_TIMES_NAMED = 4
# A stranger's clip has a log-likelihood ratio below the first, and lies the second below the other
# clips: where all score low, the audio is at fault. With no others to go by, it needs the third.
_STRANGER, _GAP, _SURE_STRANGER = -2.0, 6.0, -4.0
# Among many clips, some are in an acted voice. So little of a stranger would hardly let them in.
_HARMLESS_SHARE = 0.05
_MOST_FOLDS = 5


def refuse_two_voices(system: Any, analysis: Analysis) -> None:
    """Refuse a recording in which people take turns, if the system can describe its parts."""
    blocks = split_speech(analysis, _BLOCK_SECONDS)
    if np.diff(blocks).sum() < 2 * _LEAST_SECONDS or not scores_by_dot_product(system):
        return
    blocks = blocks[spread(np.arange(len(blocks)), _MOST_BLOCKS)]
    if len((description := describe(system, analysis, blocks[:, None])).rows) < 2:
        return
    products, pairs = description.compare(_GAP_SECONDS)
    guess = guess_speakers(products, pairs.seconds, in_runs=False, fewest=2)
    clustering = Clustering(usual_threshold(system) - _STRICTER_BY, _LEAST_SECONDS)
    shares = clustering.find_speakers(pairs, guess, _STAY)[0]
    if shares.shape[1] > 1:
        is_other = shares.argmax(axis=1) != (pairs.seconds @ shares).argmax()
        starts, ends = description.bounds.T
        times = [f"{starts[first]:.0f}-{ends[end - 1]:.0f} s" for first, end in runs_of(is_other)]
        raise ValueError(
            f"it holds a second voice, at {', '.join(times[:_MOST_TIMES_NAMED])}"
            f"{' and later' * (len(times) > _MOST_TIMES_NAMED)}. Enrol one speaker's turns from "
            f"a Diarizer (skspk diarize shows them), or one channel of a call. {_INSIST}"
        )


def refuse_strangers(
    verifier: Any, probes: Any, y: NDArray, earlier: Models, names: list[str]
) -> None:
    """Refuse a clip that its speaker's earlier model, or else their other clips, clearly reject."""
    speakers, groups = group_speakers(y)
    for label, rows in zip(speakers.tolist(), groups, strict=True):
        if label in earlier:
            model = earlier.take(earlier.columns([label]))
            llrs = _score(verifier, take_rows(probes, rows), model)
        elif len(rows) > 1:
            llrs = _against_the_rest(verifier, take_rows(probes, rows), len(rows))
        else:
            continue
        has_others = len(rows) > 2 and label not in earlier
        usual = np.sort(llrs)[len(llrs) // 2]
        is_strange = llrs < (min(_STRANGER, usual - _GAP) if has_others else _SURE_STRANGER)
        seconds = Quality.of(probes[1][rows]).seconds
        if seconds[is_strange].sum() > has_others * _HARMLESS_SHARE * seconds.sum():
            # Of two that differ, either may be the stranger's.
            is_pair = len(rows) == 2 and label not in earlier
            rest = names[rows[llrs.argmax()]] if is_pair else f"the rest of {quote(label)}"
            raise ValueError(
                f"{names[rows[llrs.argmin()]]}: it is not the voice of {rest} (log-likelihood "
                f"ratio {llrs.min():.1f}). Remove it. {_INSIST}"
            )


def _against_the_rest(verifier: Any, probes: Any, n_clips: int) -> NDArray:
    llrs, folds = np.empty(n_clips), np.arange(n_clips) % _MOST_FOLDS
    for fold in np.unique(folds):
        own = np.flatnonzero(folds == fold)
        rest = np.flatnonzero(folds != fold)
        model = verifier.make_models(take_rows(probes, rest), np.zeros(len(rest), int))
        llrs[own] = _score(verifier, take_rows(probes, own), model)
    return llrs


def _score(verifier: Any, probes: Any, model: Models) -> NDArray:
    """Without the caution that a repeated phrase calls for: other words show no stranger."""
    plain = Models((label, own | {"repetition": np.float64(0)}) for label, own in model.items())
    return verifier.score_models(probes, plain)[:, 0]
