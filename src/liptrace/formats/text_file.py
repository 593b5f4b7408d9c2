"""Text files as Praat, spreadsheets and editors save them, in any common encoding."""

import io
import re
from pathlib import Path

from liptrace.core.errors import AnyPath, InputError

MOST_TEXT_BYTES = 1 << 30
# Each rarer candidate, such as Mac Cyrillic or Latin-4, would take short Western texts for its own.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32"),
    *(f"cp{page}" for page in (866, 874, 932, 949, *range(1250, 1259))),
    *("iso8859-2", "koi8-r", "koi8-u", "big5hkscs", "euc_jis_2004", "gb18030", "iso2022_jp_2"),
)
# With this many bytes beyond ASCII, chardet's guess can be trusted.
AMPLE_BYTES = 100
# With fewer, it must not be a near tie. A guess against Windows-1252, the commonest, must also lead
# by this much: the difference in confidence, times the number of those bytes.
MOST_RIVAL_RATIO, LEAST_LEAD = 0.95, 0.3


def read_text(path: AnyPath, kind: str) -> str:
    """The text, with plain line ends. `kind` names what it should be, such as "a TextGrid"."""
    import chardet

    try:
        if Path(path).stat().st_size > MOST_TEXT_BYTES:
            raise InputError(path, f"is too large for {kind}: the limit is 1 GB")
        data = Path(path).read_bytes()
        guesses = chardet.detect_all(
            data, ignore_threshold=True, max_bytes=len(data) + 1, include_encodings=ENCODINGS
        )
        # chardet names no encoding for what looks binary, as a short text with a control code does.
        encoding = guesses[0]["encoding"] or "utf-8"
        if "\0" in (text := io.TextIOWrapper(io.BytesIO(data), encoding).read()):
            raise UnicodeError("a null character")
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(path, f"is not {kind} saved as text") from error
    if _is_ambiguous(data, {g["encoding"]: g["confidence"] for g in guesses if g["encoding"]}):
        cause = f"is not in UTF-8, and is too short to be sure that it is in {encoding}"
        raise InputError(path, f"{cause}; save it as UTF-8")
    return text


def _is_ambiguous(data: bytes, confidences: dict[str, float]) -> bool:
    """Whether the bytes could well be another text. The best guess comes first."""
    count = len(data.translate(None, bytes(range(128))))
    best, *others = confidences or ["utf-8"]
    if not 0 < count < AMPLE_BYTES or best.lower().startswith("utf"):
        return False
    text, western = data.decode(best), data.decode("cp1252", "replace")
    texts = ((data.decode(other, "replace"), confidences[other]) for other in others)
    # Nobody types the control characters that Latin-2 has in place of quotation marks.
    rivals = [pair for pair in texts if pair[0] != text and not re.search("[\x80-\x9f]", pair[0])]
    lead = confidences[best] - next((c for other, c in rivals if other == western), 0)
    is_tie = any(c > MOST_RIVAL_RATIO * confidences[best] for _, c in rivals)
    return is_tie or (text != western and lead * count < LEAST_LEAD)
