"""Gestures, pose correction and modes: python -m benchmarks.phonetics DATA

GRID has one split. `dev` is every tenth sentence, and `test` all the others.
"""

import os
import time
import zipfile
from argparse import Namespace
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from scipy.signal import butter, sosfiltfilt

import liptrace
from benchmarks.common import run_parts, share, show
from liptrace.core.arrays import Floats
from liptrace.core.clock import SAMPLE_RATE_HZ, Sound
from liptrace.core.geometry import as_complex
from liptrace.faces.shape.model import ShapeModel
from liptrace.features.assemble import FaceSpan, assemble_features
from liptrace.features.frontal import upright_points
from liptrace.features.modes import PartModes
from liptrace.features.settings import FeatureSettings
from liptrace.gestures.feature_table import tabulate_features
from liptrace.gestures.job import find_gestures
from liptrace.gestures.kinematics import find_movements, smooth_curves
from liptrace.gestures.rows import LEAST_AMPLITUDE
from liptrace.media.decode import Decoder
from liptrace.media.photo import read_photo
from liptrace.media.probe import probe
from liptrace.pipeline.choose_model import ModelChoice
from testkit.planted_gestures import Planted, planted_clip
from testkit.recordings import write_clip

LABIAL_WORDS = ("bin", "blue", "by", "b", "place", "please", "p")
# Words that start with a burst and no movement of the lips, to count false alarms on.
OTHER_STOPS = ("green", "g", "d", "k", "t")
WINDOW_MS = 120
# London's views by their number, each with the frontal view of the same expression.
THREE_QUARTERS = {"02": "03", "04": "03", "07": "08", "09": "08"}
PROFILES = {"01": "03", "05": "03"}


def planted(arguments: Namespace, scratch: Path) -> None:
    """The tracker's noise on a still portrait, added to a curve; and portraits that are warped."""
    photos = sorted((arguments.data / "faces/train/london").glob("*_03.jpg"))
    first, path = 0 if arguments.split == "dev" else 4, scratch / "planted.mp4"
    for rate_hz in (25, 30, 60):
        results = defaultdict(list)
        for seed, photo in enumerate(photos[first : first + 4], first):
            points = liptrace.track_faces(photo)[0].landmarks[0]
            left, top = (points.mean(axis=0) - 112).astype(int)
            rgb = read_photo(photo, "RGB")[top : top + 224, left : left + 224].copy()
            truth, points = Planted.random(seed, 20), points - (left, top)
            still = truth._replace(changes=0 * truth.changes)
            write_clip(path, planted_clip(rgb, points, still, rate_hz))
            noise = liptrace.extract_features(
                path, groups=["articulators"], rate="native", smoothing=False
            ).by_heading()
            times = noise["time_s"]
            (curve,) = smooth_curves(
                times, noise["articulators_aperture_eyedist"] + truth.at(times)
            )
            movements = np.array(find_movements(curve, LEAST_AMPLITUDE))
            results["in the tracker's noise"].append(truth.errors(*movements.T[[0, 1, 2, 3, 6]]))
            write_clip(path, planted_clip(rgb, points, truth, rate_hz))
            found = find_gestures(path)
            names = ("onset_s", "peak_s", "target_s", "peak_velocity_eyedist_per_s")
            columns = found["kind"] == "opening", *map(found.columns.get, names)
            results["in a warped portrait"].append(truth.errors(*columns))
        for name, each in results.items():
            errors, missed, extra = zip(*each, strict=True)
            onset, target, velocity = np.median(np.abs(np.vstack(errors)), axis=0)
            figures = f"onset {onset:.1f} ms, target {target:.1f} ms, peak velocity {velocity:.1f}%"
            counts = f"{sum(missed)} of 80 missed, {sum(extra)} false"
            show(f"planted {name}, {rate_hz} a second", f"{figures}; {counts}")


def closures(arguments: Namespace, _: Path) -> None:
    clips = _grid_clips(arguments)
    found = find_gestures(clips, labels=[*LABIAL_WORDS, *OTHER_STOPS], kind="closing", workers=1)
    every = find_gestures(clips, textgrid=clips[0].parent, kind="closing", workers=1)
    leads_ms, is_held = defaultdict(list), defaultdict(list)
    for file in dict.fromkeys(found["file"]):
        levels_db, own = _levels_db(file), every["file"] == file
        for row in np.flatnonzero(found["file"] == file):
            word, burst_s = found["label"][row], _burst_s(levels_db, found["start_s"][row])
            kinds = ["other stops"] if word in OTHER_STOPS else ["p and b", "  within a sentence"]
            kinds[-1] = "  at a sentence's start" if word in ("bin", "place") else kinds[-1]
            ahead_ms = 1000 * (burst_s - every["target_s"][own])
            for kind in kinds:
                leads_ms[kind].append(ahead_ms[ahead_ms >= 0].min(initial=np.inf))
                hold_s = found["target_s"][row], found["release_s"][row]
                is_held[kind].append(hold_s[0] <= burst_s <= hold_s[1] + WINDOW_MS / 1000)
    for kind in sorted(leads_ms, key=lambda name: name.replace("  ", "p~").replace("other", "z")):
        hits = share(np.array(leads_ms[kind]) <= WINDOW_MS)
        show(f"{kind}: a closing target within {WINDOW_MS} ms before the burst", hits)
        show("    its median lead", f"{np.median(leads_ms[kind]):.0f} ms")
        show("    the label's closing gesture is held in that time", share(is_held[kind]))


