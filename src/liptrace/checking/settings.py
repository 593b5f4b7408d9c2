"""What to check. It imports little, so that the workers can start soon."""

from dataclasses import dataclass
from typing import Literal

from liptrace.checking.limits import Limits
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import UsageError


@dataclass(frozen=True)
class CheckSettings:
    """What to check in every file. `audio` names separate recordings."""

    limits: Limits | None = None
    audio: tuple[str, ...] = ()
    audio_track: int | None = None
    all_tracks: bool = False
    max_offset_s: float = DEFAULT_MAX_OFFSET_S
    method: Literal["learned", "cca"] = "learned"
    quick: bool = False
    with_thumbnails: bool = False

    def __post_init__(self) -> None:
        if self.all_tracks and (self.audio or self.audio_track is not None):
            raise UsageError("--all-tracks goes with neither --audio nor --audio-track")
        if self.quick and self.limits:
            raise UsageError("--tolerance judges the whole file, so it cannot be --quick")
        if self.is_simple and (self.all_tracks or len(self.audio) > 1):
            raise UsageError("--quick and --method cca measure only one sound")

    @property
    def is_simple(self) -> bool:
        """Whether only an offset is asked for, by a way that has no full timeline."""
        return self.quick or self.method != "learned"
