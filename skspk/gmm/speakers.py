"""Speaker models coupled to a UBM, and the mean frame log-likelihood ratio that scores them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skspk._runtime.simd import WIDE_LANES
from skspk._runtime.threads import thread_map
from skspk.gmm.likelihood import likelihood_blocks, log_likelihoods
from skspk.gmm.mixture import Array, Mixture
from skspk.gmm.ratio_kernels import Rows
from skspk.gmm.tiles import make_tile, select, total_log_ratios
from skspk.gmm.utterances import Recall, Utterances, afresh

_CHUNK_PAIRS = 20480


def relative_to(ubm: Mixture, adapted: dict[str, Array]) -> dict[str, Array]:
    """Give means as ``shifts``, in the UBM's deviations, and variances as ``spreads``, its ratios.

    Float32 then holds them well, whatever the offset and scale of the features.
    """
    # Copies, so that a model neither keeps nor shares the statistics that it came from.
    relative: dict[str, Any] = {name: np.array(value)[()] for name, value in adapted.items()}
    if "means" in adapted:
        relative["shifts"] = np.float32((relative.pop("means") - ubm.means) / ubm.variances**0.5)
    if "variances" in adapted:
        relative["spreads"] = np.float32(relative.pop("variances") / ubm.variances)
    return relative


@dataclass(frozen=True, eq=False)
class SpeakerModels:
    """Each speaker's ``weights``, ``shifts`` and ``spreads``. Whichever is missing is the UBM's."""

    ubm: Mixture
    models: list[dict[str, Array]]
    recall: Recall = afresh

    def __len__(self) -> int:
        return len(self.models)

    def __reduce__(self) -> tuple:
        return SpeakerModels, (self.ubm, self.models, self.recall)

    @cached_property
    def _adapted(self) -> set[str]:
        return {"weights", "shifts", "spreads"} & set().union(*self.models)

    def _stack(self, name: str, speakers: Iterable[int]) -> Array:
        unmoved = self.ubm.weights if name == "weights" else float(name == "spreads")
        speakers = list(speakers)
        stack = np.empty((len(speakers), *self.ubm.means.shape[: 1 if name == "weights" else 2]))
        for row, speaker in enumerate(speakers):
            stack[row] = self.models[speaker].get(name, unmoved)
        return stack

    def parameter(self, name: str, speakers: Iterable[int] | None = None) -> Array:
        """The ``weights``, ``means`` or ``variances`` of some speakers, by default of all."""
        speakers = range(len(self)) if speakers is None else speakers
        if name == "means":
            return self.ubm.means + self._stack("shifts", speakers) / self.ubm.inverse_std
        if name == "variances":
            return self.ubm.variances * self._stack("spreads", speakers)
        return self._stack(name, speakers)

    def score(
        self, utterances: Utterances, n_top: int | None, speakers: NDArray[np.intp] | None = None
    ) -> Array:
        """Score ``(n_utterances, n_speakers)``, on each frame's ``n_top`` components or on all."""
        speakers = np.arange(len(self)) if speakers is None else speakers
        if n_top is not None and n_top < len(self.ubm):
            tiles, lanes = self._tiles(speakers)
            return self._top_scores(utterances, n_top, tiles)[:, lanes]
        if self._adapted == {"weights"}:
            ratios = (self._stack("weights", speakers) / self.ubm.weights).T.astype(np.float32)
            return _mean_by_utterance(partial(self._reweighted_totals, ratios), utterances, 2048)
        return self._exact_totals(utterances, speakers) / np.diff(utterances.bounds)[:, None]

    def _exact_totals(self, utterances: Utterances, speakers: NDArray[np.intp]) -> Array:
        reference = log_likelihoods(self.ubm, utterances)

        def of_speaker(s: int) -> Array:
            model = Mixture(*(self.parameter(p, [s])[0] for p in ("weights", "means", "variances")))
            ratios = log_likelihoods(model, utterances) - reference
            return np.add.reduceat(ratios, utterances.bounds[:-1])

        return np.column_stack(thread_map(of_speaker, list(speakers)))

    def _reweighted_totals(self, ratios: Array, frames: Array, owners: NDArray) -> Array:
        log_ratios = np.empty((len(frames), ratios.shape[1]))
        for block in likelihood_blocks(self.ubm, frames):
            log_joint = block.log_joint[:, : len(self.ubm)]
            # The bound keeps subnormal numbers, which are slow, out of the product.
            joint = np.exp(np.maximum(log_joint - log_joint.max(axis=1, keepdims=True), -60))
            log_ratios[block.rows] = np.log(joint @ ratios / joint.sum(axis=1, keepdims=True))
        return np.add.reduceat(log_ratios, np.flatnonzero(np.diff(owners, prepend=-1)))

    def _top_scores(self, utterances: Utterances, n_top: int, tiles: list[Rows]) -> Array:
        def add_chunk(frames: Array, owners: NDArray) -> Array:
            align = partial(select, self.ubm, n_top, frames)
            selection = self.recall(("top", n_top), [frames], align)
            return total_log_ratios(self.ubm, tiles, frames, selection, owners)

        return _mean_by_utterance(add_chunk, utterances, -(-_CHUNK_PAIRS // n_top))

    def _log_ratio_terms(self, speakers: range) -> tuple[Array, Array]:
        """A component's log-ratio to the UBM's: a constant, and slopes in ``u`` and ``u²``.

        ``u = (x - mean) / std``.
        """
        constant = np.log(self._stack("weights", speakers) / self.ubm.weights)
        if self._adapted == {"weights"}:
            return constant, np.empty((*constant.shape, 0))
        shift = self._stack("shifts", speakers)
        if "spreads" not in self._adapted:
            return constant - np.einsum("scf,scf->sc", shift, shift) / 2, shift
        sharpness = 1 / self._stack("spreads", speakers)
        constant += np.sum(np.log(sharpness) - sharpness * shift**2, axis=2) / 2
        return constant, np.concatenate([sharpness * shift, (1 - sharpness) / 2], axis=2)

    @cached_property
    def _built(self) -> dict[int, Rows]:
        return {}

    def _tiles(self, speakers: NDArray[np.intp]) -> tuple[list[Rows], NDArray[np.intp]]:
        """The tiles that hold some speakers, and each one's lane among them.

        A tile is built when it is first scored, so one claim costs the same among many speakers.
        """

        def build(number: int) -> None:
            own = range(len(self))[number * WIDE_LANES :][:WIDE_LANES]
            self._built[number] = make_tile(*self._log_ratio_terms(own))

        numbers, tile_of = np.unique(speakers // WIDE_LANES, return_inverse=True)
        if missing := [n for n in numbers.tolist() if n not in self._built]:
            thread_map(build, missing)
        tiles = [self._built[n] for n in numbers.tolist()]
        return tiles, tile_of * WIDE_LANES + speakers % WIDE_LANES


def _mean_by_utterance(
    add_chunk: Callable[[Array, NDArray], Array], utterances: Utterances, chunk_frames: int
) -> Array:
    """Average each utterance over chunks, where ``add_chunk(frames, owners)`` totals one chunk."""

    def of_chunk(chunk: slice) -> tuple[int, Array]:
        owners = utterances.owners(chunk)
        return owners[0], add_chunk(utterances.frames(chunk), owners - owners[0])

    def collect(parts: Iterable[tuple[int, Array]]) -> Array:
        for i, (first, part) in enumerate(parts):
            if i == 0:
                totals = np.zeros((len(utterances), part.shape[1]))
            totals[first : first + len(part)] += part
        return totals

    totals = thread_map(of_chunk, utterances.chunks(chunk_frames), collect)
    return totals / np.diff(utterances.bounds)[:, None]
