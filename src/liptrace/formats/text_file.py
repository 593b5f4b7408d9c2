"""Text files as Praat, spreadsheets and editors save them."""

import codecs
import io
from pathlib import Path

from liptrace.core.errors import AnyPath, InputError


def read_text(path: AnyPath, kind: str) -> str:
    """With plain line ends. `kind` names what the file should be, such as "a TextGrid"."""
    try:
        data = Path(path).read_bytes()
        wide = data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE))
        return io.TextIOWrapper(io.BytesIO(data), "utf-16" if wide else "utf-8-sig").read()
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(path, f"is not {kind} saved as text in UTF-8 or UTF-16") from error
