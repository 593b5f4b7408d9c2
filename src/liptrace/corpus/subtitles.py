"""The spoken words of SRT and WebVTT files, with their times."""

import re
from itertools import accumulate, pairwise

from liptrace.core.errors import AnyPath, InputError
from liptrace.corpus.spoken_text import TAG, spoken_lines, without_markup
from liptrace.formats.text_file import read_text
from liptrace.formats.textgrid import Interval

_TIME = r"(?:(\d{1,3}):)?([0-5]?\d):([0-5]?\d)(?:[.,](\d{1,9}))?"
_TIMING = re.compile(rf"{_TIME}\s*-->\s*{_TIME}(?:\s.*)?")
_LOOKS_TIMED = re.compile(r"\d:\d\d\S*\s*[-–—]+\s*>|-->\s*\d+:\d")
_NOT_A_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b")
_PUNCTUATION = ".,!?;:…。、，！？"
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(rf"[\u3040-\u9fff]|[^\s\u3040-\u9fff{_PUNCTUATION}]+")
# The tier of an entry that carries on a rolling caption. Where its lines break means nothing.
CONTINUED = "continued"
# Captions this close together are on screen without a break.
TOUCHING_S = 0.05
# A highlight may be off for this long between two words.
LONGEST_HIGHLIGHT_GAP_S = 2.0
# In captions that roll, at least this share repeat whole lines of the one before.
LEAST_ROLLING_SHARE = 0.25
# Words come back by chance more often than lines, so captions that grow need a greater share.
LEAST_GROWING_SHARE = 0.5


class AmbiguousTextError(ValueError):
    """A transcript can be read in two ways. The message says how, and what would settle it."""


def read_subtitles(path: AnyPath, unclear: set[str]) -> list[Interval]:
    """In order of time, each on one line. Entries in which nothing is said are left out."""
    text = read_text(path, "subtitles")
    lines = [line.strip() for line in text.split("\n")]
    timed = [number for number, line in enumerate(lines) if _LOOKS_TIMED.search(line)]
    if not timed:
        raise InputError(path, "has no subtitles: no line is like 00:00:01,000 --> 00:00:02,500")
    is_vtt = text.lstrip().startswith("WEBVTT")
    cues = []
    for at, until in zip(timed, [*timed[1:], len(lines)], strict=True):
        start_s, end_s = _span_s(path, at + 1, lines[at])
        body = _body(lines[at + 1 : until], is_vtt, is_last=until == len(lines))
        if stray := next((i for i, line in enumerate(body) if _is_a_time(line)), None):
            raise InputError(path, f"has a time with no --> after line {at + 1}: {body[stray]}")
        cues.append(Interval("subtitles", "\n".join(filter(None, body)), start_s, end_s))
    return _without_repeats(sorted(cues, key=lambda cue: cue.start_s), unclear)


def _without_repeats(cues: list[Interval], unclear: set[str]) -> list[Interval]:
    """Gives each word once, where captions roll up, grow, or highlight one word after another."""
    cues = list({(*cue[2:], without_markup(cue.label)): cue for cue in cues}.values())
    shown = spoken_lines([cue.label for cue in cues], unclear)
    repeats = _rolled_repeats(shown)
    entries: list[Interval] = []
    for index, (cue, lines, repeat) in enumerate(zip(cues, shown, repeats, strict=True)):
        text, before = " ".join(lines), cues[index - 1]
        gap_s = cue.start_s - before.end_s
        if index and gap_s < LONGEST_HIGHLIGHT_GAP_S and _is_highlighting(before.label, cue.label):
            repeat = len(text.rstrip(_PUNCTUATION))
        elif not _WORD.search(text, repeat) and gap_s >= TOUCHING_S:
            repeat = 0
        if not repeat or not entries:
            entries += [cue._replace(label=text)] if text else []
            continue
        # The last word may be completed, and takes the punctuation that it has now.
        ending, _, new = text[repeat:].partition(" ")
        last = entries.pop()
        last = last._replace(label=last.label.rstrip(_PUNCTUATION) + ending)
        if new:
            entries += [last, cue._replace(tier=CONTINUED, label=new)]
        else:
            is_shown = cue.end_s - cue.start_s > TOUCHING_S
            entries.append(last._replace(end_s=max(cue.end_s * is_shown, last.end_s)))
    return entries


