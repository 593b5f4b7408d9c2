"""A point scheme of the user's own, from a small TOML file."""

import os
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from liptrace.core.errors import AnyPath, InputError
from liptrace.core.scheme import IBUG_68, PointScheme
from liptrace.faces.shape.layout import BUILT_IN, Part, PartLayout
from liptrace.formats.labels.label import small
from liptrace.formats.text_file import read_text

MOST_POINTS = 500
MOST_PARTS = 20
_ROLE_LENGTHS = {"cupids_bow": 3, "eye_corners": 2}


def read_layout(scheme: AnyPath) -> PartLayout:
    """A built-in scheme by its name, or the one that a TOML file describes."""
    if (name := os.fspath(scheme)) in BUILT_IN:
        return BUILT_IN[name]
    if not (path := Path(scheme)).exists():
        raise InputError(path, f"is neither a file nor a built-in scheme: {', '.join(BUILT_IN)}")
    try:
        return _layout(tomllib.loads(read_text(small(path), "TOML")), path.stem)
    except (ValueError, RecursionError) as error:
        raise InputError(path, f"is not a point scheme: {error}") from error


def _layout(document: Mapping[str, Any], default_name: str) -> PartLayout:
    _table(document, "the file", ("name", "points", "mirror", "roles", "parts"))
    count = document.get("points")
    if type(count) is not int or not 3 <= count <= MOST_POINTS:
        raise ValueError(f"'points' must be the number of points, from 3 to {MOST_POINTS}")
    roles = {
        role: _indices(value, role, count, _ROLE_LENGTHS.get(role))
        for role, value in _table(document.get("roles", {}), "[roles]", IBUG_68.roles).items()
    }
    scheme = PointScheme(str(document.get("name", default_name)), count, roles)
    described = document.get("parts")
    if not isinstance(described, dict) or not 1 <= len(described) <= MOST_PARTS:
        raise ValueError(f"it needs 1 to {MOST_PARTS} tables such as [parts.mouth]")
    parts = tuple(_part(name, table, scheme) for name, table in described.items())
    layout = PartLayout(scheme, parts, _flag(document, "mirror", default=True))
    if len(layout.points) < sum(len(part.points) for part in parts):
        raise ValueError("a point may belong to one part only")
    return layout


def _part(name: str, table: object, scheme: PointScheme) -> Part:
    where, count = f"[parts.{name}]", scheme.point_count
    table = _table(table, where, ("lines", "references", "even"))
    if not isinstance(spelt := table.get("lines"), list) or not spelt:
        raise ValueError(f"{where} needs 'lines', such as [[0, 1, 2], [0, 3, 2]]")
    lines = tuple(
        scheme.roles[line]
        if isinstance(line, str) and scheme.has(line)
        else _indices(line, f"each line of {where} that is not the name of a role", count)
        for line in spelt
    )
    ends = table.get("references", [lines[0][0], lines[0][-1]])
    first, second = _indices(ends, f"'references' of {where}", count, 2)
    if first == second:
        raise ValueError(f"{where} needs 'references': two different points, far apart")
    part = Part(name, lines, (first, second), _flag(table, "even", default=False))
    sliding = [index for line in lines for index in line[1:-1]]
    held = {first, second, *(line[end] for line in lines for end in (0, -1))}
    if part.even and (len(set(sliding)) < len(sliding) or held & set(sliding)):
        raise ValueError(f"{where} is even, so references and shared points must end its lines")
    return part


def _table(value: object, where: str, keys: Collection[str]) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError(f"{where} must be a table")
    if unknown := [key for key in value if key not in keys]:
        raise ValueError(f"{where} has {unknown[0]!r}, which is none of {', '.join(keys)}")
    return value


def _indices(value: object, what: str, count: int, length: int | None = None) -> tuple[int, ...]:
    if (
        not isinstance(value, list)
        or not (length or 2) <= len(value) <= (length or count + 1)
        or not all(type(index) is int and 0 <= index < count for index in value)
    ):
        raise ValueError(f"{what} must list {length or '2 or more'} points, from 0 to {count - 1}")
    return tuple(value)


def _flag(table: Mapping[str, Any], key: str, *, default: bool) -> bool:
    if not isinstance(value := table.get(key, default), bool):
        raise ValueError(f"'{key}' must be true or false")
    return value
