"""Text files as Praat, spreadsheets and editors save them, in any encoding."""

import io
from pathlib import Path

from liptrace.core.errors import AnyPath, InputError

MOST_TEXT_BYTES = 1 << 30


def read_text(path: AnyPath, kind: str) -> str:
    """The text, with plain line ends. `kind` names what it should be, such as "a TextGrid"."""
    import chardet

    try:
        if Path(path).stat().st_size > MOST_TEXT_BYTES:
            raise InputError(path, f"is too large for {kind}: the limit is 1 GB")
        data = Path(path).read_bytes()
        # chardet names no encoding for what looks binary, as a short text with a control code does.
        encoding = chardet.detect(data, max_bytes=len(data) + 1)["encoding"] or "utf-8"
        if "\0" in (text := io.TextIOWrapper(io.BytesIO(data), encoding).read()):
            raise UnicodeError("a null character")
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(path, f"is not {kind} saved as text") from error
    return text
