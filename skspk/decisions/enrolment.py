"""What a verifier keeps of a speaker beside its system's model. None of it depends on the order.

- ``quality``: the mean `Quality` of their clips.
- ``repetition``: how much their speech repeats itself.
- ``clips``: a row for each clip, with its digest and its number of steps in ``wording``.
- ``wording``: the clips' outlines, end to end.
- ``sound``: the clips' fingerprint.

Each has a fixed size, so that a model stays small, and all speakers' are saved as one array.
"""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skspk._base.labels import Rows, is_background, rows_by_label
from skspk._base.models import Model, Models
from skspk._base.rows import Probes
from skspk.decisions.quality import Quality, QualityMeter, pool
from skspk.decisions.wording import Outline
from skspk.features.speech import LEAST_SECONDS
from skspk.gmm.mixture import Array
from skspk.scoring.systems import members_of, steps_of, with_models

_MOST_CLIPS, _NO_CLIP = 64, 2**62


def digest(outline: Outline) -> int:
    """A number by which a clip is known if it comes again."""
    return int.from_bytes(hashlib.sha256(outline.tobytes()).digest()[:7])


def new_rows(outlines: list[Outline], y: NDArray, earlier: Models) -> Rows:
    """The clips that their speaker has not been given before, and any background."""
    seen = {(label, key) for label in earlier for key in earlier[label]["clips"][:, 0].tolist()}
    is_new = np.array(is_background(y))
    for row, clip in enumerate(zip(y.tolist(), map(digest, outlines), strict=True)):
        is_new[row] |= clip not in seen
        seen.add(clip)
    return np.flatnonzero(is_new)


def with_side_information(
    meter: QualityMeter, system: Any, inner: Models, probes: Probes, y: NDArray, earlier: Models
) -> Models:
    """Add to a system's models what is known of the clips that made them, now and earlier."""
    _, quality, (outlines, fingerprints) = probes
    labels, groups = rows_by_label(y)
    rows_of, models = dict(zip(labels.tolist(), groups, strict=True)), {}
    for label, repetition in zip(inner, measure_repetition(system, inner), strict=True):
        rows, old = rows_of[label], earlier.get(label) or blank_entries(meter)
        measures = np.vstack([old["quality"], quality[rows]])
        pooled = pool(measures, np.zeros(len(measures), int))[0]
        outlined = _add_outlines(old, [outlines[i] for i in rows])
        n_further = np.sum(outlined["clips"][1:, 0] != _NO_CLIP)
        seconds = np.maximum(Quality.of(pooled).seconds, LEAST_SECONDS)
        models[label] = outlined | {
            "model": inner[label],
            "quality": pooled,
            "repetition": repetition + meter.hidden_repetition * n_further / seconds,
            "sound": meter.repeats.merge([old["sound"], *(fingerprints[i] for i in rows)]),
        }
    return Models(models)


def _add_outlines(model: Model, outlines: list[Outline]) -> Model:
    """Lay them among the earlier ones in the order of their digests, as far as there is room."""
    (keys, lengths), wording = model["clips"].T, np.zeros_like(model["wording"])
    known = dict(zip(keys.tolist(), np.split(model["wording"], lengths.cumsum()), strict=False))
    known |= {digest(outline): outline for outline in outlines}
    keys = (sorted(known) + [_NO_CLIP] * len(keys))[: len(keys)]
    ends = np.cumsum([len(known[key]) for key in keys]).clip(max=len(wording))
    wording[: ends[-1]] = np.concatenate([known[key] for key in keys])[: ends[-1]]
    return {"clips": np.column_stack([keys, np.diff(ends, prepend=0)]), "wording": wording}


def wording_of(model: Model) -> Outline:
    """The outline of a speaker's enrolment."""
    return model["wording"][: model["clips"][:, 1].sum()]


def blank_entries(meter: QualityMeter) -> Model:
    """Those of a speaker who has said nothing."""
    return {
        "quality": np.zeros(7),
        "clips": np.tile([_NO_CLIP, 0], (_MOST_CLIPS, 1)),
        "wording": np.zeros((meter.wording.most_steps, meter.wording.n_cepstra), np.int8),
        "sound": meter.repeats.merge([]),
    }


def measure_repetition(system: Any, models: Models) -> Array:
    """The mean ``repetition`` of the classifiers in a system that can tell it; or else zeros."""

    def classifiers(system: Any) -> list[Any]:
        if not members_of(last := steps_of(system)[-1]):
            return [last]
        members = last.estimators_ if hasattr(last, "estimators") else [last.estimator_]
        return [classifier for member in members for classifier in classifiers(member)]

    able = [c for c in classifiers(with_models(system, models)) if hasattr(c, "repetition")]
    return np.mean([c.repetition(c.models_) for c in able] or [np.zeros(len(models))], axis=0)
