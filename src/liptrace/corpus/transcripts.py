"""What is said in a recording: as one text, or as entries with times."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from liptrace.core.errors import AnyPath, InputError
from liptrace.corpus.subtitles import read_subtitles
from liptrace.formats.alignment import read_words
from liptrace.formats.text_file import read_text
from liptrace.formats.textgrid import Interval

# Where a recording has several, the first of these counts.
TRANSCRIPT_SUFFIXES = (".textgrid", ".srt", ".vtt", ".txt", ".lab", ".align")
_LRS_TEXT = re.compile(r"\s*Text:(.*)")
_TIMED_LINE = re.compile(r"^\s*(\d[\d.]*\s+\d[\d.]*\s+\S+\s*$|.*\d\s*-->\s*\d)", re.M)


@dataclass(frozen=True)
class Transcript:
    """Has `text` or `entries`. `is_aligned` says that the entries fit the speech tightly."""

    text: str | None = None
    entries: tuple[Interval, ...] = ()
    is_aligned: bool = False


def read_transcript(path: AnyPath, tier: str | None = None) -> Transcript:
    suffix = Path(path).suffix.lower()
    if suffix in (".srt", ".vtt", ".textgrid"):
        is_aligned = suffix == ".textgrid"
        entries = read_words(path, tier) if is_aligned else read_subtitles(path)
        cleaned = tuple(entry._replace(label=_one_line(path, entry.label)) for entry in entries)
        transcript = Transcript(None, cleaned, is_aligned)
    elif suffix == ".align":
        transcript = Transcript(" ".join(word.label for word in read_words(path)))
    else:
        transcript = Transcript(_one_line(path, _untimed(path)))
    if not transcript.text and not transcript.entries:
        raise InputError(path, "holds no words")
    return transcript


def _untimed(path: AnyPath) -> str:
    text = read_text(path, "a transcript")
    if found := _LRS_TEXT.match(text):
        return found[1]
    if len(_TIMED_LINE.findall(text)) > 1 or "-->" in text:
        raise InputError(path, "has times in it: save it as .srt, .vtt or .TextGrid")
    return text


def _one_line(path: AnyPath, text: str) -> str:
    visible = text.translate({0xFEFF: None, 0x200B: None, 0x1A: None})
    return " ".join(unicodedata.normalize("NFC", visible).split())
