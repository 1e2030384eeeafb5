"""Stretches of sound that two recordings share, such as a recorded prompt.

The fingerprint is that of Haitsma and Kalker: the signs of a spectrogram's differences.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import convolve1d

from skspk._runtime.compiler import kernel
from skspk.decisions.tones import silenced
from skspk.features.activity import close_gaps
from skspk.features.analysis import Analysis

#: A row for each block of sound: how far it is from an end of its clip, then its 32-bit words.
Fingerprint = NDArray[np.uint32]
_BITS, _NO_BLOCK = 32, 2**32 - 1


@dataclass(frozen=True)
class RepeatFinder:
    """Fingerprints recordings, and silences in one what the fingerprint of others holds."""

    lowest_band: int = 6
    # Powers that are smoothed over so many frames hardly change if the frames fall elsewhere.
    window_frames: int = 7
    frames_a_word: int = 3
    words_a_block: int = 8
    # Of the mean power, in a block's loudest word and in its faintest. Silence has no bits.
    least_powers: tuple[float, float] = (0.03, 1e-6)
    # The share of a block's bits that may differ. One person's word, said again, differs in more.
    most_errors: float = 0.18
    # Prompts lie at the ends of clips, so the blocks nearest to those are kept.
    most_blocks: int = 96
    # A clip is the same recording if this much of it is repeats, and gaps of so many frames.
    whole: float = 0.85
    gap_frames: int = 151

    def fingerprint(self, analysis: Analysis) -> Fingerprint:
        """The blocks of a recording that are loud, and do not overlap."""
        blocks, is_loud = self._blocks(analysis)
        starts = np.flatnonzero(is_loud[:: self._block_frames]) * self._block_frames
        places = np.arange(len(starts))
        return np.column_stack([np.minimum(places, places[::-1]), blocks[starts]]).astype(np.uint32)

    def merge(self, fingerprints: list[Fingerprint]) -> Fingerprint:
        """Join some into one of a fixed size, which does not depend on their order."""
        filler = np.full((self.most_blocks, 1 + self.words_a_block), _NO_BLOCK, np.uint32)
        rows = np.concatenate([filler, *fingerprints])
        return rows[np.lexsort(rows.T[::-1])[: self.most_blocks]]

    @property
    def empty(self) -> Fingerprint:
        """The fingerprint of nothing."""
        return np.empty((0, 1 + self.words_a_block), np.uint32)

    def without(self, analysis: Analysis, known: Fingerprint) -> Analysis | None:
        """The recording less the ``known`` sound; ``None`` if that leaves next to nothing."""
        found = self.without_each(analysis, [known]) if len(known) else []
        return next((rest for rest, _ in found), analysis)

    def without_each(
        self, analysis: Analysis, fingerprints: list[Fingerprint]
    ) -> Iterator[tuple[Analysis | None, list[int]]]:
        """The same for each fingerprint that it repeats, with the numbers of those that agree."""
        blocks, is_loud = self._blocks(analysis)
        most, n = int(self.most_errors * _BITS * self.words_a_block), self._block_frames
        starts_of: dict[tuple[int, ...], list[int]] = {}
        for number, known in enumerate(fingerprints):
            words = np.ascontiguousarray(known[known[:, 0] != _NO_BLOCK, 1:].T)
            if words.size and (found := _find(blocks, words, most) & is_loud).any():
                # On a coarse grid, many speakers' copies of one prompt make the same cut.
                starts = np.unique(np.flatnonzero(found) // (n // 2) * (n // 2))
                starts_of.setdefault(tuple(starts.tolist()), []).append(number)
        for cut, numbers in starts_of.items():
            # The stretch may reach almost a block further each way.
            marks = np.bincount(cut, minlength=len(blocks))
            is_repeat = np.convolve(marks, np.ones(3 * n))[n - n // 4 :] > 0
            rest = silenced(analysis, is_repeat)
            share = close_gaps(is_repeat, self.gap_frames)[: len(is_loud)][is_loud].mean()
            yield None if share > self.whole or rest.speech.problem else rest, numbers

    @property
    def _block_frames(self) -> int:
        return self.frames_a_word * self.words_a_block

    def _blocks(self, analysis: Analysis) -> tuple[Fingerprint, NDArray[np.bool_]]:
        """The block that starts at each frame, and whether it is loud."""
        powers, n = analysis.band_powers[self.lowest_band :][: _BITS + 1], self.frames_a_word
        if len(starts := np.arange(powers.shape[1] - self._block_frames)) == 0:
            return self.empty[:, 1:], np.empty(0, bool)
        sums = convolve1d(powers, np.hanning(self.window_frames + 2)[1:-1])
        slopes = sums[1:] / (sums[:-1] + np.float32(1e-35))
        bits = np.packbits((slopes[:, n:] > slopes[:, :-n]).T, axis=1)
        words, levels = np.ascontiguousarray(bits).view("<u4")[:, 0], sums.sum(axis=0)
        places = starts + n * np.arange(self.words_a_block)[:, None]
        (loudest, faintest), levels = self.least_powers, (levels / (levels.mean() + 1e-35))[places]
        return words[places].T.copy(), (levels.max(0) > loudest) & (levels.min(0) > faintest)


@kernel
def _find(blocks: Fingerprint, known: Fingerprint, most_errors: int) -> NDArray[np.bool_]:
    """Whether each row of ``blocks`` is within so many bits of some column of ``known``."""
    found, errors = np.zeros(len(blocks), np.bool_), np.empty(known.shape[1], np.uint32)
    for i in range(len(blocks)):
        errors[:] = 0
        for k in range(len(known)):
            word, others = blocks[i, k], known[k]
            for j in range(len(errors)):
                x = np.uint32(word ^ others[j])
                x = np.uint32(x - ((x >> 1) & 0x55555555))
                x = np.uint32((x & 0x33333333) + ((x >> 2) & 0x33333333))
                errors[j] += np.uint32(((x + (x >> 4)) & 0x0F0F0F0F) * 0x01010101) >> 24
        found[i] = errors.min() <= most_errors
    return found
