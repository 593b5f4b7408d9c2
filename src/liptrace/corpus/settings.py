"""How a corpus is cut, cropped and filtered. Imports nothing heavy: `--help` shows the defaults."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias, get_args

from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import UsageError, check_range

Preset: TypeAlias = Literal["plain", "auto-avsr", "av-hubert", "talking-face"]
Crop: TypeAlias = Literal["mouth", "face"]
TableFormat: TypeAlias = Literal["csv", "parquet"]

LONGEST_GAP_S = 0.2
USUAL_SIZES_PX = {"mouth": 96, "face": 224}
USUAL_RATE_HZ = 25.0
TALKING_FACE_PX = 256
LIP_READING_PRESETS = ("auto-avsr", "av-hubert")


def check_choice(what: str, value: str, choices: Any) -> None:
    if value not in get_args(choices):
        raise UsageError(f"{what} must be one of {', '.join(get_args(choices))}, not {value!r}")


@dataclass(frozen=True)
class ClipSettings:
    """All that decides what is in a clip. `size_px` of None is the crop's usual size."""

    preset: Preset = "plain"
    crop: Crop = "mouth"
    size_px: int | None = None
    rate_hz: float = USUAL_RATE_HZ
    sync: bool = True
    max_offset_s: float = DEFAULT_MAX_OFFSET_S
    cut: bool = True
    pause_s: float = 0.6
    longest_s: float = 16.0
    tier: str | None = None
    pickle_landmarks: bool = False

    def __post_init__(self) -> None:
        check_choice("the preset", self.preset, Preset)
        check_choice("the crop", self.crop, Crop)
        check_range("the crop's size in pixels", self.side_px, 16, 1024)
        check_range("the frame rate", self.rate_hz, 1, 240)
        check_range("the largest offset in seconds", self.max_offset_s, 0.1, 600)
        check_range("the pause in seconds", self.pause_s, 0)
        check_range("the longest clip in seconds", self.longest_s, 2, 3600)
        if self.side_px % 2:
            raise UsageError(f"the crop's size must be even, not {self.side_px}")
        published = ("mouth", USUAL_SIZES_PX["mouth"], USUAL_RATE_HZ)
        if self.preset == "talking-face" and (self.crop, self.rate_hz) != ("face", USUAL_RATE_HZ):
            raise UsageError("talking-face takes only face crops at 25 frames a second")
        if (
            self.preset in LIP_READING_PRESETS
            and (self.crop, self.side_px, self.rate_hz) != published
        ):
            raise UsageError(f"{self.preset} takes only 96-pixel mouth crops at 25 frames a second")

    @property
    def side_px(self) -> int:
        usual_px = TALKING_FACE_PX if self.preset == "talking-face" else USUAL_SIZES_PX[self.crop]
        return usual_px if self.size_px is None else self.size_px


@dataclass(frozen=True)
class Filters:
    """The thresholds that a clip must meet to be kept. Each bounds a column of the table.

    Parameters
    ----------
    min_duration_s : float
        The shortest clip, in seconds.
    min_confidence : float
        The least probability that the sync offset is right. 0 keeps clips with no offset.
    min_face_px : float
        The narrowest face, in the source's pixels.
    max_yaw_deg : float
        How far the head may be turned to either side, in degrees.
    max_pitch_deg : float
        How far the head may be raised or lowered, in degrees.
    min_sharpness : float
        The least ratio of the crop's fine detail to its contrast.
    min_speech_share : float
        The least share of the clip in which speech is heard.
    min_speaker_share : float
        The least share of that speech which is the face's own.
    max_overlap_share : float
        The largest share of that speech in which two people talk, seen or not.
    min_score : float
        The least lip-sync score, on which typical real speech has 1. 0 keeps clips of any score.

    Raises
    ------
    UsageError
        If a threshold is negative, or a share or probability is above 1.

    Examples
    --------
    >>> liptrace.Filters(min_face_px=80).min_duration_s
    1.0
    """

    min_duration_s: float = 1.0
    min_confidence: float = 0.8
    min_face_px: float = 48.0
    max_yaw_deg: float = 60.0
    max_pitch_deg: float = 45.0
    min_sharpness: float = 0.05
    min_speech_share: float = 0.2
    min_speaker_share: float = 0.6
    max_overlap_share: float = 0.25
    min_score: float = 0.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            check_range(name, value, 0, 1 if name.endswith(("share", "confidence")) else math.inf)


DEFAULT_FILTERS = Filters()


def as_plain(settings: ClipSettings | Filters) -> dict[str, Any]:
    """For JSON, and the same whether a number was given as 25 or 25.0."""
    return {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in asdict(settings).items()
    }
