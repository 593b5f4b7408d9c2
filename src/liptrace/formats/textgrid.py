"""Praat's TextGrids, in its long, short and chronological text forms."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from liptrace.core.errors import AnyPath, InputError
from liptrace.formats.text_file import read_text

# Praat reads the quoted texts, the flags and the numbers, and takes all else for comments.
_TOKEN = re.compile(
    r'"(?P<text>(?:[^"]++|"")*+)"|!.*|\[[\d ]*\]|<(?P<flag>\w+)>|(?P<number>[-+.\d"]\S*)|[^\s=]+'
)
_IS_POINT_TIER = {"IntervalTier": False, "TextTier": True}
_CHRONOLOGICAL = "Praat chronological TextGrid text file"


class Interval(NamedTuple):
    """A labelled stretch of a tier. A point of a point tier starts and ends at one time."""

    tier: str
    label: str
    start_s: float
    end_s: float


class Tier(NamedTuple):
    name: str
    has_points: bool
    intervals: list[Interval]

    @classmethod
    def filled(cls, name: str, intervals: Iterable[Interval], end_s: float) -> "Tier":
        """An interval tier from 0 to `end_s`, with blanks in the gaps, as Praat needs them."""
        tier, reached_s = cls(name, False, []), 0.0
        for each in (*intervals, Interval(name, "", end_s, end_s)):
            for label, until_s in (("", each.start_s), (each.label, each.end_s)):
                if (until_s := min(until_s, end_s)) > reached_s:
                    tier.intervals.append(Interval(name, label, reached_s, until_s))
                    reached_s = until_s
        return tier


class TextGrid(NamedTuple):
    start_s: float
    end_s: float
    tiers: list[Tier]

    def intervals(self, path: AnyPath, tier: str | None) -> list[Interval]:
        """The intervals and points of one tier, or of all. `path` is for the error's message."""
        names = [each.name for each in self.tiers]
        if tier is not None and tier not in names:
            raise InputError(path, f"has no tier {tier!r}; it has {', '.join(map(repr, names))}")
        return [one for each in self.tiers if tier in (None, each.name) for one in each.intervals]


def read_textgrid(path: AnyPath) -> TextGrid:
    """Every tier, with the intervals that have no label too."""
    tokens = _Tokens(path, read_text(path, "a TextGrid"))
    try:
        is_chronological = (file_type := tokens.text()) == _CHRONOLOGICAL
        if not is_chronological and not (file_type.startswith("ooText") and tokens.is_textgrid()):
            raise InputError(path, "another kind of file")
    except InputError as error:
        cause = "is not a TextGrid saved as text (in Praat: Save as text file)"
        raise InputError(path, cause) from error
    grid = TextGrid(tokens.number(), tokens.number(), [])
    if not (is_chronological or tokens.take("flag") == "exists"):
        raise InputError(path, "has no tiers")
    for _ in range(tokens.count()):
        if (has_points := _IS_POINT_TIER.get(tokens.text())) is None:
            raise tokens.error("should begin a tier")
        grid.tiers.append(tier := Tier(tokens.text(), has_points, []))
        tokens.number(), tokens.number()
        for _ in range(0 if is_chronological else tokens.count()):
            tier.intervals.append(tokens.interval(tier))
    while tokens.remain:
        if not is_chronological or not 1 <= (number := tokens.count()) <= len(grid.tiers):
            raise tokens.error("is followed by more than the file declares")
        grid.tiers[number - 1].intervals.append(tokens.interval(grid.tiers[number - 1]))
    return grid


def textgrid_text(grid: TextGrid) -> str:
    """In Praat's long form."""
    domain = [f"xmin = {_seconds(grid.start_s)}", f"xmax = {_seconds(grid.end_s)}"]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *domain]
    lines += ["tiers? <exists>", f"size = {len(grid.tiers)}", "item []:"]
    for number, tier in enumerate(grid.tiers, 1):
        lines += [f"    item [{number}]:", *(f"        {line}" for line in _lines(tier, domain))]
    return "\n".join(lines) + "\n"


def _lines(tier: Tier, domain: list[str]) -> Iterator[str]:
    kind, items = ("TextTier", "points") if tier.has_points else ("IntervalTier", "intervals")
    yield from (f'class = "{kind}"', f"name = {_quoted(tier.name)}", *domain)
    yield f"{items}: size = {len(tier.intervals)}"
    for number, (_, label, start_s, end_s) in enumerate(tier.intervals, 1):
        yield f"{items} [{number}]:"
        if tier.has_points:
            yield from (f"    number = {_seconds(start_s)}", f"    mark = {_quoted(label)}")
        else:
            yield from (f"    xmin = {_seconds(start_s)}", f"    xmax = {_seconds(end_s)}")
            yield f"    text = {_quoted(label)}"


def _seconds(time_s: float) -> str:
    return repr(float(time_s))


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


class _Tokens:
    """The values of a Praat text file, taken one at a time."""

    def __init__(self, path: AnyPath, text: str) -> None:
        self._path, self._text, self._position = path, text, 0
        self._matches = (match for match in _TOKEN.finditer(text) if match.lastgroup)
        self._next = next(self._matches, None)

    @property
    def remain(self) -> bool:
        return self._next is not None

    def error(self, cause: str) -> InputError:
        line = self._text.count("\n", 0, self._position) + 1
        return InputError(self._path, f"is damaged: line {line} {cause}")

    def take(self, kind: str) -> str:
        if (match := self._next) is None:
            raise InputError(self._path, "is damaged: it ends before all that it declares")
        self._position, self._next = match.start(), next(self._matches, None)
        if match.lastgroup != kind:
            raise self.error(f"has {match[0][:20]!r} where a {kind} belongs")
        return match[kind]

    def text(self) -> str:
        return self.take("text").replace('""', '"')

    def is_textgrid(self) -> bool:
        return self.text() == "TextGrid"

    def number(self) -> float:
        spelt = self.take("number")
        try:
            if math.isfinite(value := float(spelt)):
                return value
        except ValueError:
            pass
        raise self.error(f"has {spelt[:20]!r} where a number with a decimal point belongs")

    def count(self) -> int:
        if (value := self.number()) < 0 or not value.is_integer():
            raise self.error(f"has {value:g} where a count belongs")
        return int(value)

    def interval(self, tier: Tier) -> Interval:
        start_s = self.number()
        end_s = start_s if tier.has_points else self.number()
        if end_s < start_s:
            raise self.error("ends an interval before it starts")
        return Interval(tier.name, self.text(), start_s, end_s)
