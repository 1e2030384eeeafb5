"""Training without the speech that will judge the result.

Every calibration and learned fusion starts here. A splitter of `splitting` says what is held out,
and the caller makes trials of that: `session_trials`, or a verifier's simulated ones.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skspk._base.labels import Rows
from skspk._base.rows import take_rows
from skspk.scoring.fitting import fit_systems
from skspk.scoring.routing import Metadata, metadata_at
from skspk.scoring.splitting import CopiesFollow, with_copies
from skspk.scoring.systems import has_frozen_classifier


class HoldOut(NamedTuple):
    """The rows to train on and to test, of a corpus with these labels and metadata."""

    y: NDArray
    metadata: Metadata
    train: Rows
    held: Rows

    @classmethod
    def by(cls, splitter: Any, y: NDArray, metadata: Metadata) -> "HoldOut":
        """Split the recordings. No copy of one that is held out is trained on."""
        known = (metadata.get(name) for name in ("sessions", "speakers", "origins"))
        return cls(y, metadata, *next(CopiesFollow(splitter).split(y, y, *known)))

    def without_copies_of(self, rows: Rows) -> "HoldOut":
        """Train on these recordings, of which a part is held out, and not on their copies."""
        copies = np.setdiff1d(with_copies(rows, self.metadata.get("origins")), rows)
        return self._replace(train=np.setdiff1d(self.train, copies))

    def fit(self, systems: list[Any], X: Any) -> list[Any]:
        """Fit a clone of each system on the training rows."""
        if any(map(has_frozen_classifier, systems)):
            raise ValueError(
                "No speech can be held out of a frozen part. Freeze all the system, or none."
            )
        metadata = metadata_at(self.metadata, self.train, len(self.y))
        return list(fit_systems(systems, take_rows(X, self.train), self.y[self.train], metadata))
