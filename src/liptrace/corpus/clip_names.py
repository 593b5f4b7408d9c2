"""Names for clips that no two inputs share, and that every manifest and file system can hold."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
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


def clip_stems(names: Iterable[str], settled: Mapping[str, str] | None = None) -> dict[str, str]:
    """What each input's clips are called: its path without the suffix, unless `settled` earlier.

    A name that is unsafe or ambiguous gains a digest of the path.
    """
    stems = {name: _stem(name) for name in names if name not in (settled or {})}
    while stems and (clashing := _clashing(stems, (settled or {}).values())):
        for name in clashing:
            stems[name] += f"-{digest(name)[:8]}"
    return {**(settled or {}), **stems}


def _clashing(stems: dict[str, str], settled: Iterable[str]) -> list[str]:
    """The names whose stem is another's, or could be the name of another's clip."""
    keys, taken = {name: _key(stem) for name, stem in stems.items()}, list(map(_key, settled))
    counts, bases = Counter([*keys.values(), *taken]), {_CLIP_NUMBER.sub("", key) for key in taken}
    return [
        name
        for name, key in keys.items()
        if counts[key] > 1
        or key in bases
        or (key != (base := _CLIP_NUMBER.sub("", key)) and base in counts)
    ]


def _key(stem: str) -> str:
    # Some file systems know neither case nor the two ways to write an accent.
    return unicodedata.normalize("NFC", stem).casefold()


def flat_name(clip: str) -> str:
    """A name with no folder or space in it, which is still that clip's alone."""
    flat = re.sub(r"[\s/]", "_", clip)
    return clip if flat == clip else f"{safe_name(flat)}-{digest(clip)[:12]}"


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
