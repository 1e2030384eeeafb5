"""Kaldi's ``<Plda>`` models, binary or text."""

from io import BufferedReader

import numpy as np
from numpy.typing import NDArray

from skspk._base.messages import name_file
from skspk.io._ark import read_binary, read_text, read_token
from skspk.io._table import FilePath
from skspk.io.kaldi import read_kaldi


def read_plda(path: FilePath) -> tuple[NDArray, NDArray, NDArray]:
    """The mean, the transform, and the between-speaker variances after it, in float64."""
    with open(path, "rb") as file:
        try:
            return _read_model(file)
        except ValueError as error:
            raise ValueError(
                f"{name_file(path)} cannot be read as a Kaldi PLDA model: {error}. Name the file "
                "that ivector-compute-plda wrote."
            ) from None


def read_preparation(mean: FilePath | None, transform: FilePath | None, size: int) -> NDArray:
    """``ivector-subtract-global-mean`` and ``transform-vec`` as one matrix, its offset last."""
    if mean is None or np.ndim(centre := read_kaldi(mean)) != 1:
        raise ValueError(f"mean must be a file of one vector, such as mean.vec, not {mean}.")
    matrix, n = np.eye(len(centre)) if transform is None else read_kaldi(transform), len(centre)
    if np.shape(matrix) not in [(size, n), (size, n + 1)]:
        raise ValueError(
            f"transform must be a file of one matrix that takes the {n} values of {mean} to the "
            f"PLDA model's {size}, such as transform.mat, not {transform}."
        )
    linear = matrix[:, :n].astype(np.float64)
    return np.c_[linear, matrix[:, n:].sum(axis=1) - linear @ centre]


def _read_model(file: BufferedReader) -> tuple[NDArray, NDArray, NDArray]:
    opening = read_token(file)
    if opening not in (b"<Plda>", b"\0B<Plda>"):
        raise ValueError("it does not start with <Plda>")
    read = read_text if opening == b"<Plda>" else read_binary
    mean, transform, variances = (read(file).astype(np.float64) for _ in range(3))
    if read_token(file) != b"</Plda>":
        raise ValueError("it does not end with </Plda>")
    check_plda(mean, transform, variances)
    return mean, transform, variances


def check_plda(mean: NDArray, transform: NDArray, variances: NDArray) -> None:
    """Refuse arrays that are no model."""
    if not mean.size or (mean.shape, transform.shape) != (variances.shape, (mean.size,) * 2):
        raise ValueError("a PLDA model is a mean, a square matrix and variances of one size")
    if not all(np.isfinite(part).all() for part in (mean, transform, variances)):
        raise ValueError("a PLDA model holds only finite numbers")
    if variances.ndim != 1 or variances.min() < 0:
        raise ValueError("a PLDA model has a vector of variances, none of them negative")
