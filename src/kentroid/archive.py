"""The container of models and checkpoints: a zip file of JSON and .npy arrays, with no pickle."""

import io
import json
import zipfile
import zlib
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from kentroid.atomic import replacing
from kentroid.block import Array
from kentroid.errors import InputError

VERSION = 1
_HEADER = "kentroid.json"
_ENDS = ".ends"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    AttributeError,
    KeyError,
    TypeError,
    ValueError,
    RuntimeError,
)


def save(path: Path, kind: str, fields: dict[str, Any]) -> None:
    """Each array becomes a member of its own; the other fields go in the header."""
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    for name in [name for name, array in arrays.items() if array.dtype == object]:
        arrays |= _flattened(name, arrays[name])
    header = {"format": kind, "version": VERSION}
    header |= {name: value for name, value in fields.items() if name not in arrays}
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(path: Path, kind: str) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            # Nothing is compressed, so a small file cannot unpack into a huge one.
            if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
                raise ValueError
            fields = dict(json.loads(archive.read(_HEADER)))
            found, version = fields.pop("format"), int(fields.pop("version"))
            for name in archive.namelist():
                if name != _HEADER and version == VERSION:
                    fields[name.removesuffix(".npy")] = np.load(io.BytesIO(archive.read(name)))
            for name in [name.removesuffix(_ENDS) for name in fields if name.endswith(_ENDS)]:
                fields[name] = _parted(fields[name].tobytes(), fields.pop(name + _ENDS))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except (MemoryError, *_DAMAGE):
        raise damaged(path, kind) from None
    if found != kind:
        raise InputError(f"{path} is a {found}, not a {kind}")
    if version != VERSION:
        raise InputError(f"{path} has format {version}, and this is {VERSION}; upgrade kentroid")
    return fields


def _flattened(name: str, strings: Array) -> dict[str, Array]:
    """An array of byte strings, as all their bytes and where each string ends."""
    ends = np.cumsum([len(string) for string in strings.flat]).reshape(strings.shape)
    return {name: np.frombuffer(b"".join(strings.flat), np.uint8), name + _ENDS: ends}


def _parted(whole: bytes, ends: Array) -> Array:
    strings = [whole[start:end] for start, end in pairwise([0, *ends.flat])]
    return np.array(strings, object).reshape(ends.shape)


def damaged(path: Path, kind: str) -> InputError:
    return InputError(f"{path} is damaged or is not a kentroid {kind}")
