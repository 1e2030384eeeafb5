"""The estimator that says who speaks when."""

import copy
import os
from collections.abc import Callable
from itertools import chain
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skspk._base.labels import rows_by_label
from skspk._base.validation import check_number
from skspk._runtime.progress import progress_bar
from skspk._runtime.threads import spare_threads, thread_map
from skspk.conversations._base import VerifierUser
from skspk.conversations.clustering import Speaker, cluster, link
from skspk.conversations.segmentation import Segments, segment_evenly
from skspk.conversations.turns import join_turns, name_speakers, turns_of
from skspk.decisions.description import describe, usual_threshold
from skspk.features.analysis import Analysis
from skspk.features.neural.sources import KNOWN_SEGMENTATIONS, name_network, read_network
from skspk.features.recordings import Mono, list_recordings, naming_utterance, source_of
from skspk.gmm.speaker_hmm import Clustering
from skspk.io import Turn
from skspk.io.sides import Side, Tape
from skspk.metrics.diarization import der_scorer
from skspk.scoring.systems import audio_front_end, scores_by_dot_product

# Within a part every two segments are compared, so time and memory grow with its square.
_PART_SECONDS = 200
_PARTS_AT_ONCE = 4


class Diarizer(VerifierUser):
    """Find who speaks when.

    A recording is cut into segments of one speaker, the verifier describes each by a vector, and
    those are clustered. People who are enrolled in the verifier get their names, at its
    false-accept rate for the whole recording. The others get numbers, from 0 as they first speak.
    Channels that differ, as the sides of a call do, are each searched for speakers.

    Parameters
    ----------
    verifier : fitted Verifier, default=None
        By default :func:`load_pretrained`'s. If it has a network, that is used. It is never
        trained, and a clone keeps it. It must have ``transform``.
    n_speakers : int, default=None
        How many people speak, if that is known.
    segmentation : str, path-like or bytes, default=None
        ``"pyannote"``, which ``fit`` downloads once, or that network's ONNX file. It finds overlap
        and short turns, and needs the ``neural`` extra. By default speech is cut every 0.6 s.
    threshold : float, default=None
        Two speakers are one if they score against each other this share of what each does against
        themself. A higher one finds more speakers. By default 0.35, or 0.55 with a network.
    min_seconds : float, default=4
        Someone with less speech in a part of three minutes is not told from the others.

    Attributes
    ----------
    verifier_ : Verifier
    segmentation_ : ndarray of uint8, or None
        The content of the network's file. A saved diarizer holds it.

    Examples
    --------
    >>> import numpy as np
    >>> import skspk
    >>> voices = skspk.datasets.make_voices(2, n_background=0, n_sessions=1, n_utterances=4)
    >>> talk = np.concatenate([samples for samples, _ in voices.data])
    >>> (turns,) = skspk.Diarizer().fit().predict([(talk, 8000)])
    >>> turns[0].speaker, turns[-1].speaker
    (0, 1)
    """

    def __init__(
        self,
        verifier: Any = None,
        n_speakers: int | None = None,
        segmentation: str | os.PathLike[str] | bytes | None = None,
        *,
        threshold: float | None = None,
        min_seconds: float = 4,
    ) -> None:
        self.verifier = verifier
        self.n_speakers = n_speakers
        self.segmentation = segmentation
        self.threshold = threshold
        self.min_seconds = min_seconds

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Take the verifier, and read the segmentation network. Nothing is learnt from ``X``."""
        verifier, content = self._fitted_verifier(), None
        if audio_front_end(verifier) is None or not scores_by_dot_product(verifier.trained_[0]):
            raise ValueError(
                "A Diarizer needs a verifier of audio that scores by dot products, as "
                "load_pretrained()'s does, or one that ends with ResidualGMM or CosineScorer."
            )
        self._clustering(verifier)
        if self.segmentation is not None:
            content = np.frombuffer(read_network(self.segmentation, KNOWN_SEGMENTATIONS), np.uint8)
            self._open(content)
        self.verifier_, self.segmentation_ = verifier, content
        return self

    def predict(self, X: Any) -> list[list[Turn]]:
        """For each recording, its :class:`~skspk.io.Turn` objects in order of time.

        Times are those of the file. A recording without speech has no turns.
        """
        check_is_fitted(self)
        segment = segment_evenly if self.segmentation_ is None else self._open(self.segmentation_)
        clustering, recordings = self._clustering(self.verifier_), list_recordings(X)

        def of_row(row: int) -> list[Turn]:
            with naming_utterance(row, source_of(recordings[row])), spare_threads():
                return self._diarize(recordings[row], segment, clustering)

        return _map_few(of_row, range(len(recordings)))

    def fit_predict(self, X: Any, y: Any = None) -> list[list[Turn]]:
        """The same as ``fit().predict(X)``."""
        return self.fit().predict(X)

    def score(self, X: Any, y: Any) -> float:
        """The negated diarisation error rate, given the reference turns of each recording."""
        return der_scorer(self, X, y)

    def _diarize(
        self, recording: Any, segment: Callable[[Analysis], Segments], clustering: Clustering
    ) -> list[Turn]:
        verifier = self.verifier_
        reader: Any = verifier._reader() or audio_front_end(verifier)
        tape = Tape(Side(recording, reader.channel, reader.sample_rate))
        n_parts = max(1, int(np.ceil((tape.end - tape.start) / _PART_SECONDS)))
        edges = np.linspace(tape.start, tape.end, n_parts + 1).tolist()

        def of_part(part: int) -> list[tuple[Speaker, list[Turn]]]:
            found: list[tuple[Speaker, list[Turn]]] = []
            for side, samples in tape.read_sides(start := edges[part], edges[part + 1]):
                audio = Analysis.of(Mono(samples, tape.rate), verifier.quality_meter_.analyser)
                if audio.speech.problem:
                    continue
                segments = segment(audio)
                description = describe(verifier.trained_[0], audio, segments.stretches)
                if own := cluster(segments, description, clustering):
                    marks = np.array([speaker.speaks for speaker in own])
                    found += zip(own, turns_of(marks, side, audio, start), strict=True)
            return found

        if not (found := list(chain(*_map_few(of_part, range(n_parts))))):
            return []
        speakers, turns = map(list, zip(*found, strict=True))
        groups = rows_by_label(link(speakers, clustering))[1]
        people = [own for rows in groups if (own := list(chain(*(turns[row] for row in rows))))]
        names = name_speakers(verifier, people, are_distinct=self.n_speakers is not None)
        return join_turns(zip(names, people, strict=True))

    def _clustering(self, verifier: Any) -> Clustering:
        check_number(self, "n_speakers", whole=True, at_least=1, optional=True)
        check_number(self, "threshold", above=0, below=1, optional=True)
        check_number(self, "min_seconds", at_least=0)
        threshold = self.threshold or usual_threshold(verifier)
        return Clustering(threshold, self.min_seconds, self.n_speakers)

    def _open(self, content: Any) -> Callable[[Analysis], Segments]:
        try:
            from skspk.conversations.powerset import open_segmentation
        except ImportError as error:
            raise ImportError('segmentation= needs: pip install "skspk[neural]"') from error
        try:
            return open_segmentation(np.asarray(content).tobytes()).segment
        except ValueError as error:
            raise ValueError(f"Cannot use {name_network(self.segmentation)}: {error}") from error

    def self_contained(self) -> Self:
        """Return a copy whose ``segmentation`` is the network's content, and so needs no file."""
        other = copy.copy(self)
        other.segmentation = getattr(self, "segmentation_", self.segmentation)
        return other


def _map_few(work: Callable[[int], Any], items: range) -> list[Any]:
    """Work in threads, on so few at a time that memory does not grow with the cores."""
    if len(items) == 1:
        return [work(items[0])]
    results: list[Any] = []
    with progress_bar("Diarising", len(items)) as bar:
        for start in items[::_PARTS_AT_ONCE]:
            results += thread_map(work, items[start:][:_PARTS_AT_ONCE])
            bar.update(len(results) - bar.n)
    return results
