"""How well the lips are placed, beside MediaPipe."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

import liptrace
from benchmarks.run import FIGURES, Run, Table, share
from benchmarks.trials import LRS3, VOXCELEB2
from liptrace.core.frame import Frame
from liptrace.faces.learned import LearnedModel
from liptrace.faces.model import Fit
from liptrace.media.photo import read_photo
from liptrace.sync.evidence import peak_of
from testkit.lip_error import (
    FOUND_PERCENT,
    INNER,
    Points,
    eye_distance,
    lip_error,
    read_pts,
    side_lip_error,
)
from testkit.recordings import Clip, write_clip

MOST_PEER_FACES = 5
FRONTAL_SETS = {"helen": "Helen", "300w-indoor": "300-W indoor"}
HELEN = "faces/{split}/helen"


def fits_in(rgb: np.ndarray, *, is_still: bool) -> list[Fit]:
    """A still is searched harder than a video's first frame."""
    return LearnedModel(is_still=is_still).find(Frame.from_rgb(rgb), [], thorough=True)


def _faces_by_tool(run: Run, paths: Sequence[Path]) -> dict[str, list[list[Points]]]:
    frames = (fits_in(read_photo(path, "RGB"), is_still=False) for path in paths)
    theirs = run.ask_peer("face_mesh.photos", paths, MOST_PEER_FACES)
    return {
        "liptrace": [[t.landmarks[0] for t in liptrace.track_faces(path)] for path in paths],
        "liptrace, as a video's frame": [[fit.points for fit in fits] for fits in frames],
        "MediaPipe": theirs,
    }


def _with_lips(faces: Sequence[Points]) -> list[Points]:
    return [points for points in faces if np.isfinite(points).all()]


def frontal(run: Run) -> Table:
    yield "Set", "Tool", "Found", "Lip error", "Inner-lip error", "Within 3%", "68-point error"
    for folder in run.files(*(f"faces/{{split}}/{name}" for name in FRONTAL_SETS)):
        labels = [read_pts(path) for path in sorted(folder.glob("*.pts"))]
        for tool, found in _faces_by_tool(run, sorted(folder.glob("*.jpg"))).items():
            errors = []
            for faces, label in zip(found, labels, strict=True):
                best = min(_with_lips(faces), key=lambda one: lip_error(one, label), default=None)
                if best is not None and lip_error(best, label) < FOUND_PERCENT:
                    mean = 100 * np.linalg.norm(best - label, axis=1).mean() / eye_distance(label)
                    errors.append((lip_error(best, label), lip_error(best, label, INNER), mean))
            outer, inner, mean = np.transpose(errors)
            medians = f"{np.median(outer):.2f}", f"{np.median(inner):.2f}"
            counted = f"{len(errors)} of {len(labels)}"
            within = f"{(outer <= 3).sum() / len(labels):.1%}"
            yield FRONTAL_SETS[folder.name], tool, counted, *medians, within, f"{mean.mean():.2f}"


def side_views(run: Run) -> Table:
    paths = run.files("faces/{split}/cfp/*.txt")
    yield "Tool", "Found", "Lip error"
    for tool, found in _faces_by_tool(run, [path.with_suffix(".jpg") for path in paths]).items():
        errors = [
            min((side_lip_error(face, label) for face in _with_lips(faces)), default=np.inf)
            for faces, label in zip(found, map(np.loadtxt, paths), strict=True)
        ]
        is_found = np.less(errors, FOUND_PERCENT)
        yield tool, share(is_found), f"{np.median(np.extract(is_found, errors)):.2f}"


def false_faces(run: Run) -> Table:
    yield "Tool", "Pictures with a false face"
    for tool, found in _faces_by_tool(run, run.files("faces/test/no-faces/*.jpg")).items():
        yield tool, share([len(faces) for faces in found])


def _opening(points: Points) -> Points:
    gap = np.linalg.norm(points[:, 62] - points[:, 66], axis=1)
    return gap / np.nanmedian(eye_distance(points))


def _our_points(path: Path, frame_count: int, *, smoothing: bool = True) -> Points:
    points = np.full((frame_count, 68, 2), np.nan)
    for track in reversed(liptrace.track_faces(path, smoothing=smoothing)):
        points[track.first_frame :][: len(track)] = track.landmarks
    return points


def correlation(first: Points, second: Points) -> float:
    """Over the places where both are known."""
    both = np.isfinite(first + second)
    return np.corrcoef(first[both], second[both])[0, 1]


