"""The spoken words of SRT and WebVTT files, with their times."""

import re
from itertools import pairwise

from liptrace.core.errors import AnyPath, InputError
from liptrace.corpus.spoken_text import spoken_lines
from liptrace.formats.text_file import read_text
from liptrace.formats.textgrid import Interval

_TIME = r"(?:(\d{1,3}):)?([0-5]?\d):([0-5]?\d)(?:[.,](\d{1,9}))?"
_TIMING = re.compile(rf"{_TIME}\s*-->\s*{_TIME}(?:\s.*)?")
_LOOKS_TIMED = re.compile(r"\d:\d\d\S*\s*[-–—]+\s*>|-->\s*\d+:\d")
_NOT_A_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b")
# All that precedes a caption's last highlight.
_STYLE = re.compile(r"^.*(?:<u>|<b>|<font\b|<c\.|\{\\)", re.DOTALL)
# The tier of an entry that carries on a rolling caption. Where its lines break means nothing.
CONTINUED = "continued"
# Captions this close together are on screen without a break.
TOUCHING_S = 0.05
# In captions that roll or grow, at least this share repeat a part of the one before.
LEAST_ROLLING_SHARE = 0.25


def read_subtitles(path: AnyPath) -> list[Interval]:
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
    return _without_repeats(sorted(cues, key=lambda cue: cue.start_s))


def _without_repeats(cues: list[Interval]) -> list[Interval]:
    """Gives each word once, where captions roll up, grow, or highlight one word after another."""
    shown = spoken_lines([cue.label for cue in cues])
    fresh = [_new_part(before, lines) for before, lines in pairwise([[], *shown])]
    rolled = sum(
        a != b and new is not None for (a, b), new in zip(pairwise(shown), fresh[1:], strict=True)
    )
    is_rolling = rolled >= max(LEAST_ROLLING_SHARE * (len(cues) - 1), 1)
    entries: list[Interval] = []
    for index, (cue, lines, new) in enumerate(zip(cues, shown, fresh, strict=True)):
        before = cues[index - 1]
        is_touching = cue.start_s - before.end_s < TOUCHING_S
        is_restyled = lines == shown[index - 1] and _STYLE.findall(cue.label) != _STYLE.findall(
            before.label
        )
        if new is None or not (is_rolling or is_restyled) or not (new or is_touching):
            new = " " + " ".join(lines)
        elif not new.startswith(" ") and entries:
            # The same words are still being said, or the last of them is being completed.
            last = entries.pop()
            end_s = cue.end_s if cue.end_s - cue.start_s > TOUCHING_S else last.end_s
            entries.append(last._replace(label=last.label + new, end_s=max(end_s, last.end_s)))
            continue
        else:
            cue = cue._replace(tier=CONTINUED)
        if new.strip():
            entries.append(cue._replace(label=new.strip()))
    return entries


def _new_part(before: list[str], lines: list[str]) -> str | None:
    """What follows the last lines of the caption before, if this one starts with them."""
    text = " ".join(lines)
    tails = (" ".join(before[start:]) for start in range(len(before)))
    return next((text[len(tail) :] for tail in tails if text.startswith(tail)), None)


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
