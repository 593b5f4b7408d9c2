"""Users' text: showing it safely, and comparing and numbering names."""

import unicodedata
from collections.abc import Sequence


def printable(text: str) -> str:
    """One line, with control characters and undecodable bytes of file names spelt out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[str], most: int, separator: str = ", ") -> str:
    """The first few items, and how many more there are."""
    more = len(items) - most
    return separator.join(items[:most]) + f" and {more} more" * (more > 0)


def folded(name: str) -> str:
    """The same for names that a person, or a Mac's disk, would call the same."""
    return unicodedata.normalize("NFKC", name).casefold()


def claim_name(stem: str, taken: set[str]) -> str:
    """The stem, or else the stem with -2, -3 and so on. It is added to `taken`."""
    name, copy = stem, 1
    while folded(name) in taken:
        copy += 1
        name = f"{stem}-{copy}"
    taken.add(folded(name))
    return name
