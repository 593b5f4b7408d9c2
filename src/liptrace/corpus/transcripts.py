"""Reads what is said in a recording: as one text, or as entries with times."""

import json
import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from liptrace.core.errors import AnyPath, InputError
from liptrace.corpus.spoken_text import spoken_lines, spoken_prose
from liptrace.corpus.subtitles import AmbiguousTextError, read_subtitles
from liptrace.formats.alignment import read_words
from liptrace.formats.text_file import read_text
from liptrace.formats.textgrid import Interval

# Where a recording has several, the first of these counts.
TRANSCRIPT_SUFFIXES = (".textgrid", ".srt", ".vtt", ".txt", ".lab", ".align", ".json")
_LRS_TEXT = re.compile(r"\s*Text:(.*)")
# A start, an end and a text. Small whole numbers with spaces between them are spoken digits.
_TIMED_ROW = re.compile(r"(\d[\d.,]*)(?:\t\d[\d.,]*| +(?:\d+\.\d+|\d{4,}))(?:\s+(.*))?")
_TABLE_HEADER = re.compile(r"\Astart\tend\ttext$", re.M)
# The lists of segments of Whisper and WhisperX, of whisper.cpp, and of Transformers.
_SEGMENT_KEYS = ("segments", "transcription", "chunks")
_UNTIMED_KEYS = {"text", "words", "language", "duration", "task", "usage"}


@dataclass(frozen=True)
class Transcript:
    """Has `text` or `entries`. `is_aligned` says that the entries fit the speech tightly.

    `unclear` has the phrases in them that may or may not have been said.
    """

    text: str | None = None
    entries: tuple[Interval, ...] = ()
    is_aligned: bool = False
    unclear: frozenset[str] = frozenset()

    def doubt_in(self, text: str) -> str | None:
        """Why a part of the transcript cannot be a label, and what would settle that."""
        if not (found := [phrase for phrase in self.unclear if phrase in text]):
            return None
        phrase = min(found, key=lambda phrase: (text.index(phrase), -len(phrase)))
        kind, remedy = "a speaker's name", "join it to the next line"
        if phrase[0] in "(（":
            kind, remedy = "a note", "remove the parentheses"
        elif phrase[-1] in ":：":
            remedy = "remove the colon"
        return f"{phrase!r} may be {kind} or be said: put {kind} in [brackets], or else {remedy}"


def read_transcript(path: AnyPath, tier: str | None = None) -> Transcript | None:
    """None for a JSON file that holds something else, such as a downloader's notes."""
    unclear: set[str] = set()
    try:
        transcript = _read_by_suffix(path, tier, unclear)
    except AmbiguousTextError as error:
        raise InputError(path, str(error)) from error
    if transcript and not transcript.text and not transcript.entries:
        raise InputError(path, "holds no words")
    return transcript and replace(transcript, unclear=frozenset(unclear))


def _read_by_suffix(path: AnyPath, tier: str | None, unclear: set[str]) -> Transcript | None:
    match Path(path).suffix.lower():
        case ".srt" | ".vtt":
            return Transcript(None, tuple(read_subtitles(path, unclear)))
        case ".textgrid":
            return Transcript(None, _spoken(read_words(path, tier), unclear), is_aligned=True)
        case ".align":
            return Transcript(" ".join(word.label for word in read_words(path)))
        case ".json":
            return _read_whisper(path, unclear)
        case _:
            return Transcript(_read_prose(path, unclear))


def _spoken(entries: list[Interval], unclear: set[str]) -> tuple[Interval, ...]:
    said = zip(entries, spoken_lines([entry.label for entry in entries], unclear), strict=True)
    return tuple(entry._replace(label=" ".join(lines)) for entry, lines in said if lines)


def _read_prose(path: AnyPath, unclear: set[str]) -> str:
    text = read_text(path, "a transcript")
    if found := _LRS_TEXT.match(text):
        return spoken_prose(found[1], unclear)
    lines = list(filter(None, map(str.strip, _TABLE_HEADER.sub("", text).split("\n"))))
    rows = [row for line in lines if (row := _TIMED_ROW.fullmatch(line))]
    texts = [row[2] or "" for row in rows]
    # One row needs a tab or a start at 0 to be a table: a sentence may start with two numbers.
    is_table = len(rows) > 1 or any("\t" in row[0] or row[1][0] == "0" for row in rows)
    # Rows of one token each may be phones, or marks such as "sil".
    is_phrases = len(rows) == len(lines) and (len(rows) == 1 or any(" " in each for each in texts))
    if (is_table and not is_phrases) or re.search(r"-->[^\]\n]*$", text, re.M):
        raise InputError(path, "has times in it: save it as .srt, .vtt or .TextGrid")
    return spoken_prose("\n".join(texts) if is_table else text, unclear)


def _read_whisper(path: AnyPath, unclear: set[str]) -> Transcript | None:
    text = read_text(path, "JSON")
    if '"text"' not in text:
        return None
    try:
        saved = json.loads(text)
        if not isinstance(saved, dict):
            return None
        segments = next((saved[k] for k in _SEGMENT_KEYS if isinstance(saved.get(k), list)), None)
        if segments is None and not saved.keys() <= _UNTIMED_KEYS:
            return None
        whole = saved["text"].strip() if segments is None else None
        entries = sorted(map(_segment, segments or ()), key=lambda entry: entry.start_s)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            path, "is not Whisper's JSON, with a text and times for each segment"
        ) from error
    spoken = _spoken(entries, unclear)
    # The last words have no known end, so only the whole recording is sure to hold them.
    if any(math.isinf(entry.end_s) for entry in spoken):
        return Transcript(" ".join(entry.label for entry in spoken))
    return Transcript(whole and spoken_prose(whole, unclear), spoken)


def _segment(saved: dict[str, Any]) -> Interval:
    if "offsets" in saved:
        start_s, end_s = saved["offsets"]["from"] / 1000, saved["offsets"]["to"] / 1000
    else:
        start_s, end_s = (
            saved["timestamp"] if "timestamp" in saved else (saved["start"], saved["end"])
        )
    # Transformers gives no end to a segment that lasts until the recording stops.
    last_s, end_s = (start_s, math.inf) if end_s is None else (end_s, end_s)
    if not 0 <= start_s <= last_s < 1e7 or not isinstance(saved["text"], str):
        raise ValueError(saved)
    return Interval("segments", saved["text"], float(start_s), float(end_s))
