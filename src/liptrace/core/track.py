"""One face, followed through consecutive frames of one shot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from liptrace.core.archive import Archive
from liptrace.core.arrays import Floats
from liptrace.core.scheme import IBUG_68, PointScheme


@dataclass(frozen=True, eq=False)
class Track:
    """`times` is (n,) seconds, `landmarks` (n, points, 2) pixels and `confidence` (n,) 0 to 1.

    Lip points are NaN in frames where the mouth is hidden. `first_frame` counts the recording's
    frames from 0, in the order shown. `id` is the track's rank by length, from 0.
    """

    id: int
    times: Floats
    landmarks: Floats
    confidence: Floats
    scheme: PointScheme = IBUG_68
    first_frame: int = 0

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        span = f"{self.times[0]:.2f} to {self.times[-1]:.2f} s"
        return f"Track(id={self.id}, {len(self)} frames, {span}, {self.scheme.name})"

    def points(self, role: str) -> Floats:
        """(n, k, 2): the points that play a role of the scheme."""
        return self.landmarks[:, self.scheme.role(role)]

    @property
    def boxes(self) -> Floats:
        """(n, 4): x0, y0, x1, y1 around each frame's points."""
        return np.hstack([np.fmin.reduce(self.landmarks, 1), np.fmax.reduce(self.landmarks, 1)])


def faces_by_frame(tracks: Sequence[Track]) -> dict[int, list[Track]]:
    """The tracks on screen in each frame that has any."""
    shown: dict[int, list[Track]] = {}
    for track in tracks:
        for frame in range(track.first_frame, track.first_frame + len(track)):
            shown.setdefault(frame, []).append(track)
    return shown


def tracks_to_archive(tracks: Sequence[Track], settings: Mapping[str, Any]) -> Archive:
    described = [
        {"id": track.id, "first_frame": track.first_frame, "scheme": track.scheme.to_json()}
        for track in tracks
    ]
    arrays = {
        f"{name}_{track.id}": getattr(track, name)
        for track in tracks
        for name in ("times", "landmarks", "confidence")
    }
    return Archive("tracks", {"tracks": described, "settings": settings}, arrays)


def tracks_from_archive(archive: Archive) -> list[Track]:
    return [
        Track(
            saved["id"],
            archive.arrays[f"times_{saved['id']}"],
            archive.arrays[f"landmarks_{saved['id']}"],
            archive.arrays[f"confidence_{saved['id']}"],
            PointScheme.from_json(saved["scheme"]),
            saved["first_frame"],
        )
        for saved in archive.meta["tracks"]
    ]
