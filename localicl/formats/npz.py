"""Episodes from NPZ files, and arrays to NPY files. Nothing is ever unpickled."""

from __future__ import annotations

import io
import math
import sys
import zipfile
import zlib

import numpy as np

from localicl.arrays import Array
from localicl.errors import InputError
from localicl.formats.files import MAX_BYTES, Path, located, shown_name, whole_file


def load_episodes(path: Path) -> tuple[Array, Array]:
    with located(shown_name(path)):
        try:
            with zipfile.ZipFile(io.BytesIO(sys.stdin.buffer.read()) if path == "-" else path) as archive:
                return _array(archive, "xs"), _array(archive, "ys")
        except InputError:
            raise
        except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"cannot read it as an NPZ file of numbers: {error}") from None


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    if f"{name}.npy" not in archive.namelist():
        raise InputError(f"it has no array {name}; save it with numpy.savez(path, xs=xs, ys=ys)")
    with archive.open(f"{name}.npy") as file:
        is_first = np.lib.format.read_magic(file) == (1, 0)
        shape, _, dtype = (
            np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
        )(file)
        if math.prod(shape) * dtype.itemsize > MAX_BYTES:
            raise InputError(f"{name} has shape {shape}, past the limit of {MAX_BYTES >> 20} MiB")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def save_array(path: Path, array: Array) -> None:
    np.save(buffer := io.BytesIO(), array)
    with whole_file(path) as file:
        file.write(buffer.getvalue())
