"""Reduces captions and transcripts to the words that were said."""

import html
import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby

from liptrace.corpus.speaker_names import is_full_name, is_name, without_headings, without_labels

# Up to an editor's timecode, which counts frames after the seconds.
_CLOCK = r"\d{1,3}(?:[:;]\d\d){1,3}(?:[.,]\d+)?"
# A ruby reading repeats the characters that it stands over.
_RUBY = re.compile(r"<(r[tp])\b[^<>]*>[^<>]*", re.IGNORECASE)
_BREAK = re.compile(r"<br\s*/?>|\\[Nn]")
TAG = re.compile(rf"</?[a-zA-Z|][^<>]*>|<{_CLOCK}>|\{{[^{{}}]*\}}|\x1b\[[\d;]*m")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u202a\u202b\u202c\xad\x1a"))
_STARRED = re.compile(r"(?<![\w*])(\*{1,3})([^*\n]+)\1(?![\w*])")
_SOUND = re.compile(
    r"\b(?:laugh|chuckl|sigh|cough|gasp|groan|sniff|applau|music|inaudible)(?:e?s?|ing|ter|se)\b",
    re.IGNORECASE,
)
# What is written but not said, such as [music] and (laughs). With a colon, it names a speaker.
_NOTE = re.compile(r"(\[[^\[\]]*\]|\([^()]*\)|【[^【】]*】|（[^（）]*）)( *[:：])?|[♪♫]")
_STAMP = re.compile(rf"({_CLOCK}(?:\s*(?:-->|[-–,])\s*{_CLOCK})?)(?!\S)")
_TIME_OF_DAY = re.compile(r"[1-9]\d?:\d\d")
# Nobody says a time as 00:01:05, wherever it stands; but a race is won in 2:03:59.
_UNSAID_TIME = re.compile(r"#?(?<![\w:])(?:\d\d|0)(?:[:;]\d\d){2,3}(?:[.,-]\d+)?#?|^00:\d\d\b")
# In prose, a longer parenthesis is read aloud.
MOST_NOTE_WORDS = 3
# A line's start or end that is longer than this is no speaker's heading.
LONGEST_HEADING = 80
# Signs that are read aloud, besides those of currencies. Some are only beside a number or a word.
_SPOKEN_SIGN = re.compile(
    r"[%‰٪％&＆@＠°℃℉±×÷−§№√∞≈≠≤≥\u3300-\u33ff]|(?<![+=])[+=＋＝]{1,2}(?![+=])"
    r"|(?<=\d)[.,*^–-](?=\d)|(?<!\S)[.–-](?=\d)|[<>~](?= ?\d)|(?<=\d )[*/](?= \d)"
    r"|(?<=\w)/(?=\w)|#(?=\w)|(?<=\b[A-G])#|(?<=\w\w)\.(?=[a-z]{2})"
)


def without_markup(text: str) -> str:
    text = _BREAK.sub("\n", html.unescape(text).replace("\\h", " "))
    return unicodedata.normalize("NFC", TAG.sub("", _RUBY.sub("", text)).translate(_INVISIBLE))


def spoken_lines(captions: Sequence[str], unclear: set[str]) -> list[list[str]]:
    """The lines of each of a file's captions, without markup, notes, times and speakers' names.

    A phrase that may or may not have been said stays, and is added to `unclear`.
    """
    texts = _without_notes([_plain(caption) for caption in captions], unclear, is_prose=False)
    blocks = without_headings([_tidy(text.split("\n")) for text in texts], unclear)
    return without_labels(blocks, unclear)


def spoken_prose(text: str, unclear: set[str]) -> str:
    """A plain transcript on one line, and otherwise as `spoken_lines`."""
    (text,) = _without_notes([_plain(text)], unclear, is_prose=True)
    lines = _without_stamps(text.split("\n"))
    paragraphs = without_headings([_tidy(list(run)) for _, run in groupby(lines, bool)], unclear)
    said = without_labels([[line] for paragraph in paragraphs for line in paragraph], unclear)
    return " ".join(line for lines in said for line in lines)


def _without_notes(texts: list[str], unclear: set[str], *, is_prose: bool) -> list[str]:
    # What the file uses as a note in one place is a note everywhere.
    found = (note for text in texts for note in _NOTE.finditer(text))
    notes = {note[0][1:-1].lower() for note in found if not _may_be_said(note)}

    def unless_said(note: re.Match[str]) -> str:
        if is_prose and note[0][0] == "(" and len(note[0].split()) > MOST_NOTE_WORDS:
            return note[0]
        if note[0][1:-1].lower() in notes:
            return _blank(note)
        # Its first line is enough to find it by, however the captions are joined.
        unclear.add(" ".join(note[0].partition("\n")[0].split()))
        return note[0]

    return [_NOTE.sub(unless_said, text) for text in texts]


