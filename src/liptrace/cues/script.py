"""The words of an English script, and how CMUdict pronounces them."""

import re
import unicodedata
from functools import cache
from pathlib import Path
from typing import NamedTuple

from liptrace.core.errors import AnyPath
from liptrace.formats.text_file import read_text

_APOSTROPHES = str.maketrans("\u2018\u2019\u02bc`\u00b4", "'''''")
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")


class Word(NamedTuple):
    """A word as it is written. One that the dictionary lacks has no pronunciations."""

    text: str
    pronunciations: tuple[tuple[str, ...], ...]


def read_script(path: AnyPath) -> list[Word]:
    return script_words(read_text(path, "a script"))


def script_words(text: str) -> list[Word]:
    written = _WORD.findall(unicodedata.normalize("NFKC", text.translate(_APOSTROPHES)))
    known = {word: Word(word, _pronunciations(word)) for word in set(written)}
    return [known[word] for word in written]


def _pronunciations(word: str) -> tuple[tuple[str, ...], ...]:
    letters = unicodedata.normalize("NFD", word.casefold())
    key = "".join(letter for letter in letters if not unicodedata.combining(letter))
    entries = (_dictionary().get(key + variant) for variant in ("", "(2)", "(3)", "(4)"))
    # Without the marks of stress, and without comments.
    phones = (tuple(re.findall("[A-Z]+", entry.split("#")[0])) for entry in entries if entry)
    return tuple(dict.fromkeys(phones))


@cache
def _dictionary() -> dict[str, str]:
    """Unparsed entries. Only the package's data is used: it is BSD, and the code around it GPL."""
    from importlib.metadata import distribution

    path = distribution("cmudict").locate_file("cmudict/data/cmudict.dict")
    text = Path(str(path)).read_text(encoding="utf-8")
    return dict(line.partition(" ")[::2] for line in text.splitlines())
