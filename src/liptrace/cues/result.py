"""What `estimate_lips` gives."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.calls import entry_point
from liptrace.core.errors import AnyPath
from liptrace.cues.curves import CURVE_NAMES, Articulation
from liptrace.cues.files import CueFile
from liptrace.cues.mouth import POINT_COUNT
from liptrace.cues.rhubarb import Cue, CueStyle
from liptrace.features.result import Column, Features
from liptrace.formats.textgrid import Interval
from liptrace.media.info import MediaInfo

FIRST_POINT = 48
LENGTH_UNIT = "eyedist"


@dataclass(frozen=True)
class Origin:
    """What an estimate was made from. `inputs` are the files that saving it must not replace."""

    info: MediaInfo
    audio_track: int
    inputs: tuple[AnyPath | None, ...]
    has_script: bool


@dataclass(frozen=True, eq=False, repr=False)
class LipEstimate:
    """A mouth estimated from sound: cues, and curves that ``lips[name]`` gives.

    Attributes
    ----------
    path : Path
        The recording.
    rate_hz : float
        The frame rate of the curves.
    cues : list of Cue
        ``start_s``, ``end_s`` and ``shape``, one of Rhubarb's A to H and X. They cover the sound
        from 0 s with no gaps.
    words, phones : list of Interval
        ``label``, ``start_s`` and ``end_s`` of the script's words that were found in the sound, and
        of their ARPAbet phones. Both are empty without a script.
    notes : tuple of str
        What the user should know, such as that part of the script was not found.

    Examples
    --------
    >>> lips = liptrace.estimate_lips(demo_clip, rate_hz=25)
    >>> list(lips)
    ['opening', 'width', 'rounding', 'closure', 'bite', 'jaw', 'contour']
    >>> lips["opening"].shape == lips.times.shape
    True
    """

    path: Path
    rate_hz: float
    cues: list[Cue]
    words: list[Interval]
    phones: list[Interval]
    notes: tuple[str, ...]
    style: CueStyle
    origin: Origin
    _articulation: Articulation

    def __getitem__(self, name: str) -> Floats:
        if name not in CURVE_NAMES:
            raise KeyError(f"no curve {name!r}; there are: {', '.join(CURVE_NAMES)}")
        return self.curves[name]

    def __iter__(self) -> Iterator[str]:
        return iter(CURVE_NAMES)

    def __repr__(self) -> str:
        return f"LipEstimate({self.duration_s:.2f} s; {len(self.cues)} cues; {', '.join(self)})"

    @property
    def duration_s(self) -> float:
        """The end of the sound, cut to whole centiseconds."""
        return self.cues[-1].end_s

    @cached_property
    def times(self) -> Floats:
        """(m,) seconds: the times of the curves."""
        return self.frame_times(self.rate_hz)

    @cached_property
    def curves(self) -> Mapping[str, Floats]:
        """The curves by name. They are computed when they are first asked for.

        ``opening`` and ``width`` are (m,) eye distances of a typical face. ``rounding``,
        ``closure``, ``bite`` and ``jaw`` are (m,) from 0 to 1. ``contour`` is (m, 20, 2): iBUG's
        points 48 to 67, in eye distances from the lips' centre, with y down.
        """
        return self.curves_at(self.times)

    def frame_times(self, rate_hz: float) -> Floats:
        """The times, in seconds, of the frames that cover the sound at some frame rate."""
        return np.arange(max(math.ceil(round(self.duration_s * rate_hz, 6)), 1)) / rate_hz

    def curves_at(self, times: Floats) -> dict[str, Floats]:
        """The same as `curves`, at any (m,) times in seconds."""
        return self._articulation.curves(times)

    def blend_shapes(self, times: Floats | None = None) -> dict[str, Floats]:
        """Convert the curves to ARKit's blend shapes.

        Parameters
        ----------
        times : ndarray, optional
            (m,) seconds, in place of the estimate's own `times`.

        Returns
        -------
        dict of str to ndarray
            (m,) weights from 0 to 1 at `times`, under names such as ``jawOpen``.
        """
        return self._articulation.blend_shapes(self.times if times is None else times)

    def visemes(self, times: Floats | None = None) -> dict[str, Floats]:
        """Give the weights of the 15 Oculus visemes.

        Parameters
        ----------
        times : ndarray, optional
            (m,) seconds, in place of the estimate's own `times`.

        Returns
        -------
        dict of str to ndarray
            (m,) weights at `times`, from ``viseme_sil`` to ``viseme_U``. They add up to 1.

        Examples
        --------
        >>> len(liptrace.estimate_lips(demo_clip).visemes())
        15
        """
        return self._articulation.visemes(self.times if times is None else times)

    @entry_point
    def save(self, path: AnyPath, *, export_format: str | None = None, force: bool = False) -> None:
        """Write the cues, the curves, the alignment or a preview.

        Parameters
        ----------
        path : str or path-like
            Its suffix names the format: ``.tsv`` or ``.txt``, ``.xml``, ``.json`` or ``.dat`` for
            the cues, ``.csv`` for the curves, ``.TextGrid`` for the script's words and phones,
            and ``.mp4``, ``.mov`` or ``.mkv`` for a preview.
        export_format : str, optional
            The format, whatever the suffix: one of the above without its dot, or ``arkit`` or
            ``oculus`` for weights of morph targets as JSON.
        force : bool
            Replace a file that liptrace cannot tell is its own.

        Raises
        ------
        UsageError
            If the format is unknown.
        OutputError
            If the file is an input, is someone else's, or cannot be written.

        Examples
        --------
        >>> liptrace.estimate_lips(demo_clip).save("cues.json")
        """
        origin = self.origin
        file = CueFile(path, export_format, origin.inputs, force, has_script=origin.has_script)
        file.write(self)

    def to_features(self, times: Floats | None = None) -> Features:
        """The curves as a table whose headings state their units, at `times` if they are given."""
        times, curves = (
            (self.times, self.curves) if times is None else (times, self.curves_at(times))
        )
        columns: dict[str, tuple[Column, ...]] = {
            name: (Column(name, LENGTH_UNIT if name in ("opening", "width") else ""),)
            for name in self
        }
        points = range(FIRST_POINT, FIRST_POINT + POINT_COUNT)
        columns["contour"] = tuple(Column(f"{a}_{n}", LENGTH_UNIT) for n in points for a in "xy")
        groups = {name: curves[name].reshape(len(times), -1) for name in self}
        return Features(times, groups, columns)

    def to_json(self) -> dict[str, Any]:
        """What ``liptrace cues --json`` prints."""
        return {
            "path": str(self.path),
            "status": "measured",
            "reason": None,
            "duration_s": self.duration_s,
            "cues": [cue._asdict() for cue in self.cues],
            "words": [
                {"word": w.label, "start_s": w.start_s, "end_s": w.end_s} for w in self.words
            ],
            "notes": list(self.notes),
        }
