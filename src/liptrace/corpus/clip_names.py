"""Names for clips that no two inputs share, and that every manifest and file system can hold."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from liptrace.corpus.ledger import digest

MOST_NAME_BYTES = 180
_UNSAFE = re.compile(r'[,:"\\*?<>|]|^[ .]|[ .]$')
# A folder with such a name could be in a file's way.
_OUR_SUFFIX = re.compile(r"\.(?=(mp4|wav|npz|txt|pkl)$)", re.IGNORECASE)
_CLIP_NUMBER = re.compile(r"_\d{2,}$")


def safe_name(name: str) -> str:
    safe = _UNSAFE.sub("_", name)
    if not safe.isprintable():
        safe = "".join(c if c.isprintable() else "_" for c in safe)
    return safe.encode()[:MOST_NAME_BYTES].decode(errors="ignore") or "_"


def clip_stems(names: Sequence[str]) -> list[str]:
    """Each path without its suffix. One that is unsafe or ambiguous gains a digest of the path."""
    stems = [_stem(name) for name in names]
    while clashing := _clashing(stems):
        for index in clashing:
            stems[index] += f"-{digest(names[index])[:8]}"
    return stems


def _clashing(stems: list[str]) -> list[int]:
    """Those that are the same as another, or could be the name of another's clip."""
    # Some file systems know neither case nor the two ways to write an accent.
    keys = [unicodedata.normalize("NFC", stem).casefold() for stem in stems]
    counts = Counter(keys)
    return [
        index
        for index, key in enumerate(keys)
        if counts[key] > 1 or (key != (base := _CLIP_NUMBER.sub("", key)) and base in counts)
    ]


def _stem(name: str) -> str:
    folder, _, file = name.rpartition("/")
    stem = file.rpartition(".")[0] or file
    safe = _safe_folder(folder) + safe_name(stem)
    return safe if safe == f"{folder}/{stem}".lstrip("/") else f"{safe}-{digest(name)[:8]}"


@lru_cache(1024)
def _safe_folder(folder: str) -> str:
    return "".join(
        f"{_OUR_SUFFIX.sub('_', safe_name(part))}/" for part in folder.split("/") if part
    )
