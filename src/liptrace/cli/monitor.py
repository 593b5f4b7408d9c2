"""The `monitor` command."""

import json
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from liptrace.cli import options
from liptrace.cli.running import Exit
from liptrace.cli.sources import STANDARD_INPUT, standard_input
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import InputError, UsageError, check_range
from liptrace.core.urls import scheme_of, shown_url

if TYPE_CHECKING:
    from liptrace.jobs.monitor import MonitorState
    from liptrace.media.live_sources import LiveSource

FILE_WAIT_S, URL_WAIT_S = 10.0, 30.0
HISTORY_SECONDS = 60
# The history's rows, from the top: the lowest offset of each in milliseconds, and its label.
HISTORY_ROWS = (
    (150, "early 150+"),
    (50, "early  50+"),
    (-50, "within  50"),
    (-150, "late   50+"),
    (-float("inf"), "late  150+"),
)
EVENTS = {"out_of_tolerance": "OUT OF TOLERANCE", "back_in_tolerance": "BACK IN TOLERANCE"}


def monitor(
    # A list, or the parser would quote a second argument back, password and all.
    names: Annotated[
        list[str] | None,
        Argument(metavar="SOURCE", help="A file, a named pipe, or - for standard input."),
    ] = None,
    url: Annotated[
        str | None,
        Option("--url", metavar="URL", help="Read RTSP, RTMP, SRT, HLS, HTTP, TCP, RTP or UDP."),
    ] = None,
    devices: Annotated[
        list[str] | None,
        Option("--device", metavar="NAME", help="Read a camera; give it again for a microphone."),
    ] = None,
    tolerance: Annotated[
        str | None,
        Option(
            "--tolerance",
            metavar="LIMIT",
            help="Report when sync leaves this tolerance, written as for sync, and when it is back."
            " Exit with 3 if it ever left, and with 4 if nothing could be verified.",
        ),
    ] = None,
    window_s: Annotated[
        float | None,
        Option("--window", metavar="SECONDS", help="How much of the past to judge.  [default: 12]"),
    ] = None,
    wait_s: Annotated[
        float | None,
        Option(
            "--wait",
            metavar="SECONDS",
            help=f"How long to wait for a file to grow ({FILE_WAIT_S:g}) or for a URL to come back"
            f" ({URL_WAIT_S:g}); inf waits for ever.",
        ),
    ] = None,
    audio_track: options.AudioTrack = None,
    max_offset_s: options.MaxOffset = DEFAULT_MAX_OFFSET_S,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object a second.")] = False,
) -> None:
    """Watch the sync of a pipe, a growing file, a URL or a camera, as it happens."""
    from liptrace.checking.limits import Limits
    from liptrace.jobs import monitor as job
    from liptrace.jobs.stream import Stream
    from liptrace.media.live import LiveFeed
    from liptrace.pipeline.stream_sync import WINDOW_S, Alarm

    if wait_s is None:
        wait_s = FILE_WAIT_S if url is None else URL_WAIT_S
    check_range("--wait", wait_s, 0)
    sources = _sources(names or [], url, devices or [], wait_s)
    alarm = None if tolerance is None else Alarm(*Limits.of(tolerance).sides_ms)
    stream = Stream(window_s=WINDOW_S if window_s is None else window_s, max_offset_s=max_offset_s)
    verdicts = set()
    with _display(as_json) as show:
        for state in job.monitor(LiveFeed(sources, wait_s, audio_track), stream, alarm):
            verdicts.add(state.passed)
            show(state)
    if alarm and False in verdicts:
        raise typer.Exit(Exit.OUT_OF_TOLERANCE)
    raise typer.Exit(Exit.UNDETERMINED if alarm and True not in verdicts else Exit.DONE)


def _sources(
    names: list[str], url: str | None, devices: list[str], wait_s: float
) -> list["LiveSource"]:
    from pathlib import Path

    from liptrace.media.live_sources import DeviceSource, LocalSource, UrlSource

    if len(names) + (url is not None) + bool(devices) != 1 or len(devices) > 2:
        raise UsageError("name one source: a file or a pipe, -, --url, or --device once or twice")
    if url is not None:
        return [UrlSource(url)]
    if devices:
        return [DeviceSource(name) for name in devices]
    if scheme_of(name := names[0]) and not Path(name).exists():
        raise InputError(shown_url(name), "does not exist as a file; a URL needs --url")
    return [LocalSource(name, wait_s, standard_input() if name == STANDARD_INPUT else None)]


@contextmanager
def _display(as_json: bool) -> Iterator[Callable[["MonitorState"], None]]:
    """A line for each state; or on a terminal, a panel that is redrawn below the events."""
    if as_json:
        yield lambda state: print(json.dumps(state.to_json(), allow_nan=False), flush=True)
        return
    if not sys.stdout.isatty():
        yield lambda state: print(_line(state), flush=True)
        return
    from rich.live import Live
    from rich.text import Text

    offsets_ms: deque[float | None] = deque([None] * HISTORY_SECONDS, HISTORY_SECONDS)

    def show(state: "MonitorState") -> None:
        offsets_ms.append(state.sync.offset_ms)
        if state.event:
            live.console.print(Text(_line(state), "bold"))
        panel = Text(_line(state), {True: "green", False: "red", None: ""}[state.passed])
        live.update(Text.assemble(panel, "\n", _history(list(offsets_ms))), refresh=True)

    with Live(auto_refresh=False) as live:
        yield show


def _line(state: "MonitorState") -> str:
    from liptrace.pipeline.stream_sync import unheard_s
    from liptrace.sync.verdict import clock_time, offset_in_words

    sync, parts = state.sync, []
    if sync.offset_ms is None:
        parts.append(f"undetermined ({(sync.reason_code or '').replace('_', ' ')})")
    else:
        parts.append(f"audio is {offset_in_words(sync.offset_ms)} (±{sync.half_interval_ms:.0f})")
    if seconds := unheard_s(sync):
        parts.append(f"lips have talked unheard for {seconds:.0f} s")
    if state.faces:
        speaking = " and ".join(f"face {id}" for id in state.speaking)
        parts.append(f"speaking: {speaking or 'nobody'}")
    if state.event:
        parts[0] = f"{EVENTS[state.event]}: {parts[0]}"
    elif state.passed is False:
        parts.append("still out of tolerance")
    return f"{clock_time(state.time_s)}  {'; '.join(parts)}"


def _history(offsets_ms: list[float | None]) -> str:
    """A chart with a column for each second, the newest on the right."""
    labels = [
        None if ms is None else next(label for least_ms, label in HISTORY_ROWS if ms >= least_ms)
        for ms in offsets_ms
    ]
    return "\n".join(
        f"{label} ms |{''.join('*' if own == label else ' ' for own in labels)}|"
        for _, label in HISTORY_ROWS
    )


COMMANDS = (monitor,)
