"""A decision on audio as it arrives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skspk._base.messages import quote
from skspk.features.analysis import Analysis
from skspk.features.recordings import Mono
from skspk.io import read_audio
from skspk.io._limits import check_rate

# The seconds of audio at which the claim is tried. They grow geometrically, so that all the tries
# cost a few times what the last does.
_LOOKS = (1.5, 2.5, 3.5, 5.0, 7.5, 11.0, 18.0, 30.0)
# Later looks hear the earlier audio again, so together they give a stranger only so many tries.
_INDEPENDENT_TRIES = 3
# Wald's lower bound: about one true claim in a thousand would ever sink to it.
_CLEAR_STRANGER = -7.0
_WAIT_SECONDS, _LEAD_SECONDS = 1.0, 0.5


class Stream:
    """One claim, tried again as audio arrives. Get one from :meth:`Verifier.stream`.

    It holds at most 30 s, less the long pauses, and has decided once it has that much. A decision
    is final, and does not depend on how the audio was cut into chunks.

    Attributes
    ----------
    decision : {"undecided", "accepted", "rejected"}
    score : float
        The latest log-likelihood ratio; 0 before there is any speech to score.
    seconds : float
        The speech that it was taken on.
    threshold : float
        The ratio from which the claim is accepted. It lies above the verifier's, so that the
        false-accept rate holds over the whole stream.
    """

    def __init__(self, verifier: Any, speaker: Any, sample_rate: int) -> None:
        models = verifier._enrolled()
        if verifier.quality_meter_ is None:
            raise ValueError("Only a verifier of audio can take a stream.")
        try:
            self._rate = check_rate(sample_rate)
        except ValueError as error:
            raise ValueError(f"The stream {error}") from None
        self._verifier = verifier.with_models(models.take(models.columns([speaker])))
        self.decision, self.score, self.seconds = "undecided", 0.0, 0.0
        self.threshold = verifier._threshold(_INDEPENDENT_TRIES)
        self._chunks: list[NDArray] = []
        self._odd_byte, self._n_looks = b"", 0
        self._wanted = round(_LOOKS[0] * self._rate)

    def add(self, chunk: Any) -> str:
        """Take mono samples, or bytes of little-endian 16-bit PCM, and return the `decision`."""
        samples = self._samples_of(chunk)
        while len(samples) and self.decision == "undecided":
            taken, samples = samples[: self._wanted], samples[self._wanted :]
            # A copy, since audio callbacks use their buffer again.
            self._chunks.append(read_audio((taken, self._rate))[0].copy())
            self._wanted -= len(taken)
            if self._wanted == 0:
                self._look()
        return self.decision

    def finish(self) -> str:
        """Decide on what there is, when the audio has ended: ``"accepted"`` or ``"rejected"``."""
        if self.decision == "undecided" and self._chunks:
            self._try(self._analyse())
        return self._end("rejected") if self.decision == "undecided" else self.decision

    def _samples_of(self, chunk: Any) -> NDArray:
        if isinstance(chunk, bytes | bytearray | memoryview) and memoryview(chunk).itemsize == 1:
            content = self._odd_byte + bytes(chunk)
            self._odd_byte = content[len(content) // 2 * 2 :]
            return np.frombuffer(content, "<i2", len(content) // 2)
        samples = np.asarray(chunk)
        if samples.dtype.kind not in "fiu" or samples.size != max(samples.shape, default=0):
            raise ValueError(
                f"A chunk is mono samples, or bytes of 16-bit PCM, not {quote(chunk)}. "
                "Of several channels, pass one."
            )
        if samples.dtype.kind == "i" and samples.itemsize > 2:
            # By the type alone, since a chunk's own peak does not show its scale.
            samples = samples / (2.0**31 if samples.itemsize == 4 else 2.0**15)
        return samples.ravel()

    def _analyse(self) -> Analysis:
        audio = Mono(np.concatenate(self._chunks), self._rate)
        return Analysis.of(audio, self._verifier.quality_meter_.analyser)

    def _look(self) -> None:
        """Try the claim, if enough is left without the pauses. Waiting in silence costs no try."""
        analysis = self._analyse()
        samples = analysis.without_pauses.samples
        if analysis.speech.problem and self._n_looks == 0:
            samples = samples[-round(_LEAD_SECONDS * self._rate) :]
        elif len(samples) >= round(_LOOKS[self._n_looks] * self._rate):
            self._n_looks += 1
            self._try(analysis)
        if self.decision == "undecided" and self._n_looks == len(_LOOKS):
            self._end("rejected")
        if self.decision == "undecided":
            missing = round(_LOOKS[self._n_looks] * self._rate) - len(samples)
            self._chunks, self._wanted = [samples], max(missing, round(_WAIT_SECONDS * self._rate))

    def _try(self, analysis: Analysis) -> None:
        decided = self._verifier.decide([analysis], self._verifier.classes_[0])
        if not decided["problem"][0]:
            self.score, self.seconds = float(decided["score"][0]), float(decided["seconds"][0])
            if not _CLEAR_STRANGER < self.score < self.threshold:
                self._end("accepted" if self.score >= self.threshold else "rejected")

    def _end(self, decision: str) -> str:
        self.decision, self._chunks = decision, []
        return decision
