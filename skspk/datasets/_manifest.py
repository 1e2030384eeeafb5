"""List the rows of a manifest."""

import os
import re
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skspk._base.messages import name_file, quote
from skspk.datasets._extras import Extras
from skspk.datasets._folder import holds_array
from skspk.datasets._times import TIME_SPELLINGS, Span, read_spans
from skspk.datasets._utterances import Utterance, read_role, read_speaker
from skspk.io import Recording, audio_rate
from skspk.io._arrays import read_array
from skspk.io._table import read_table
from skspk.io.audio import CHANNEL_NAMES
from skspk.io.identifiers import existing_file
from skspk.io.kaldi import Entry, read_entry

_SPELLINGS = {
    "path": ["path", "filepath", "audiopath", "file", "filename", "wav", "audio", "audiofilepath"],
    "speaker": ["speaker", "speakerid", "spk", "spkid", "label"],
    "session": ["session", "sessionid"],
    "role": ["role"],
    "sex": ["sex", "gender"],
    "id": ["utterance", "utteranceid", "utt", "uttid", "id"],
    "channel": ["channel", "side"],
    **TIME_SPELLINGS,
}
_CHANNELS: dict[str, int | str | None] = {"": None, "mix": "mix", **CHANNEL_NAMES}
_IN_ARCHIVE = re.compile(r"\.ark:\d+(\[.*\])?$")


def list_manifest(path: Path) -> tuple[list[Utterance], Extras]:
    table = read_table(path, _SPELLINGS, required=["path", "speaker"])
    if not table.named:
        raise ValueError(
            f"{path} has no header with the columns 'path' and 'speaker'. "
            "Add or rename them in its first line."
        )
    table.refuse_blanks(table.named["path"], "path")
    (spans, in_samples), rate_of = read_spans(table), lru_cache(audio_rate)
    utterances: list[Utterance] = []
    lines: dict[str, int] = {}
    for row, line in enumerate(table.lines):
        cells = {name: column[row] for name, column in table.named.items()}
        source = _find_source(cells["path"], path.parent, where := table.where(row))
        start, end = spans[row]
        if in_samples and isinstance(source, str):
            start, end = start and start / rate_of(source), end and end / rate_of(source)
        utterance = _parse_row(cells, source, (start, end), where)
        if lines.setdefault(utterance.name, line) != line:
            raise ValueError(
                f"{where}: {quote(utterance.name)} is also on line "
                f"{lines[utterance.name]}. Remove one, or give each its own id."
            )
        utterances.append(utterance)
        if isinstance(utterance.data, np.ndarray) != isinstance(utterances[0].data, np.ndarray):
            raise ValueError(f"{where}: audio and feature files are mixed. List only one kind.")
    # A duration seldom marks a stretch of the file, and is worth grouping by.
    used = [cells for name, cells in table.named.items() if name != "duration in seconds"]
    return utterances, [pair for pair in table.headed if all(pair[1] is not own for own in used)]


def _parse_row(cells: dict[str, str], source: str | NDArray, span: Span, where: str) -> Utterance:
    role = read_role(cells["role"], where) if "role" in cells else ""
    if not cells["speaker"] and role != "background":
        raise ValueError(f"{where}: the speaker is missing. Fill it in, or remove the line.")
    part = _parse_channel(cells.get("channel", ""), where), *span
    data: str | Recording | NDArray = source
    if part != (None, None, None):
        if not isinstance(source, str):
            raise ValueError(
                f"{where}: a feature file has no channels or times. Clear those cells."
            )
        data = Recording(source, *part)
    name = cells.get("id") or str(Recording(cells["path"], *part))
    return Utterance(
        name,
        data,
        speaker=read_speaker(cells["speaker"], where) if cells["speaker"] else name,
        session=cells.get("session") or cells["path"],
        role=role,
        sex=cells.get("sex", ""),
    )


def _parse_channel(cell: str, where: str) -> int | str | None:
    if cell.lower() in _CHANNELS:
        return _CHANNELS[cell.lower()]
    # pandas writes 1.0 in a column with gaps.
    if match := re.fullmatch(r"(\d{1,9})([.,]0+)?", cell):
        return int(match[1])
    raise ValueError(f"{where}: the channel {quote(cell)} is unknown. Use 0, 1, ..., A, B or mix.")


def _find_source(written: str, folder: Path, where: str) -> str | NDArray:
    """Return the path of an audio file, or the array that any other file holds."""
    written = written.replace("\\", "/")
    if _IN_ARCHIVE.search(written):
        return read_entry(Entry(written, where), folder)
    if (path := existing_file(wanted := folder / os.path.expanduser(written))) is None:
        raise FileNotFoundError(
            f"{where}: there is no file {name_file(wanted)}. "
            "Correct the path; a relative one starts from the manifest's folder."
        )
    return read_array(path) if holds_array(path) else str(path)
