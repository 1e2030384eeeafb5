"""Leaving out of an enrolment, or a comparison, the sound that would count twice."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skspk._base.labels import Rows, group_speakers
from skspk._base.messages import quote
from skspk._base.models import Models
from skspk.decisions.enrolment import digest
from skspk.decisions.quality import Quality, QualityMeter
from skspk.features.analysis import Analysis
from skspk.features.recordings import Recordings
from skspk.features.speech import LEAST_SECONDS
from skspk.gmm.mixture import Array


def screen_enrolment(
    meter: QualityMeter, runs: Iterable[Any], labels: NDArray, rows: Rows, earlier: Models
) -> Iterator[tuple[Recordings, list[int]]]:
    """Yield each run less what its speakers were given before, and the places of the clips left.

    The clips are ``rows`` of the caller's list, and an error names them so.
    """
    heard: dict[Any, tuple[set[int], NDArray]] = {}
    clips, n_clips = enumerate(labels.tolist()), Counter(labels.tolist())
    for run in runs:
        kept, places = Recordings(), []
        for clip, (place, label) in zip(run, clips, strict=False):
            clip.row = int(rows[place])
            if label not in heard:
                model = earlier.get(label)
                keys = set() if model is None else set(model["clips"][:, 0].tolist())
                heard[label] = keys, meter.repeats.empty if model is None else model["sound"]
            keys, sound = heard[label]
            # One that is not speech goes on, to be refused, and a speaker's only clip repeats none.
            if not clip.speech.problem and n_clips[label] + len(keys) > 1:
                key = digest(meter.wording.outline(clip)[0])
                if key in keys or (clip := meter.repeats.without(clip, sound)) is None:
                    continue
                sound = meter.repeats.merge([sound, meter.repeats.fingerprint(clip)])
                heard[label] = keys | {key}, sound
            kept.append(clip)
            places.append(place)
        if kept:
            yield kept, places


def refuse_brief_speakers(seconds: Array, labels: NDArray, rows: Rows, earlier: Models) -> None:
    """A clip may be one brief word, as long as its speaker has enough speech in all."""
    names, groups = group_speakers(labels)
    for name, own in zip(names.tolist(), groups, strict=True):
        before = Quality.of(earlier[name]["quality"]).seconds if name in earlier else 0
        if (total := before + seconds[own].sum()) < LEAST_SECONDS:
            raise ValueError(
                f"Utterance {rows[own[0]]}: {quote(name)} has too little speech for a decision: "
                f"{np.floor(100 * total) / 100} s in all, and it needs {LEAST_SECONDS} s."
            )


def screen_pair(meter: QualityMeter, first: Analysis, second: Analysis) -> list[Analysis]:
    """Each side less the sound that the other has too, unless they are one recording."""
    if first.speech.problem or second.speech.problem:
        return [first, second]
    repeats = meter.repeats
    rests = [
        repeats.without(own, repeats.merge([repeats.fingerprint(other)]))
        for own, other in [(first, second), (second, first)]
    ]
    return [own if rest is None else rest for own, rest in zip((first, second), rests, strict=True)]
