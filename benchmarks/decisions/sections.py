"""The measurements, each a table of figures beside their limits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

import skspk
from benchmarks.decisions import channels
from benchmarks.decisions.channels import clean
from benchmarks.decisions.material import (
    RATE,
    Channel,
    People,
    cut,
    on_phones,
    readers,
    recordings,
    sounds,
)
from benchmarks.decisions.trials import (
    FALSE_ACCEPT_RATE,
    Count,
    Tests,
    Trials,
    alone_and_among_ten,
    in_groups,
    refused,
    with_enrolled,
    with_only,
)
from skspk.datasets import TelephoneChannel
from skspk.metrics import cllr, min_cllr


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
    on_phones: str | None = None


TRAINED_KINDS = {
    "clean": Condition("nothing", clean),
    "upsampled": Condition("8 kHz, stored at 16 kHz", channels.upsampled_call),
    "low-pass": Condition("low-pass at 5.5 kHz", channels.low_pass),
    "room": Condition("one room, 0.6 s", channels.room),
    "white": Condition("white noise at 10 dB", channels.white_noise),
    "adults": Condition("phones, adults", clean, on_phones="adults"),
    "children": Condition("phones, children", clean, on_phones="children"),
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
CONDITIONS = TRAINED_KINDS | HELD_OUT_KINDS | MIXED_BANDS
# What the speech detector has not trained on.
HELD_OUT_SOUNDS = ("baby, second half", "chainsaw", "fire", "music, strings", "music, trumpet")

Rows = Iterator[dict[str, Any]]


@dataclass
class Bench:
    """A verifier with nobody enrolled, and how much to try it on."""

    verifier: skspk.Verifier
    network: str | None = None
    half: str = "confirming"
    n_clips: int = 10
    rows: list[str] = field(default_factory=lambda: list(CONDITIONS))
    _trials: dict[str, tuple[Trials, Trials]] = field(default_factory=dict, init=False)

    @property
    def readers(self) -> People:
        return readers(self.half)

    def trials(self, row: str) -> tuple[Trials, Trials]:
        """A condition's trials with one enrolled, and with ten."""
        if row not in self._trials:
            condition = CONDITIONS[row]
            people = on_phones(condition.on_phones) if condition.on_phones else self.readers
            [self._trials[row]] = alone_and_among_ten(
                self.verifier,
                people.enrolments(condition.enrolment_channel or condition.channel),
                people.tests(condition.channel, self.n_clips),
            )
        return self._trials[row]


def _conditions(conditions: dict[str, Condition], bench: Bench) -> Rows:
    for row in filter(bench.rows.__contains__, conditions):
        alone, ten = bench.trials(row)
        on_clean, elsewhere = (2, 6) if bench.network else (12, 30)
        misses = on_clean if row == "clean" else elsewhere
        yield {
            "Everyone through": conditions[row].title,
            "False accepts, ten enrolled": rate(ten.false_accepts, 3, "0.5–1.5"),
            "False accepts, alone": rate(alone.false_accepts, 8 if row == "children" else 5, "2"),
            "Misses, ten enrolled": rate(ten.misses, misses, f"{misses / 2:g}"),
            "Misses, alone": rate(alone.misses, misses, f"{misses / 2:g}"),
            "Trials refused": f"{alone.refusals.percent:.1f}%",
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
        "Misses": rate(trials.misses, 18, "8"),
        "Trials refused": f"{trials.refusals.percent:.1f}%",
    }


def lengths(bench: Bench) -> Rows:
    people, all_seconds = bench.readers, (0.5, 1, 2, 3, 5, 10)
    tests = [people.tests(clean, bench.n_clips, seconds) for seconds in all_seconds]
    results = alone_and_among_ten(bench.verifier, people.enrolments(clean), *tests)
    for seconds, (alone, ten) in zip(all_seconds, results, strict=True):
        yield {
            "Clip": f"{seconds:g} s",
            "False accepts, ten enrolled": rate(ten.false_accepts, 2, "0.7–1.4"),
            "False accepts, alone": rate(alone.false_accepts, 2, "0.7–1.4"),
            "Misses, ten enrolled": share(ten.misses),
            "Misses, alone": share(alone.misses),
            "Trials refused": f"{alone.refusals.percent:.1f}%",
        }


def identify(bench: Bench) -> Rows:
    """Twelve speakers at a time are the strangers, and those who follow them are enrolled."""
    people, n_strangers, rng = on_phones(), 12, np.random.default_rng(0)
    everyone = with_enrolled(bench.verifier, people.enrolments(clean))
    clips, speakers = people.tests(clean, bench.n_clips // 2)
    orders = [rng.permutation(list(people.enrolment)) for _ in range(max(1, bench.n_clips // 5))]
    draws = [np.roll(order, n_strangers * turn) for order in orders for turn in range(5)]
    for size in (5, 20, 50):
        named, missed = [], []
        for draw in draws:
            strangers, group = draw[:n_strangers], draw[n_strangers:][:size]
            rows = np.flatnonzero(np.isin(speakers, [*strangers, *group[:3]]))
            decided = with_only(everyone, group).decide([clips[row] for row in rows])
            accepted, is_known = np.asarray(decided["accepted"]), np.isin(speakers[rows], group)
            is_right = accepted & (np.asarray(decided["speaker"]) == speakers[rows])
            named.extend(accepted[~is_known])
            missed.extend(~is_right[is_known])
        yield {
            "Enrolled": size,
            "Strangers named": rate(Count.of(named), 4, "1.5"),
            "Enrolled speakers not named, or misnamed": share(Count.of(missed)),
        }


def noise(bench: Bench) -> Rows:
    refusals = {
        kind: [
            not len(with_enrolled(bench.verifier, {"x": (c, RATE)}).classes_) for c in sounds(kind)
        ]
        for kind in recordings()
    }
    for kind, own in refusals.items():
        title = f"{kind} (held out)" if kind in HELD_OUT_SOUNDS else kind
        yield {"Sound": title, "Refused": share(Count.of(own))}
    for title, kinds in [("All held out", HELD_OUT_SOUNDS), ("All", refusals)]:
        count = Count.of(chain(*(refusals[kind] for kind in kinds)))
        yield {"Sound": title, "Refused": rate(count, 90, "99", floor=True)}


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
    for title, trials in zip(("one", "ten"), bench.trials("clean"), strict=True):
        scored = np.isfinite(trials.scores)
        is_target, scores = trials.is_target[scored], trials.scores[scored]
        actual, least = cllr(is_target, scores), min_cllr(is_target, scores)
        ratio = actual / least if least else np.inf
        yield {
            "Enrolled": title,
            "Cllr / minCllr": Figure(
                ratio, f"{actual:.3f} / {least:.3f} = {ratio:.2f}", 1.3, "1.1"
            ),
            "Target trials": is_target.sum(),
            "Strangers' trials": (~is_target).sum(),
        }


SECTIONS: dict[str, tuple[str, Callable[[Bench], Rows]]] = {
    "channels": ("Kinds of channel that training covers", partial(_conditions, TRAINED_KINDS)),
    "held-out": ("Kinds held out of training and tuning", partial(_conditions, HELD_OUT_KINDS)),
    "bands": ("Calls against wide-band speech", partial(_conditions, MIXED_BANDS)),
    "five": ("`make_verifier().fit` on five people and no background; 3 s tests", five_people),
    "lengths": ("Clean clips of each length", lengths),
    "identify": ("Identification on phones", identify),
    "noise": ("Noise and music offered for enrolment", noise),
    "speech": ("Speech refused, for any cause", speech),
    "calibration": ("Calibration on clean speech", calibration),
}
