"""Parse one of Kaldi's matrices or vectors from an open file."""

import math
import os
import re
import struct
from io import BufferedReader

import numpy as np
from numpy.typing import DTypeLike, NDArray

_FLOAT_TYPES = {b"F": "<f4", b"D": "<f8"}
_SIZED_INT = np.dtype([("size", "u1"), ("value", "<i4")])
_NOT_NUMBERS = "it is not a matrix or vector of numbers"


def read_object(file: BufferedReader) -> NDArray:
    start = file.tell()
    if file.read(2) == b"\0B":
        return read_binary(file)
    file.seek(start)
    # Whole numbers, such as an alignment, have no brackets and end with their line.
    if (line := _read_through(file, rb"[\[\r\n]")).lstrip() != b"[":
        return _parse(line.split(), np.int32)
    return _read_in_brackets(file)


def read_text(file: BufferedReader) -> NDArray:
    """Read the next array of a text model, which may start on a later line."""
    if _read_through(file, rb"\S").lstrip() != b"[":
        raise ValueError(_NOT_NUMBERS)
    return _read_in_brackets(file)


def read_binary(file: BufferedReader) -> NDArray:
    """Read what follows the mark of a binary file, which a model has once for all its arrays."""
    if file.peek(1)[:1] == b"\4":
        return _read_array(file, _SIZED_INT, _read_size(file))["value"].copy()
    token = read_token(file)
    if token in (b"FM", b"DM"):
        return _read_array(file, _FLOAT_TYPES[token[:1]], _read_size(file), _read_size(file))
    if token in (b"FV", b"DV"):
        return _read_array(file, _FLOAT_TYPES[token[:1]], _read_size(file))
    if token in (b"CM", b"CM2", b"CM3"):
        return _read_compressed(file, token)
    raise ValueError(f"{token[:20]!r} is not a type of matrix or vector")


def read_token(file: BufferedReader) -> bytes:
    """Read a word and the space after it. The end of the file gives an empty word."""
    token = bytearray()
    while (byte := file.read(1)) and not (token and byte.isspace()):
        token += byte.strip()
        if len(token) > 4096:
            raise ValueError("it does not start with a key")
    if byte in (b"\r", b"\n"):
        file.seek(-1, os.SEEK_CUR)  # the line end is all there is of an empty text vector
    return bytes(token)


def _read_size(file: BufferedReader) -> int:
    size, value = _read_array(file, _SIZED_INT, 1).item()
    if size != 4:
        raise ValueError("its header is damaged")
    return value


def _read_array(file: BufferedReader, dtype: DTypeLike, *shape: int) -> NDArray:
    n_bytes = np.dtype(dtype).itemsize * math.prod(shape)
    # Checked before allocating, as a damaged header can claim exabytes.
    if min(shape) < 0 or n_bytes > os.fstat(file.fileno()).st_size - file.tell():
        raise ValueError("it is truncated, or its header is damaged")
    file.readinto(buffer := bytearray(n_bytes))
    return np.frombuffer(buffer, dtype).reshape(shape)


def _read_compressed(file: BufferedReader, token: bytes) -> NDArray[np.float32]:
    low, span, n_rows, n_columns = struct.unpack("<ffii", _read_array(file, "u1", 16).tobytes())

    def read_scaled(dtype: str, *shape: int) -> NDArray[np.float32]:
        step = np.float32(span / np.iinfo(dtype).max)
        return np.float32(low) + step * _read_array(file, dtype, *shape)

    if token != b"CM":
        return read_scaled("<u2" if token == b"CM2" else "u1", n_rows, n_columns)
    # Each column's bytes are piecewise linear between its extremes and quartiles.
    quantiles = read_scaled("<u2", n_columns, 4)
    codes = _read_array(file, "u1", n_columns, n_rows)
    matrix = np.empty((n_rows, n_columns), np.float32)
    for column in range(n_columns):
        matrix[:, column] = np.interp(codes[column], [0, 64, 192, 255], quantiles[column])
    return matrix


def _read_through(file: BufferedReader, end: bytes) -> bytes:
    """Read up to the first byte that fits a pattern, and that byte."""
    text = bytearray()
    while not (found := re.search(end, ahead := file.peek())):
        if not ahead:
            raise ValueError("it is truncated")
        text += file.read(len(ahead))
    return bytes(text) + file.read(found.end())


def _read_in_brackets(file: BufferedReader) -> NDArray:
    """A vector is on one line. A matrix has a line for each row."""
    rows = [line.split() for line in _read_through(file, rb"\]").replace(b"]", b" ").splitlines()]
    return _parse(rows[0] if len(rows) == 1 else list(filter(None, rows)), np.float32)


def _parse(words: list, dtype: DTypeLike) -> NDArray:
    try:
        return np.array(words, dtype=dtype)
    except (ValueError, OverflowError):
        raise ValueError(_NOT_NUMBERS) from None