def _may_be_said(note: re.Match[str]) -> bool:
    """Whether it is a parenthesis that is a sentence or lies within one, and names no sound."""
    inside = re.sub(_CLOCK, "", note[0][1:-1])
    if note[0][0] not in "(（" or note[2] or _SOUND.search(inside) or not re.search(r"\w", inside):
        return False
    before = note.string[max(note.start() - LONGEST_HEADING, 0) : note.start()]
    after = note.string[note.end() : note.end() + LONGEST_HEADING].partition("\n")[0]
    before = re.sub(_CLOCK, "", before).rstrip(" ")
    if is_name(line := before.rpartition("\n")[2].strip()) and not re.search(r"[^\W\d]", after):
        return False
    is_within = re.search(r"[\w,]\Z", line) or (
        # The full stop of "U.S. (and Canada) agreed" ends no sentence.
        re.search(r"([\w,]\n|\w\.\n?)\Z", before) and after.lstrip()[:1].islower()
    )
    return bool(is_within or re.search(r" \w+[.!?]$", inside))


def _plain(text: str) -> str:
    return _STARRED.sub(_unstarred, without_markup(text))


def _unstarred(found: re.Match[str]) -> str:
    """Stars stress a part of a sentence. Around a sound, or outside a sentence, they are a note."""
    before = found.string[max(found.start() - 2, 0) : found.start()]
    after = found.string[found.end() : found.end() + 2].lstrip(" ")[:1]
    is_within = re.search(r"[\w,] \Z", before) or after.islower() or after in tuple(",.!?")
    is_stressed = found[1] != "*" or is_within or found[2].endswith(":")
    is_sound = _SOUND.search(found[2]) and len(found[2].split()) <= MOST_NOTE_WORDS
    return found[2] if is_stressed and not is_sound else f"[{found[2]}]"


def _blank(note: re.Match[str]) -> str:
    """Keeps the colon of `SAM (shouting):`, by which the name is known."""
    before = note.string[max(note.start() - 2, 0) : note.start()].rpartition("\n")[2]
    return ":" if note[2] and any(map(str.isalnum, before)) else " "


def _tidy(lines: list[str]) -> list[str]:
    return [text for line in lines if (text := " ".join(_UNSAID_TIME.sub(" ", line).split()))]


def _without_stamps(lines: list[str]) -> list[str]:
    """Drops `0:05` before a line, and headings of a time and a name, on one line or on two."""
    # A line that held only a note, such as a screenplay's (softly), does not end its paragraph.
    lines = [line.strip() or line for line in lines]
    stamped: dict[int, str] = {}
    for index, line in enumerate(lines):
        before, _, last = " ".join(line.removesuffix(":").split()).rpartition(" ")
        if found := _STAMP.match(line):
            rest, below = line[found.end() :].strip(), "".join(lines[index + 1 : index + 2]).strip()
            is_heading = is_full_name(rest) and below and not _STAMP.match(below)
            stamped[index] = "" if is_heading else rest
        elif _STAMP.fullmatch(last) and (not before or is_name(before) or before.istitle()):
            stamped[index] = ""
    # Where most times have a name above them, the first among them, all of those lines are names.
    above = {i - 1: lines[i - 1] for i in stamped if i and _STAMP.fullmatch(lines[i])}
    names = [index for index, line in above.items() if is_name(line)]
    if names and names[0] + 1 == min(stamped) and 2 * len(names) >= len(stamped):
        stamped |= {index: "" for index, line in above.items() if not re.search("[.!?]$", line)}
    # A single time of day, as in "At 10:30", was said, unless it is beside a name.
    before, *times = _STAMP.split(" ".join(lines[index] for index in sorted(stamped)))
    if len(times) == 2 and _TIME_OF_DAY.fullmatch(times[0]) and not is_full_name(before.strip()):
        return lines
    return [stamped.get(index, line) for index, line in enumerate(lines)]


def without_punctuation(text: str) -> str:
    """Letters, digits, the apostrophes within words, and the signs that are read aloud.

    Like numbers, signs are not spelt out, since their words and their order depend on the language.
    """
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text.replace("’", "'").replace("ʼ", "'"))
    signs = {at for found in _SPOKEN_SIGN.finditer(text) for at in range(*found.span())}

    def is_kept(at: int, character: str) -> bool:
        is_spelling = unicodedata.category(character).startswith(("L", "M", "N", "Sc"))
        return is_spelling or at in signs or character in "'\u200c\u200d"

    kept = "".join(c if is_kept(at, c) else " " for at, c in enumerate(text))
    # An emoji leaves its joiners behind, which are no word.
    return " ".join(word.strip("'") for word in kept.split() if word.strip("'\u200d\ufe0f"))
