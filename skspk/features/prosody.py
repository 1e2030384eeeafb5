"""Cepstra with what they leave out: the loudness and the pitch of each frame."""

from typing import Any

import numpy as np

from skspk.features.cepstral import CepstralFeatures


class ProsodicFeatures(CepstralFeatures):
    """Cepstra, followed by each frame's log-energy, its delta, its log-pitch and its voicing.

    Pitch and rhythm survive the noise and narrow bands that blur the cepstra. The pitch is that,
    from 65 to 450 Hz, whose harmonics best fit the spectrum below 2 kHz. It is given for every
    frame, and the voicing, at most 1, says how well it fits. The energy is relative to the
    recording's, so the level does not matter.

    The parameters and attributes are those of :class:`CepstralFeatures`.

    Examples
    --------
    >>> import numpy as np
    >>> from skspk import ProsodicFeatures
    >>> buzz = (np.arange(8000) % 40 == 0) * 0.5
    >>> (frames,) = ProsodicFeatures(vad=False).fit_transform([(buzz, 8000)])
    >>> frames.shape[1], round(float(np.exp(frames[:, -2].mean())), -1)
    (42, 200.0)
    """

    _has_prosody = True

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Name the cepstra, then ``energy``, ``denergy``, ``pitch`` and ``voicing``."""
        return np.append(super().get_feature_names_out(), ["energy", "denergy", "pitch", "voicing"])
