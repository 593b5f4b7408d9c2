"""The spoken words of SRT and WebVTT files, with their times."""

import html
import re

from liptrace.core.errors import AnyPath, InputError
from liptrace.formats.text_file import read_text
from liptrace.formats.textgrid import Interval

_TIME = r"(?:(\d{1,3}):)?([0-5]?\d):([0-5]?\d)(?:[.,](\d{1,9}))?"
_TIMING = re.compile(rf"{_TIME}\s*-->\s*{_TIME}(?:\s.*)?")
_LOOKS_TIMED = re.compile(r"\d:\d\d\S*\s*[-–—]+\s*>|-->\s*\d+:\d")
_NOT_A_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b")
_WORD_TIME = re.compile(rf"<{_TIME}>")
# Styling, and what is written but not said: [music], (laughs), and the marks of a new speaker.
_MARKUP = re.compile(rf"</?[a-zA-Z][^<>]*>|<{_TIME}>|\{{\\[^{{}}]*\}}")
_UNSPOKEN = re.compile(r"\[[^\[\]]*\]|\([^()]*\)|[♪♫\u200e\u200f\ufeff]|^\s*(-|>>)(?!\d)", re.M)


def read_subtitles(path: AnyPath) -> list[Interval]:
    """In order of time, each on one line. Entries in which nothing is said are left out."""
    text = read_text(path, "subtitles")
    lines = [line.strip() for line in text.split("\n")]
    timed = [number for number, line in enumerate(lines) if _LOOKS_TIMED.search(line)]
    if not timed:
        raise InputError(path, "has no subtitles: no line is like 00:00:01,000 --> 00:00:02,500")
    is_vtt = text.lstrip().startswith("WEBVTT")
    # Automatic captions scroll: each entry begins with the line that the one before ended on.
    is_scrolling = bool(_WORD_TIME.search(text))
    entries, last_line = [], None
    for at, until in zip(timed, [*timed[1:], len(lines)], strict=True):
        start_s, end_s = _span_s(path, at + 1, lines[at])
        body = _body(lines[at + 1 : until], is_vtt, is_last=until == len(lines))
        if stray := next((i for i, line in enumerate(body) if _is_a_time(line)), None):
            raise InputError(path, f"has a time with no --> after line {at + 1}: {body[stray]}")
        shown = [_MARKUP.sub("", line).strip() for line in body if line]
        fresh = shown[1:] if is_scrolling and shown[:1] == [last_line] else shown
        last_line = shown[-1] if shown else None
        if said := " ".join(_UNSPOKEN.sub(" ", html.unescape("\n".join(fresh))).split()):
            entries.append(Interval("subtitles", said, start_s, end_s))
    return sorted(entries, key=lambda entry: entry.start_s)


def _is_a_time(line: str) -> bool:
    return bool(re.match(r"\d+:\d\d:\d\d[.,]\d", line))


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
