"""Format 1 held each estimator's ``__dict__``, with the speakers in the innermost classifiers."""

from typing import Any

import numpy as np

from skspk._base.models import Models
from skspk._base.rows import in_memory
from skspk.features.recordings import Simulated
from skspk.gmm.speakers import relative_to
from skspk.persistence.encoding import find_class, parameter_names
from skspk.scoring.systems import audio_front_end, classifier_of, with_models
from skspk.scoring.wrappers.fusion import fuse_models

_WRAPPERS = ("ScoreFusion", "ScoreNormalizer", "Augmenter", "Verifier")


def split(name: str, state: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """An estimator's parameters and attributes as format 2 has them. Its parts are migrated."""
    kind = find_class(name)
    params = {key: state.pop(key) for key in parameter_names(kind) & state.keys()} if kind else {}
    if name == "RastaFilter":
        params["mirror"] = False
    if "models_" in state:
        arrays = state["models_"]
        if "ubm_" in state:
            arrays = relative_to(state["ubm_"]._mixture(), arrays)
        if name == "CosineScorer":  # With no count beside it, nothing can be appended.
            arrays = {"total": arrays["direction"]}
        state["models_"] = Models.from_arrays(state["classes_"], **arrays)
    elif name in _WRAPPERS and "classes_" in state:
        systems = state["estimators_"] if name == "ScoreFusion" else [state["estimator_"]]
        members = [classifier_of(system).models_ for system in systems]
        state["trained_"] = [with_models(system, Models()) for system in systems]
        state["models_"] = fuse_models(members) if name == "ScoreFusion" else members[0]
        if name == "ScoreNormalizer":
            _migrate_normalizer(state, classifier_of(systems[0]))
        if name == "Augmenter":
            state["background_sources_"] = np.empty(0, np.intp)
        if name == "Verifier":
            state["models_"] = Models.from_arrays(members[0], model=members[0].values())
    return params, state


def _migrate_normalizer(state: dict[str, Any], classifier: Any) -> None:
    """Its scores stay as they were, and so no part of its cohort is held out."""
    models, impostors, cohort = state["models_"], state["impostors_"], state["cohort_"]
    norms = {} if impostors is None else {"norms": state["speaker_norms_"].T}
    state["models_"] = Models.from_arrays(models, model=models.values(), **norms)
    state["cohort_models_"] = None if cohort is None else classifier_of(cohort).models_
    state["cohort_rows_"] = np.full(len(state["cohort_models_"] or ()), -1)
    state["impostor_rows_"] = np.full(0 if impostors is None else len(impostors), -1)
    state["folds_"] = state["cohort_owners_"] = None
    if impostors is not None:
        # Around a wrapper, they were that wrapper's input, which could be audio.
        is_audio = audio_front_end(classifier) is not None
        impostors = [Simulated(*audio) for audio in impostors] if is_audio else impostors
        state["impostors_"] = in_memory(classifier.make_probes(impostors))
