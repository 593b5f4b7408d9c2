"""The words of a recording, from a GRID `.align` or a Praat TextGrid."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median

from liptrace.core.errors import AnyPath, InputError
from liptrace.formats.text_file import read_text
from liptrace.formats.textgrid import Interval, TextGrid, Tier, read_textgrid

ALIGNMENT_SUFFIXES = (".textgrid", ".align")
GRID_TICKS_PER_S = 25_000
# What GRID, the Montreal Forced Aligner and MAUS write for a pause or an unknown word.
_NOT_WORDS = {"", "sil", "sp", "spn", "<sil>", "<eps>", "<unk>", "<p:>"}
_WORD_TIER = re.compile(r"\b(words?|ort)\b", re.IGNORECASE)
_GRID_LINE = re.compile(r"(\d{1,15})\s+(\d{1,15})\s+(\S+)")
_SHORTEST_USUAL_WORD_S = 0.03


def read_labelling(path: AnyPath, tier: str | None = None) -> tuple[TextGrid, list[Interval]]:
    """A TextGrid, or an `.align` as one with the tier "words"; and one tier's intervals, or all."""
    if Path(path).suffix.lower() == ".align":
        words = _read_grid(path)
        grid = TextGrid(0.0, max(word.end_s for word in words), [Tier("words", False, words)])
    else:
        grid = read_textgrid(path)
    return grid, grid.intervals(path, tier)


def read_words(path: AnyPath, tier: str | None = None) -> list[Interval]:
    """Without pauses, and in lower case. `tier` is a TextGrid's tier of words, if not plain."""
    intervals = _word_tier(path, None if Path(path).suffix.lower() == ".align" else tier)
    spelt = (each._replace(label=_composed(each.label.strip().lower())) for each in intervals)
    return [word for word in spelt if word.label not in _NOT_WORDS]


def pair_alignments(
    recordings: Sequence[Path], files: Iterable[Path], suffixes: Sequence[str]
) -> dict[Path, Path]:
    """By name. GRID's speakers share names, so where several do, the folders must agree too."""
    by_stem, paths = defaultdict(list), sorted(files)
    for suffix in suffixes:
        for path in paths:
            if path.suffix.lower() == suffix:
                by_stem[_composed(path.stem)].append(path)
    namesakes = Counter(path.stem for path in {path.with_suffix(".*") for path in recordings})
    paired = {}
    for recording in recordings:
        found, folder = by_stem[_composed(recording.stem)], recording.parent
        beside = [path for path in found if path.parent == folder]
        related = [p for p in found if p.parent.parent == folder or p.parent.name == folder.name]
        if beside or len(related) == 1:
            paired[recording] = (beside or related)[0]
        elif len(found) == 1 == namesakes[recording.stem]:
            paired[recording] = found[0]
    return paired


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _read_grid(path: AnyPath) -> list[Interval]:
    intervals = []
    unit = f"whole numbers of 1/{GRID_TICKS_PER_S} s"
    for number, line in enumerate(read_text(path, "an alignment").splitlines(), 1):
        if not (line := line.strip()):
            continue
        if not (found := _GRID_LINE.fullmatch(line)):
            raise InputError(path, f"line {number} is not a start and an end in {unit}, and a word")
        start_s, end_s = (int(found[field]) / GRID_TICKS_PER_S for field in (1, 2))
        if end_s < start_s:
            raise InputError(path, f"line {number} ends before it starts")
        intervals.append(Interval("words", found[3], start_s, end_s))
    if not intervals:
        raise InputError(path, "is empty")
    if median(each.end_s - each.start_s for each in intervals) < _SHORTEST_USUAL_WORD_S:
        raise InputError(path, f"has words too short to be spoken: its times must be {unit}")
    return intervals


def _word_tier(path: AnyPath, tier: str | None) -> list[Interval]:
    grid, intervals = read_labelling(path, tier)
    names = [each.name for each in grid.tiers if not each.has_points and tier in (None, each.name)]
    if not (names := list(dict.fromkeys(names))):
        raise InputError(path, "has only points where intervals of words are needed")
    likely = [name for name in names if _WORD_TIER.search(name)] or names
    if len(likely) > 1:
        listed = ", ".join(map(repr, likely))
        raise InputError(path, f"has the tiers {listed}; --tier says which holds the words")
    return [each for each in intervals if each.tier in likely]
