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
from skspk.features.recordings import Recordings, map_recordings
from skspk.features.speech import LEAST_SECONDS
from skspk.gmm.mixture import Array


def screen_enrolment(
    meter: QualityMeter, runs: Iterable[Any], labels: NDArray, rows: Rows, earlier: Models
) -> Iterator[tuple[Recordings, list[int]]]:
    """Yield each run less what its speakers were given before, and the places of the clips left.

    The clips are ``rows`` of the caller's list, and an error names them so.
    """
    first, n_clips = 0, Counter(names := labels.tolist())
    known = {
        label: (set(earlier[label]["clips"][:, 0].tolist()), earlier[label]["sound"])
        for label in n_clips
        if label in earlier
    }

    def identify(i: int, clip: Analysis) -> int | None:
        """One that is not speech goes on, to be refused, and a speaker's only clip repeats none."""
        is_alone = n_clips[label := names[first + i]] == 1 and label not in earlier
        return None if is_alone or clip.speech.problem else digest(meter.wording.outline(clip)[0])

    for run in runs:
        for clip, row in zip(run, rows[first:].tolist(), strict=False):
            clip.row = row
        kept, places, keys = Recordings(), [], map_recordings(identify, run)
        for place, (clip, key) in enumerate(zip(run, keys, strict=True), first):
            if key is not None:
                seen, sound = known.get(label := names[place]) or (set(), meter.repeats.empty)
                if key in seen or (clip := meter.repeats.without(clip, sound)) is None:
                    continue
                sound = meter.repeats.merge([sound, meter.repeats.fingerprint(clip)])
                known[label] = seen | {key}, sound
            kept.append(clip)
            places.append(place)
        first += len(run)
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
