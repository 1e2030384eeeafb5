"""The measurements, each a table of figures beside their limits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

import skspk
from benchmarks.common import MANIFEST
from benchmarks.decisions import channels
from benchmarks.decisions.channels import clean
from benchmarks.decisions.material import (
    ENROLMENT_SECONDS,
    RATE,
    Channel,
    Group,
    People,
    commands,
    cut,
    languages,
    on_phones,
    readers,
    recordings,
    single_words,
    sounds,
)
from benchmarks.decisions.trials import (
    FALSE_ACCEPT_RATE,
    Count,
    Results,
    Tests,
    Trials,
    in_groups,
    refused,
    run_trials,
    with_enrolled,
    with_only,
)
from skspk.datasets import TelephoneChannel, load_corpus
from skspk.metrics import cllr, equal_error_rate, min_cllr, min_dcf


class Figure(NamedTuple):
    """A value, with the most that it must be and the range aimed at; or the least, if ``floor``."""

    value: float
    text: str
    must: float
    aim: str
    floor: bool = False

    @property
    def holds(self) -> bool:
        return self.value >= self.must if self.floor else self.value <= self.must

    def __str__(self) -> str:
        text = self.text if self.holds else f"**{self.text} ✗**"
        return f"{text} [{'≥' if self.floor else '≤'} {self.must:g}; {self.aim}]"


def share(count: Count) -> str:
    return f"{count.percent:.1f}% ({count.events}/{count.trials})"


def rate(count: Count, must: float, aim: str, floor: bool = False) -> Figure:
    return Figure(count.percent, share(count), must, aim, floor)


class Condition(NamedTuple):
    title: str
    channel: Channel
    enrolment_channel: Channel | None = None  # If it is not the tests'.
    n_enrolment_clips: int = 1


TRAINED_KINDS = {
    "upsampled": Condition("8 kHz, stored at 16 kHz", channels.upsampled_call),
    "low-pass": Condition("low-pass at 5.5 kHz", channels.low_pass),
    "room": Condition("one room, 0.6 s", channels.room),
    "white": Condition("white noise at 10 dB", channels.white_noise),
}
HELD_OUT_KINDS = {
    "mp3": Condition("MP3 at 8 kbit/s", channels.mp3),
    "fire": Condition("one fire at 15 dB", channels.one_place("fire")),
    "chainsaw": Condition("one chainsaw at 15 dB", channels.one_place("chainsaw")),
    "baby": Condition("one crying baby at 15 dB", channels.one_place("baby, second half")),
    "places": Condition(
        "a different one of those for each clip",
        channels.many_places("fire", "chainsaw", "baby, second half"),
    ),
    "gsm": Condition("GSM 6.10", channels.gsm),
    "babble": Condition("babble at 15 dB", channels.babble),
    "hum": Condition("mains hum at 15 dB", channels.hum),
    "agc": Condition("gain control, 4:1", channels.gain_control),
}
MIXED_BANDS = {
    "call-test": Condition("wide-band enrolment, 8 kHz tests", channels.call, clean),
    "call-enrolment": Condition("8 kHz enrolment, wide-band tests", clean, channels.call),
}
ODDITIES = {
    "whisper": Condition("a whisper", channels.whisper),
    "wrong-rate": Condition("22,050 Hz, declared as 16 kHz", channels.wrong_rate),
    "beep": Condition("a beep of 0.2 s, 12 dB above the speech", channels.beep(0.2, 12), None, 3),
    "loud-beep": Condition("a beep of 0.5 s, 30 dB above it", channels.beep(0.5, 30), None, 3),
    "prompt": Condition("0.5 s of one recorded voice", channels.prompt(0.5), None, 3),
    "long-prompt": Condition("1 s of it, and one clip to enrol", channels.prompt(1)),
}
CONDITIONS = TRAINED_KINDS | HELD_OUT_KINDS | MIXED_BANDS | ODDITIES
# Each row's title, and the most misses without a network where there is a limit.
REAL_SPEECH = {
    "librispeech": ("`librispeech`, other sessions", 11),
    "same-words": ("`commands`, the same words", 5),
    "other-words": ("`commands`, other words", None),
    "single-words": ("`commands`, ten single words, and any four", None),
    "languages": ("`languages`, impostors of the same language", 20),
    "adults": ("`phones`, adults", None),
    "children": ("`phones`, children", None),
}
ROWS = [*REAL_SPEECH, *CONDITIONS]
LENGTHS = (0.5, 1, 2, 3, 5, 10)
# What the speech detector has not trained on.
HELD_OUT_SOUNDS = ("baby, second half", "chainsaw", "fire", "music, strings", "music, trumpet")

Rows = Iterator[dict[str, Any]]


@dataclass
class Bench:
    """A verifier with nobody enrolled, and how much to try it on."""

    verifier: skspk.Verifier
    network: str | None = None
    half: str = "reporting"
    n_clips: int = 10
    rows: list[str] = field(default_factory=lambda: ROWS)
    _results: dict[str, Results] = field(default_factory=dict, init=False)

    @property
    def readers(self) -> People:
        return readers(self.half)

    def groups(self, row: str) -> list[Group]:
        """The speech of a row."""
        if row == "languages":
            return languages(self.half)
        if row == "single-words":
            return [single_words(self.half)]
        if row in ("same-words", "other-words"):
            return [commands(self.half, row.removesuffix("-words"))]
        if row in ("adults", "children"):
            return [on_phones(self.half, row)]
        _, channel, other, n_clips = CONDITIONS.get(row, Condition("", clean))
        enrolments = self.readers.enrolments(other or channel, n_clips)
        return [Group(enrolments, *self.readers.tests(channel, self.n_clips))]

    def results(self, row: str) -> Results:
        if row not in self._results:
            self._results[row] = run_trials(self.verifier, self.groups(row), row in REAL_SPEECH)
        return self._results[row]


def real_speech(bench: Bench) -> Rows:
    for row in filter(bench.rows.__contains__, REAL_SPEECH):
        (title, limit), (alone, ten, compared) = REAL_SPEECH[row], bench.results(row)
        most = 3 if bench.network else 4
        misses = (8, "2") if bench.network else (limit, f"{(limit or 0) / 2:g}")
        yield {
            "Speech": title,
            "False accepts, alone": rate(alone.false_accepts, most, "0.5–1.5"),
            "False accepts, ten enrolled": rate(ten.false_accepts, 2.5, "0.5–1.5"),
            "False accepts, `compare`": rate(compared.false_accepts, most, "0.5–1.5"),
            "Misses, alone": rate(alone.misses, *misses) if limit else share(alone.misses),
            "Misses, ten enrolled": share(ten.misses),
            "Misses, `compare`": share(compared.misses),
            "Trials refused": f"{alone.refusals.percent:.1f}%",
        }


def _conditions(conditions: dict[str, Condition], bench: Bench) -> Rows:
    for row in filter(bench.rows.__contains__, conditions):
        alone, ten, _ = bench.results(row)
        yield {
            "Everyone through": conditions[row].title,
            "False accepts, alone": rate(alone.false_accepts, 5, "2"),
            "False accepts, ten enrolled": rate(ten.false_accepts, 3, "2"),
            "Misses, alone": rate(alone.misses, 33, "15"),
            "Misses, ten enrolled": rate(ten.misses, 33, "15"),
            "Trials refused": f"{alone.refusals.percent:.1f}%",
        }


def oddities(bench: Bench) -> Rows:
    for row in filter(bench.rows.__contains__, ODDITIES):
        trials = bench.results(row).alone
        yield {
            "Every clip is, or starts with": ODDITIES[row].title,
            "False accepts": rate(trials.false_accepts, 5, "2"),
            "Misses": share(trials.misses),
            "Trials refused": f"{trials.refusals.percent:.1f}%",
        }


def five_people(bench: Bench) -> Rows:
    people, parts = bench.readers, []
    clips, speakers = people.tests(clean, bench.n_clips, seconds=3)
    for group in in_groups(list(people.enrolment), 5):
        X = [(clip, RATE) for name in group for clip in cut(people.enrolment[name], 3)[:3]]
        options = {"network": bench.network} if bench.network else {}
        verifier = skspk.make_verifier(false_accept_rate=FALSE_ACCEPT_RATE, **options)
        try:
            verifier.fit(X, np.repeat(group, 3))
        except ValueError:
            parts.append(Trials.of(np.full((len(clips), 5), -np.inf), 0, speakers, group))
        else:
            parts.append(Tests(verifier, clips, speakers).against(group))
    trials = Trials.pool(parts)
    yield {
        "Fitted on": "three 3 s clips each",
        "False accepts": rate(trials.false_accepts, 2.5, "1"),
        "Misses": rate(trials.misses, 20, "8"),
        "Trials refused": f"{trials.refusals.percent:.1f}%",
    }


def lengths(bench: Bench) -> Rows:
    people = bench.readers
    cases = [(1, None, seconds) for seconds in LENGTHS]
    cases += [(3, seconds, 5) for seconds in LENGTHS[:-1]] + [(1, 3, 5), (1, 10, 5), (3, 0.6, 0.6)]
    for n_clips, each, seconds in cases:
        enrolments = people.enrolments(clean, n_clips, each)
        group = Group(enrolments, *people.tests(clean, bench.n_clips, seconds))
        alone, ten, _ = run_trials(bench.verifier, [group])
        yield {
            "Enrolment": f"{n_clips} × {each or ENROLMENT_SECONDS:g} s",
            "Test": f"{seconds:g} s",
            "False accepts, alone": rate(alone.false_accepts, 2.5, "0.7–1.4"),
            "False accepts, ten enrolled": rate(ten.false_accepts, 2.5, "0.7–1.4"),
            "Misses, alone": share(alone.misses),
            "Misses, ten enrolled": share(ten.misses),
            "Trials refused": f"{alone.refusals.percent:.1f}%",
        }


def identify(bench: Bench) -> Rows:
    """The strangers are of this half. The larger sets of speakers are filled from the other."""
    half, other = bench.half, "choosing" if bench.half == "reporting" else "reporting"
    corpora = {
        "`phones`": ([on_phones(half)], [on_phones(other)], (5, 20, 50)),
        "`commands`, the same words": (
            [commands(half, "same")],
            [commands(other, "same")],
            (5, 20),
        ),
        "`languages`": (languages(half), languages(other), (5, 20, 50)),
    }
    for title, (groups, spare, sizes) in corpora.items():
        enrolments = {k: v for group in [*groups, *spare] for k, v in group.enrolments.items()}
        everyone = with_enrolled(bench.verifier, enrolments)
        for size in sizes:
            outcomes = [o for group in groups for o in _identify_in_turns(everyone, group, size)]
            named, missed = (Count.of(chain(*column)) for column in zip(*outcomes, strict=True))
            yield {
                "Speech": title,
                "Enrolled": size,
                "Strangers named": rate(named, 5, "1.5"),
                "Enrolled speakers not named, or misnamed": share(missed),
            }


def _identify_in_turns(everyone: skspk.Verifier, group: Group, size: int) -> Iterator[tuple]:
    """Each third of a group are the strangers once. Their fellows are the first to be enrolled."""
    _, clips, speakers = group
    people, known = np.unique(speakers), everyone.classes_.tolist()
    for turn in range(3):
        strangers = people[turn::3]
        in_order = dict.fromkeys([*people[(turn + 1) % 3 :: 3], *people, *known])
        enrolled = [name for name in in_order if name in known and name not in strangers][:size]
        rows = np.flatnonzero(np.isin(speakers, [*strangers, *enrolled[:3]]))
        decided = with_only(everyone, enrolled).decide([clips[row] for row in rows])
        accepted, is_known = decided["accepted"], np.isin(speakers[rows], enrolled)
        yield accepted[~is_known], ~(accepted & (decided["speaker"] == speakers[rows]))[is_known]


def noise(bench: Bench) -> Rows:
    refusals = {
        kind: [
            not len(with_enrolled(bench.verifier, {"x": [(c, RATE)]}).classes_)
            for c in sounds(kind)
        ]
        for kind in recordings()
    }
    for kind, own in refusals.items():
        title = f"{kind} (held out)" if kind in HELD_OUT_SOUNDS else kind
        yield {"Sound": title, "Refused": share(Count.of(own))}
    for title, kinds in [("All held out", HELD_OUT_SOUNDS), ("All", refusals)]:
        count = Count.of(chain(*(refusals[kind] for kind in kinds)))
        yield {"Sound": title, "Refused": rate(count, 95, "99", floor=True)}


def speech(bench: Bench) -> Rows:
    people = bench.readers
    verifier = with_enrolled(bench.verifier, people.first(1).enrolments(clean))
    clips, speakers = people.tests(clean, 2 * bench.n_clips)
    for title, X in [
        ("clean", clips),
        ("telephone", list(TelephoneChannel().transform(clips, speakers))),
        ("within 30 s of room tone", people.tests(channels.among_room_tone, bench.n_clips)[0]),
    ]:
        yield {"5 s of speech": title, "Refused": rate(Count.of(refused(verifier, X)), 0.5, "0")}


def calibration(bench: Bench) -> Rows:
    for row in filter(bench.rows.__contains__, REAL_SPEECH):
        trials = bench.results(row).alone
        scored = np.isfinite(trials.scores)
        is_target, scores = trials.is_target[scored], trials.scores[scored]
        yield {
            "Speech": REAL_SPEECH[row][0],
            "EER": f"{equal_error_rate(is_target, scores):.1%}",
            "Cllr": f"{cllr(is_target, scores):.3f}",
            "minCllr": f"{min_cllr(is_target, scores):.3f}",
        }


def accuracy(bench: Bench) -> Rows:
    """All the speakers, as in `benchmarks.accuracy`, since the limits were set on them."""
    corpus = load_corpus(MANIFEST)
    test, options = corpus.role == "test", {"network": bench.network} if bench.network else {}
    limits = {"clean": (2.4, "2", 0.08, "0.06"), "telephone": (7.8, "6", 0.38, "0.28")}
    if bench.network:
        limits = {"clean": (1.05, "0.63", 0.027, "0.017"), "telephone": (3.4, "2", 0.15, "0.1")}
    for title, limit in limits.items():
        X = corpus.data
        if title == "telephone":
            X = TelephoneChannel().transform(X, corpus.session)
        verifier = skspk.make_verifier(**options).fit(X[~test], corpus.target[~test])
        trials = corpus.speaker[test, None] == verifier.classes_, verifier.score_matrix(X[test])
        eer, cost = 100 * equal_error_rate(*trials), min_dcf(*trials)
        yield {
            "Speech": title,
            "EER": Figure(eer, f"{eer:.2f}%", *limit[:2]),
            "minDCF": Figure(cost, f"{cost:.3f}", *limit[2:]),
        }


SECTIONS: dict[str, tuple[str, Callable[[Bench], Rows]]] = {
    "real": ("Real speech, as it was recorded", real_speech),
    "channels": ("Kinds of channel that training covers", partial(_conditions, TRAINED_KINDS)),
    "held-out": ("Kinds held out of training and tuning", partial(_conditions, HELD_OUT_KINDS)),
    "bands": ("Calls against wide-band speech", partial(_conditions, MIXED_BANDS)),
    "oddities": ("Odd voices, beeps and prompts", oddities),
    "five": ("`make_verifier().fit` on five people and no background; 3 s tests", five_people),
    "lengths": ("Clean clips of each length", lengths),
    "identify": ("Identification", identify),
    "noise": ("Noise and music offered for enrolment", noise),
    "speech": ("Speech refused, for any cause", speech),
    "calibration": ("Calibration, with one enrolled", calibration),
    "accuracy": ("`make_verifier().fit` on `librispeech`", accuracy),
}
