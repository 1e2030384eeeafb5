"""What the wrappers that give their system another background have in common."""

from typing import Any, Self

import numpy as np

from skspk._base.labels import Rows
from skspk.features import AudioFrontEnd
from skspk.gmm.mixture import Array
from skspk.scoring.systems import audio_front_end
from skspk.scoring.wrappers.base import SystemWrapper


class BackgroundWrapper(SystemWrapper):
    """Fits its system on audio made from the background, and leaves the scores as they are."""

    #: For each row of the background that the system saw, the row of ours that it came from.
    background_sources_: Rows

    def _front_end(self) -> AudioFrontEnd:
        if (front_end := audio_front_end(self.estimator)) is None:
            raise ValueError(
                f"{type(self).__name__} needs a system that takes audio, as CepstralFeatures does."
            )
        return front_end

    def excluding(self, rows: Rows) -> Self:
        """This wrapper, with models that owe nothing to these rows or to what was made of them."""
        return super().excluding(np.flatnonzero(np.isin(self.background_sources_, rows)))

    def embed(self, probes: Any) -> Array:
        """The system's vectors, if its score is their dot product."""
        return self._classifier.embed(probes)

    @property
    def is_symmetric(self) -> bool:  # type: ignore[override]
        """Whether the system scores a pair the same either way round."""
        return self._classifier.is_symmetric
