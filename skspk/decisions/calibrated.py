"""Enrolling and scoring through a calibration, with all that it needs to know of the audio."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags, TransformerTags
from sklearn.utils.metaestimators import available_if

from skspk._base.cluster import is_dask, map_partitions
from skspk._base.frames import name_utterance
from skspk._base.labels import Rows, is_background
from skspk._base.models import Models
from skspk._base.rows import Probes, join_rows, take_rows
from skspk._base.validation import check_labels, check_number
from skspk.decisions.calibration import Calibration, Cells
from skspk.decisions.enrolment import new_rows, with_side_information, wording_of
from skspk.decisions.quality import Quality, QualityMeter, from_sums, measure_features, to_sums
from skspk.decisions.screening import refuse_brief_speakers, screen_enrolment
from skspk.decisions.second_voices import refuse_strangers, refuse_two_voices
from skspk.features import AudioFrontEnd
from skspk.features.analysis import Analysis
from skspk.features.recordings import Recordings, list_recordings, map_recordings, source_of
from skspk.features.stretches import Stretches
from skspk.gmm.mixture import Array
from skspk.scoring.runs import analysed_runs, common_reader, is_analysed, map_runs
from skspk.scoring.systems import audio_front_end, first_steps, scores_by_dot_product
from skspk.scoring.wrappers.base import SystemWrapper


class CalibratedSystem(SystemWrapper):
    """A system whose scores are log-likelihood ratios.

    Its probes are three: the system's own, rows of `Quality`, and outlines with fingerprints.
    """

    quality_meter_: QualityMeter | None
    calibration_: Calibration
    max_seconds: float | None

    def _reader(self) -> AudioFrontEnd | None:
        """The step that reads the audio for all the others, if one can."""
        return common_reader(first_steps(self))

    def _read(self, X: Any) -> Iterator[Any]:
        check_number(self, "max_seconds", above=0, optional=True)
        analyser = self.quality_meter_.analyser if self.quality_meter_ else None
        return analysed_runs(self._reader(), analyser, X, self.max_seconds or np.inf)

    def _without_tones(self, run: Any) -> Any:
        if (meter := self.quality_meter_) is None or not is_analysed(run):
            return run
        return Recordings(map_recordings(lambda _, clip: meter.tones.apply(clip), run))

    def _runs(self, X: Any) -> Iterator[Any]:
        """Yield some recordings at a time, each analysed, and without its tones."""
        return map(self._without_tones, self._read(X))

    def _map(self, work: Callable[[Any, int], Any], X: Any) -> list[Any]:
        """The same as `map_runs` over `_runs`."""
        return map_runs(lambda run, first: work(self._without_tones(run), first), self._read(X))

    def _measure(self, run: Any, *enrolment: Any) -> tuple[Array, Probes]:
        if (meter := self.quality_meter_) is None:
            quality = measure_features(run)
            return quality, Probes([[np.empty(0)] * len(quality)])
        return meter.measure(audio_front_end(self) or AudioFrontEnd(), run, *enrolment)

    def _probes_of(self, run: Any, to_enrol: bool = False, allow_brief: bool = False) -> Probes:
        if not to_enrol or self.calibration_.side_information is None:
            measures = self._measure(run)
            return Probes([super().make_probes(run), *measures])
        if is_analysed(run):  # It is refused as not speech, before a front end finds other faults.
            self._check_speech(run, np.arange(len(run)), allow_brief)
        inner = super().make_probes(run)
        return Probes([inner, *self._measure(run, self.trained_[0], inner, allow_brief)])

    def _check_speech(self, X: Any, rows: Rows, allow_brief: bool = True) -> None:
        if (meter := self.quality_meter_) is None:
            if isinstance(X, list):
                measure_features(X, rows)
            return

        def check(_: int, recording: Any) -> None:
            analysis = Analysis.of(reader.read(recording), meter.analyser)
            meter.find_speech(
                analysis if analysis is recording else meter.tones.apply(analysis), allow_brief
            )

        reader: Any = self._reader() or audio_front_end(self)
        if len(rows):
            map_recordings(check, take_rows(list_recordings(X), rows), rows)

    def make_probes(self, X: Any) -> Probes:
        """Refuse what is not speech. Give the system's probes, their quality and outlines."""
        return join_rows(self._map(lambda run, _: self._probes_of(run, to_enrol=True), X))

    def accumulate(self, X: Any) -> Probes:
        """Give the same three as statistics that add."""
        inner, runs = super().accumulate, []
        for run in self._runs(X):
            quality, outlines = self._measure(run)
            runs.append(Probes([inner(run), to_sums(quality), outlines]))
        return join_rows(runs)

    def compensate(self, statistics: Probes) -> Probes:
        """Make a probe of each sum of statistics."""
        inner, quality, outlines = statistics
        return Probes([super().compensate(inner), from_sums(quality), outlines])

    @available_if(lambda self: all(map(scores_by_dot_product, self.wrapped_systems())))
    def transform(self, X: Any) -> Array:
        """A vector for each utterance. The dot product of two is their score before calibration.

        Only a system that scores by a dot product has this, as the default one does.
        """
        self._enrolled()
        embed = self._classifier.embed
        return np.concatenate(self._map(lambda run, _: embed(self._probes_of(run)[0]), X))

    @available_if(lambda self: hasattr(self, "transform"))
    def fit_transform(self, X: Any, y: ArrayLike, **metadata: Any) -> Array:
        """Fit, and then `transform` the same utterances."""
        return self.fit(X, y, **metadata).transform(X)

    def _screener(self, X: Any) -> QualityMeter | None:
        """The meter, if ``X`` can be screened for the sound that its recordings repeat."""
        has_audio = self._reader() is not None and not (is_dask(X) or isinstance(X, Stretches))
        return self.quality_meter_ if has_audio and self.calibration_.side_information else None

    def _enrol(self, X: Any, labels: NDArray) -> Models:
        if len(rows := np.flatnonzero(~is_background(labels))) == 0:
            return Models()
        probes, labels = self._probes_to_enrol(
            take_rows(X, rows), labels[rows], Models(), True, rows
        )
        return self.make_models(probes, labels)

    def _probes_to_enrol(
        self, X: Any, labels: NDArray, earlier: Models, force: bool, rows: Rows | None = None
    ) -> tuple[Any, NDArray]:
        """Screen the recordings, which are ``rows`` of the caller's. A speaker's count together."""
        if (meter := self._screener(X)) is None:
            return super()._probes_to_enrol(X, labels, earlier, force)
        X = list_recordings(X)
        rows, labels = np.arange(len(X)) if rows is None else rows, check_labels(labels, len(X))
        probes, kept = [], []

        def of_run(run: Any, _: int) -> Probes:
            own = self._probes_of(run, to_enrol=True, allow_brief=True)
            if not force:
                map_recordings(lambda _, clip: refuse_two_voices(self.trained_[0], clip), run)
            return own

        for run, places in screen_enrolment(meter, self._runs(X), labels, rows, earlier):
            probes += map_runs(of_run, [run])
            kept += places
        if not kept:
            return None, labels[:0]
        joined = join_rows(probes)
        refuse_brief_speakers(Quality.of(joined[1]).seconds, labels[kept], rows[kept], earlier)
        if not force:
            names = [name_utterance(rows[i], source_of(X[i])) for i in kept]
            refuse_strangers(self, joined, labels[kept], earlier, names)
        return joined, labels[kept]

    def _inner(self, models: Models) -> Models:
        return models.part("model")

    def _models(self, probes: Probes, y: NDArray, earlier: Models | None) -> Models:
        if self.calibration_.side_information is None or (meter := self.quality_meter_) is None:
            models = super()._models(probes[0], y, earlier)
            return Models.from_arrays(models, model=models.values())
        known = Models() if earlier is None else earlier
        if len(rows := new_rows(probes[2][0], y, known)) == 0:
            return known
        probes, y = take_rows(probes, rows), y[rows]
        if earlier is not None:
            earlier = earlier.take(np.unique(earlier.columns(y[~is_background(y)])))
        inner = super()._models(probes[0], y, earlier)
        return known | with_side_information(meter, self.trained_[0], inner, probes, y, known)

    def _scores(self, probes: Probes, models: Models, cells: Cells | None) -> Array:
        return self.calibration_.llrs(self._normalized(probes, models, cells))

    def _normalized(self, probes: Probes, models: Models, cells: Cells | None) -> Array:
        inner, tests, (outlines, *_) = probes
        scores, meter = super()._scores(inner, models, cells), self.quality_meter_
        if (side_information := self.calibration_.side_information) is None or meter is None:
            return scores
        rows, columns = cells or np.ogrid[: len(tests), : len(models)]
        speakers, repetition = (models.stacked(name)[columns] for name in ("quality", "repetition"))
        normalize = partial(side_information.normalize, scores, tests[rows], speakers, repetition)
        is_near = (plain := normalize(0)) > side_information.clear_reject
        rows, columns = (places[is_near] for places in np.broadcast_arrays(rows, columns))
        wording = np.zeros(scores.shape)
        wording[is_near] = [
            meter.wording.match(outlines[row], wording_of(models[label]))
            for row, label in zip(rows.tolist(), models.labels[columns].tolist(), strict=True)
        ]
        return normalize(wording) if wording.max() > side_information.wording_ramp[0] else plain

    def _try(self, X: Any, models: Models, cells: Cells | None) -> tuple[Array, Array]:
        """The normalised scores of all trials, or of cells in rising rows; and tests' seconds."""

        def of_run(run: Any, first: int) -> tuple[Array, Array]:
            probes = self._probes_of(run)
            seconds = Quality.of(probes[1]).seconds
            if cells is None:
                own, (rows, columns) = None, np.indices((len(seconds), len(models))).reshape(2, -1)
            else:
                part = slice(*np.searchsorted(cells[0], [first, first + len(seconds)]))
                own = rows, columns = cells[0][part] - first, cells[1][part]
            scores = self._normalized(probes, models, own).ravel() if len(rows) else np.empty(0)
            for trials, rest in self._without_repeats(run, scores, models, (rows, columns)):
                again = np.zeros(len(trials), np.intp), columns[trials]
                scores[trials] = self._normalized(self._probes_of([rest]), models, again)
            return scores, seconds

        scores, seconds = map(np.concatenate, zip(*self._map(of_run, X), strict=True))
        return scores.reshape(len(seconds), len(models)) if cells is None else scores, seconds

    def _without_repeats(
        self, run: Any, scores: Array, models: Models, cells: Cells
    ) -> Iterator[tuple[Rows, Analysis]]:
        """Trials that may pass, whose test repeats the enrolment's sound; and it, without that."""
        side_information, meter = self.calibration_.side_information, self._screener(run)
        if side_information is None or meter is None:
            return
        (rows, columns), near = cells, np.flatnonzero(scores > side_information.clear_reject)
        for row in np.unique(rows[near]).tolist():
            trials = near[rows[near] == row]
            sounds = [models[label]["sound"] for label in models.labels[columns[trials]].tolist()]
            for rest, numbers in meter.repeats.without_each(run[row], sounds):
                if rest is not None:
                    yield trials[numbers], rest

    def _score_pairs(self, X: Any, models: Models, rows: Rows, columns: Rows) -> Array:
        order = np.argsort(rows, kind="stable")
        scores, _ = self._try(X, models, (rows[order], columns[order]))
        return self.calibration_.llrs(scores[np.argsort(order)])

    def _score_all(self, X: Any, models: Models) -> Array:
        if is_dask(X) and self.calibration_.side_information is not None:
            # Each worker screens its own recordings, which takes their audio and the models.
            score = self.with_models(models).score_matrix
            return np.array(map_partitions(lambda part: list(score(part)), X).compute())
        return self.calibration_.llrs(self._try(X, models, None)[0])

    def score_probes(self, first: Probes, second: Probes, rows: Rows, columns: Rows) -> Array:
        """Score ``second[rows]`` against a model made of each of ``first[columns]`` alone."""
        if self.calibration_.side_information is None:
            scores = self._classifier.score_probes(first[0], second[0], rows, columns)
            return self.calibration_.llrs(scores)
        n_models = np.max(columns) + 1
        return super().score_probes(take_rows(first, np.arange(n_models)), second, rows, columns)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self, "transform"):
            tags.transformer_tags = TransformerTags(preserves_dtype=[])
        return tags
