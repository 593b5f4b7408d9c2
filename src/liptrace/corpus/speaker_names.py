"""Tells speakers' names from speech, by their look and by how the rest of the file is written.

What could be either stays in the text, and is added to the caller's `unclear` phrases.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

MOST_NAME_WORDS = 6
# The points of `_evidence` that make a label a name.
LEAST_EVIDENCE = 2
_NAME_PARTS = {"van", "von", "de", "der", "den", "da", "di", "del", "la", "le", "bin", "al"}
# A phrase with one of these words leads into what follows its colon.
_SPEECH_WORD = re.compile(
    r"(?<!\S)(?:i(?=[ '’])|you|he|she|it|we|they|this|that|here|there|is|are|was|said|says?|asked"
    r"|yes|no|ok|okay|well|so|now|look|listen|remember|note|warning|first|second|third|next"
    r"|finally|step|rule|chapter|part|number|example)(?![\w.@])|[说說问問]$",
    re.IGNORECASE,
)
# What programs call a speaker, and nobody says: speaker_0, Speaker 1, or a telephone number.
_GENERATED = re.compile(
    r"[^\s_@]+[_@]\S+|\+?\d(?:[ -]*[\d*]){6,}|(?i:(?:speaker|spk) ?\d+|unknown(?: speaker)?)"
)
# Also a device or an account, such as iPhone or sam42.
_IDENTIFIER = re.compile(rf"{_GENERATED.pattern}|[a-z]+[A-Z\d]\S*")
_TWO_WORDS = re.compile(r"\W*([\w'’]+) (?:(?:an?|the|of|and|in|on|to) )*([\w'’]+)")
_LABEL = re.compile(r"([\w+][^:：!?;\"“”]{0,70}?) *(?::(?![\d/])|：) *")
_TURN_MARK = re.compile(r"^(?:[-–—](?!\d)|>>+) *")
# Where another turn may start within a line: not after a title or an initial.
_BOUNDARY = re.compile(
    r"(?<=[.!?…])(?<!\b[A-Z]\.)(?<!\b(?i:dr|mr|ms|st|jr)\.)(?<!\b(?i:mrs|sen|rep|rev)\.)"
    r"(?<!\b(?i:prof)\.) |(?<=[。！？]) ?| (?=>>|[-–—] ?\w)"
)


class _Turn(NamedTuple):
    """A part of a line where a name could start. `mark` joins it to the part before."""

    mark: str
    text: str

    @property
    def label(self) -> str:
        return _label(self.text)

    @property
    def speech(self) -> str:
        return _LABEL.sub("", self.text, 1) if self.label else self.text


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


def _first_letter(text: str) -> str:
    return next(filter(str.isalnum, text), "")


def _is_title(text: str) -> bool:
    """Whether it starts as `A New Hope` and `Return of the Jedi` do, and a sentence seldom does."""
    words = found.groups() if (found := _TWO_WORDS.match(text)) else ("", "")
    is_capitalised = all(word[:1].isupper() for word in words) and not text.isupper()
    return is_capitalised and not re.match(r"[A-Z]\b", words[1])


def _starts_a_sentence(text: str) -> bool:
    return not _first_letter(text).islower() and not _is_title(text)


def without_headings(blocks: list[list[str]], unclear: set[str]) -> list[list[str]]:
    """Drops the names that stand on a line of their own, above a caption or a paragraph."""
    headed = [block for block in blocks if block[1:] and _may_head(*block[:2])]
    # One capitalised word may be the start of a sentence, unless a sentence starts below it.
    is_evident = any(is_full_name(block[0]) for block in headed) or (
        len(headed) > 1 and all(block[1][0].isupper() for block in headed)
    )
    is_habit = is_evident and 2 * len(headed) > sum(map(bool, blocks))
    heads = [(block[0], block[1]) for block in headed if is_habit]
    # A sentence starts below a name, except in a file that shows that it writes no capitals there.
    is_uncased = any(_GENERATED.fullmatch(line) and below.islower() for line, below in heads)
    names = {
        line
        for line, below in heads
        if is_uncased or _GENERATED.fullmatch(line) or _starts_a_sentence(below)
    }
    unclear.update(line for line, _ in heads if line not in names)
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


def without_labels(captions: Sequence[Sequence[str]], unclear: set[str]) -> list[list[str]]:
    """Drops `SAM:` and `Sam Roe:` wherever a turn starts, and the marks of a new turn."""
    turns = [[list(_turns(line)) for line in caption] for caption in captions]
    names, doubtful = _judge_labels([caption for caption in turns if caption])
    unclear.update(f"{label}{colon}" for label in doubtful for colon in (":", " :", "："))
    # Once "Speaker 1" is known, "Speaker 2" needs no full stop before it.
    known = {re.sub(r"\d+", "0", name) for name in names if is_full_name(name)}

    def unless_known(found: re.Match[str]) -> str:
        words = found[1].split(" ")
        for first in range(len(words)):
            if re.sub(r"\d+", "0", name := " ".join(words[first:])) in known:
                if _GENERATED.fullmatch(name) or (name.isupper() and not found.string.isupper()):
                    return " ".join([*words[:first], ""])
                unclear.add(f"{name}:")  # As in "I asked Sam Roe: why?"
        return found[0]

    def said(line: list[_Turn]) -> str:
        parts = [
            " " + turn.speech if turn.label in names else turn.mark * bool(index) + turn.text
            for index, turn in enumerate(line)
        ]
        text = re.sub(r"(?<!\S)((?:[^\s:]+ ){0,2}[^\s:]+): ", unless_known, "".join(parts))
        return " ".join(text.replace(">>", " ").split())

    return [[text for line in caption if (text := said(line))] for caption in turns]


def _turns(line: str) -> Iterator[_Turn]:
    first = _TURN_MARK.sub("", line)
    # The dash of "Sam Roe - Acme:" belongs to the name.
    label = _label(line.lstrip("> "))
    is_whole = is_name(label) and not _BOUNDARY.search(re.sub("[-–—]", "", label))
    start, mark = 0, line.removesuffix(first)
    for boundary in _BOUNDARY.finditer(first, len(label) if is_whole else 0):
        yield _Turn(mark, first[start : boundary.start()])
        found = _TURN_MARK.match(first[boundary.end() : boundary.end() + 8])
        start = boundary.end() + (found.end() if found else 0)
        mark = first[boundary.start() : start]
    yield _Turn(mark, first[start:])


def _label(turn: str) -> str:
    """What stands before the turn's colon; empty if it has none."""
    return found[1] if (found := _LABEL.match(turn)) else ""


