"""Adding a network to the pretrained verifier, with nothing fitted to that network.

Its cosine must lie two thirds of the way from 1 to the cosine of the speaker's changed voice. That
holds however closely the network packs its embeddings.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline

from skspk._base.labels import BACKGROUND
from skspk._base.models import Models
from skspk.decisions.calibration import Calibration
from skspk.features import NeuralEmbedder
from skspk.models import CosineScorer
from skspk.scoring import ScoreFusion

# Strangers' cosines then spread half as widely again as their scores under the GMMs.
_WEIGHT = 100
_CHANGED_SHARE = 2 / 3
# It stands in where a changed voice cannot be scored, as for a stretch of a recording.
_USUAL_CHANGED_COSINE = 0.4
# Strangers' cosines spread no more widely in brief clips than in long ones.
_BREVITY_SHARE = 0.5


def add_network(
    gmms: Any, calibration: Calibration, embedder: NeuralEmbedder
) -> tuple[Any, Calibration]:
    """Fuse trained GMMs with a fitted embedder, and turn their calibration into the fusion's."""
    origin = np.zeros((1, len(embedder.get_feature_names_out())), np.float32)
    cosine = CosineScorer(with_mean=False).train(origin, np.array([BACKGROUND]))
    network, weights = make_pipeline(embedder, cosine), np.array([_WEIGHT, 1]) / (_WEIGHT + 1)
    fusion = ScoreFusion([("network", network), ("gmms", gmms)], (_WEIGHT, 1))
    fusion.trained_, fusion.models_ = [network, gmms], Models()
    fusion.weights_, fusion.intercept_ = weights, 0.0

    side: Any = calibration.side_information
    (_, changed), (constant, *others, slope) = side.usual, side.mean_weights
    # The GMMs' part of the changed voice's score has the cosine's weight now, in place of its own.
    constant += (slope - _CHANGED_SHARE) * changed + (1 - _CHANGED_SHARE) * _WEIGHT
    side = replace(
        side,
        usual=np.array([0, weights @ (_USUAL_CHANGED_COSINE, changed)]),
        mean_weights=np.r_[weights[1] * np.r_[constant, others], _CHANGED_SHARE],
        spread_weights=weights[1] * side.spread_weights * (1, _BREVITY_SHARE),
        # What is usual or ordinary differs from one network to the next.
        prior_seconds=0.0,
        self_weights=(0.0, 0.0),
    )
    return fusion, replace(calibration, side_information=side)
