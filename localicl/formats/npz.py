"""Arrays in NumPy's NPZ and NPY files. Nothing is ever unpickled."""

from __future__ import annotations

import io
import math
import sys
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from localicl.arrays import Array
from localicl.errors import InputError
from localicl.formats.files import MAX_BYTES, Path, located, shown_name, whole_file


def load_episodes(path: Path, optional: Sequence[str] = ()) -> dict[str, Array]:
    """The arrays xs and ys, and those of the optional ones that the file has."""
    with located(shown_name(path)):
        try:
            with zipfile.ZipFile(io.BytesIO(sys.stdin.buffer.read()) if path == "-" else path) as archive:
                present = [name for name in optional if f"{name}.npy" in archive.namelist()]
                return {name: _array(archive, name) for name in ("xs", "ys", *present)}
        except InputError:
            raise
        except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"cannot read it as an NPZ file of numbers: {error}") from None


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    if f"{name}.npy" not in archive.namelist():
        raise InputError(f"it has no array {name}; save it with numpy.savez(path, xs=xs, ys=ys)")
    with archive.open(f"{name}.npy") as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(file)
        if math.prod(shape) * dtype.itemsize > MAX_BYTES:
            raise InputError(f"{name} has shape {shape}, past the limit of {MAX_BYTES >> 20} MiB")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def save_array(path: Path, array: Array) -> None:
    buffer = io.BytesIO()
    np.save(buffer, array)
    _write(path, buffer)


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    _write(path, buffer)


def _write(path: Path, buffer: io.BytesIO) -> None:
    """NumPy would seek in the file, which a pipe does not allow."""
    with whole_file(path) as file:
        file.write(buffer.getbuffer())
