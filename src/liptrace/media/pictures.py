"""Decodes a video stream into pictures with strictly increasing clock times."""

import bisect
import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple, cast

import av
from av.codec.context import ThreadType

from liptrace.core.threads import thread_budget
from liptrace.media.info import VideoInfo
from liptrace.media.packets import Packet
from liptrace.media.timeline import Timeline

MOST_B_FRAMES_IN_A_ROW = 16
LONGEST_REORDERING_S = 1.0
# Each thread holds pictures of its own, and small ones decode faster than threads start.
MOST_THREADS = 8
LEAST_PIXELS_FOR_THREADS = 200_000
# Up to this size, one core decodes about as fast as another measures the pictures.
MOST_PIXELS_FOR_ONE_CORE = 1_100_000


class Picture(NamedTuple):
    """A decoded picture. `aspect` is its width over its height as shown, before any rotation."""

    time_s: float
    pixels: av.VideoFrame
    aspect: float


def _thread_count(pixels: int, shares_cores: bool) -> int:
    cores = thread_budget() - (shares_cores and pixels <= MOST_PIXELS_FOR_ONE_CORE)
    if cores < 2 or pixels < LEAST_PIXELS_FOR_THREADS:
        return 1
    # Threads wait for each other's pictures, so it takes a spare one to keep the cores busy.
    return min(cores + 1, MOST_THREADS)


class PictureReader:
    """Takes a stream's packets, and gives its pictures in the order shown.

    `shares_cores` says that the pictures go to work that keeps a core busy by itself.
    """

    def __init__(self, timeline: Timeline, video: VideoInfo, *, shares_cores: bool = False) -> None:
        self.stream = cast(av.VideoStream, timeline.container.streams[video.stream_index])
        self._timeline = timeline
        self._clock = timeline.clocks[video.stream_index]
        self._period_s = 1 / video.rate_hz
        self._codec = self.stream.codec_context
        self._codec.thread_count = _thread_count(math.prod(video.size), shares_cores)
        self._codec.thread_type = ThreadType.AUTO
        # AVI stores no presentation times: its nth picture shown takes its nth packet's slot.
        self._has_slots = timeline.format == "avi"
        self._is_out_of_order = self._has_slots and self._codec.has_b_frames
        self._waiting: deque[tuple[av.VideoFrame, float]] = deque()
        self._waiting_times_s: list[float] = []
        self._last_stamp_s = -self._period_s
        self._shown_s = -math.inf
        self._has_met_key_frame = False
        # The container's pixel aspect overrules the codec's, until the codec's changes.
        self._first_pixel_aspects = self._codec.sample_aspect_ratio, self.stream.sample_aspect_ratio
        self._aspects: dict[tuple[int, int], float] = {}

    def read(self, packet: "Packet | None") -> Iterator[Picture]:
        """The pictures that this packet completes. None ends the stream."""
        for picture in self._restart_at_cut(packet) + self._decode(packet):
            if picture.is_corrupt:
                self._timeline.report_loss(self.stream, self._period_s)
            self._admit(picture)
        held = 0 if packet is None else MOST_B_FRAMES_IN_A_ROW if self._is_out_of_order else 1
        while len(self._waiting) > held:
            time_s, (picture, aspect) = self._waiting_times_s.pop(0), self._waiting.popleft()
            # A player never shows a picture whose time has passed.
            if time_s > self._shown_s:
                self._shown_s = time_s
                yield Picture(time_s, picture, aspect)

    def _admit(self, picture: av.VideoFrame) -> None:
        if picture.pts is None:
            stamp_s = self._last_stamp_s + self._period_s
        else:
            stamp_s = self._clock.seconds(picture.pts)
        step_back_s = self._last_stamp_s - stamp_s if self._waiting else 0.0
        if step_back_s <= LONGEST_REORDERING_S or self._has_slots:
            self._is_out_of_order |= step_back_s > 0
        elif stamp_s > self._shown_s:
            # One wild timestamp must not hide every picture until its time comes.
            self._waiting_times_s[-1] = max(stamp_s - self._period_s, (stamp_s + self._shown_s) / 2)
            self._waiting_times_s.sort()
        else:
            self._timeline.report_loss(self.stream, self._period_s)
            return
        self._last_stamp_s = stamp_s
        self._waiting.append((picture, self._aspect_of(picture)))
        bisect.insort(self._waiting_times_s, stamp_s)

    def _aspect_of(self, picture: av.VideoFrame) -> float:
        size = picture.width, picture.height
        # The decoder may already have moved on to pictures of another size.
        if size == (self._codec.width, self._codec.height) or size not in self._aspects:
            pixel_aspect = self._codec.sample_aspect_ratio
            if not self._aspects or pixel_aspect == self._first_pixel_aspects[0]:
                pixel_aspect = self._first_pixel_aspects[1]
            self._aspects[size] = float(pixel_aspect or 1) * size[0] / size[1]
        return self._aspects[size]

    def _restart_at_cut(self, packet: "Packet | None") -> list[av.VideoFrame]:
        """Drain the decoder: with open GOPs, it would mistake new pictures for ones it has had."""
        cut = self._timeline.cut_tracks.get(self.stream.index)
        if packet is None or not (cut and cut.is_after_cut and packet.is_keyframe):
            return []
        pictures = self._decode(None)
        self._codec.flush_buffers()
        return pictures

    def _decode(self, packet: "Packet | None") -> list[av.VideoFrame]:
        if packet is not None:
            self._has_met_key_frame |= packet.is_keyframe
            if self._has_slots:
                packet.pts = packet.dts
        try:
            return self._codec.decode(packet)
        except av.FFmpegError:
            # A capture that starts between key frames is not damaged.
            if self._has_met_key_frame:
                self._timeline.report_loss(self.stream, self._period_s)
            return []
