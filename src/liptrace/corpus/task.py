"""What a worker is asked, and what it answers. Both travel as JSON."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from liptrace.corpus.layouts import Layout
from liptrace.corpus.rows import Row
from liptrace.corpus.settings import ClipSettings, Filters


@dataclass(frozen=True)
class Task:
    """One recording. Paths are absolute, and `stem` begins its clips' names.

    `survey` is where its tracks are kept, which are good while `survey_key` is the same.
    """

    path: str
    transcripts: Sequence[str]
    stem: str
    survey: str
    survey_key: str
    layout: Layout
    settings: ClipSettings
    filters: Filters | None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Task":
        parts: dict[str, Any] = {
            "layout": Layout(**saved["layout"]),
            "settings": ClipSettings(**saved["settings"]),
            "filters": saved["filters"] and Filters(**saved["filters"]),
        }
        return cls(**saved | parts)


@dataclass(frozen=True)
class Answer:
    """`files` takes each path below the output folder to the finished file that goes there.

    `thumbnails` are JPEG in base 64, by clip. Unless it `is_final`, the next run asks again.
    """

    rows: list[Row]
    files: dict[str, str] = field(default_factory=dict)
    thumbnails: dict[str, str] = field(default_factory=dict)
    was_tracked: bool = False
    is_final: bool = True
