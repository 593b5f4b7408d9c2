"""Lip accuracy beside MediaPipe: python -m benchmarks.lips DATA --peer-python PYTHON"""

from argparse import Namespace
from pathlib import Path

import cv2
import numpy as np

import liptrace
from benchmarks.common import ask_peer, run_parts, share, show
from liptrace.core.frame import Frame
from liptrace.faces.learned import LearnedModel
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


def as_first_frame(path: Path) -> list[Points]:
    """Without the extra care that a photo gets."""
    fits = LearnedModel().find(Frame.from_rgb(read_photo(path, "RGB")), [], thorough=True)
    return [fit.points for fit in fits]


def with_lips(faces: list[Points]) -> list[Points]:
    return [points for points in np.array(faces) if np.isfinite(points).all()]


def all_on_photos(arguments: Namespace, paths: list[Path]) -> dict[str, list[list[Points]]]:
    return {
        "liptrace": [[t.landmarks[0] for t in liptrace.track_faces(path)] for path in paths],
        "liptrace, as a video's first frame": [as_first_frame(path) for path in paths],
        "MediaPipe": ask_peer(arguments, "photos", paths, MOST_PEER_FACES),
    }


def labelled_photos(arguments: Namespace, _: Path) -> None:
    for folder in sorted((arguments.data / "faces" / arguments.split).iterdir()):
        if folder.name == "cfp":
            continue
        labels = [read_pts(path) for path in sorted(folder.glob("*.pts"))]
        pictures = sorted(folder.glob("*.jpg"))
        for tool, found in all_on_photos(arguments, pictures).items():
            name = f"{folder.name}, {tool}:"
            if not labels:
                show(f"{name} pictures with a false face", share([len(faces) for faces in found]))
                continue
            rows = []
            for faces, label in zip(found, labels, strict=True):
                best = min(with_lips(faces), key=lambda face: lip_error(face, label), default=None)
                if best is not None and lip_error(best, label) < FOUND_PERCENT:
                    mean = 100 * np.linalg.norm(best - label, axis=1).mean() / eye_distance(label)
                    rows.append((lip_error(best, label), lip_error(best, label, INNER), mean))
            outer, inner, mean = np.array(rows).T
            show(f"{name} found", f"{len(rows) / len(labels):.1%} ({len(rows)} of {len(labels)})")
            show(f"{name} lip error, median", f"{np.median(outer):.3f}%")
            show(f"{name} inner-lip error, median", f"{np.median(inner):.3f}%")
            show(f"{name} within 3%", f"{(outer <= 3).sum() / len(labels):.1%}")
            show(f"{name} 68-point mean error", f"{mean.mean():.2f}%")


def side_views(arguments: Namespace, _: Path) -> None:
    paths = sorted(arguments.data.glob(f"faces/{arguments.split}/cfp/*.txt"))
    for tool, found in all_on_photos(arguments, [p.with_suffix(".jpg") for p in paths]).items():
        errors = [
            min((side_lip_error(face, np.loadtxt(path)) for face in with_lips(faces)), default=99)
            for faces, path in zip(found, paths, strict=True)
        ]
        is_found = np.array(errors) < FOUND_PERCENT
        show(f"side views, {tool}: found", share(is_found.tolist()))
        show(
            f"side views, {tool}: lip error, median",
            f"{np.median(np.extract(is_found, errors)):.2f}%",
        )


def covered_points(arguments: Namespace, _: Path) -> None:
    """A patch of the photo's own forehead is pasted over the left third of the mouth."""
    plain, under, beside = [], [], []
    for path in sorted(arguments.data.glob(f"faces/{arguments.split}/helen/*.pts")):
        label, rgb = read_pts(path), read_photo(path.with_suffix(".jpg"), "RGB").copy()
        covered, size = rgb.copy(), eye_distance(label)
        centre = label[48] + 0.1 * (label[54] - label[48])
        mask = (
            np.linalg.norm(np.dstack(np.indices(rgb.shape[:2])[::-1]) - centre, axis=2) < 0.2 * size
        )
        covered[mask] = np.roll(rgb, round(1.2 * size), axis=0)[mask]
        is_under = np.linalg.norm(label[48:] - centre, axis=1) < 0.2 * size
        for picture in (rgb, covered):
            fits = LearnedModel().find(Frame.from_rgb(picture), [], thorough=True)
            for fit in (
                f for f in fits if abs(f.pose.centre - complex(*label.mean(0))) < 0.3 * size
            ):
                is_hidden = ~fit.visible[48:]
                if picture is rgb:
                    plain += is_hidden.tolist()
                else:
                    under += is_hidden[is_under].tolist()
                    beside += is_hidden[~is_under].tolist()
    for name, hidden in (("under a patch", under), ("beside it", beside), ("with none", plain)):
        show(f"lip points called hidden, {name}", share(hidden))


