"""The headings of tables that people type."""

import re
from collections.abc import Sequence

DELIMITERS = ",;\t|"
FILE_HEADINGS = ("file", "filename", "path", "filepath", "video", "clip", "recording", "utterance")


def columns_headed(cells: Sequence[str], names: Sequence[str]) -> list[int]:
    """In the order of `names`, whatever the cells' case, spaces and punctuation."""
    headings = [re.sub(r"[\W_]", "", cell.casefold()) for cell in cells]
    return [headings.index(name) for name in names if name in headings]
