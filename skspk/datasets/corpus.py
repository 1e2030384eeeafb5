"""Load your own corpus."""

import os
from pathlib import Path

from skspk._base.messages import name_file
from skspk.datasets._corpus import Corpus
from skspk.datasets._folder import list_folder
from skspk.datasets._kaldi import is_kaldi, list_kaldi
from skspk.datasets._manifest import list_manifest
from skspk.datasets._utterances import to_corpus


def load_corpus(
    path: str | os.PathLike[str], *, pattern: str | None = None, features: bool = False
) -> Corpus:
    """List the utterances of a manifest, a folder or a Kaldi data directory.

    Audio is not decoded here, whereas features and vectors are read into memory.

    Parameters
    ----------
    path : str or path-like
        One of:

        - a manifest, or a folder with a ``manifest.csv``: a table with columns
          ``path`` and ``speaker``, and any of ``session``, ``role``, ``sex``,
          ``id``, ``channel``, ``start`` and ``end``;
        - a folder of ``speaker/[session/]file``, or of ``background/``,
          ``enroll/`` and ``test/`` folders arranged that way;
        - a Kaldi data directory, or one of its ``.scp`` files, such as
          ``xvector.scp``.
    pattern : str, default=None
        Where a folder's paths hold the names, such as ``"*_{speaker}_*.wav"``
        or ``"{sex}/{speaker}/{session}/*"``; ``{role}`` is a field too.
        ``*``, ``?``, ``[0-9]`` and ``**/`` are as in a shell. Every file must
        fit. A folder that could be read in two ways asks for one.
    features : bool, default=False
        Read a Kaldi directory's ``feats.scp`` even if its audio is usable.

    Returns
    -------
    corpus : :class:`Corpus`
        Arrays of shape (n_utterances,):

        data
            Absolute paths; a :class:`~skspk.io.Recording` where a channel or
            times are given; or features of shape (n_frames, n_features).
            Vectors make one matrix, of shape (n_utterances, n_features).
        target
            The speaker, or ``"-1"`` for background speech.
        speaker
            The speaker, of background speech too.
        session
            ``"speaker/session"``. By default each file is a session.
        utterance
            The identifier that trial lists use: the id, or the relative path.
        role
            ``"background"``, ``"enroll"`` or ``"test"``. Only where given.
        sex
            ``"f"``, ``"m"``, or as written in lower case. Only where given.

        A manifest's other columns follow under their headings, and a Kaldi
        table such as ``spk2age`` or ``utt2lang`` as ``age`` or ``lang``. Those
        that hold only numbers are numeric, with NaN where one is missing.

    Examples
    --------
    >>> from pathlib import Path
    >>> import soundfile
    >>> from skspk.datasets import load_corpus
    >>> for session in ["ann/monday", "bob/friday"]:
    ...     Path("calls", session).mkdir(parents=True)
    ...     soundfile.write(f"calls/{session}/1.wav", [0.0] * 100, 8000)
    >>> corpus = load_corpus("calls")
    >>> corpus.target.tolist(), corpus.session.tolist()
    (['ann', 'bob'], ['ann/monday', 'bob/friday'])
    >>> load_corpus("calls", pattern="*/{speaker}/*.wav").target.tolist()
    ['monday', 'friday']
    """
    path = Path(os.path.abspath(os.path.expanduser(path)))
    if not os.path.exists(path):
        raise FileNotFoundError(f"{name_file(path)} does not exist. Pass a manifest or a folder.")
    if pattern is not None:
        if features or not path.is_dir():
            raise ValueError("A pattern is for a folder of files, not a manifest or an archive.")
        return to_corpus(list_folder(path, pattern))
    if path.suffix.lower() == ".scp":
        return to_corpus(*list_kaldi(path.parent, features, index=path.name))
    manifest = path / "manifest.csv" if path.is_dir() else path
    if is_kaldi(path) and (features or not manifest.exists()):
        return to_corpus(*list_kaldi(path, features))
    if features:
        raise ValueError(f"{path} is not a Kaldi data directory. Leave out features=True.")
    if manifest.exists():
        return to_corpus(*list_manifest(manifest))
    return to_corpus(list_folder(path, None))
