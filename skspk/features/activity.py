"""The energy detector: which frames are loud enough to be kept."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from skspk.features import kernels
from skspk.gmm.mixture import Array

NO_SPEECH = "it has no speech: {}. Remove it, or use CepstralFeatures(vad=False)."
# Frames 90 dB below the loudest are digital silence. They would claim a Gaussian for themselves.
_DIGITAL_SILENCE = 1e-9
_MOST_QUANTILES = 200
_FEWEST_FRAMES = 10
_EM_ITERATIONS = 10
_SYLLABLE_SECONDS = 0.1
_LEAST_SPEECH_SECONDS = 0.25
_LONG_PAUSE_SECONDS = 1.5
_MOST_NOISE = 0.2
# A sound stands out of the pauses by this many times their own spread, and by 2 dB at least.
_SPREADS, _LEAST_RISE = 3.0, 0.46
# Levels that spread more than 2 dB are those of speech in noise, not of a pause.
_WIDEST_SPREAD = 0.46


def find_speech(energies: Array, frame_step: float = 0.01) -> NDArray[np.bool_]:
    """Fit three Gaussians to the log-energies, and keep the frames above the quietest.

    Where long pauses fill most of the time they may claim two Gaussians. If much of what is kept
    then lies in them, they are left out and the Gaussians are fitted again.
    """
    audible = energies > max(_DIGITAL_SILENCE * energies.max(), 1e-30)
    levels = np.log(energies[audible], dtype=np.float64)
    if len(levels) == 0:
        raise ValueError(NO_SPEECH.format(f"all {len(energies)} frames are silent"))
    if len(levels) < _FEWEST_FRAMES:
        return audible
    ordered = np.sort(levels)
    kept = audible & (energies >= _threshold(ordered))
    active = _outside_long_pauses(levels, ordered, frame_step)
    if active is not None and np.mean(~active[kept[audible]]) > _MOST_NOISE:
        audible[audible] = active
        kept = audible & (energies >= _threshold(np.sort(levels[active])))
    return kept


def _threshold(ordered: Array) -> np.float32:
    # Evenly spaced quantiles stand for all the frames, so that the cost does not grow with them.
    n = min(len(ordered), _MOST_QUANTILES)
    quantiles = ordered[np.arange(1, 2 * n, 2) * len(ordered) // (2 * n)]
    return np.exp(kernels.silence_threshold(quantiles, _EM_ITERATIONS), dtype=np.float32)


def _outside_long_pauses(levels: Array, ordered: Array, step: float) -> NDArray[np.bool_] | None:
    """Mark the frames outside long pauses, or return ``None`` if those are not the majority."""
    n, pause = len(levels), round(_LONG_PAUSE_SECONDS / step) | 1
    fewest = max(_FEWEST_FRAMES, round(_LEAST_SPEECH_SECONDS / step))
    # If they are, the median level is a pause's, and lies near the bottom.
    if n < pause + fewest or ordered[-fewest] - ordered[n // 2] < ordered[n // 2] - ordered[n // 5]:
        return None
    smooth = uniform_filter1d(levels, round(_SYLLABLE_SECONDS / step) | 1)
    low, median = np.sort(smooth)[[n // 5, n // 2]]
    stands_out = smooth > median + max(_SPREADS * (median - low), _LEAST_RISE)
    if median - low > _WIDEST_SPREAD or np.count_nonzero(stands_out) < fewest:
        return None
    kept = close_gaps(stands_out, pause)
    in_long_pause = ~close_gaps(np.pad(kept, 1, constant_values=True), pause)
    return kept if 2 * np.count_nonzero(in_long_pause) > n else None


def close_gaps(marks: NDArray[np.bool_], width: int) -> NDArray[np.bool_]:
    """Fill the gaps between marks that are narrower than an odd ``width``."""
    wide = np.zeros(len(marks) + 2 * width, bool)
    wide[width:-width] = marks
    return minimum_filter1d(maximum_filter1d(wide, width), width)[width:-width]
