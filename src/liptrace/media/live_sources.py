"""Opens what is read only once: a pipe, a file that grows, a URL or a device."""

import io
import os
import ssl
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Protocol

import av
from av.container import InputContainer

from liptrace.core.errors import InputError, UsageError
from liptrace.core.open_files import OpenFile
from liptrace.core.urls import scheme_of, shown_url
from liptrace.media.info import MediaInfo
from liptrace.media.probe import probe
from liptrace.media.source import HEAD_BYTES, NOTHING_ELSE, TAG_DECODING, refuse_playlist

_WEB = "http,https,tcp,tls,crypto,httpproxy"
_RTSP, _RTMP = "rtp,srtp,udp,tcp,tls", "rtmp,rtmps,tcp,tls"
# All that each kind of URL may open in its turn. None of them can name a local file.
PROTOCOLS = {
    **{"http": _WEB, "https": _WEB, "rtsp": _RTSP, "rtsps": _RTSP, "rtmp": _RTMP, "rtmps": _RTMP},
    **{"srt": "srt", "tcp": "tcp", "udp": "udp", "rtp": "rtp,udp"},
}
# A connection that is silent for longer is given up, and made again.
TIMEOUT_S = 15.0
GROWTH_POLL_S = 0.1
MOST_MP4_HEADER_BYTES = 1 << 24


class LiveSource(Protocol):
    """`name` is safe to show. A source that `reconnects` is opened again when it breaks off."""

    reconnects: ClassVar[bool]

    @property
    def name(self) -> str: ...

    def open(self) -> AbstractContextManager[InputContainer | MediaInfo]:
        """The streams as they come; or, for a recording that is whole, its description."""


def is_whole(opened: InputContainer | MediaInfo) -> bool:
    """Whether it is a recording with an end, which can wait for its reader."""
    if isinstance(opened, MediaInfo):
        return True
    # Others may declare a duration even when they are live, but then they have no size.
    if opened.format.name in ("hls", "dash", "rtsp"):
        return bool(opened.duration)
    return not opened.format.no_file and (opened.size or 0) > 0


@dataclass(frozen=True)
class LocalSource:
    """A pipe, or a file, which has ended once it has not grown for `wait_s`."""

    name: str
    wait_s: float
    pipe: BinaryIO | None = None
    reconnects: ClassVar[bool] = False

    @contextmanager
    def open(self) -> Iterator[InputContainer | MediaInfo]:
        path = Path(self.name)
        is_pipe = self.pipe is not None or _is_named_pipe(path)
        if not is_pipe and not _may_grow(path, self.wait_s):
            yield probe(self.name)
            return
        with ExitStack() as stack:
            try:
                file = self.pipe or stack.enter_context(io.FileIO(path))
                reader = _Follower(file, 0 if is_pipe else self.wait_s)
                if not (head := reader.peek(8)):
                    raise InputError(self.name, "is empty")
                refuse_playlist(path, head)
                is_plain_mp4 = head[4:8] == b"ftyp" and not _is_fragmented(reader)
            except OSError as error:
                raise InputError(self.name, f"cannot be read: {error.strerror}") from error
            if is_plain_mp4:
                # A plain MP4 file can be read only with its index, which may come last.
                yield probe(OpenFile(reader, self.name) if is_pipe else self.name)
            else:
                yield stack.enter_context(_connect(self.name, reader, None, NOTHING_ELSE))


