"""Text files as Praat, spreadsheets and editors save them, in any common encoding."""

import io
from pathlib import Path

from liptrace.core.errors import AnyPath, InputError

MOST_TEXT_BYTES = 1 << 30
# Each rarer candidate, such as Mac Cyrillic or Latin-4, would take short Western texts for its own.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32"),
    *(f"cp{page}" for page in (866, 874, 932, 949, *range(1250, 1259))),
    *("iso8859-2", "koi8-r", "koi8-u", "big5hkscs", "euc_jis_2004", "gb18030", "iso2022_jp_2"),
)


def read_text(path: AnyPath, kind: str) -> str:
    """The text, with plain line ends. `kind` names what it should be, such as "a TextGrid"."""
    import chardet

    try:
        if Path(path).stat().st_size > MOST_TEXT_BYTES:
            raise InputError(path, f"is too large for {kind}: the limit is 1 GB")
        data = Path(path).read_bytes()
        found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)
        # chardet names no encoding for what looks binary, as a short text with a control code does.
        encoding = found["encoding"] or "utf-8"
        if "\0" in (text := io.TextIOWrapper(io.BytesIO(data), encoding).read()):
            raise UnicodeError("a null character")
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(path, f"is not {kind} saved as text") from error
    return text
