"""Fits the small network that tells a cut from movement, on staged events in the training clips.

python -m training.fit_cuts DATA WORK writes to the staged weights (see `release`), and prints how
the dev clips' events are judged. It takes about two minutes of one core.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import av
import cv2
import numpy as np
from sklearn.neural_network import MLPClassifier

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import Frame
from liptrace.faces import continuity
from liptrace.faces.continuity import Motion, Sighting
from liptrace.faces.crops import face_sizes_px
from testkit import scenes
from testkit.recordings import Clip
from training.release import staged

MOST_FRAMES, FEWEST_FRAMES, MOST_HEIGHT_PX = 170, 60, 240
# A head that moves by this many eye distances in one frame has been cut already.
MOST_REAL_MOVEMENT = 0.35
HIDDEN_UNITS, PENALTY = 10, 2.0

# Its kind, its frames, the seconds between them, and whether a cut comes before the last.
Scene = tuple[str, Sequence[Array], float, bool]


def read_start(path: Path) -> tuple[list[Array], float]:
    """A clip's first frames, made small, and the seconds between them."""
    with av.open(f"file:{path}") as container:
        stream = container.streams.video[0]
        scale = min(1, MOST_HEIGHT_PX / stream.height)
        size = {"width": round(stream.width * scale), "height": round(stream.height * scale)}
        decoded = islice(container.decode(stream), MOST_FRAMES)
        frames = [frame.to_ndarray(format="rgb24", threads=1, **size) for frame in decoded]
        return frames, 1 / float(stream.average_rate)