def follows_speech(run: Run) -> Table:
    mirror = "MediaPipe's with its own on the mirrored video"
    yield "Clips", "Correlation with MediaPipe", mirror, "Frames with lips", "Largest lag, ms"
    for name, pattern in (("LRS3", LRS3), ("VoxCeleb2", VOXCELEB2)):
        paths, correlations, lags_ms, is_read = run.files(pattern), [], [], []
        peers = (run.ask_peer("face_mesh.videos", paths, mirrored) for mirrored in (False, True))
        for path, *points in zip(paths, *peers, strict=True):
            theirs, mirrored = map(_opening, points)
            ours, raw = (
                _opening(_our_points(path, len(theirs), smoothing=s)) for s in (True, False)
            )
            correlations.append([correlation(theirs, other) for other in (ours, mirrored)])
            is_read += np.isfinite(ours).tolist()
            ours, raw = (np.nan_to_num(values - np.nanmean(values)) for values in (ours, raw))
            lags_ms.append(40 * (peak_of(np.correlate(ours, raw, "full")) - len(raw) + 1))
        medians = (f"{median:.3f}" for median in np.median(correlations, axis=0))
        yield name, *medians, f"{np.mean(is_read):.1%}", f"{np.abs(lags_ms).max():.1f}"


def smoothing(run: Run) -> Table:
    rng, paths, options = np.random.default_rng(0), [], {"preset": "medium", "crf": "28"}
    for photo in run.files(f"{HELEN}/*.jpg")[::22]:
        still = cv2.resize(read_photo(photo, "RGB"), (320, 320))
        frames = (still + rng.normal(0, 4, (50, *still.shape))).clip(0, 255).astype(np.uint8)
        clip = Clip(frames, np.arange(50) / 25, np.zeros(0), 16_000)
        path = run.scratch / f"{photo.stem}.mp4"
        paths.append(write_clip(path, clip, audio=None, video_options=options))
    yield "In percent of the eye distance", "Result"
    for tool, tracked in {
        "liptrace": [_our_points(path, 50) for path in paths],
        "MediaPipe": run.ask_peer("face_mesh.videos", paths),
    }.items():
        moves = [
            np.sqrt((np.diff(p[:, 48:], axis=0) ** 2).sum(2).mean()) / eye_distance(p).mean()
            for p in tracked
        ]
        yield f"{tool}'s jitter, median of {len(paths)} photos", f"{100 * np.nanmedian(moves):.3f}"
    rises = []
    for path in run.files("av/grid/s1/*.mp4")[::15]:
        smoothed, raw = (_opening(_our_points(path, 75, smoothing=s)) for s in (True, False))
        for start, _, word in map(str.split, path.with_suffix(".align").read_text().splitlines()):
            if word[0] in "pb":
                near = slice(max(int(start) // 1000 - 3, 0), int(start) // 1000 + 4)
                rises.append(100 * (np.nanmin(smoothed[near]) - np.nanmin(raw[near])))
    name = f"Rise of the least opening at {len(rises)} closures, by smoothing: median; most"
    yield name, f"{np.median(rises):z.2f}; {max(rises):z.2f}"


def covered_points(run: Run) -> Table:
    """A patch of the photo's own forehead is pasted over the left third of the mouth."""
    plain, under, beside = [], [], []
    for path in run.files(f"{HELEN}/*.pts"):
        label, rgb = read_pts(path), read_photo(path.with_suffix(".jpg"), "RGB").copy()
        covered, size = rgb.copy(), eye_distance(label)
        centre, pixels = label[48] + 0.1 * (label[54] - label[48]), np.indices(rgb.shape[:2])[::-1]
        mask = np.linalg.norm(np.dstack(pixels) - centre, axis=2) < 0.2 * size
        covered[mask] = np.roll(rgb, round(1.2 * size), axis=0)[mask]
        is_under = np.linalg.norm(label[48:] - centre, axis=1) < 0.2 * size
        for picture in (rgb, covered):
            for fit in fits_in(picture, is_still=False):
                if abs(fit.pose.centre - complex(*label.mean(0))) >= 0.3 * size:
                    continue
                is_hidden = ~fit.visible[48:]
                if picture is rgb:
                    plain += is_hidden.tolist()
                else:
                    under += is_hidden[is_under].tolist()
                    beside += is_hidden[~is_under].tolist()
    yield FIGURES
    for name, hidden in (("under a patch", under), ("beside it", beside), ("with none", plain)):
        yield f"Lip points that are called hidden, {name}", share(hidden)
