"""liptrace's own files: plain arrays and one JSON header in an `.npz`. Nothing is unpickled."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from liptrace.core.arrays import Array
from liptrace.core.errors import AnyPath, InputError

FORMAT_VERSION = 1
_DAMAGE_ERRORS = (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class Archive:
    """`kind` says which type the file holds; `meta` holds that type's settings and names."""

    kind: str
    meta: Mapping[str, Any]
    arrays: Mapping[str, Array]


def stamp(kind: str) -> dict[str, Any]:
    """What every saved file says about itself."""
    return {"file": kind, "format_version": FORMAT_VERSION, "liptrace": _release()}


@cache
def _release() -> str:
    from importlib.metadata import version

    return version("liptrace")


def write_archive(path: Path, archive: Archive) -> None:
    header = json.dumps({**stamp(archive.kind), "meta": archive.meta})
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, header=np.array(header), **archive.arrays)


def write_json(path: Path, values: Mapping[str, Any]) -> None:
    path.write_text(json.dumps(values, indent=1) + "\n", encoding="utf-8")


def check_format_version(path: AnyPath, header: Mapping[str, Any]) -> None:
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(path, f"was saved by a newer liptrace ({header['liptrace']}); upgrade")


@contextmanager
def reading_saved(path: AnyPath) -> Iterator[None]:
    """Turns whatever goes wrong with a missing, foreign or damaged file into one line."""
    try:
        yield
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror or error}") from error
    except _DAMAGE_ERRORS as error:
        raise InputError(path, "is not a file saved by liptrace, or is damaged") from error


def read_archive(path: AnyPath) -> Archive:
    with reading_saved(path), Path(path).open("rb") as file:
        arrays = dict(np.load(file, allow_pickle=False))
        header = json.loads(arrays.pop("header").item())
        check_format_version(path, header)
        return Archive(header["file"], header["meta"], arrays)