def opening(points: Points) -> Points:
    return np.linalg.norm(points[:, 62] - points[:, 66], axis=1) / np.nanmedian(
        eye_distance(points)
    )


def our_points(path: Path, frame_count: int, *, smoothing: bool = True) -> Points:
    points = np.full((frame_count, 68, 2), np.nan)
    for track in reversed(liptrace.track_faces(path, smoothing=smoothing)):
        points[track.first_frame :][: len(track)] = track.landmarks
    return points


def peer_points(frames: list[list[Points]]) -> Points:
    return np.array([faces[0] if faces else np.full((68, 2), np.nan) for faces in frames])


def correlation(first: Points, second: Points) -> float:
    both = np.isfinite(first + second)
    return np.corrcoef(first[both], second[both])[0, 1]


def follows_speech(arguments: Namespace, _: Path) -> None:
    """MediaPipe on the mirrored video shows how well it agrees with itself."""
    for group in ("lrs3", "voxceleb2"):
        paths = sorted(arguments.data.glob(f"av/{arguments.split}/{group}/*"))
        peers = (ask_peer(arguments, task, paths, 1) for task in ("videos", "mirrored"))
        correlations, lags_ms, read = [], [], []
        for path, frames, mirrored in zip(paths, *peers, strict=True):
            theirs, ours = opening(peer_points(frames)), opening(our_points(path, len(frames)))
            correlations.append(
                [correlation(theirs, o) for o in (ours, opening(peer_points(mirrored)))]
            )
            read += np.isfinite(ours).tolist()
            raw = opening(our_points(path, len(frames), smoothing=False))
            ours, raw = (np.nan_to_num(values - np.nanmean(values)) for values in (ours, raw))
            lags_ms.append(40 * (peak_of(np.correlate(ours, raw, "full")) - len(raw) + 1))
        with_ours, with_itself = np.median(correlations, axis=0)
        show(f"{group}: inner opening, median correlation with MediaPipe", f"{with_ours:.3f}")
        show(f"{group}: the same for MediaPipe on the mirrored video", f"{with_itself:.3f}")
        show(f"{group}: frames in which the mouth is read", share(read))
        show(f"{group}: lag of smoothing, worst clip", f"{np.abs(lags_ms).max():.2f} ms")


def jitter(arguments: Namespace, scratch: Path) -> None:
    rng, paths = np.random.default_rng(0), []
    for photo in sorted(arguments.data.glob(f"faces/{arguments.split}/helen/*.jpg"))[::22]:
        still = cv2.resize(cv2.imread(str(photo), cv2.IMREAD_COLOR_RGB), (320, 320))
        frames = (still + rng.normal(0, 4, (50, *still.shape))).clip(0, 255).astype(np.uint8)
        clip = Clip(frames, np.arange(50) / 25, np.zeros(0), 16_000)
        options = {"preset": "medium", "crf": "28"}
        paths.append(
            write_clip(scratch / f"{photo.stem}.mp4", clip, audio=None, video_options=options)
        )
    for tool, tracked in {
        "liptrace": [our_points(path, 50) for path in paths],
        "MediaPipe": [peer_points(frames) for frames in ask_peer(arguments, "videos", paths, 1)],
    }.items():
        moves = [
            np.sqrt((np.diff(p[:, 48:], axis=0) ** 2).sum(2).mean()) / eye_distance(p).mean()
            for p in tracked
        ]
        show(f"jitter, {tool}, median of {len(paths)} photos", f"{100 * np.nanmedian(moves):.3f}%")


def closures(arguments: Namespace, _: Path) -> None:
    """Around the onsets of GRID's words that begin with p or b."""
    rises = []
    for path in sorted(arguments.data.glob("av/grid/s1/*.mp4"))[::15]:
        smoothed, raw = (opening(our_points(path, 75, smoothing=s)) for s in (True, False))
        for start, _, word in map(str.split, path.with_suffix(".align").read_text().splitlines()):
            if word[0] in "pb":
                near = slice(max(int(start) // 1000 - 3, 0), int(start) // 1000 + 4)
                rises.append(100 * (np.nanmin(smoothed[near]) - np.nanmin(raw[near])))
    rise = f"median {np.median(rises):.3f}%, most {max(rises):.3f}% ({len(rises)} closures)"
    show("least opening at p and b, smoothed less unsmoothed", rise)


if __name__ == "__main__":
    run_parts(
        __doc__, [labelled_photos, side_views, covered_points, follows_speech, jitter, closures]
    )