def _judge_labels(captions: list[list[list[_Turn]]]) -> tuple[set[str], set[str]]:
    """The labels that are names, and those that may be. All others were said."""
    turns = [turn for caption in captions for line in caption for turn in line if turn.text]
    uses: dict[str, list[_Turn]] = {}
    # Rolling captions show a turn several times, as it grows.
    for turn, after in pairwise([*sorted(set(turns), key=lambda t: t.text), _Turn("", "")]):
        if turn.label and not after.text.startswith(turn.text):
            uses.setdefault(turn.label, []).append(turn)
    if not uses:
        return set(), set()
    opening = turns[0].label
    # In a script without capitals, any short phrase looks like a name.
    points = {
        label: _evidence(label, own, is_opening=label == opening)
        for label, own in uses.items()
        if is_name(label) or (_is_caseless(label) and not _SPEECH_WORD.search(label))
    }
    # A file that names one speaker is likely to name others.
    backed = {label for label, (support, _) in points.items() if support >= LEAST_EVIDENCE}
    names = _habitual_labels(captions, uses) | set(filter(_GENERATED.fullmatch, uses))
    backed |= names
    is_exchange = len(captions) == 1 and len(uses) > 1 and all(turn.label for turn in turns)
    said = {word for turn in turns for word in re.findall(r"\w+", turn.speech)}
    doubtful = set()
    for label, (support, against) in points.items():
        has_company = len(backed) > (label in backed)
        support += has_company + is_exchange
        against += said.issuperset(re.findall(r"\w+", label))
        if support - against >= LEAST_EVIDENCE:
            names.add(label)
        elif support or not (_is_caseless(label) or _first_letter(uses[label][0].speech).islower()):
            doubtful.add(label)
    if len(turns) == 1 and 0 < len(opening.split()) <= 2 and not _SPEECH_WORD.search(opening):
        doubtful.add(opening)
    return names, doubtful - names


def _is_caseless(label: str) -> bool:
    return label.lower() == label.upper()


def _evidence(label: str, uses: list[_Turn], *, is_opening: bool) -> tuple[int, int]:
    """The points for and against a label's being a name, from the turns that it starts."""
    stands_out = label.isupper() and not all(turn.speech.isupper() for turn in uses)
    marks = {turn.mark.strip() for turn in uses if label.isupper()}
    # Broadcast captions, which may be all in capitals, name a speaker after ">>".
    marked = 3 if ">>" in marks else any(marks)
    # One word in capitals may be an acronym.
    support = 2 * is_opening + (len(uses) > 1) + marked + stands_out * (1 + (" " in label))
    if _is_caseless(label) or (label.isupper() and not stands_out):
        return support, 1
    # After a title's colon the sentence goes on, or the capitals do. After a name, one starts.
    is_new_sentence = any(
        (_first_letter(turn.speech) or "A").isupper()
        if stands_out
        else _starts_a_sentence(turn.speech)
        for turn in uses
    )
    # Captioners put names in capitals, whatever follows.
    return support, 0 if is_new_sentence else 2 - stands_out


def _habitual_labels(captions: list[list[list[_Turn]]], uses: dict[str, list[_Turn]]) -> set[str]:
    """Where a file labels nearly everything, a name may have any style, as in "sam's phone"."""
    if all(_is_title(turn.speech) for own in uses.values() for turn in own):
        return set()
    lines = {line[0].text: line[0].label for caption in captions for line in caption}
    labels = list(filter(None, lines.values()))
    returning = {label for label in labels if len(uses.get(label, ())) > 1}
    plausible = {label for label in labels if not _SPEECH_WORD.search(label)}
    names = returning if 2 * len(labels) > len(lines) and plausible else set()
    firsts = {caption[0][0].label for caption in captions}
    is_throughout = "" not in firsts and len(firsts) + len(firsts & returning) > 1
    if is_throughout and 2 * len(firsts & plausible) >= len(firsts):
        # Where a sentence starts after every regular name, it must after a rare one too.
        is_cased = returning and all(_starts_a_sentence(t.speech) for n in names for t in uses[n])
        names |= {
            label
            for label in firsts & uses.keys()
            if (label in plausible or label.istitle())
            and not (is_cased and is_name(label) and not _starts_a_sentence(uses[label][0].speech))
        }
    return names
