"""Tells speakers' names from speech, by their look and by how the rest of the file is written."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

MOST_NAME_WORDS = 6
_NAME_PARTS = {"van", "von", "de", "der", "den", "da", "di", "del", "la", "le", "bin", "al"}
# A phrase with one of these words leads into what follows its colon.
_SPEECH_WORD = re.compile(
    r"(?<!\S)(?:i(?=[ '’])|you|he|she|it|we|they|this|that|here|there|is|are|was|said|says?|asked"
    r"|yes|no|ok|okay|well|so|now|look|listen|remember|note|warning|first|second|third|next"
    r"|finally|step|rule|chapter|part|number|example)(?![\w.@])|[说說问問]$",
    re.IGNORECASE,
)
# What programs call a speaker: speaker_0, iPhone, an e-mail address or a telephone number.
_IDENTIFIER = re.compile(
    r"[^\s_@]+[_@]\S+|[a-z]+[A-Z\d]\S*|\+?\d(?:[ -]*[\d*]){6,}"
    r"|(?i:(?:speaker|spk) ?\d+|unknown(?: speaker)?)"
)
_LABEL = re.compile(r"([\w+][^:：!?;\"“”]{0,70}?) *(?::(?![\d/])|：) *")
_TURN_MARK = re.compile(r"^(?:[-–—](?!\d)|>>+) *")
# Where another turn may start within a line: not after a title or an initial.
_BOUNDARY = re.compile(
    r"(?<=[.!?…])(?<!\b[A-Z]\.)(?<!\b(?i:dr|mr|ms|st|jr)\.)(?<!\b(?i:mrs|sen|rep|rev)\.)"
    r"(?<!\b(?i:prof)\.) |(?<=[。！？]) ?| (?=>>|[-–—] ?\w)"
)


class AmbiguousTextError(ValueError):
    """A transcript can be read in two ways. The message says how, and what would settle it."""


def is_name(text: str) -> bool:
    """Whether the text could be a name: a few capitalised words, or an identifier."""
    words = [word for word in text.split() if word not in _NAME_PARTS and word[0].isalnum()]
    is_capitalised = any(map(str.isupper, text)) and all(map(_starts_a_name, words))
    is_sentence = re.search(r"[!?:]|[.,]$", text) or _SPEECH_WORD.search(text)
    return bool(_IDENTIFIER.fullmatch(text)) or (
        is_capitalised and len(words) <= MOST_NAME_WORDS and not is_sentence
    )


def is_full_name(text: str) -> bool:
    """Such as `SAM`, `Sam Roe` or `spk_0`, but not `Sam`, which could start a sentence."""
    return is_name(text) and bool(text.isupper() or " " in text or _IDENTIFIER.fullmatch(text))


def _starts_a_name(word: str) -> bool:
    return not word[0].islower() or bool(_IDENTIFIER.fullmatch(word))


def without_headings(blocks: list[list[str]]) -> list[list[str]]:
    """Drops the names that stand on a line of their own, above a caption or a paragraph."""
    headed = [block for block in blocks if block[1:] and _may_head(*block[:2])]
    # One capitalised word may be the start of a sentence, unless a sentence starts below it.
    is_evident = any(is_full_name(block[0]) for block in headed) or (
        len(headed) > 1 and all(block[1][0].isupper() for block in headed)
    )
    is_habit = is_evident and 2 * len(headed) > sum(map(bool, blocks))
    names = {block[0] for block in headed if is_habit}
    # A screenplay names its speakers in capitals, among lines that have no heading.
    is_screenplay = any(_is_cast_name(*block[:2]) for block in headed)
    return [
        [
            line
            for line, below in pairwise([*block, ""])
            if not (below and line in names) and not (is_screenplay and _is_cast_name(line, below))
        ]
        for block in blocks
    ]


def _may_head(line: str, below: str) -> bool:
    """Above a line in capitals, a name does not stand out."""
    return is_name(line) and any(map(str.isalpha, line)) and not below.isupper()


def _is_cast_name(line: str, below: str) -> bool:
    return line.isupper() and below[:1].isupper() and _may_head(line, below)


def without_labels(captions: Sequence[Sequence[str]]) -> list[list[str]]:
    """Drops `SAM:` and `Sam Roe:` wherever a turn starts, and the marks of a new turn."""
    turns = [[list(_turns(line)) for line in caption] for caption in captions]
    lines = list(dict.fromkeys(line[0][1] for caption in turns for line in caption))
    openings = list(dict.fromkeys(caption[0][0][1] for caption in turns if caption))
    names = _names(list(filter(None, lines)), list(filter(None, openings)))
    later = {_label(turn) for caption in turns for line in caption for _, turn in line[1:]}
    names |= {label for label in later if is_name(label) and (names or is_full_name(label))}
    # Once "Speaker 1" is known, "Speaker 2" needs no full stop before it.
    known = {re.sub(r"\d+", "0", name) for name in names if is_full_name(name)}

    def unless_known(found: re.Match[str]) -> str:
        words = re.sub(r"\d+", "0", found[1]).split(" ")
        first = next((i for i in range(len(words)) if " ".join(words[i:]) in known), None)
        return found[0] if first is None else " ".join([*found[1].split(" ")[:first], ""])

    def said(line: list[tuple[str, str]]) -> str:
        parts = [
            " " + _LABEL.sub("", turn, 1) if _label(turn) in names else mark + turn
            for mark, turn in line
        ]
        text = re.sub(r"(?<!\S)((?:[^\s:]+ ){0,2}[^\s:]+): ", unless_known, "".join(parts))
        return " ".join(text.replace(">>", " ").split())

    return [[text for line in caption if (text := said(line))] for caption in turns]


def _turns(line: str) -> Iterator[tuple[str, str]]:
    """Splits a line wherever a name could start. Each part comes with what joins it to the last."""
    first = _TURN_MARK.sub("", line)
    # The dash of "Sam Roe - Acme:" belongs to the name.
    label = _label(line.lstrip("> "))
    is_whole = is_name(label) and not _BOUNDARY.search(re.sub("[-–—]", "", label))
    start, mark = 0, ""
    for boundary in _BOUNDARY.finditer(first, len(label) if is_whole else 0):
        yield mark, first[start : boundary.start()]
        found = _TURN_MARK.match(first[boundary.end() : boundary.end() + 8])
        start = boundary.end() + (found.end() if found else 0)
        mark = first[boundary.start() : start]
    yield mark, first[start:]


def _label(turn: str) -> str:
    """What stands before the turn's colon; empty if it has none."""
    return found[1] if (found := _LABEL.match(turn)) else ""


