"""An uncompressed zip of some JSON and numbered NumPy arrays."""

import json
import math
import os
import struct
import zlib
from io import BytesIO
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from skspk._runtime.threads import thread_map

_CONTENTS = "system.json"
# A member's header ends with the lengths of the name and the extra fields that follow it.
_HEADER = struct.Struct("<26xHH")
_ZIP64_FIELD_BYTES, _PADDING_FIELD = 20, 0xD935


class Stack(NamedTuple):
    """An array, as pieces that lie end to end. All speakers' models are never held twice."""

    shape: tuple[int, ...]
    pieces: list[Any]


def write_archive(file: IO[bytes], contents: str, arrays: list[Stack]) -> None:
    with ZipFile(file, "w") as archive:
        archive.writestr(ZipInfo(_CONTENTS), contents)
        for number, (shape, pieces) in enumerate(arrays):
            entry = ZipInfo(name := f"{number}.npy")
            # Padded, since only an array that is aligned can be used where it lies.
            gap = -(archive.start_dir + _HEADER.size + len(name) + _ZIP64_FIELD_BYTES + 4) % 64
            entry.extra = struct.pack(f"<HH{gap}x", _PADDING_FIELD, gap)
            with archive.open(entry, "w", force_zip64=True) as member:
                if shape == pieces[0].shape:  # It keeps its layout, on which rounding depends.
                    npy.write_array(member, pieces[0], version=(1, 0), allow_pickle=False)
                    continue
                kind = {"descr": npy.dtype_to_descr(pieces[0].dtype), "fortran_order": False}
                npy.write_array_header_1_0(member, kind | {"shape": shape})
                member.writelines(piece.tobytes() for piece in pieces)


class Archive:
    """Reads or maps an open file, and checks every byte of what it gives."""

    def __init__(self, file: Any, mmap: bool) -> None:
        self._file, self._zip = file, ZipFile(file)
        if sum(entry.file_size for entry in self._zip.infolist()) > file.seek(0, os.SEEK_END):
            raise BadZipFile("it claims to hold more than its own size")
        self._mapped = np.memmap(file, mode="c") if mmap else None

    def read_contents(self) -> Any:
        if _CONTENTS not in self._zip.namelist():
            raise BadZipFile(f"it has no {_CONTENTS}")
        return json.loads(self._zip.read(_CONTENTS))

    def read_arrays(self) -> list[NDArray]:
        entries = [self._zip.getinfo(f"{n}.npy") for n in range(len(self._zip.infolist()) - 1)]
        members = [self._stored(entry) for entry in entries]
        for entry, checksum in zip(entries, thread_map(zlib.crc32, members), strict=True):
            if checksum != entry.CRC:
                raise BadZipFile(f"Bad CRC-32 for file {entry.filename!r}")
        return list(map(_as_array, entries, members))

    def _stored(self, entry: ZipInfo) -> Any:
        self._zip.open(entry).close()  # That checks its header.
        self._file.seek(entry.header_offset)
        start = self._file.seek(sum(_HEADER.unpack(self._file.read(_HEADER.size))), os.SEEK_CUR)
        if self._mapped is not None:
            return self._mapped[start : start + entry.file_size]
        member = np.empty(entry.file_size, np.uint8)
        return member[: self._file.readinto(member)]


def _as_array(entry: ZipInfo, member: Any) -> NDArray:
    npy.read_magic(header := BytesIO(member[: 2**14]))
    shape, is_fortran, dtype = npy.read_array_header_1_0(header)
    if dtype.hasobject:
        raise ValueError("Object arrays cannot be loaded when allow_pickle=False")
    if math.prod(shape) * max(dtype.itemsize, 1) > len(member):
        raise BadZipFile(f"{entry.filename} claims the shape {shape}, more than it holds")
    array = np.ndarray(shape, dtype, member, header.tell(), order="F" if is_fortran else "C")
    return array if array.flags.aligned else array.copy("K")
