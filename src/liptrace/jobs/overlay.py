"""The second pass, for outputs with pictures in them."""

from liptrace.core.errors import AnyPath
from liptrace.core.files import atomic_output
from liptrace.jobs.scan import Progress
from liptrace.media.info import MediaInfo
from liptrace.media.overlay import Draw, write_overlay


def write_painted(
    info: MediaInfo, output: AnyPath, paint: Draw, on_progress: Progress | None
) -> None:
    report = (lambda done_s: on_progress(done_s, info.duration_s)) if on_progress else None
    with atomic_output(output) as scratch:
        write_overlay(info, scratch, paint, report)