def uncut_scenes(
    frames: list[Array], period_s: float, landmarks: Floats, rng: np.random.Generator
) -> Iterator[Scene]:
    yield "as recorded", frames, period_s, False
    for every in (2, 3, 5):
        yield "a low frame rate", frames[: 40 * every : every], every * period_s, False
    rows = np.arange(FEWEST_FRAMES)
    yield "doubled frames", [frames[row // 2 * 2] for row in rows[:30]], period_s, False
    yield "dropped frames", [frames[row] for row in rows[:40] if row % 6], period_s, False
    for start in rng.integers(3, len(frames) - 12, 3):
        length = rng.integers(2, 11)
        held = [_noisy(frames[start], rng) for _ in range(length)]
        stalled = [*frames[max(start - 5, 0) : start], *held, frames[start + length]]
        yield "a stall", stalled, period_s, False
    clip, every = Clip(np.array(frames[:30]), rows[:30] * period_s, rows, 1), rng.choice((1, 1, 2))
    hand = scenes.with_passing_hand(clip, landmarks[15], 0.2, rng.uniform(0.35, 0.8))
    yield "a hand", hand.frames[::every], every * period_s, False
    if rng.random() < 0.4:
        degrees = np.interp(clip.times, (0.2, rng.uniform(0.5, 0.8)), (0, rng.choice((-75, 75))))
        turning = scenes.with_turning_head(clip.keeping(slice(22)), landmarks[:22], degrees[:22])
        yield "a turn", turning.frames[::every], every * period_s, False
    shift = rng.normal(0, 0.12 * face_sizes_px(landmarks[0]), 2).astype(int)
    yield "a jolt", [*frames[:8], *np.roll(frames[8:10], shift, (1, 2))], period_s, False
    flash = cv2.convertScaleAbs(frames[8], alpha=rng.uniform(1.4, 2.2))
    yield "a flash", [*frames[:8], flash, frames[9]], period_s, False


def cut_scenes(
    frames: list[Array], period_s: float, other: Array, rng: np.random.Generator
) -> Iterator[Scene]:
    """`other` is a frame of somebody else."""
    height, width = frames[0].shape[:2]
    for kind in ("a jump cut",) * 6 + ("another framing",) * 4 + ("another person",) * 2:
        every = rng.choice((1, 1, 1, 1, 2, 5))
        stop = rng.integers(10, len(frames) - 25)
        lead, after = frames[stop::-every][8::-1], rng.choice(frames[stop + 25 :])
        if kind != "a jump cut" and rng.random() < 0.2:
            lead += [_noisy(lead[-1], rng) for _ in range(3)]
        if kind == "another person":
            after = cv2.resize(other, (width, height))
        elif kind == "another framing":
            zoom, gain = rng.uniform(1.1, 1.5) ** rng.choice((-1, 1)), rng.uniform(0.6, 1.2)
            after = scenes.reframed(after[None], zoom, gain, mirrored=rng.random() < 0.5)[0]
            after = np.roll(after, round(rng.normal(0, 0.06 * width)), 1)
            after = cv2.GaussianBlur(after, (0, 0), rng.choice((0.1, 2)))
        yield kind, [*lead, after], every * period_s, True


def _noisy(frame: Array, rng: np.random.Generator) -> Array:
    """As an encoder repeats it."""
    return cv2.add(frame, rng.integers(rng.choice((1, 4)), size=frame.shape, dtype=np.uint8))


def suspicions(frames: Sequence[Array], period_s: float) -> list[tuple[int, Floats]]:
    """The frames at which the tracker asks whether a face continues, each with its features."""
    asked, measure = [], continuity.cut_features

    def note(earlier: Frame, before: Sighting, now: Sighting, motion: Motion, cosine: float) -> int:
        row = round(now.frame.time_s / period_s)
        asked.append((row, measure(earlier, before, now, motion, cosine)))
        return 0

    with patch.multiple(continuity, cut_features=note, cut_probability=float):
        scenes.tracks_and_cuts(frames, np.arange(len(frames)) * period_s)
    return asked


def events_in(paths: list[Path]) -> tuple[Array, Floats, Array]:
    """The kind, the features and the truth of each suspicion, in the clips of one uncut face."""
    rng, rows, other = np.random.default_rng(0), [], None
    for frames, period_s in map(read_start, paths):
        with patch.object(continuity, "cut_probability", lambda _: 0):
            tracks, _ = scenes.tracks_and_cuts(frames, np.arange(len(frames)) * period_s)
        if len(frames) < FEWEST_FRAMES or [len(track) for track in tracks] != [len(frames)]:
            continue
        landmarks = tracks[0].landmarks
        moved = np.linalg.norm(np.diff(landmarks, axis=0), axis=2).mean(1)
        if not (moved < MOST_REAL_MOVEMENT * face_sizes_px(landmarks[0])).all():
            continue
        for kind, shown, step_s, is_cut in (
            *uncut_scenes(frames, period_s, landmarks, rng),
            *(() if other is None else cut_scenes(frames, period_s, other, rng)),
        ):
            asked = suspicions(shown, step_s)
            rows += [(kind, x, is_cut) for row, x in asked if row == len(shown) - 1 or not is_cut]
        other = frames[0]
    kinds, features, is_cut = map(np.array, zip(*rows, strict=True))
    return kinds, features, is_cut


def fitted_layers(features: Floats, is_cut: Array) -> list[Floats]:
    mean, deviation = features.mean(0), features.std(0)
    net = MLPClassifier((HIDDEN_UNITS,), "tanh", solver="lbfgs", alpha=PENALTY, max_iter=1000)
    net.set_params(random_state=0).fit((features - mean) / deviation, is_cut)
    (inner, outer), (inner_bias, outer_bias) = net.coefs_, net.intercepts_
    inner = inner / deviation[:, None]
    return [inner, inner_bias - mean @ inner, outer[:, 0], outer_bias[0]]


def main() -> None:
    data, work = map(Path, sys.argv[1:])
    cv2.setNumThreads(1)
    target = staged("face_cuts.json")
    train, dev = (events_in(sorted(data.glob(f"av/{split}/*/*"))) for split in ("train", "dev"))
    np.savez(work / "cut-events.npz", *train, *dev)
    layers = [layer.round(4).tolist() for layer in fitted_layers(*train[1:])]
    target.write_text(json.dumps({"layers": layers}) + "\n")
    kinds, features, _ = dev
    probabilities = np.array(list(map(continuity.cut_probability, features)))
    for kind in np.unique(kinds):
        own = probabilities[kinds == kind]
        counts = {least: int((own >= least).sum()) for least in continuity.CUT_PROBABILITIES}
        print(f"{kind}: {len(own)} suspicions; by least probability, the cuts are {counts}")


if __name__ == "__main__":
    main()
