import base64
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import liptrace
from liptrace.report.comparisons import comparisons
from liptrace.report.page import render_page, tone_of
from testkit.edits import lags_ms
from testkit.recordings import read_clip, write_clip
from testkit.verdicts import made_up

NAME = "<img src=x onerror=alert(1)>.mp4"
CLIP = r'<label>([^<]+)<video src="data:video/mp4;base64,([^"]+)"'


@pytest.fixture(scope="module")
def findings(talk, tmp_path_factory):
    path = write_clip(tmp_path_factory.mktemp("report") / NAME, talk.with_offset(400))
    return liptrace.analyze(path)._findings


@pytest.fixture(scope="module")
def page(findings):
    findings = replace(findings, sync=made_up((0, 3, 400), (3, 5, None)), correlations={})
    return render_page(findings, lambda: comparisons(findings))


@pytest.mark.parametrize(
    ("result", "tone"),
    [
        (made_up((0, 9, 5)), "good"),
        (made_up((0, 9, -7000), is_separate=True), "good"),
        (made_up((0, 9, -80)), "slight"),
        (made_up((0, 9, 5), copy_delay_ms=300), "slight"),
        (made_up((0, 9, 5), is_fallback_track=True), "slight"),
        (made_up((0, 9, -7000), drift=20, is_separate=True), "slight"),
        (made_up((0, 9, 5), verified_share=0.2), "unknown"),
        (liptrace.SyncResult("no face"), "unknown"),
        (made_up((0, 9, 5), (9, 11, -400)), "bad"),
        (made_up((0, 9, 5), (9, 14, None)), "bad"),
        (made_up((0, 9, None)), "bad"),
    ],
)
def test_the_headline_is_green_only_when_nothing_is_wrong(result, tone):
    assert tone_of(result) == tone
    assert tone_of(result, is_damaged=True) != "good"


def test_a_face_that_could_not_be_checked_keeps_the_headline_grey():
    result = made_up((0, 9, 5))
    result = replace(result, spans=(*result.spans, liptrace.Span(9, 11, "unverified")))
    assert tone_of(result) == "good"
    unheard = liptrace.FaceOffset(1, 1, [0, 0, 9, 9], (9, 11))
    assert tone_of(replace(result, faces=(*result.faces, unheard))) == "unknown"


def test_speech_over_a_frozen_face_keeps_the_headline_grey():
    result = made_up((0, 9, 5), (14, 20, 5))
    face = replace(result.faces[0], shown_s=(0, 20))
    spans = (*result.spans, liptrace.Span(9, 14, "unverified"))
    assert tone_of(replace(result, faces=(face, *result.faces[1:]), spans=spans)) == "unknown"


def test_the_clips_play_the_sound_as_recorded_and_as_corrected(page, talk, tmp_path):
    clips = re.findall(CLIP, page)
    assert [name for name, _ in clips] == ["as recorded", "as corrected"] * 2
    # The matched span is as long as a clip, so its clips start at 0.
    for (_, data), offset_ms in zip(clips[2:], (400, 0), strict=True):
        (tmp_path / "clip.mp4").write_bytes(base64.b64decode(data))
        clip = read_clip(tmp_path / "clip.mp4")
        assert clip.times == pytest.approx(talk.times[:75])
        lags = lags_ms(clip.sound, talk.sound[: 3 * talk.rate_hz], talk.rate_hz)
        assert np.median(lags) == pytest.approx(-offset_ms, abs=1)


def test_the_report_stands_alone_and_keeps_a_name_as_text(page, tmp_path):
    assert NAME not in page
    assert set(re.findall(r'(?:src|href|poster)="(.{5})', page)) == {"data:"}
    if not (chromium := shutil.which("chromium")):
        pytest.skip("the rest needs Chromium")
    (path := tmp_path / "report.html").write_text(page, encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    profile = f"--user-data-dir={tmp_path / 'profile'}"
    command = [chromium, *flags, profile, "--dump-dom", path.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert "<h1>0:03 to 0:05 does not match the lips</h1>" in shown
    assert (shown.count("<img "), shown.count("<video ")) == (page.count("<img "), 4)


def test_kept_mouths_give_the_same_clip_without_decoding(talk, tmp_path, monkeypatch):
    path = write_clip(tmp_path / "short.mp4", talk.between(0, 4))
    liptrace.analyze(path).save(tmp_path / "decoded")
    monkeypatch.delattr("liptrace.report.comparisons.pictures_between")
    monkeypatch.setattr("liptrace.report.comparisons.LEAST_KEPT_MERIT", 9)
    liptrace.analyze(path, tmp_path / "kept")
    decoded, kept = (
        re.findall(CLIP, (tmp_path / name / "report.html").read_text(encoding="utf-8"))
        for name in ("decoded", "kept")
    )
    assert kept == decoded != []
