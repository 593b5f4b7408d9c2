"""Reads what is said in a recording: as one text, or as entries with times."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from liptrace.core.errors import AnyPath, InputError
from liptrace.corpus.spoken_text import spoken_lines, spoken_prose
from liptrace.corpus.subtitles import read_subtitles
from liptrace.formats.alignment import read_words
from liptrace.formats.text_file import read_text
from liptrace.formats.textgrid import Interval

# Where a recording has several, the first of these counts.
TRANSCRIPT_SUFFIXES = (".textgrid", ".srt", ".vtt", ".txt", ".lab", ".align", ".json")
_LRS_TEXT = re.compile(r"\s*Text:(.*)")
_TIMED_LINE = re.compile(r"^[ \t]*\d[\d.]*[ \t]+\d[\d.]*[ \t]+\S+[ \t]*$", re.M)
# The lists of segments of Whisper and WhisperX, of whisper.cpp, and of Transformers.
_SEGMENT_KEYS = ("segments", "transcription", "chunks")
_UNTIMED_KEYS = {"text", "words", "language", "duration", "task", "usage"}


@dataclass(frozen=True)
class Transcript:
    """Has `text` or `entries`. `is_aligned` says that the entries fit the speech tightly."""

    text: str | None = None
    entries: tuple[Interval, ...] = ()
    is_aligned: bool = False


def read_transcript(path: AnyPath, tier: str | None = None) -> Transcript | None:
    """None for a JSON file that holds something else, such as a downloader's notes."""
    transcript: Transcript | None
    match Path(path).suffix.lower():
        case ".srt" | ".vtt":
            transcript = Transcript(None, tuple(read_subtitles(path)))
        case ".textgrid":
            transcript = Transcript(None, _spoken(read_words(path, tier)), is_aligned=True)
        case ".align":
            transcript = Transcript(" ".join(word.label for word in read_words(path)))
        case ".json":
            transcript = _read_whisper(path)
        case _:
            transcript = Transcript(_read_prose(path))
    if transcript and not transcript.text and not transcript.entries:
        raise InputError(path, "holds no words")
    return transcript


def _spoken(entries: list[Interval]) -> tuple[Interval, ...]:
    said = zip(entries, spoken_lines([entry.label for entry in entries]), strict=True)
    return tuple(entry._replace(label=" ".join(lines)) for entry, lines in said if lines)


def _read_prose(path: AnyPath) -> str:
    text = read_text(path, "a transcript")
    found = _LRS_TEXT.match(text)
    if not found and (len(_TIMED_LINE.findall(text)) > 1 or re.search(r"-->[^\]\n]*$", text, re.M)):
        raise InputError(path, "has times in it: save it as .srt, .vtt or .TextGrid")
    return spoken_prose(found[1] if found else text)


def _read_whisper(path: AnyPath) -> Transcript | None:
    text = read_text(path, "JSON")
    if '"text"' not in text:
        return None
    try:
        saved = json.loads(text)
        if not isinstance(saved, dict):
            return None
        segments = next((saved[k] for k in _SEGMENT_KEYS if isinstance(saved.get(k), list)), None)
        if segments is None:
            return (
                Transcript(spoken_prose(saved["text"])) if saved.keys() <= _UNTIMED_KEYS else None
            )
        entries = sorted(map(_segment, segments), key=lambda entry: entry.start_s)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(
            path, "is not Whisper's JSON, with a text and times for each segment"
        ) from error
    return Transcript(None, _spoken(entries))


def _segment(saved: dict[str, Any]) -> Interval:
    if "offsets" in saved:
        start_s, end_s = saved["offsets"]["from"] / 1000, saved["offsets"]["to"] / 1000
    else:
        start_s, end_s = (
            saved["timestamp"] if "timestamp" in saved else (saved["start"], saved["end"])
        )
    if not 0 <= start_s <= end_s < 1e7 or not isinstance(saved["text"], str):
        raise ValueError(saved)
    return Interval("segments", saved["text"], float(start_s), float(end_s))
