"""The systems that ``--system`` chooses among."""

from argparse import Namespace
from typing import Any

from sklearn.pipeline import make_pipeline

import skspk

# What each kind of corpus can train. The first is its default.
_SYSTEMS = {
    "audio": ["best", "gmm", "weights", "svm"],
    "features": ["gmm", "weights", "svm"],
    "vectors": ["cosine", "svm"],
}


def network_of(args: Namespace) -> Any:
    """The embedder that ``--network`` and its companions describe, or ``None``."""
    if args.network is not None:
        return skspk.NeuralEmbedder(
            args.network, framework=args.framework, network_rate=args.network_rate
        )
    if args.framework or args.network_rate is not None:
        raise ValueError("--framework and --network-rate describe a network. Give --network too.")
    return None


def build_system(args: Namespace, kind: str, **decisions: Any) -> Any:
    """An unfitted system. It is a Verifier if it is the best, or there are `decisions` to make."""
    name, network = args.system or _SYSTEMS[kind][0], network_of(args)
    if name not in _SYSTEMS[kind]:
        raise ValueError(f"This corpus holds {kind}. Choose a --system from {_SYSTEMS[kind]}.")
    for option, applies in [
        ("network", name == "best"),
        ("sample_rate", kind == "audio"),
        ("components", kind != "vectors"),
    ]:
        if getattr(args, option) is not None and not applies:
            raise ValueError(
                f"--{option.replace('_', '-')} does not apply to the {name} system on {kind}."
            )
    size: dict[str, Any] = {} if args.components is None else {"n_components": args.components}
    if name == "best":
        given = {"network": network, "sample_rate": args.sample_rate}
        options = {option: value for option, value in given.items() if value is not None}
        return skspk.make_verifier(**size, **options, **decisions)
    if kind == "vectors":
        system = skspk.CosineScorer() if name == "cosine" else skspk.SpeakerSVM()
    else:
        front_end = [skspk.CepstralFeatures(sample_rate=args.sample_rate)] * (kind == "audio")
        system = make_pipeline(*front_end, *_steps(name, skspk.UBM(**size)))
    return skspk.Verifier(system, **decisions) if decisions else system


def _steps(name: str, ubm: Any) -> list[Any]:
    standardize = skspk.CMSTransformer(with_std=True)
    if name == "weights":
        return [standardize, skspk.MMIEWeightGMM(ubm)]
    if name == "svm":
        return [standardize, skspk.GMMWeightSupervector(ubm), skspk.SpeakerSVM()]
    return [skspk.FeatureWarper(), skspk.MAPAdaptedGMM(ubm)]
