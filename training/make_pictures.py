"""Makes the manual's pictures, in docs/pictures, from the sample media.

python -m training.make_pictures [NAME...]
The pictures of reports are taken with Chromium, which must be on the PATH.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import liptrace
from liptrace.cues.preview import PANEL_PX, preview_frames
from liptrace.jobs.samples import SAMPLES
from testkit.recordings import read_clip

PICTURES = Path(__file__).parent.parent / "docs" / "pictures"
PAGE_WIDTH_PX = 1000
SHAPES = {
    "A": "p, b, m",
    "B": "ee, most\nconsonants",
    "C": "eh, uh",
    "D": "aa",
    "E": "aw, er",
    "F": "oo, oh, w",
    "G": "f, v",
    "H": "l",
    "X": "rest",
}


def screenshot(page: Path, target: Path, height_px: int) -> None:
    """The top of a page, cut at the last blank band that fits in the height."""
    shot = page.with_suffix(".png")
    options = ["--headless", "--no-sandbox", "--hide-scrollbars", f"--screenshot={shot}"]
    size = f"--window-size={PAGE_WIDTH_PX},{height_px + 200}"
    subprocess.run(["chromium", *options, size, page.as_uri()], check=True, capture_output=True)
    pixels = np.asarray(Image.open(shot).convert("RGB"))[:height_px]
    is_blank = (pixels == pixels[0, 0]).all(axis=(1, 2))
    band_px = 16
    starts = np.flatnonzero(np.convolve(is_blank, np.ones(band_px), "valid") == band_px)
    last_row = np.flatnonzero(~is_blank[: starts[-1]])[-1]
    Image.fromarray(pixels[: last_row + band_px]).save(target, optimize=True)


def report(work: Path, target: Path) -> None:
    liptrace.analyze(SAMPLES / "videos/call.mp4", work)
    screenshot(work / "report.html", target, 600)


def timeline(work: Path, target: Path) -> None:
    shutil.copytree(SAMPLES / "videos", work / "videos")
    # Run as a command, so that the page names the files as the walkthrough does.
    check = "sync videos --tolerance ebu-r37 --report report.html"
    subprocess.run([sys.executable, "-m", "liptrace", *check.split()], cwd=work, check=False)
    screenshot(work / "report.html", target, 1000)


def landmarks(work: Path, target: Path) -> None:
    """Both faces of the call, and the numbered lip points of the left one."""
    call = SAMPLES / "videos/call.mp4"
    clip, tracks = read_clip(call), liptrace.track_faces(call)
    left = min(tracks, key=lambda track: track.landmarks[0, 0, 0])
    time_s = left.times[np.nanargmax(left.landmarks[:, 66, 1] - left.landmarks[:, 62, 1])]
    frame = clip.frames[np.abs(clip.times - time_s).argmin()]
    figure = Figure((9, 3), 130)
    whole, mouth = figure.add_axes((0, 0, 0.66, 1)), figure.add_axes((0.67, 0, 0.33, 1))
    for plot in whole, mouth:
        plot.imshow(frame, interpolation="lanczos")
        plot.set_axis_off()
    for track in tracks:
        points = track.landmarks[np.abs(track.times - time_s).argmin()]
        whole.scatter(*points.T, s=5, c="#00f060", linewidths=0)
        if track is left:
            lips = points[48:]
    for first, outline, colour in (48, lips[:12], "#00f060"), (60, lips[12:], "#ffe000"):
        mouth.fill(*outline.T, fill=False, color=colour, linewidth=1)
        for number, point in enumerate(outline, first):
            dot = {"boxstyle": "circle,pad=0.1", "facecolor": colour, "linewidth": 0}
            mouth.text(*point, str(number), size=6, ha="center", va="center", bbox=dot)
    (x, y), reach = lips.mean(0), 0.65 * np.ptp(lips[:, 0])
    mouth.set(xlim=(x - reach, x + reach), ylim=(y + reach, y - reach))
    figure.savefig(target)


def crops(work: Path, target: Path) -> None:
    figure = Figure((9, 2.9), 110, layout="constrained")
    for row, preset in zip(figure.subplots(2, 8), ["av-hubert", "talking-face"], strict=True):
        source, output = SAMPLES / "sentences/bea/2.mp4", work / preset
        liptrace.process_corpus(source, output, preset=preset, filters=None)
        frames = read_clip(next(output.glob("video/*.mp4"))).frames
        for plot, frame in zip(row, frames[10::3], strict=False):
            plot.imshow(frame, interpolation="lanczos")
            plot.set_axis_off()
        row[0].set_title(f"--preset {preset}", loc="left", size=9, family="monospace")
    figure.savefig(target)


def shapes(work: Path, target: Path) -> None:
    lips = liptrace.estimate_lips(SAMPLES / "sentences/ann/1.mp4")
    cues = [liptrace.Cue(index, index + 1, shape) for index, shape in enumerate(SHAPES)]
    times = np.arange(len(cues)) + 0.5
    frames = preview_frames(times, {"contour": lips["contour"][: len(cues)]}, cues)
    figure = Figure((9, 1.5), 130, layout="constrained")
    for plot, frame, (shape, sounds) in zip(
        figure.subplots(1, len(cues)), frames, SHAPES.items(), strict=True
    ):
        plot.imshow(frame[55:-55, PANEL_PX:])
        plot.set(xticks=[], yticks=[], xlabel=sounds, frame_on=False)
        plot.set_title(shape, weight="bold")
    figure.savefig(target)


def gestures(work: Path, target: Path) -> None:
    sentences = SAMPLES / "sentences"
    for video in sentences.rglob("*.mp4"):
        grid = work / video.relative_to(sentences).with_suffix(".TextGrid")
        liptrace.estimate_lips(video, script=video.with_suffix(".txt")).save(grid)
    found = liptrace.find_gestures(sentences, textgrid=work, tier="phones", labels=["P", "B", "M"])
    found.save(target, force=True)


MAKERS = {
    "report.png": report,
    "timeline.png": timeline,
    "landmarks.jpg": landmarks,
    "crops.jpg": crops,
    "shapes.png": shapes,
    "gestures.png": gestures,
}


def main() -> None:
    for name in sys.argv[1:] or MAKERS:
        with tempfile.TemporaryDirectory() as work:
            MAKERS[name](Path(work), PICTURES / name)


if __name__ == "__main__":
    main()
