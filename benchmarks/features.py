"""Features against known answers; gestures; and lip measures when the head is turned."""

import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.signal import butter, sosfiltfilt

import liptrace
from benchmarks.lips import correlation
from benchmarks.run import FIGURES, Run, Table, share
from benchmarks.trials import LRS3, written
from liptrace.core.arrays import Floats
from liptrace.core.clock import SAMPLE_RATE_HZ
from liptrace.core.geometry import as_complex
from liptrace.features.assemble import FaceSpan, assemble_features
from liptrace.features.flow import lucas_kanade
from liptrace.features.frontal import upright_points
from liptrace.features.head_motion import estimate_motion
from liptrace.features.mfcc import mel_spectrogram, mfcc
from liptrace.features.modes import PartModes
from liptrace.features.settings import FeatureSettings
from liptrace.gestures.kinematics import find_movements, smooth_curves
from liptrace.gestures.rows import LEAST_AMPLITUDE
from liptrace.media.photo import read_photo
from liptrace.pipeline.choose_model import ModelChoice
from testkit.known_features import kaldi_mfcc, motion_error_px, warped_pair
from testkit.planted_gestures import Planted, planted_clip
from testkit.sound_sets import read_sound

PORTRAITS, GESTURES_EACH = 4, 20
# Of GRID's words that start with a burst. The last are not made with the lips.
STOPS = {
    "p and b, within a sentence": ("blue", "by", "b", "please", "p"),
    "p and b, at its start": ("bin", "place"),
    "g, d, k and t, which are false alarms": ("green", "g", "d", "k", "t"),
}
WINDOW_MS = 120
# London's views by their number, each with the frontal view of the same expression.
THREE_QUARTERS = {"02": "03", "04": "03", "07": "08", "09": "08"}
PROFILES = {"01": "03", "05": "03"}


def known_answers(run: Run) -> Table:
    # Kaldi's floor is far above ours, so give it the 16-bit scale that it expects.
    sounds = [32768 * read_sound(path) for path in run.files(LRS3)]
    gaps = np.vstack([np.abs(mfcc(mel_spectrogram(one)) - kaldi_mfcc(one)) for one in sounds])
    head_px, flow_px = [], []
    for seed in range(100, 150):
        first, second, shift = warped_pair(seed, [4, 2, 2, 1, 1, 1])
        head_px.append(motion_error_px(estimate_motion(first, second), shift).max())
        first, second, shift = warped_pair(seed, [3, 1, 1, 0.5, 0.5, 0.5])
        misses = np.linalg.norm(lucas_kanade(first, second) - shift, axis=-1)
        flow_px.append(misses[10:-10, 10:-10].mean())
    yield FIGURES
    yield "MFCCs against Kaldi's: 99.9th percentile", f"{np.percentile(gaps, 99.9):.1e}"
    yield "Head motion: the worst pixel of all warps", f"{max(head_px):.3f} px"
    yield "Flow: mean error, away from the border", f"{np.mean(flow_px):.3f} px"
    yield "Flow: the same for the worst warp", f"{max(flow_px):.3f} px"


def planted(run: Run) -> Table:
    first, photos = PORTRAITS * (run.split == "test"), run.files("faces/train/london/*_03.jpg")
    yield "Gestures", "Frame rate", "Onset, ms", "Target, ms", "Peak velocity", "Missed", "False"
    for rate_hz in (25, 30, 60):
        results = defaultdict(list)
        for seed, photo in enumerate(photos[first : first + PORTRAITS], first):
            points = liptrace.track_faces(photo)[0].landmarks[0]
            left, top = (points.mean(axis=0) - 112).astype(int)
            rgb = read_photo(photo, "RGB")[top : top + 224, left : left + 224].copy()
            truth, points = Planted.random(seed, GESTURES_EACH), points - (left, top)
            still = planted_clip(rgb, points, truth._replace(changes=0 * truth.changes), rate_hz)
            noise = liptrace.extract_features(
                written(run, still), groups=["articulators"], rate="native", smoothing=False
            ).by_heading()
            times, aperture = noise["time_s"], noise["articulators_aperture_eyedist"]
            (curve,) = smooth_curves(times, aperture + truth.at(times))
            movements = np.array(find_movements(curve, LEAST_AMPLITUDE))
            results["In the tracker's noise"].append(truth.errors(*movements.T[[0, 1, 2, 3, 6]]))
            found = liptrace.find_gestures(written(run, planted_clip(rgb, points, truth, rate_hz)))
            names = ("onset_s", "peak_s", "target_s", "peak_velocity_eyedist_per_s")
            columns = found["kind"] == "opening", *map(found.columns.get, names)
            results["In a warped portrait"].append(truth.errors(*columns))
        for name, each in results.items():
            errors, missed, extra = zip(*each, strict=True)
            onset, target, velocity = np.median(np.abs(np.vstack(errors)), axis=0)
            counts = f"{sum(missed)} of {PORTRAITS * GESTURES_EACH}", sum(extra)
            yield name, rate_hz, f"{onset:.1f}", f"{target:.1f}", f"{velocity:.1f}%", *counts


