"""Watches a live source, and reports on it once a second."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from liptrace.core.clock import SAMPLE_RATE_HZ
from liptrace.core.frame import Frame
from liptrace.core.threads import single_threaded
from liptrace.jobs.stream import Stream
from liptrace.media.live import LiveFeed
from liptrace.pipeline.stream_faces import LiveFace
from liptrace.pipeline.stream_sync import Alarm, unheard_s
from liptrace.sync.matching import undetermined
from liptrace.sync.result import SyncResult

logger = logging.getLogger(__name__)

# Sound that has gone on for this long without a frame leaves nothing to judge.
LONGEST_BLANK_S = 5.0
DROP_NOTICE_INTERVAL_S = 10.0
STALLED = undetermined("stalled", "stalled: nothing is coming from the source")
NO_PICTURE = undetermined("stalled", "stalled: sound is coming, but no picture")


@dataclass(frozen=True, eq=False)
class MonitorState:
    """The state at one moment. `passed` and `event` are those of the `Alarm`, if there is one."""

    time_s: float
    sync: SyncResult
    faces: list[LiveFace]
    passed: bool | None
    event: str | None
    dropped_frames: int

    @property
    def speaking(self) -> list[int]:
        return [face.id for face in self.faces if face.speaking > 0.5]

    def to_json(self) -> dict[str, Any]:
        sync, offsets_ms = self.sync, {face.id: face.offset_ms for face in self.sync.faces}
        faces = [
            {
                "id": face.id,
                "box": face.box,
                "speaking": round(face.speaking, 3),
                "offset_ms": offsets_ms.get(face.id),
            }
            for face in self.faces
        ]
        return {
            "time_s": round(self.time_s, 3),
            "status": sync.status,
            "offset_ms": sync.offset_ms,
            "interval_ms": sync.interval_ms,
            "confidence": round(sync.confidence, 4),
            "reason": sync.reason,
            "reason_code": sync.reason_code,
            "mismatched_s": round(unheard_s(sync), 1),
            "faces": faces,
            "passed": self.passed,
            "event": self.event,
            "dropped_frames": self.dropped_frames,
        }


def monitor(feed: LiveFeed, stream: Stream, alarm: Alarm | None) -> Iterator[MonitorState]:
    """The state for each second of the source's clock or of a stall, and one at the end."""
    faces: list[LiveFace] = []
    frame_s = now_s = 0.0
    read_s, noticed_s, noticed_drops = 0.0, -math.inf, 0

    def state(sync: SyncResult) -> MonitorState:
        event, passed = (alarm.update(sync), alarm.passed) if alarm else (None, None)
        shown = [] if sync.reason_code == "stalled" else faces
        return MonitorState(now_s, sync, shown, passed, event, feed.dropped_frames)

    # In this order: the first looks through the loaded libraries, and can deadlock with the feed's
    # threads if they are loading one.
    with single_threaded(), feed:
        for item in feed:
            if item is None:
                yield state(STALLED)
                continue
            if isinstance(item, Frame):
                faces, frame_s = stream.push_decoded(item), item.time_s
            else:
                stream.push_sound(item.samples, SAMPLE_RATE_HZ, item.time_s)
                if item.time_s - frame_s < LONGEST_BLANK_S:
                    continue
            now_s = max(now_s, item.time_s)
            if math.floor(now_s) == math.floor(read_s):
                continue
            read_s = now_s
            yield state(stream.sync() if isinstance(item, Frame) else NO_PICTURE)
            if feed.dropped_frames > noticed_drops and now_s >= noticed_s + DROP_NOTICE_INTERVAL_S:
                noticed_s, noticed_drops = now_s, feed.dropped_frames
                logger.warning("falling behind the source: %d frames dropped", noticed_drops)
    if now_s > read_s or not read_s:
        yield state(stream.sync() if now_s - frame_s < LONGEST_BLANK_S else NO_PICTURE)
    if feed.dropped_frames > noticed_drops:
        logger.warning("fell behind the source: %d frames dropped", feed.dropped_frames)
