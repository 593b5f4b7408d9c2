"""One face, followed through consecutive frames of one shot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from liptrace.core.archive import Archive
from liptrace.core.arrays import Array, Floats
from liptrace.core.scheme import IBUG_68, PointScheme

_UNSET: Any = None
_PER_FRAME = ("times", "landmarks", "confidence", "visible", "yaw_deg")
_SAVED_NUMBERS = ("id", "first_frame", "person", "rotation_deg")


@dataclass(frozen=True, eq=False)
class Track:
    """One face, followed through consecutive frames of one shot.

    Attributes
    ----------
    id : int
        The track's rank by length, from 0.
    times : ndarray
        (n,) seconds.
    landmarks : ndarray
        (n, points, 2) pixels of the picture as displayed. The lip points are NaN in frames where
        the mouth is covered. A point on the far side of a turned head is an estimate.
    confidence : ndarray
        (n,) probability that the lips are seen and accurately placed.
    scheme : PointScheme
        Says which points are which.
    first_frame : int
        Counts the recording's frames from 0, in the order shown.
    person : int
        Numbered from 0. It is the same for one person's tracks within a recording, and never the
        same for two faces on screen together. It defaults to `id`.
    visible : ndarray
        (n, points) booleans, false for a point that is covered or on the far side of the head.
        It defaults to the points that are not NaN.
    yaw_deg : ndarray
        (n,) degrees by which the head is turned: 0 faces the camera, and 90 the right of the
        upright picture. It is NaN where the model does not tell.
    rotation_deg : int
        0, 90, 180 or 270: how far clockwise the picture had to be turned to show the face upright.

    Examples
    --------
    >>> track = liptrace.track_faces(demo_clip)[0]
    >>> track.landmarks.shape[1:], track.person, track.rotation_deg
    ((68, 2), 0, 0)
    """

    id: int
    times: Floats
    landmarks: Floats
    confidence: Floats
    scheme: PointScheme = IBUG_68
    first_frame: int = 0
    person: int = _UNSET
    visible: Array = _UNSET
    yaw_deg: Floats = _UNSET
    rotation_deg: int = 0

    def __post_init__(self) -> None:
        if self.person is _UNSET:
            object.__setattr__(self, "person", self.id)
        # `dataclasses.replace` with other frames leaves these behind.
        if self.visible is _UNSET or self.visible.shape != self.landmarks.shape[:2]:
            object.__setattr__(self, "visible", np.isfinite(self.landmarks[..., 0]))
        if self.yaw_deg is _UNSET or len(self.yaw_deg) != len(self):
            object.__setattr__(self, "yaw_deg", np.full(len(self), np.nan, np.float32))

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        span = f"{self.times[0]:.2f} to {self.times[-1]:.2f} s"
        return f"Track(id={self.id}, {len(self)} frames, {span}, {self.scheme.name})"

    def take(self, rows: slice | Array) -> "Track":
        """Give the track with only these frames. Its `first_frame` stays as it is."""
        return replace(self, **{name: getattr(self, name)[rows] for name in _PER_FRAME})

    def points(self, role: str) -> Floats:
        """Give the (n, k, 2) points that play a role of the scheme, such as "outer_upper_lip"."""
        return self.landmarks[:, self.scheme.role(role)]

    @property
    def boxes(self) -> Floats:
        """(n, 4): x0, y0, x1, y1 around each frame's points."""
        axes = self.landmarks[..., 0], self.landmarks[..., 1]
        return np.column_stack([end.reduce(one, 1) for end in (np.fmin, np.fmax) for one in axes])

    @property
    def is_mouth_hidden(self) -> bool:
        """Whether the lips are seen in no frame at all, as behind a mask."""
        return bool(np.isnan(self.landmarks[..., 0]).any(axis=1).all())


def faces_by_frame(tracks: Sequence[Track]) -> dict[int, list[Track]]:
    """The tracks on screen in each frame that has any."""
    shown: dict[int, list[Track]] = {}
    for track in tracks:
        for frame in range(track.first_frame, track.first_frame + len(track)):
            shown.setdefault(frame, []).append(track)
    return shown


def tracks_to_archive(tracks: Sequence[Track], settings: Mapping[str, Any]) -> Archive:
    entries = [
        {name: getattr(track, name) for name in _SAVED_NUMBERS} | {"scheme": track.scheme.to_json()}
        for track in tracks
    ]
    arrays = {f"{name}_{t.id}": getattr(t, name) for t in tracks for name in _PER_FRAME}
    return Archive("tracks", {"tracks": entries, "settings": settings}, arrays)


def tracks_from_archive(archive: Archive) -> list[Track]:
    """What an older release did not save takes its default."""
    tracks = []
    for saved in archive.meta["tracks"]:
        fields = {name: saved[name] for name in _SAVED_NUMBERS if name in saved}
        keys = {name: f"{name}_{saved['id']}" for name in _PER_FRAME}
        fields |= {name: archive.arrays[key] for name, key in keys.items() if key in archive.arrays}
        tracks.append(Track(scheme=PointScheme.from_json(saved["scheme"]), **fields))
    return tracks