def _levels_db(path: Path) -> Floats:
    """The level above 1.5 kHz in each millisecond."""
    high = sosfiltfilt(butter(4, 1500, "high", fs=SAMPLE_RATE_HZ, output="sos"), read_sound(path))
    return 10 * np.log10((high[: len(high) // 16 * 16].reshape(-1, 16) ** 2).mean(axis=1) + 1e-12)


def _burst_s(levels_db: Floats, word_start_s: float) -> float:
    """GRID marks only words. A stop's burst is the steepest rise of level near the word's start."""
    at_ms = np.arange(-20, 160) + round(1000 * word_start_s)
    rises = [levels_db[ms : ms + 8].mean() - levels_db[ms - 15 : ms].mean() for ms in at_ms]
    return at_ms[np.argmax(rises)] / 1000


def closures(run: Run) -> Table:
    """GRID has no split: `dev` is every tenth sentence, and `test` all the others."""
    every = enumerate(run.files("av/grid/s1/*.mp4"))
    clips = [clip for number, clip in every if (number % 10 == 0) == (run.split == "dev")]
    found = liptrace.find_gestures(clips, textgrid=clips[0].parent, kind="closing", workers=1)
    leads_ms: dict[str, list[float]] = {kind: [] for kind in STOPS}
    for clip in clips:
        levels_db, targets_s = _levels_db(clip), found["target_s"][found["file"] == str(clip)]
        for start, _, word in map(str.split, clip.with_suffix(".align").read_text().splitlines()):
            for kind in (kind for kind, words in STOPS.items() if word in words):
                ahead_ms = 1000 * (_burst_s(levels_db, int(start) / 25_000) - targets_s)
                leads_ms[kind].append(ahead_ms[ahead_ms >= 0].min(initial=np.inf))
    within, at_start, _ = leads_ms.values()
    yield "Words that begin with", f"A target in the {WINDOW_MS} ms before the burst", "Median lead"
    for kind, each in {"p and b": within + at_start, **leads_ms}.items():
        yield kind, share(np.less_equal(each, WINDOW_MS)), f"{np.median(each):.0f} ms"


def turned(run: Run) -> Table:
    """`dev` is London's odd-numbered people, and `test` the others."""
    with zipfile.ZipFile(*run.files("faces/train/london-sides.zip")) as archive:
        archive.extractall(run.scratch)
    settings, seen = FeatureSettings(["lips", "articulators", "pose"], "native"), {}
    for photo in (*run.scratch.glob("*.jpg"), *run.files("faces/train/london/*.jpg")):
        if int(photo.stem[:3]) % 2 == (run.split == "dev"):
            spans = [FaceSpan(track, None, 0, 0) for track in liptrace.track_faces(photo)[:1]]
            seen[photo.stem] = assemble_features(np.zeros(1), None, spans, settings).by_heading()

    def pairs(views: dict[str, str], heading: str) -> Floats:
        names = [(name, f"{name[:4]}{views[name[4:]]}") for name in seen if name[4:] in views]
        return np.array([[seen[one][f"{heading}_eyedist"][0] for one in two] for two in names]).T

    yield "Measure", "Views", "Agreement", "Measured in both"
    for heading in ("lips_width", "articulators_aperture", "articulators_jaw"):
        for name, views in (("Three-quarter", THREE_QUARTERS), ("Profile", PROFILES)):
            if (heading, name) != ("lips_width", "Profile"):
                changes = np.divide(*pairs(views, heading)) - 1
                size = f"{np.nanmedian(abs(changes)):.1%} apart ({np.nanmedian(changes):+z.1%})"
                yield f"`{heading}`", f"{name} and frontal", size, share(np.isfinite(changes))
    for heading in (f"articulators_{lip}_protrusion" for lip in ("upper", "lower")):
        left, right = pairs({"01": "05"}, heading)
        figures = f"r = {correlation(left, right):.2f}", share(np.isfinite(left + right))
        yield f"`{heading}`", "The two profiles", *figures


def rebuilt(run: Run) -> Table:
    trained = liptrace.ShapeModel.fit(run.files("faces/dev/helen/*.pts")[:40])
    yield "Lips rebuilt, in percent of the eye distance", "Mean error", "95th percentile"
    for name, model in (("The default tracker", None), ("A shape model of 40 labels", trained)):
        layout, errors = ModelChoice(model).layout, []
        modes = PartModes.of(layout, model)
        for clip in run.files(LRS3):
            shapes = upright_points(liptrace.track_faces(clip, model=model)[0])
            poses = modes.poses(shapes).reshape(len(shapes), -1)
            again = as_complex(modes.rebuild(modes.weights(shapes), poses))
            errors += list(100 * np.abs(again - shapes)[:, layout.main_part.points].mean(axis=1))
        yield name, f"{np.nanmean(errors):.2f}", f"{np.nanpercentile(errors, 95):.2f}"
