"""Decodes live sources on threads of their own, on one clock, across breaks and reconnections."""

import logging
import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from queue import Empty, Full, Queue
from typing import NamedTuple, Self

import av
from av.container import InputContainer

from liptrace.core.arrays import Floats
from liptrace.core.clock import SAMPLE_RATE_HZ, Sound
from liptrace.core.errors import InputError
from liptrace.core.frame import Frame
from liptrace.media.footage import Footage
from liptrace.media.info import MediaInfo
from liptrace.media.live_sources import LiveSource, is_whole
from liptrace.media.probe import describe_live
from liptrace.media.timeline import Timeline

logger = logging.getLogger(__name__)

QUEUED_BATCHES = 12
# How far the reader may fall behind real time before frames are dropped.
SLACK_S = 2.0
# Sound is never dropped. With this many pieces held back, the source itself has to wait.
MOST_HELD_SOUNDS = 300
RETRY_INTERVAL_S = 1.0
# A source that sends in bursts, as HLS does, may be silent for as long as it is ahead.
LONGEST_BURST_S = 10.0


class TimedSound(NamedTuple):
    """Mono samples at `SAMPLE_RATE_HZ`, which need not touch the ones before."""

    time_s: float
    samples: Floats


class _Ended(NamedTuple):
    error: BaseException | None


class LiveFeed:
    """Iterate it once, inside `with`. It gives None for each second in which the source stalls.

    A source that breaks off is tried for `wait_s`. Two sources must stamp by the same clock.
    """

    def __init__(
        self, sources: Sequence[LiveSource], wait_s: float, audio_track: int | None = None
    ) -> None:
        self._sources, self._wait_s, self._audio_track = sources, wait_s, audio_track
        self._queue: Queue[list[Frame | TimedSound] | _Ended] = Queue(QUEUED_BATCHES)
        self._closed = threading.Event()
        self._origins_s: list[float] = []
        self._pictures: list[bool] = []
        self._stalls_at_s = math.inf
        self.dropped_frames = 0

    def __enter__(self) -> Self:
        for source in self._sources:
            # A thread that waits for a silent source cannot be woken, so none is joined.
            threading.Thread(target=self._run, args=(source,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()

    def __iter__(self) -> Iterator[Frame | TimedSound | None]:
        running = len(self._sources)
        while running:
            try:
                batch = self._queue.get(timeout=1.0)
            except Empty:
                if time.monotonic() > self._stalls_at_s:
                    yield None
                continue
            if not isinstance(batch, _Ended):
                yield from batch
            elif batch.error:
                raise batch.error
            else:
                running -= 1

    def _run(self, source: LiveSource) -> None:
        try:
            self._forward(self._reconnecting(source))
            self._put(_Ended(None))
        except BaseException as error:
            self._put(_Ended(error))

    def _put(self, batch: list[Frame | TimedSound] | _Ended, until_s: float = math.inf) -> bool:
        while not self._closed.is_set():
            with suppress(Full):
                self._queue.put(batch, timeout=min(max(until_s - time.monotonic(), 0), 0.5))
                return True
            if time.monotonic() >= until_s:
                break
        return False

    def _forward(self, items: Iterator[tuple[Frame | TimedSound, bool]]) -> None:
        """An item may wait for room until it is due. What comes early is therefore read whole."""
        held: list[Frame | TimedSound] = []
        started_s = -math.inf  # When the source's time 0 would have come, had it come in real time.
        for item, has_end in items:
            if self._closed.is_set():
                return
            now_s = time.monotonic()
            if self._queue.empty() or started_s == -math.inf:
                started_s = max(started_s, now_s - item.time_s)
            due_s = started_s + item.time_s
            self._stalls_at_s = min(due_s, now_s + LONGEST_BURST_S) + SLACK_S
            must_wait = has_end or len(held) >= MOST_HELD_SOUNDS
            if self._put([*held, item], math.inf if must_wait else due_s + SLACK_S):
                held = []
            elif isinstance(item, Frame):
                self.dropped_frames += 1
            else:
                held.append(item)
        self._put(held)

    def _reconnecting(self, source: LiveSource) -> Iterator[tuple[Frame | TimedSound, bool]]:
        """Each item, and whether it is of a whole recording, which can wait for its reader."""
        reached_s, heard_s = 0.0, None
        while True:
            has_end, shift_s = False, None
            try:
                with source.open() as opened:
                    has_end = is_whole(opened)
                    for item in self._decoded(source, opened):
                        if shift_s is None and heard_s is not None:
                            logger.warning("%s: connected again", source.name)
                            shift_s = reached_s + time.monotonic() - heard_s
                        shift_s = shift_s or 0.0
                        yield (moved := _delayed(item, shift_s)), has_end
                        reached_s, heard_s = max(reached_s, _end_s(moved)), time.monotonic()
            except InputError:
                if heard_s is None or not source.reconnects:
                    raise
            if heard_s is None:
                raise InputError(source.name, "ended before anything could be decoded")
            if has_end or not source.reconnects:
                return
            if shift_s is not None and self._wait_s:
                logger.warning("%s: broke off; trying again for %g s", source.name, self._wait_s)
            if time.monotonic() - heard_s >= self._wait_s or self._closed.wait(RETRY_INTERVAL_S):
                return

    def _decoded(
        self, source: LiveSource, opened: InputContainer | MediaInfo
    ) -> Iterator[Frame | TimedSound]:
        info = opened if isinstance(opened, MediaInfo) else describe_live(source.name, opened)
        self._pictures = [*self._pictures, bool(info.video)][-len(self._sources) :]
        if len(self._pictures) == len(self._sources) and sum(self._pictures) != 1:
            raise InputError(source.name, "is a second camera" if info.video else "has no video")
        track = info.default_audio_track
        if self._audio_track is not None and (info.audio_tracks or len(self._sources) == 1):
            track = self._audio_track
        footage, shift_s = Footage(info, audio_track=track), 0.0
        items: Iterator[Frame | Sound] = iter(footage)
        if not isinstance(opened, MediaInfo):
            timeline = Timeline(opened, info)
            items = footage.passing(timeline)
            if len(self._sources) > 1:
                self._origins_s.append(timeline.origin_s)
                shift_s = timeline.origin_s - self._origins_s[0]
        cause = None
        try:
            for item in items:
                if isinstance(item, Frame):
                    timed: Frame | TimedSound = _delayed(item, shift_s)
                else:
                    timed = TimedSound(item.first_sample / SAMPLE_RATE_HZ + shift_s, item.samples)
                if timed.time_s >= 0:
                    yield timed
        except av.FFmpegError as error:
            cause = error.strerror  # The error itself may hold the URL.
        if cause:
            raise InputError(source.name, f"cannot be decoded: {cause}")
        if damage := footage.damage.describe() if is_whole(opened) else None:
            logger.warning("%s: %s", source.name, damage)


def _delayed(item: Frame | TimedSound, delay_s: float) -> Frame | TimedSound:
    if isinstance(item, Frame):
        return replace(item, time_s=item.time_s + delay_s)
    return TimedSound(item.time_s + delay_s, item.samples)


def _end_s(item: Frame | TimedSound) -> float:
    return item.time_s + (0 if isinstance(item, Frame) else len(item.samples) / SAMPLE_RATE_HZ)
