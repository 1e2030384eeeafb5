"""What every source of a corpus lists, and the arrays made from that list."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skspk._base.labels import BACKGROUND
from skspk._base.messages import quote
from skspk._base.names import clean_name, normal_form
from skspk.datasets._corpus import Corpus
from skspk.datasets._extras import Extras, read_extras
from skspk.io import Recording

ROLES = {
    "background": "background",
    **dict.fromkeys(["enroll", "enrol", "enrollment", "enrolment"], "enroll"),
    "test": "test",
}
_SEXES = {"female": "f", "male": "m"}


@dataclass(frozen=True)
class Utterance:
    name: str
    data: str | Recording | NDArray
    speaker: str
    session: str
    role: str = ""
    sex: str = ""


def read_speaker(name: str, where: str) -> str:
    try:
        return clean_name(name)
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None


def read_role(word: str, where: str) -> str:
    if word.lower() not in ROLES:
        raise ValueError(
            f"{where}: the role {quote(word)} is unknown. Use background, enroll or test."
        )
    return ROLES[word.lower()]


def to_corpus(utterances: Sequence[Utterance], extras: Extras = ()) -> Corpus:
    corpus = Corpus(
        data=_gather(utterances),
        target=np.array(
            [str(BACKGROUND) if u.role == "background" else u.speaker for u in utterances]
        ),
        speaker=np.array([u.speaker for u in utterances]),
        session=np.array([normal_form(f"{u.speaker}/{u.session}") for u in utterances]),
        utterance=np.array([u.name for u in utterances]),
    )
    if any(u.role for u in utterances):
        corpus.role = np.array([u.role for u in utterances])
    if any(u.sex for u in utterances):
        corpus.sex = np.array([_SEXES.get(u.sex.lower(), u.sex.lower()) for u in utterances])
    corpus.update(read_extras(extras))
    return corpus


def _gather(utterances: Sequence[Utterance]) -> NDArray:
    """Vectors make a matrix. Everything else makes an array of objects."""
    data = np.fromiter((u.data for u in utterances), object)  # np.array would stack features
    shapes = [getattr(item, "shape", ()) for item in data]
    # Some toolkits write each vector as a matrix of one row.
    if {shape[:-1] for shape in shapes} != {(1,)} and 1 not in map(len, shapes):
        return data
    for utterance, shape in zip(utterances, shapes, strict=True):
        if shape != shapes[0]:
            raise ValueError(
                f"{quote(utterance.name)} has the shape {shape}, but {quote(utterances[0].name)} "
                f"has {shapes[0]}. List only vectors of one length, or only frames."
            )
    return np.vstack(data.tolist())
