"""Download LibriSpeech, and arrange it for speaker verification."""

import os
import shutil
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, cast

import soundfile
from sklearn.datasets import get_data_home

from skspk._base.messages import quote
from skspk.datasets._corpus import Corpus
from skspk.datasets._utterances import Utterance, to_corpus

_URL = "https://www.openslr.org/resources"
# Each subset's OpenSLR resource, and the MD5 checksum published with it.
_SUBSETS = {
    "dev-clean": (12, "42e2234ba48799c1f50f24a7926300a1"),
    "dev-other": (12, "c8d0bcc9cca99d4f8b62fcc847357931"),
    "test-clean": (12, "32fa31d27d2e1cad72775fee3f4849a9"),
    "test-other": (12, "fb5a50374b501bb3bac4815ee91d3135"),
    "train-clean-100": (12, "2a93770f6d5c6c964bc36631d331a522"),
    "train-clean-360": (12, "c0e676e450a7ff2f54aeade5171606fa"),
    "train-other-500": (12, "d1a0fd59409feb2c614ce4d30c387708"),
    "dev-clean-2": (31, "6d7ab67ac6a1d2c993d050e16d61080d"),
    "train-clean-5": (31, "5df7d4e78065366204ca6845bb08f490"),
}
_ENROLMENT_SECONDS = 60

_Chapters = dict[str, list[Path]]


def fetch_librispeech(
    *,
    background: str | Sequence[str] = "train-clean-5",
    evaluation: str | Sequence[str] = "dev-clean",
    data_home: str | os.PathLike[str] | None = None,
) -> Corpus:
    """Download LibriSpeech, with background, enrolment and test roles.

    A session is a book chapter. Each evaluation speaker enrols on about 60 s
    of one chapter and is tested on the others. Speakers with one chapter are
    only tested, as strangers. The default subsets take 670 MB, fetched once.

    LibriSpeech is by V. Panayotov, G. Chen, D. Povey and S. Khudanpur
    (ICASSP 2015), under the licence CC BY 4.0.

    Parameters
    ----------
    background : str or list of str, default="train-clean-5"
        Subsets of background speech, such as "train-clean-100".
    evaluation : str or list of str, default="dev-clean"
        Subsets to enrol and test, such as "dev-other" or "test-clean". They
        must share no speaker with the background.
    data_home : str or path-like, default=None
        Where downloads are kept; by default scikit-learn's data folder.

    Returns
    -------
    corpus : :class:`Corpus`
        Arrays of shape (n_utterances,), as from :func:`load_corpus`: ``data``,
        ``target``, ``speaker``, ``session``, ``utterance``, ``role``, ``sex``.

    Examples
    --------
    >>> from skspk.datasets import fetch_librispeech
    >>> corpus = fetch_librispeech()  # doctest: +SKIP
    >>> train = corpus.role != "test"  # doctest: +SKIP
    """
    background, evaluation = _check_subsets(background), _check_subsets(evaluation)
    home = Path(get_data_home(None if data_home is None else os.fspath(data_home))).resolve()
    folders = {name: _fetch(name, home / "librispeech") for name in [*background, *evaluation]}
    known, tested = (
        _list_speakers([folders[name] / name for name in names])
        for names in (background, evaluation)
    )
    if shared := known.keys() & tested.keys():
        raise ValueError(
            f"Speaker {min(shared)} is in both the background and the evaluation subsets, which "
            "would flatter the results. Choose other subsets."
        )
    sexes = dict(pair for folder in folders.values() for pair in _read_sexes(folder))
    return to_corpus(
        [
            Utterance(path.stem, str(path), speaker, path.parent.name, role, sexes.get(speaker, ""))
            for speaker, chapters in (known | tested).items()
            for path, role in _assign_roles(chapters, is_background=speaker in known)
        ]
    )


def _check_subsets(subsets: str | Sequence[str]) -> list[str]:
    names = [subsets] if isinstance(subsets, str) else list(subsets)
    for name in names:
        if name not in _SUBSETS:
            raise ValueError(
                f"LibriSpeech has no subset {quote(name)}. Choose from {list(_SUBSETS)}."
            )
    return names


def _fetch(subset: str, home: Path) -> Path:
    """Download and unpack a subset, unless that is done; return its LibriSpeech folder."""
    import pooch
    from filelock import FileLock

    folder = home / subset
    if folder.is_dir():
        return folder
    home.mkdir(exist_ok=True)
    with FileLock(home / f"{subset}.lock"):
        if not folder.is_dir():
            resource, md5 = _SUBSETS[subset]
            url, archive = f"{_URL}/{resource}/{subset}.tar.gz", home / f"{subset}.tar.gz"
            try:
                pooch.retrieve(url, f"md5:{md5}", archive.name, home)
            except OSError as error:
                raise OSError(
                    f"Could not download {url} ({error}). Try again, or save it as {archive}."
                ) from error
            _unpack(archive, folder)
            archive.unlink()
    return folder


def _unpack(archive: Path, folder: Path) -> None:
    # Renamed into place, so that an interrupted run leaves no half of a corpus.
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, tarfile.open(archive) as tar:
        # Only contents are taken, so links and modes need no filter, which came only in 3.11.4.
        for member in filter(tarfile.TarInfo.isfile, tar):
            target = Path(os.path.abspath(os.path.join(scratch, member.name)))
            if not target.is_relative_to(scratch):
                raise ValueError(f"{archive} holds {quote(member.name)}, outside its folder.")
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                shutil.copyfileobj(cast(BinaryIO, tar.extractfile(member)), file)
        Path(scratch, "LibriSpeech").rename(folder)


def _list_speakers(folders: list[Path]) -> dict[str, _Chapters]:
    # By name, because the small subsets repeat files of the large ones.
    paths = {path.name: path for folder in folders for path in folder.glob("*/*/*.flac")}
    speakers: dict[str, _Chapters] = defaultdict(lambda: defaultdict(list))
    for _, path in sorted(paths.items()):
        speakers[path.parent.parent.name][path.parent.name].append(path)
    return speakers


def _read_sexes(folder: Path) -> Iterator[tuple[str, str]]:
    for line in (folder / "SPEAKERS.TXT").read_text(encoding="utf-8").splitlines():
        if "|" in line and not line.startswith(";"):
            speaker, sex, *_ = line.split("|")
            yield speaker.strip(), sex.strip()


def _assign_roles(chapters: _Chapters, is_background: bool) -> Iterator[tuple[Path, str]]:
    others = list(chapters.values())
    if not is_background and len(others) > 1:
        openings = [_opening(paths) for paths in others]
        # The first chapter that is long enough, or else the longest.
        best = max(range(len(others)), key=lambda i: min(openings[i][1], _ENROLMENT_SECONDS))
        yield from ((path, "enroll") for path in openings[best][0])
        del others[best]
    for paths in others:
        yield from ((path, "background" if is_background else "test") for path in paths)


def _opening(paths: list[Path]) -> tuple[list[Path], float]:
    """Return the first files that together are long enough to enrol on, and their seconds."""
    seconds = 0.0
    for count, path in enumerate(paths, 1):
        seconds += soundfile.info(path).duration
        if seconds >= _ENROLMENT_SECONDS:
            return paths[:count], seconds
    return paths, seconds
