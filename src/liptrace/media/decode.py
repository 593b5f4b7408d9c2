"""A file's footage, decoded on a thread of its own; or a photo, as one frame."""

from collections.abc import Iterator
from contextlib import closing
from typing import Self

from liptrace.core.clock import Sound
from liptrace.core.frame import Frame
from liptrace.media.footage import Damage, Footage
from liptrace.media.info import MediaInfo
from liptrace.media.photo import photo_frame
from liptrace.media.prefetch import PrefetchQueue

QUEUE_BYTES, SOUND_QUEUE_BYTES = 32 << 20, 4 << 20


class Decoder:
    """Iterate it once, inside `with`. `damage` is known when the iteration has ended."""

    def __init__(
        self,
        info: MediaInfo,
        *,
        video: bool = True,
        audio_track: int | None,
        shares_cores: bool = False,
    ) -> None:
        self._info, self._wants_video = info, video
        self._footage = Footage(
            info, video=video, audio_track=audio_track, shares_cores=shares_cores
        )
        self._queue: PrefetchQueue[Frame | Sound] | None = None
        self._is_used = False

    @property
    def damage(self) -> Damage:
        return self._footage.damage

    def __enter__(self) -> Self:
        # Starting now lets the first frames decode while the caller loads its models.
        if not self._info.is_photo:
            most_bytes = QUEUE_BYTES if self._wants_video else SOUND_QUEUE_BYTES
            self._queue = PrefetchQueue(self._produce, most_bytes)
        return self

    def __exit__(self, *_: object) -> None:
        if self._queue:
            self._queue.close()

    def __iter__(self) -> Iterator[Frame | Sound]:
        if self._is_used or not (self._queue or self._info.is_photo):
            raise RuntimeError("a Decoder is iterated once, inside its with block")
        self._is_used = True
        if self._queue:
            return iter(self._queue)
        return iter([photo_frame(self._info)] if self._wants_video else [])

    def _produce(self, queue: PrefetchQueue[Frame | Sound]) -> None:
        with closing(iter(self._footage)) as items:
            for item in items:
                if queue.is_closed:
                    return
                planes = (item.samples,) if isinstance(item, Sound) else (item.luma, *item.chroma)
                queue.put(item, sum(plane.nbytes for plane in planes))
