"""Whether a corpus says which utterances were recorded together."""

import numpy as np
from numpy.typing import ArrayLike

from skspk._base.labels import is_background

TOO_KIND = (
    "Each utterance counts as a session of its own. If any were recorded together, the figures "
    "will be too kind, since a microphone and a room are easier to match than a voice. Name the "
    "sessions: by folders of speaker/session/file, {session} in a pattern, or a manifest's column."
)


def knows_sessions(labels: ArrayLike, sessions: ArrayLike) -> bool:
    """False if no session's name recurs outside the background, as when each file stands for one.

    A corpus puts the speaker before each name, which does not make ``"monday"`` a new name.
    """
    own = ~is_background(labels)
    pairs = zip(np.asarray(labels)[own].tolist(), np.asarray(sessions)[own].tolist(), strict=True)
    names = [str(session).removeprefix(f"{speaker}/") for speaker, session in pairs]
    return len(set(names)) < len(names)