def turned(arguments: Namespace, scratch: Path) -> None:
    """`dev` is London's odd-numbered people, and `test` the others."""
    with zipfile.ZipFile(arguments.data / "faces/train/london-sides.zip") as archive:
        archive.extractall(scratch)
    photos = [*scratch.glob("*.jpg"), *(arguments.data / "faces/train/london").glob("*.jpg")]
    settings, seen = FeatureSettings(["lips", "articulators", "pose"], "native"), {}
    for photo in photos:
        if int(photo.stem[:3]) % 2 == (arguments.split == "dev"):
            tracks = liptrace.track_faces(photo)[:1]
            spans = [FaceSpan(track, None, 0, 0) for track in tracks]
            seen[photo.stem] = assemble_features(np.zeros(1), None, spans, settings).by_heading()

    def pairs(views: dict[str, str], heading: str) -> Floats:
        names = [(n, f"{n[:4]}{views[n[4:]]}") for n in seen if n[4:] in views]
        return np.array([(seen[a][heading][0], seen[b][heading][0]) for a, b in names]).T

    for name, views, headings in (
        (
            "three-quarter",
            THREE_QUARTERS,
            ("lips_width", "articulators_aperture", "articulators_jaw"),
        ),
        ("profile", PROFILES, ("articulators_aperture", "articulators_jaw")),
    ):
        show(f"{name} views: yaw", f"{np.nanmedian(abs(pairs(views, 'pose_yaw_deg')[0])):.0f}")
        for heading in headings:
            side, front = pairs(views, f"{heading}_eyedist")
            percents = 100 * (side / front - 1)
            figures = f"{np.nanmedian(abs(percents)):.1f}% (signed {np.nanmedian(percents):+.1f})"
            show(f"  {heading} against the frontal", f"{figures}; {share(np.isfinite(percents))}")
    for lip in ("upper", "lower"):
        left, right = pairs({"01": "05"}, f"articulators_{lip}_protrusion_eyedist")
        both = np.isfinite(left + right)
        figures = f"r = {np.corrcoef(left[both], right[both])[0, 1]:.2f}" if both.sum() > 2 else ""
        show(f"{lip} lip's protrusion, left profile against right", f"{figures}; {share(both)}")


def rebuilt(arguments: Namespace, _: Path) -> None:
    clips = sorted((arguments.data / f"av/{arguments.split}/lrs3").glob("*.mp4"))
    labels = sorted((arguments.data / "faces/dev/helen").glob("*.pts"))[:40]
    for name, model in (("the default tracker", None), ("a model of 40", ShapeModel.fit(labels))):
        choice, errors = ModelChoice(model), []
        modes, lips = PartModes.of(choice.layout, model), choice.layout.main_part.points
        for clip in clips:
            shapes = upright_points(liptrace.track_faces(clip, model=model)[0])
            poses = modes.poses(shapes).reshape(len(shapes), -1)
            again = as_complex(modes.rebuild(modes.weights(shapes), poses))
            errors += list(100 * np.abs(again - shapes)[:, lips].mean(axis=1))
        figures = (
            f"mean {np.nanmean(errors):.2f}%, 95th percentile {np.nanpercentile(errors, 95):.2f}%"
        )
        counts = ", ".join(str(len(each.vectors)) for each in modes.modes)
        show(f"lips rebuilt, {name}", f"{figures}; modes by part: {counts}")


def one_table(arguments: Namespace, scratch: Path) -> None:
    clips = _grid_clips(arguments) if arguments.split == "dev" else [arguments.data / "av/grid/s1"]
    wall_s, used_s = time.perf_counter(), sum(os.times()[:4])
    table = tabulate_features(clips, output=scratch / "all.csv", workers=2)
    wall_s, used_s = time.perf_counter() - wall_s, sum(os.times()[:4]) - used_s
    show(f"GRID's features as one CSV, {table}", f"{wall_s:.0f} s; {used_s:.0f} s of processor")


def _grid_clips(arguments: Namespace) -> list[Path]:
    clips = sorted((arguments.data / "av/grid/s1").glob("*.mp4"))
    return [clip for n, clip in enumerate(clips) if (n % 10 == 0) == (arguments.split == "dev")]


def _levels_db(path: str) -> Floats:
    """The level above 1.5 kHz in each millisecond."""
    with Decoder(probe(path), video=False, audio_track=0) as decoder:
        samples = np.concatenate([each.samples for each in decoder if isinstance(each, Sound)])
    high = sosfiltfilt(butter(4, 1500, "high", fs=SAMPLE_RATE_HZ, output="sos"), samples)
    return 10 * np.log10((high[: len(high) // 16 * 16].reshape(-1, 16) ** 2).mean(axis=1) + 1e-12)


def _burst_s(levels_db: Floats, word_start_s: float) -> float:
    """GRID marks only words. A stop's burst is the steepest rise of level near the word's start."""
    at_ms = np.arange(-20, 160) + round(1000 * word_start_s)
    rises = [levels_db[ms : ms + 8].mean() - levels_db[ms - 15 : ms].mean() for ms in at_ms]
    return at_ms[np.argmax(rises)] / 1000


if __name__ == "__main__":
    cv2.setNumThreads(1)
    run_parts(__doc__, [planted, closures, turned, rebuilt, one_table])