def _is_highlighting(before: str, label: str) -> bool:
    """Whether two captions differ only in a style that moves on through their text."""
    plain = without_markup(label)
    if before == label or without_markup(before) != plain:
        return False
    old, new = (list(accumulate(map(len, TAG.split(each)[:-1]))) for each in (before, label))
    is_partial = any(0 < at < len(TAG.sub("", label)) for at in old + new)
    return is_partial and not (old and new and new[-1] < old[-1])


def _rolled_repeats(shown: list[list[str]]) -> list[int]:
    """How many characters of each caption repeat the one before; none unless the file rolls."""
    pairs = list(pairwise([[], *shown]))
    by_lines, by_words = (
        [_overlap(*pair, is_by_words=each) for pair in pairs] for each in (False, True)
    )
    # Equal captions are no evidence, since people repeat themselves.
    changes = [i for i, (before, lines) in enumerate(pairs) if before and before != lines]
    rolled, grown = ([i for i in changes if each[i]] for each in (by_lines, by_words))
    if len(grown) >= max(LEAST_GROWING_SHARE * len(changes), 1) and grown != rolled:
        before = " ".join(pairs[grown[0]][0])
        if len(grown) > 1 or (len(_WORD.findall(before)) > 1 and before[-1] not in _PUNCTUATION):
            return by_words
        if len(_WORD.findall(before)) > 1:
            raise AmbiguousTextError(
                f"has two captions with the words of {before!r}, which may have been said once or "
                "twice: join the two"
            )
    is_rolling = len(rolled) >= max(LEAST_ROLLING_SHARE * len(changes), 1)
    return by_lines if is_rolling else [0] * len(shown)


def _overlap(before: list[str], lines: list[str], *, is_by_words: bool) -> int:
    """The length of the caption's start that repeats the end of the one before.

    That is whole lines, or `is_by_words` two words or more, of which the last may be unfinished.
    """
    if not is_by_words:
        counts = (n for n in range(len(before), 0, -1) if before[-n:] == lines[:n])
        return len(" ".join(lines[: next(counts, 0)]).rstrip(_PUNCTUATION))
    words = list(_WORD.finditer(" ".join(lines)))
    old, new = _WORD.findall(" ".join(before).lower()), [word[0].lower() for word in words]
    for count in range(min(len(old), len(new)), 0, -1):
        is_enough = count > 1 or len(old) <= 2 or len(_WORD.findall(before[-1])) == 1
        if is_enough and new[count - 1].startswith(old[-1]) and old[-count:-1] == new[: count - 1]:
            is_unfinished = count == len(old) and before[-1][-1] not in _PUNCTUATION
            if is_unfinished or new[count - 1] == old[-1]:
                return words[count - 1].start() + len(old[-1])
    return 0


def _is_a_time(line: str) -> bool:
    return bool(re.match(r"\d+:\d\d:\d\d[.,]\d+\W+\d+:\d\d", line))


def _span_s(path: AnyPath, number: int, line: str) -> tuple[float, float]:
    if not (found := _TIMING.fullmatch(line)):
        raise InputError(path, f"line {number} is not like 00:00:01,000 --> 00:00:02,500")
    start_s, end_s = (
        3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}")
        for hours, minutes, seconds, fraction in (found.groups("0")[:4], found.groups("0")[4:])
    )
    if end_s < start_s:
        raise InputError(path, f"line {number} ends before it starts")
    return start_s, end_s


def _body(lines: list[str], is_vtt: bool, *, is_last: bool) -> list[str]:
    """The lines between two timings, without WebVTT's notes and the next entry's name."""
    if is_vtt:
        for index in range(1, len(lines)):
            if not lines[index - 1] and _NOT_A_CUE.match(lines[index]):
                return lines[:index]
        if not is_last and len(lines) > 1 and lines[-1] and not lines[-2]:
            return lines[:-1]
    filled = [index for index, line in enumerate(lines) if line]
    if is_last or not filled or not lines[filled[-1]].lstrip("\ufeff").isdecimal():
        return lines
    # A number that is spoken has a blank line after it, and none before.
    is_spoken = not lines[-1] and (filled[-1] == 0 or bool(lines[filled[-1] - 1]))
    return lines if is_spoken else lines[: filled[-1]]