def _names(lines: list[str], openings: list[str]) -> set[str]:
    """The labels that are names, given a file's distinct lines and those that open a caption."""
    counts = Counter(filter(None, map(_label, lines)))
    plausible = {label for label in counts if not _SPEECH_WORD.search(label)}
    # Where most lines have a label and labels come back, a name may have any style: "sam's phone".
    if 2 * counts.total() > len(lines) and counts.total() > len(counts) and plausible:
        return {
            label for label, n in counts.items() if label in plausible or n > 1 or label.istitle()
        }
    # Likewise where every caption has one.
    firsts = set(map(_label, openings))
    is_throughout = (
        len(firsts) > 1 and "" not in firsts and 2 * len(firsts & plausible) >= len(firsts)
    )
    names = (
        {label for label in firsts if label in plausible or label.istitle()}
        if is_throughout
        else set()
    )
    # In a script without capitals, any short phrase looks like a name; only a name comes back.
    names |= {
        label
        for label in plausible
        if is_full_name(label)
        or (counts[label] > 1 and (is_name(label) or label.lower() == label.upper()))
    }
    opening = _label(lines[0]) if lines else ""
    if not names and opening in plausible and len(opening.split()) <= 2:
        if is_name(opening) and not _LABEL.sub("", lines[0], 1)[:1].islower():
            names = {opening}
        elif is_name(opening) or len(lines) == 1:
            raise AmbiguousTextError(
                f"starts with {opening + ':'!r}, which may be a speaker's name or be said: "
                "put a name in [brackets], or else remove the colon"
            )
    return names and names | set(filter(is_name, counts))
