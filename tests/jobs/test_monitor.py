import io
import json
import os
import shutil
import ssl
import subprocess
import sys
import threading
import time
import traceback
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
import threadpoolctl

import liptrace
from liptrace.cli.monitor import _history
from liptrace.core import threads
from liptrace.core.frame import Frame
from liptrace.media import live, live_sources
from liptrace.media.live import LiveFeed
from liptrace.media.live_sources import DeviceSource, LocalSource, UrlSource, device_driver
from testkit.programmes import joined
from testkit.recordings import Audio, write_clip
from tests.jobs.servers import rtsp_session, tcp_server, web_server

SECRET = "hunter2"


@pytest.fixture(autouse=True)
def _quick_and_direct(monkeypatch):
    monkeypatch.setattr(live, "RETRY_INTERVAL_S", 0.01)
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def folder(talk, tmp_path_factory):
    folder, late = (
        tmp_path_factory.mktemp("live"),
        joined([talk, talk.between(0, 4)]).with_offset(-300),
    )
    write_clip(folder / "late.ts", late)
    write_clip(folder / "late.mp4", late)
    write_clip(folder / "short.ts", talk.between(0, 2))
    write_clip(folder / "short.mp4", talk.between(0, 2))
    return folder


@pytest.fixture
def pipe_in(monkeypatch):
    def pipe_in(data):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))

    return pipe_in


def lines_of(output):
    return [json.loads(line) for line in output.splitlines()]


def frame_times(*sources, wait_s=0):
    with LiveFeed(sources, wait_s) as feed:
        return [item.time_s for item in feed if isinstance(item, Frame)]


@pytest.mark.parametrize("command", [("monitor", "--wait", 0), ("track", "-o", "t.npz")])
def test_libraries_are_scanned_before_a_reader_starts(run, folder, monkeypatch, command):
    """threadpoolctl's scan can deadlock with a thread that is loading a library."""
    events, start = [], threading.Thread.start
    scan = threadpoolctl.ThreadpoolController.__init__
    monkeypatch.setattr(
        threadpoolctl.ThreadpoolController, "__init__", lambda c: events.append("scan") or scan(c)
    )
    monkeypatch.setattr(threading.Thread, "start", lambda t: events.append("thread") or start(t))
    threads._pools.cache_clear()
    assert run(*command, folder / "short.ts")[0] == 0
    assert events[0] == "scan" and set(events[1:]) == {"thread"}


@pytest.mark.parametrize("name", ["late.ts", "late.mp4"])
def test_a_piped_file_is_read_whole(folder, tmp_path, name):
    command = [sys.executable, "-m", "liptrace", "monitor", "-", "--json", "--tolerance", "80"]
    done = subprocess.run(command, input=(folder / name).read_bytes(), capture_output=True)
    lines = lines_of(done.stdout)
    assert (done.returncode, done.stderr) == (3, b"")
    assert [int(line["time_s"]) for line in lines] == [*range(1, 13), 12]
    assert lines[-1]["offset_ms"] == pytest.approx(-300, abs=60)
    assert (lines[-1]["passed"], lines[-1]["dropped_frames"]) == (False, 0)
    assert [line["event"] for line in lines if line["event"]] == ["out_of_tolerance"]


def test_the_single_pass_commands_read_standard_input(run, folder, pipe_in):
    for arguments in (
        ["sync"],
        ["speakers"],
        ["score"],
        ["track", "-o", "tracks.npz"],
        ["features", "-o", "features.csv"],
        ["cues", "-o", "cues.tsv"],
        ["gestures", "-o", "gestures.csv"],
    ):
        pipe_in((folder / "short.mp4").read_bytes())
        status, output, errors = run(*arguments, "-", "--json")
        assert (status, json.loads(output)["path"]) == (0, "-"), errors
    assert run("sync", "-", "-")[0] == 2


def test_a_redirected_input_is_never_overwritten(run, folder, monkeypatch, tmp_path):
    with shutil.copy(folder / "short.mp4", tmp_path / "talk.mp4").open() as file:
        monkeypatch.setattr("sys.stdin", file)
        status, _, errors = run("repair", "-", "-o", "talk.mp4", "--force")
    assert (status, "is an input" in errors) == (1, True)


