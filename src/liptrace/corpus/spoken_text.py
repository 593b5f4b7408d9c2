"""Reduces captions and transcripts to the words that were said."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

_CLOCK = r"\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d+)?"
# A ruby reading repeats the characters that it stands over.
_RUBY = re.compile(r"<(r[tp])\b[^<>]*>[^<>]*", re.IGNORECASE)
_BREAK = re.compile(r"<br\s*/?>|\\N")
_TAG = re.compile(rf"</?[a-zA-Z|][^<>]*>|<{_CLOCK}>|\{{[^{{}}]*\}}|\x1b\[[\d;]*m")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u202a\u202b\u202c\xad\x1a"))
# What is written but not said, such as [music] and (laughs). With a colon, it names a speaker.
_NOTE = re.compile(
    r"(\[[^\[\]]*\]|\([^()]*\)|【[^【】]*】|（[^（）]*）|\*\w[\w ]*\*)( *[:：])?|[♪♫]"
)
_NEW_TURN = re.compile(r"^\s*(?:[-–—]|>>+)(?!\d)\s*")
_LABEL = re.compile(r"([^\W\d][^:：!?;\"“”]{0,50}?) *(?::(?!\S)|：)")
_STAMP = re.compile(rf"{_CLOCK}(?:\s*(?:-->|[-–,])\s*{_CLOCK})?(?!\S)")
_NAME_PARTS = {"van", "von", "de", "der", "den", "da", "di", "del", "la", "le", "bin", "al", "&"}
MOST_NAME_WORDS = 4
# In prose, a longer parenthesis is read aloud.
MOST_NOTE_WORDS = 3


def without_markup(text: str) -> str:
    plain = html.unescape(_TAG.sub("", _RUBY.sub("", _BREAK.sub("\n", text))))
    return unicodedata.normalize("NFC", plain.translate(_INVISIBLE))


def spoken_lines(captions: Sequence[str]) -> list[list[str]]:
    """The lines of each of a file's captions, without markup, notes and speakers' names."""
    texts = (_NOTE.sub(_blank, without_markup(caption)) for caption in captions)
    return _without_labels([text.split("\n") for text in texts])


def spoken_prose(text: str) -> str:
    """A plain transcript on one line, without notes, timestamps and speakers' names."""

    def unless_read_aloud(note: re.Match[str]) -> str:
        is_long = note[0][0] == "(" and len(note[0].split()) > MOST_NOTE_WORDS
        return note[0] if is_long else _blank(note)

    lines = _NOTE.sub(unless_read_aloud, without_markup(text)).split("\n")
    return " ".join(_without_labels([_without_stamps(lines)])[0])


def _blank(note: re.Match[str]) -> str:
    """Keeps the colon of `SAM (shouting):`, by which the name is known."""
    before = note.string[max(note.start() - 2, 0) : note.start()].rpartition("\n")[2]
    return ":" if note[2] and any(map(str.isalnum, before)) else " "


def _without_stamps(lines: list[str]) -> list[str]:
    """Drops `0:05` before a line, and the headings `Sam Roe  0:05` and `00:00:05 Sam Roe`."""
    stamped: dict[int, tuple[str, str]] = {}
    for index, line in enumerate(map(str.strip, lines)):
        before, _, last = line.removesuffix(":").replace("\t", " ").rpartition(" ")
        if found := _STAMP.match(line):
            rest, below = line[found.end() :], "".join(lines[index + 1 : index + 2]).strip()
            is_heading = _is_full_name(rest) and below and not _STAMP.match(below)
            stamped[index] = found[0], "" if is_heading else rest
        elif _STAMP.fullmatch(last) and (not before or _is_name(before)):
            stamped[index] = last, ""
    # A single time of day, as in "At 10:30", was said.
    stamps = [stamp for stamp, _ in stamped.values()]
    if len(stamps) == 1 and stamps[0][0] != "0" and stamps[0].count(":") == 1:
        return lines
    lines = [stamped[index][1] if index in stamped else line for index, line in enumerate(lines)]
    return [re.sub(r"#?\b\d{1,2}:\d\d:\d\d(?:[.,-]\d+)?#?", " ", line) for line in lines]


def _without_labels(captions: list[list[str]]) -> list[list[str]]:
    """Drops `SAM:` and `Sam Roe:`. One word, as in `Listen:`, is a name only on more evidence."""
    captions = [[" ".join(_NEW_TURN.sub("", ln).split()) for ln in lines] for lines in captions]
    lines = list(dict.fromkeys(line for caption in captions for line in caption if line))
    counts = Counter(found[1] for line in lines if (found := _LABEL.match(line)))
    opening = _LABEL.match(lines[0]) if lines else None
    # In a script without capitals, any short phrase looks like a name; only a name comes back.
    names = {
        label for label, n in counts.items() if _is_name(label) and (n > 1 or label[0].isupper())
    }
    is_labelled = any(_is_full_name(name) or counts[name] > 1 for name in names)
    if not is_labelled and not (opening and opening[1] in names):
        names = set()
    # A meeting's captions name someone on most lines, in any style: "sam's iPad".
    if 2 * counts.total() > len(lines) and counts.total() > len(counts):
        names = set(counts)

    def said(line: str) -> str:
        found = _LABEL.match(line)
        return line[found.end() :].strip() if found and found[1] in names else line

    return [[text for line in caption if (text := said(line))] for caption in captions]


def _is_name(text: str) -> bool:
    words = [word for word in text.split() if word not in _NAME_PARTS]
    return 0 < len(words) <= MOST_NAME_WORDS and not any(word[0].islower() for word in words)


def _is_full_name(text: str) -> bool:
    """Such as `SAM`, `Sam Roe` or `Speaker 1`, but not `Sam` or `Oh, Sam!`."""
    is_bare = not re.search(r"[!?]|\.$", text.strip()) and any(map(str.isupper, text))
    return is_bare and _is_name(text) and (text.isupper() or len(text.split()) > 1)


def without_punctuation(text: str) -> str:
    """Letters, digits and the apostrophes within words, as speech recognisers are trained on."""
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text.replace("’", "'").replace("ʼ", "'"))
    kept = (c if c in "'\u200c\u200d" or unicodedata.category(c)[0] in "LMN" else " " for c in text)
    return " ".join(filter(None, (word.strip("'") for word in "".join(kept).split())))
