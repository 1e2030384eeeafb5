"""Simulated trials: held-out voices enrol and are tested through one simulated channel."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy.cluster.hierarchy import average, fcluster
from scipy.spatial.distance import squareform

from skspk._base.batch import spread
from skspk._base.labels import Rows, is_background, rows_by_label
from skspk._base.protocol import SpeakerClassifier
from skspk._base.rows import take_rows
from skspk._runtime.threads import thread_map
from skspk.decisions.calibration import TooLittleError
from skspk.decisions.enrolment import measure_repetition
from skspk.decisions.quality import QualityMeter, pool
from skspk.decisions.side_information import Trials
from skspk.features import AudioFrontEnd
from skspk.features.analysis import Analysis
from skspk.features.channels import RandomChannel
from skspk.features.recordings import Mono, Simulated, map_recordings
from skspk.scoring.hold_out import HoldOut
from skspk.scoring.routing import Metadata
from skspk.scoring.splitting import PeopleSplit, group_rows, originals, rows_of_people
from skspk.scoring.systems import (
    audio_front_end,
    classifier_of,
    is_frozen,
    make_probes,
    members_of,
    steps_of,
)

# A third of the voices are held out, and fewer than four show nothing of a rate.
_FEWEST_VOICES = 12
_FEWEST_TARGETS = 10
# In use, some strangers are of another sex or language. With two such, a third of the trials are.
_VOICES_A_CHANNEL, _OUTSIDERS = 12, 2
_CHANNELS_A_VOICE, _CHANNELS_AT_ONCE = 3, 20
# Enough to draw a few groups from each of many populations.
_VOICES_READ_A_CHANNEL = 3
_MOST_SESSIONS, _SESSION_SECONDS = 3, 30
_ENROLMENT_SECONDS = (2, 30)
_TEST_SECONDS = ((0.5, 2.5), (2.5, 10))
_UNALTERED_IN_FIVE = 2
# Voices change between sessions, and a little speed stands in for that.
_SPEED_STD = 0.02
_SAMPLE_SECONDS, _DOUBLE_DISTANCE = 10, 2 / 3
_SEED = 7919  # Any that a system's own training copies are unlikely to have.

# One person's audio: a recording for each session.
Voice = list[Mono]
# Whose it is, whether it is a test, and its audio.
Clip = tuple[int, bool, Mono]


def enrols_singly(system: Any) -> bool:
    """Whether a system can be trained on some people, and then enrol others one at a time."""
    last = steps_of(system)[-1]
    is_ours = isinstance(last, SpeakerClassifier) and not is_frozen(system)
    return is_ours and all(map(enrols_singly, members_of(last)))


def simulate_trials(
    system: Any, meter: QualityMeter, X: list[Any], y: NDArray, metadata: Metadata, n_channels: int
) -> Trials:
    """Fit a copy of the system without a third of the voices, and try those in many channels."""
    names = metadata.get("speakers", y)
    _check_voices(len(rows_of_people(names, originals(metadata.get("origins"), len(y)))))
    split = HoldOut.by(PeopleSplit(), y, metadata)
    (system,), people = split.fit([system], X), rows_of_people(names, split.held)
    people = take_rows(people, spread(np.arange(len(people)), _VOICES_READ_A_CHANNEL * n_channels))
    front_end = audio_front_end(system)

    def read_voice(rows: Rows) -> Voice:
        sessions = group_rows(rows, metadata.get("sessions"))[:_MOST_SESSIONS]
        return [_read(front_end, meter, X, own, _SESSION_SECONDS) for own in sessions]

    voices = thread_map(read_voice, people)
    firsts = [rows[0] for rows in people]
    populations = np.asarray(metadata.get("populations", np.zeros(len(y))))[firsts]
    if not (is_named := ~is_background(names[firsts])).all():
        groups = _find_doubles(system, meter, voices, is_named)
        voices = [[clip for i in own for clip in voices[i]] for own in groups]
        populations = populations[[own[0] for own in groups]]
    voices = [[clip for clip in voice if len(clip.samples) >= clip.rate] for voice in voices]
    _check_voices(3 * sum(map(bool, voices)))
    rng = np.random.default_rng(0)
    parts: list[Trials] = []
    n_channels = min(n_channels, _CHANNELS_A_VOICE * sum(map(bool, voices)))
    for start in range(0, n_channels, _CHANNELS_AT_ONCE):
        numbers = range(start, min(start + _CHANNELS_AT_ONCE, n_channels))
        drawn = [(n, _clips_of(_draw_group(voices, populations, rng), rng)) for n in numbers]
        parts += chain(*thread_map(lambda group: _try_group(system, meter, *group), drawn))
    if sum(part.is_target.sum() for part in parts if part.is_unaltered[0]) < _FEWEST_TARGETS:
        raise TooLittleError("The held-out people have too little speech to calibrate on.")
    return Trials(*map(np.concatenate, zip(*parts, strict=True)))


def _check_voices(n_voices: int) -> None:
    if n_voices < _FEWEST_VOICES:
        raise TooLittleError(
            f"A threshold needs the voices of {_FEWEST_VOICES} people, enrolled or in the "
            f"background, and there are about {n_voices}."
        )


def _read(front_end: Any, meter: QualityMeter, X: list[Any], rows: Any, seconds: int) -> Mono:
    """Join as many of the rows as make up so many seconds, without their long pauses."""
    audio = (front_end.read_rows(X, [row])[0] for row in rows)
    clips = (Analysis.of(clip, meter.analyser).without_pauses for clip in audio)
    samples, rate = next(clips)
    while len(samples) < seconds * rate and (clip := next(clips, None)):
        samples = np.append(samples, soxr.resample(*clip, rate))
    return Simulated(samples[: seconds * rate].copy(), rate)


def _find_doubles(
    system: Any, meter: QualityMeter, voices: list[Voice], is_named: NDArray[np.bool_]
) -> list[Rows]:
    """Group unnamed recordings that score almost as a recording's own two halves do."""
    halves = [
        Simulated(half, rate)
        for (samples, rate), *_ in voices
        for half in np.array_split(samples[: _SAMPLE_SECONDS * rate], 2)
    ]
    is_speech = _are_speech(clips := _analyse(meter, halves)).reshape(-1, 2).all(axis=1)
    rows, classifier = np.flatnonzero(is_speech), classifier_of(system)
    if len(rows) < 2:
        return []
    first, second = (make_probes(system, take_rows(clips, 2 * rows + i)) for i in range(2))
    scores = classifier.score_models(second, classifier.make_models(first, rows))
    usual, own = np.median(scores[~np.eye(len(rows), dtype=bool)]), np.median(scores.diagonal())
    distances = np.maximum(own - (scores + scores.T) / 2, 0) / max(own - usual, 1e-12)
    distances[np.outer(is_named[rows], is_named[rows])] = 1
    person = fcluster(average(squareform(distances, checks=False)), _DOUBLE_DISTANCE, "distance")
    return sorted((rows[own] for own in rows_by_label(person)[1]), key=min)