def _is_named_pipe(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return stat.S_ISFIFO(path.stat().st_mode)
    return False


def _may_grow(path: Path, wait_s: float) -> bool:
    with suppress(OSError, ValueError):
        status = path.stat()
        return stat.S_ISREG(status.st_mode) and time.time() - status.st_mtime < wait_s
    return False


class _Follower:
    """Reads forward only. At the end, it waits until the file has not changed for `wait_s`."""

    def __init__(self, file: BinaryIO, wait_s: float) -> None:
        self._file, self._wait_s = file, wait_s
        self._peeked = bytearray()

    def peek(self, count: int) -> bytes:
        """At least that many of the next bytes, unless the file ends first."""
        while len(self._peeked) < count and (data := self._next(count + HEAD_BYTES)):
            self._peeked += data
        return bytes(self._peeked)

    def read(self, count: int) -> bytes:
        data, self._peeked = bytes(self._peeked[:count]), self._peeked[count:]
        return data or (self._next(count) if count else b"")

    def _next(self, count: int) -> bytes:
        # `read1` gives what has come, where a buffered `read` would wait for all of `count`.
        read, started_s = getattr(self._file, "read1", self._file.read), time.time()
        while not (data := read(count)) and self._wait_s:
            if time.time() - min(os.fstat(self._file.fileno()).st_mtime, started_s) > self._wait_s:
                break
            time.sleep(GROWTH_POLL_S)
        return data


def _is_fragmented(reader: _Follower) -> bool:
    """Whether an MP4 file starts with an index that announces fragments."""
    start = 0
    while len(header := reader.peek(start + 8)[start:][:8]) == 8 and header[4:] != b"mdat":
        stop = start + int.from_bytes(header[:4])
        if not start + 8 <= stop <= MOST_MP4_HEADER_BYTES:
            break
        if header[4:] == b"moov":
            return b"mvex" in reader.peek(stop)[start:stop]
        start = stop
    return False


class UrlSource:
    """A source on the network. Nothing shows its URL, which may hold a password."""

    reconnects: ClassVar[bool] = True

    def __init__(self, url: str) -> None:
        self.name, scheme = shown_url(url), scheme_of(url)
        if scheme not in PROTOCOLS:
            raise UsageError(f"--url must start with one of {', '.join(PROTOCOLS)}, and ://")
        self._url = scheme + url[len(scheme) :]
        self._options = {"protocol_whitelist": PROTOCOLS[scheme], "overrun_nonfatal": "1"}
        # FFmpeg would send the password to anyone who answers.
        self._options["tls_verify"] = "1"
        if certificates := ssl.get_default_verify_paths().cafile:
            self._options["ca_file"] = certificates

    def open(self) -> InputContainer:
        return _connect(self.name, self._url, None, self._options, TIMEOUT_S)


@dataclass(frozen=True)
class DeviceSource:
    """A camera or a microphone, named as FFmpeg names it on this system."""

    name: str
    reconnects: ClassVar[bool] = False

    def open(self) -> InputContainer:
        if scheme_of(self.name):
            raise UsageError(f"{shown_url(self.name)} is no device; a URL needs --url")
        driver, options = device_driver(self.name)
        if driver not in {name for names in av.formats_available for name in names.split(",")}:
            raise InputError(self.name, f"cannot be opened: this build of PyAV has no {driver}")
        return _connect(self.name, self.name, driver, NOTHING_ELSE | options, TIMEOUT_S)


def device_driver(name: str, platform: str = sys.platform) -> tuple[str, dict[str, str]]:
    """FFmpeg's input device for a name, with its options."""
    if platform == "darwin":
        return "avfoundation", {"framerate": "30"}  # Few cameras have its default of 29.97.
    if platform == "win32":
        return "dshow", {}
    # ALSA stamps sound with the time of day, so the camera must too.
    return ("v4l2", {"timestamps": "abs"}) if name.startswith("/") else ("alsa", {})


def _connect(
    name: str, source: Any, driver: str | None, options: dict[str, str], wait_s: float | None = None
) -> InputContainer:
    # An encoder that restarts may give its streams new identifiers.
    options = options | {"merge_pmt_versions": "1"}
    try:
        return av.open(
            source, "r", driver, container_options=options, timeout=wait_s, **TAG_DECODING
        )
    except av.ProtocolNotFoundError:
        cause = "cannot be opened: this build of PyAV lacks its protocol; pipe it in through ffmpeg"
    except av.ExitError:
        cause = f"sent nothing usable for {TIMEOUT_S:g} s"
    except (av.InvalidDataError, av.EOFError):
        cause = "holds no video that can be read as it comes"
    except (av.FFmpegError, OSError) as error:
        cause = f"cannot be opened: {error.strerror}"
    # Raised out here, so that it is not chained to FFmpeg's error, which holds the whole URL.
    raise InputError(name, cause)