def test_restarted_timestamps_and_another_size_and_rate(run, talk, folder, tmp_path, pipe_in):
    clip = joined([talk, talk]).at_frame_rate(30)
    clip = replace(clip, frames=np.array([cv2.resize(one, (256, 256)) for one in clip.frames]))
    second = write_clip(tmp_path / "second.ts", clip, audio=Audio(rate_hz=48_000))
    pipe_in((folder / "late.ts").read_bytes() + second.read_bytes())
    status, output, _ = run("monitor", "-", "--tolerance", 100)
    lines = output.splitlines()
    assert status == 3
    assert len(lines) == pytest.approx(12.6 + 2 * 8.6, abs=1.5)
    (out,), (back,) = ([n for n, s in enumerate(lines) if w in s] for w in ("OUT OF", "BACK IN"))
    assert out < 13 < back
    assert "speaking: face" in output


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_that_stalls(run, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(live, "LONGEST_BURST_S", -live.SLACK_S)
    os.mkfifo(pipe := tmp_path / "pipe")
    data, stalled, iterate = (folder / "late.ts").read_bytes(), threading.Event(), LiveFeed.__iter__
    monkeypatch.setattr(
        LiveFeed, "__iter__", lambda feed: (item or stalled.set() for item in iterate(feed))
    )

    def write():
        with pipe.open("wb", 0) as file:
            file.write(data[: len(data) * 3 // 4])
            stalled.wait(30)
            file.write(data[len(data) * 3 // 4 :])

    threading.Thread(target=write, daemon=True).start()
    lines = lines_of(run("monitor", pipe, "--json")[1])
    assert "stalled" in [line["reason_code"] for line in lines]
    assert lines[-1]["offset_ms"] == pytest.approx(-300, abs=60)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.ts", {}),
        ("a.mkv", {}),
        ("a.flv", {}),
        ("a.mp4", {"movflags": "delay_moov", "frag_duration": "500000"}),
    ],
)
def test_a_file_that_grows(talk, tmp_path, monkeypatch, name, options):
    path = write_clip(tmp_path / name, talk.between(0, 2), container_options=options)
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2])

    def grow(_seconds):
        path.write_bytes(data)
        os.utime(path, (0, 0))

    monkeypatch.setattr(live_sources.time, "sleep", grow)
    assert len(frame_times(LocalSource(str(path), 60))) == 50


def test_frames_are_dropped_only_behind_real_time(run, folder, pipe_in, monkeypatch):
    """With the clock running at a thousand times its speed, nothing can keep up."""
    monotonic = time.monotonic
    fast = type("Clock", (), {"monotonic": staticmethod(lambda: 1000 * monotonic())})
    monkeypatch.setattr(live, "time", fast)
    monkeypatch.setattr(live, "SLACK_S", 0)
    pipe_in((folder / "short.ts").read_bytes())
    status, output, errors = run("monitor", "-", "--json")
    assert status == 0
    assert f"{lines_of(output)[-1]['dropped_frames']} frames dropped" in errors
    status, output, errors = run("monitor", folder / "short.mp4", "--json")
    assert (lines_of(output)[-1]["dropped_frames"], errors) == (0, "")


def test_a_url_that_breaks_off_is_connected_again(run, folder):
    bodies = [(folder / "short.ts").read_bytes(), 503, (folder / "late.ts").read_bytes()]
    with web_server(lambda _: bodies.pop(0) if bodies else 404) as host:
        url = f"http://ann:{SECRET}@{host}/{SECRET}.ts?key={SECRET}"
        status, output, errors = run("monitor", "--url", url, "--json", "--wait", 1, "--verbose")
    lines = lines_of(output)
    assert status == 0
    assert f"http://{host}: connected again" in errors
    assert SECRET not in output + errors
    assert (np.diff([line["time_s"] for line in lines]) >= 0).all()
    assert lines[-1]["time_s"] > 14.5
    assert lines[-1]["offset_ms"] == pytest.approx(-300, abs=60)


def test_a_silent_connection_is_made_again(folder, monkeypatch):
    monkeypatch.setattr(live_sources, "TIMEOUT_S", 0.5)
    data = (folder / "short.ts").read_bytes()

    def falls_silent(connection):
        connection.sendall(data)
        connection.recv(1)

    with tcp_server(falls_silent, lambda connection: connection.sendall(data)) as host:
        times = frame_times(UrlSource(f"tcp://{host}"), wait_s=1.5)
    assert len(times) > 90
    assert (np.diff(times) > 0).all()


def test_a_file_on_the_web_is_read_once(folder):
    with (
        web_server(lambda _: (folder / "short.ts").read_bytes()) as host,
        LiveFeed([UrlSource(f"http://{host}/short.ts?whole")], 60) as feed,
    ):
        assert sum(isinstance(item, Frame) for item in islice(feed, 500)) == 50


def test_an_encoder_that_restarts_with_other_identifiers(talk, folder, tmp_path):
    options = {"mpegts_start_pid": "800", "tables_version": "1"}
    second = write_clip(tmp_path / "b.ts", talk.between(0, 2), container_options=options)
    pipe = io.BytesIO((folder / "short.ts").read_bytes() + second.read_bytes())
    assert len(frame_times(LocalSource("-", 0, pipe))) >= 98


def test_rtsp(folder):
    with tcp_server(rtsp_session((folder / "short.ts").read_bytes())) as host:
        assert len(frame_times(UrlSource(f"rtsp://ann:{SECRET}@{host}/talk"))) > 45


def playlist(segment):
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{segment}\n#EXT-X-ENDLIST\n".encode()


def test_hls_is_read_but_cannot_name_a_local_file(folder):
    local = folder / "short.ts"
    bodies = {
        "/short.ts": local.read_bytes(),
        "/good.m3u8": playlist("short.ts"),
        "/file.m3u8": playlist(f"file:{local}"),
        "/crypto.m3u8": playlist(f"crypto+file:{local}"),
        "/concat.m3u8": playlist(f"concat:{local}"),
        "/list.ffconcat": f"ffconcat version 1.0\nfile file:{local}\n".encode(),
    }
    with web_server(lambda path: bodies.get(path, 404)) as host:
        assert len(frame_times(UrlSource(f"http://{host}/good.m3u8"), wait_s=60)) == 50
        for name in list(bodies)[2:]:
            with pytest.raises(liptrace.InputError):
                frame_times(UrlSource(f"http://{host}{name}"))


def test_a_plain_name_stays_a_local_file(run, folder, tmp_path, pipe_in):
    asked = []
    with web_server(lambda path: asked.append(path) or 404) as host:
        url = f"http://ann:{SECRET}@{host}/a.ts"
        (tmp_path / "list.m3u8").write_bytes(playlist(url))
        pipe_in(playlist(url))
        for arguments in (
            ["monitor", url],
            ["monitor", url, url],
            ["monitor", "--device", url],
            ["monitor", "--url", url[7:]],
            ["monitor", "list.m3u8"],
            ["monitor", "-"],
            ["monitor", f"concat:{folder / 'short.ts'}"],
            ["monitor", "--url", f"file://{folder / 'short.ts'}"],
            ["sync", url, "--json"],
        ):
            status, output, errors = run(*arguments)
            assert (status in (1, 2), output, errors.count("\n")) == (True, "", 1)
            assert SECRET not in errors
    assert not asked


@pytest.mark.parametrize("scheme", ["http", "https", "rtsp", "rtmp", "tcp"])
def test_no_error_holds_the_password(capfd, scheme):
    with tcp_server() as host, pytest.raises(liptrace.InputError) as raised:
        frame_times(UrlSource(f"{scheme}://ann:{SECRET}@{host}/live/{SECRET}?key={SECRET}"))
    assert str(raised.value).startswith(f"{scheme}://{host}: ")
    assert raised.value.__context__ is None
    assert SECRET not in "".join([*traceback.format_exception(raised.value), *capfd.readouterr()])


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_a_certificate_must_be_trusted(folder, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext"
    names = ["subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(["openssl", *request.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with web_server(lambda _: (folder / "short.ts").read_bytes(), tls) as host:
        with pytest.raises(liptrace.InputError):
            frame_times(UrlSource(f"https://{host}/a.ts"))
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert len(frame_times(UrlSource(f"https://{host}/a.ts"))) > 45


def test_a_camera_and_a_microphone_share_a_clock(monkeypatch):
    """FFmpeg's generators stand in for the hardware."""
    assert device_driver("/dev/video0", "linux")[0] == "v4l2"
    assert device_driver("default", "linux")[0] == "alsa"
    monkeypatch.setattr(live_sources, "device_driver", lambda _: ("lavfi", {}))
    camera = DeviceSource("color=size=32x32:duration=2,setpts=PTS+100/TB")
    microphone = DeviceSource("sine=duration=3,asetpts=PTS+100.5/TB")
    with LiveFeed([camera, microphone], 0) as feed:
        items = list(filter(None, feed))
    frames = [item.time_s for item in items if isinstance(item, Frame)]
    sounds = [item.time_s for item in items if not isinstance(item, Frame)]
    assert sounds[0] - frames[-1] == pytest.approx(0.5 - 1.96, abs=0.01)
    with pytest.raises(liptrace.InputError, match="has no video"):
        frame_times(microphone)


def test_the_history_chart():
    rows = _history([None, 0, 60, -200]).splitlines()
    assert [row.split("|")[1] for row in rows] == ["    ", "  * ", " *  ", "    ", "   *"]