def _analyse(meter: QualityMeter, audio: Any) -> list[Analysis]:
    return [Analysis.of(clip, meter.analyser, row=row) for row, clip in enumerate(audio)]


def _are_speech(audio: list[Analysis]) -> NDArray[np.bool_]:
    return np.array(map_recordings(lambda _, clip: not clip.speech.problem, audio))


def _draw_group(voices: list[Voice], populations: NDArray, rng: np.random.Generator) -> list[Voice]:
    """Mostly neighbours of one population, who tend to have one source, as a user's do."""
    # Most enrolments are long, and few voices of a corpus may be.
    seconds = np.array([sum(len(x) / rate for x, rate in voice) for voice in voices])
    weights = np.minimum(seconds, _SESSION_SECONDS) ** 2
    first = rng.choice(len(voices), p=weights / weights.sum())
    fellows = np.flatnonzero((populations == populations[first]) & (seconds > 0))
    window = np.roll(fellows, _VOICES_A_CHANNEL - np.searchsorted(fellows, first))
    others = np.flatnonzero((populations != populations[first]) & (seconds > 0))
    outsiders = others[np.argsort(rng.exponential(size=len(others)) / weights[others])]
    group = rng.permutation(window[: 2 * _VOICES_A_CHANNEL])[:_VOICES_A_CHANNEL]
    outsiders = outsiders[: len(group) * _OUTSIDERS // _VOICES_A_CHANNEL]
    return [voices[i] for i in [*group[len(outsiders) :], *outsiders]]


def _clips_of(group: list[Voice], rng: np.random.Generator) -> list[Clip]:
    return [(owner, *clip) for owner, voice in enumerate(group) for clip in _cut_clips(voice, rng)]


def _try_group(system: Any, meter: QualityMeter, number: int, clips: list[Clip]) -> list[Trials]:
    """Pass a group's clips through one channel, or none. Try them, if speech is left."""
    owners, is_test = (np.array([clip[i] for clip in clips]) for i in range(2))
    audio = [clip for _, _, clip in clips]
    if not (is_unaltered := number % 5 < _UNALTERED_IN_FIVE):
        audio = RandomChannel(random_state=_SEED).transform(audio, sessions=[number] * len(audio))
    is_speech = _are_speech(analyses := _analyse(meter, audio))
    enrols, tests = np.flatnonzero(is_speech & ~is_test), np.flatnonzero(is_speech & is_test)
    if len(set(owners[enrols])) < 2 or len(tests) == 0:
        return []
    enrolments, tested = take_rows(analyses, enrols), take_rows(analyses, tests)
    classifier = classifier_of(system)
    models = classifier.make_models(probes := make_probes(system, enrolments), owners[enrols])
    scores = classifier.score_models(make_probes(system, tested), models)
    speakers = pool(meter.measure(AudioFrontEnd(), enrolments, system, probes)[0], owners[enrols])
    rows, columns = np.indices(scores.shape).reshape(2, -1)
    trials = Trials(
        scores.ravel(),
        owners[tests][rows] == models.labels[columns],
        meter.measure(AudioFrontEnd(), tested)[0][rows],
        speakers[columns],
        measure_repetition(system, models)[columns],
        np.full(scores.size, is_unaltered),
    )
    return [trials]


def _cut_clips(voice: Voice, rng: np.random.Generator) -> Iterator[tuple[bool, Mono]]:
    """One to three clips to enrol on, and a short and a long test from other speech."""
    if len(voice) > 1:
        enrolment, later = (voice[i] for i in rng.permutation(len(voice))[:2])
    else:
        ((samples, rate),) = voice
        first, last = np.split(samples, [len(samples) * 2 // 3])
        enrolment = Simulated(first, rate)
        later = Simulated(last, rate).at_speed(rng.normal(1, _SPEED_STD))
    samples, rate = _excerpt(enrolment, _ENROLMENT_SECONDS, rng)
    n_clips = min(int(rng.integers(1, 4)), max(1, len(samples) // rate))
    yield from ((False, Simulated(part, rate)) for part in np.array_split(samples, n_clips))
    yield from ((True, _excerpt(later, seconds, rng)) for seconds in _TEST_SECONDS)


def _excerpt(audio: Mono, seconds: tuple[float, float], rng: np.random.Generator) -> Mono:
    size = int(audio.rate * np.exp(rng.uniform(*np.log(seconds))))
    start = rng.integers(max(1, len(audio.samples) - size))
    return Simulated(audio.samples[start : start + size], audio.rate)
