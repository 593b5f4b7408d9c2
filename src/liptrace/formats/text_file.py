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
        encoding = chardet.detect(data, max_bytes=len(data) + 1)["encoding"]
        text = encoding and io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from error
    except UnicodeError:
        text = None
    if text is None or "\0" in text:
        raise InputError(path, f"is not {kind} saved as text")
    return text
