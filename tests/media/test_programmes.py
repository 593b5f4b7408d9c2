import shutil
import subprocess

import pytest

from liptrace.media.probe import probe
from testkit.recordings import Audio, write_clip
from tests.media.signals import FLASH_S, decode
from tests.media.test_retime import retimed


def assert_second_programme_is_used(path):
    info = probe(path)
    assert (info.video.size, len(info.audio_tracks)) == ((192, 128), 1)
    assert "several programmes" in info.notes[0]
    decoded = decode(path)
    brightest = max(decoded.frames, key=lambda frame: frame.luma.mean())
    assert decoded.click_s == pytest.approx(brightest.time_s, abs=0.002)
    assert decoded.click_s == pytest.approx(FLASH_S, abs=0.05)
    target, result = retimed(path, 100)
    assert decode(target).click_s == pytest.approx(decoded.click_s + 0.1, abs=0.002)
    assert [text.endswith("(another programme's)") for text in result.left_out] == [True, True]


def write_programme(path, clip, number, **options):
    ids = {"service_id": number, "pmt_start_pid": 4096 + number, "start_pid": 256 * number}
    settings = {f"mpegts_{name}": str(value) for name, value in ids.items()}
    return write_clip(path, clip, container_options=settings, **options)


def crc(data):
    value = 0xFFFFFFFF
    for byte in data:
        value ^= byte << 24
        for _ in range(8):
            value = (value << 1 ^ (0x04C11DB7 if value >> 31 else 0)) & 0xFFFFFFFF
    return value.to_bytes(4)


@pytest.mark.parametrize(("first_start_s", "prefix"), [(5000, 0), (10, 0), (5000, 4)])
def test_picture_and_sound_come_from_one_programme(first_start_s, prefix, clip, tmp_path):
    other = Audio(clip.sound[::-1])
    first = write_programme(tmp_path / "1.ts", clip, 1, audio=other, start_s=first_start_s)
    second = write_programme(tmp_path / "2.ts", clip, 2, stored_size=(192, 128), start_s=5000)
    table = bytes.fromhex("00 b011 0001 c1 00 00  0001 f001  0002 f002")
    packets = [(-1, (b"\x47\x40\x00\x10\x00" + table + crc(table)).ljust(188, b"\xff"))]
    for content in (first.read_bytes(), second.read_bytes()):
        own = [(i / len(content), content[i : i + 188]) for i in range(0, len(content), 188)]
        packets += [pair for pair in own if int.from_bytes(pair[1][1:3]) & 0x1FFF >= 256]
    path = tmp_path / "both.ts"
    path.write_bytes(b"".join(bytes(prefix) + packet for _, packet in sorted(packets)))
    assert_second_programme_is_used(path)
    assert probe(second).notes == ()


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
def test_programmes_from_another_writer(clip, tmp_path):
    first = write_clip(tmp_path / "1.mp4", clip, audio=Audio(clip.sound[::-1], "ac3"))
    second = write_clip(tmp_path / "2.mp4", clip, stored_size=(192, 128), audio=Audio(codec="ac3"))
    options = "-map 0 -map 1 -c copy -program st=0:st=1 -program st=2:st=3"
    path = tmp_path / "both.ts"
    command = ["ffmpeg", "-v", "error", "-i", first, "-i", second, *options.split(), path]
    subprocess.run(command, check=True)
    assert_second_programme_is_used(path)
