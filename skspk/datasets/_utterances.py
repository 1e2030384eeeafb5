"""What every source of a corpus lists, and the arrays made from that list."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch

from skspk._base.labels import BACKGROUND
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


def to_corpus(utterances: Sequence[Utterance]) -> Bunch:
    data = np.empty(len(utterances), dtype=object)
    for row, utterance in enumerate(utterances):  # numpy would stack equal-length features
        data[row] = utterance.data
    corpus = Bunch(
        data=data,
        target=np.array(
            [str(BACKGROUND) if u.role == "background" else u.speaker for u in utterances]
        ),
        speaker=np.array([u.speaker for u in utterances]),
        session=np.array([f"{u.speaker}/{u.session}" for u in utterances]),
        utterance=np.array([u.name for u in utterances]),
    )
    if any(u.role for u in utterances):
        corpus.role = np.array([u.role for u in utterances])
    if any(u.sex for u in utterances):
        corpus.sex = np.array([_SEXES.get(u.sex.lower(), u.sex.lower()) for u in utterances])
    return corpus
