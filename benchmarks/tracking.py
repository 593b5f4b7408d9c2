"""Whole tracks, cuts and people: python -m benchmarks.tracking DATA"""

import itertools
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import liptrace
from benchmarks.common import run_parts, share, show
from liptrace.core.frame import Frame
from liptrace.core.track import Track
from liptrace.faces.crops import face_sizes_px, yaw_deg_of
from liptrace.faces.learned import LearnedModel
from liptrace.faces.people import SAME_PERSON, embedding_of, likenesses
from liptrace.media.photo import read_photo
from liptrace.media.probe import probe
from testkit import scenes
from testkit.programmes import read_square
from testkit.recordings import Clip

PROGRAMMES, PEOPLE_EACH, SHOTS_EACH = 6, 6, 3
MASK_COLOURS = ((150, 195, 225), (235, 235, 235), (30, 30, 35))


def clips_of(arguments: Namespace) -> dict[str, Clip]:
    """One clip of 3 s or more for each person."""
    paths = (
        p for g in ("lrs3", "voxceleb2") for p in arguments.data.glob(f"av/{arguments.split}/{g}/*")
    )
    clips = {path.stem[:11]: read_square(path) for path in sorted(paths)}
    return {name: clip for name, clip in clips.items() if len(clip.times) >= 75}


def scanned(clip: Clip) -> tuple[list[Track], list[int]]:
    return scenes.tracks_and_cuts(clip.frames, clip.times)


def steady_starts(arguments: Namespace) -> Iterator[tuple[Clip, Track]]:
    """The first 3 s of the clips in which one face's lips are seen throughout, with that face."""
    for whole in clips_of(arguments).values():
        clip = whole.between(0, 3)
        track = scanned(clip)[0][0]
        if len(track) == len(clip.times) and np.isfinite(track.landmarks).all():
            yield clip, track


def unbroken(arguments: Namespace, _: Path) -> None:
    """Recordings with no cut. Whole is one track with at least 95% of the frames."""
    results, size_changes, yaw_errors = defaultdict(list), [], []

    def note(name: str, clip: Clip) -> Track | None:
        tracks, cuts = scanned(clip)
        is_whole = bool(tracks) and len(tracks[0]) >= 0.95 * len(clip.times)
        results[name].append((is_whole, bool(cuts)))
        return tracks[0] if tracks and len(tracks[0]) == len(clip.times) else None

    for clip in clips_of(arguments).values():
        note("as recorded", clip)
        note("5 frames a second", clip.at_frame_rate(5))
    for number, (clip, track) in enumerate(steady_starts(arguments)):
        yaws = yaw_deg_of(track.landmarks)
        wanted = np.interp(clip.times, (0.8, 1.3, 2, 2.5), (0, 1, 1, 0)) * (
            np.copysign(85, yaws[25]) - yaws
        )
        if turned := note(
            "turning to profile", scenes.with_turning_head(clip, track.landmarks, wanted)
        ):
            side = slice(33, 50)
            ratios = face_sizes_px(turned.landmarks) / face_sizes_px(track.landmarks)
            size_changes.append(100 * abs(np.median(ratios[side]) - 1))
            yaw_errors.append(
                abs(np.median(yaw_deg_of(turned.landmarks)[side] - (yaws + wanted)[side]))
            )
        note(
            "a passing hand",
            scenes.with_passing_hand(clip, track.landmarks[35], 1, 0.4 + 0.4 * (number % 2)),
        )
    for name, rows in results.items():
        whole, cut = zip(*rows, strict=True)
        show(f"{name}: one whole track; a false cut", f"{share(whole)}; {share(cut)}")
    show("in profile: change of size, median", f"{np.median(size_changes):.1f}%")
    show("in profile: error of yaw, median", f"{np.median(yaw_errors):.1f} degrees")


def real_cuts(arguments: Namespace, _: Path) -> None:
    """A cut is noticed if no track crosses it."""

    def is_noticed(before: Clip, after: Clip) -> bool:
        frames = [*before.frames[-12:], *after.frames[:4]]
        tracks, _ = scenes.tracks_and_cuts(frames, np.arange(16) / 25)
        return not any(t.first_frame < 12 < t.first_frame + len(t) for t in tracks)

    clips = list(clips_of(arguments).values())
    pairs = [
        (a, b) for shift in (1, 2, 3) for a, b in zip(clips, np.roll(clips, shift), strict=True)
    ]
    show("cuts between two people, noticed", share([is_noticed(*pair) for pair in pairs]))
    for name, zoom, mirrored in (
        ("", 1, False),
        (", closer", 1.25, False),
        (", mirrored", 1, True),
    ):
        noticed = []
        for clip, start_s in itertools.product(clips, (0.5, 1.0)):
            later = clip.between(start_s + 1.5, start_s + 1.7)
            later = Clip(
                scenes.reframed(later.frames, zoom, 1, mirrored=mirrored),
                later.times,
                later.sound,
                1,
            )
            noticed.append(is_noticed(clip.between(0, start_s), later))
        show(f"jump cuts of 1.5 s{name}, noticed", share(noticed))


def rotated_and_masked(arguments: Namespace, _: Path) -> None:
    rotated, masked = [], []
    for clip, track in steady_starts(arguments):
        short = clip.between(0, 1)
        for quarters in (1, 2, 3):
            tracks, _ = scenes.tracks_and_cuts(
                np.rot90(short.frames, quarters, (1, 2)), short.times
            )
            rotated.append([(t.rotation_deg, len(t)) for t in tracks[:1]] == [(90 * quarters, 25)])
        for colour in MASK_COLOURS:
            tracks, _ = scanned(scenes.with_mask(short, track.landmarks[:25], colour))
            masked.append(bool(tracks) and all(t.is_mouth_hidden for t in tracks))
    show("rotated pictures: a whole track, with the right rotation", share(rotated))
    show("painted masks: a face, with its mouth hidden", share(masked))


def pair_counts(found: Sequence[object], true: Sequence[object]) -> np.ndarray:
    """Pairs that are rightly called one person, wrongly so, and wrongly called two."""
    pairs = itertools.combinations(zip(found, true, strict=True), 2)
    same = np.array([(a[0] == b[0], a[1] == b[1]) for a, b in pairs]).reshape(-1, 2)
    return np.array([(same == kind).all(1).sum() for kind in ((1, 1), (1, 0), (0, 1))])


def show_f1(name: str, counts: np.ndarray) -> None:
    right, joined, split = counts
    f1 = 2 * right / (2 * right + joined + split)
    show(f"{name}: pairwise F1", f"{f1:.3f} ({right} right, {joined} joined, {split} split)")


def people(arguments: Namespace, _: Path) -> None:
    """Shots of 2 to 4 s, shuffled. Each track counts as the person whose shot it is mostly in."""
    clips, rng, counts = list(clips_of(arguments).values()), np.random.default_rng(0), 0
    for _ in range(PROGRAMMES):
        cast = rng.choice(len(clips), PEOPLE_EACH, replace=False)
        frames, shown = [], []
        for person in rng.permutation(cast.repeat(SHOTS_EACH)):
            whole = clips[person].frames
            length = min(rng.integers(50, 101), len(whole))
            shot = whole[rng.integers(len(whole) - length + 1) :][:length]
            zoom, gain = rng.choice((1, 1.35)), rng.choice((1, 0.5))
            frames += list(scenes.reframed(shot, zoom, gain, mirrored=rng.random() < 0.4))
            shown += [person] * length
        tracks, _ = scenes.tracks_and_cuts(frames, np.arange(len(frames)) / 25)
        # The clips are centred on their speakers; the other faces are bystanders.
        tracks = [t for t in tracks if abs(np.nanmean(t.landmarks[..., 0]) - 112) < 45]
        true = [shown[t.first_frame + len(t) // 2] for t in tracks]
        counts += pair_counts([t.person for t in tracks], true)
    show_f1("joined shots", counts)


def people_in_full_frames(arguments: Namespace, _: Path) -> None:
    """Model-labelled: in each of these clips, everyone keeps to one half of the picture."""
    counts = np.zeros(3, int)
    for path in sorted(arguments.data.glob(f"av/{arguments.split}/wild/*")):
        tracks, middle = liptrace.track_faces(path), probe(path).video.size[0] / 2
        sides = [np.nanmean(track.landmarks[..., 0]) > middle for track in tracks]
        counts += pair_counts([track.person for track in tracks], sides)
    if counts.any():
        show_f1("real cuts and absences", counts)


def people_in_photos(arguments: Namespace, _: Path) -> None:
    """CFP's photos of one person are from different days, which is harder than one recording."""
    rows = []
    for path in sorted(arguments.data.glob(f"faces/{arguments.split}/cfp/*.jpg")):
        frame = Frame.from_rgb(read_photo(path, "RGB"))
        for fit in LearnedModel(is_still=True).find(frame, [], thorough=True)[:1]:
            rows.append(
                (path.name[:3], "side" in path.name, embedding_of(frame, fit.pose), fit.yaw_deg)
            )
    who, is_side, embeddings, yaws_deg = map(np.array, zip(*rows, strict=True))
    cosines, is_same = likenesses(embeddings, yaws_deg), who[:, None] == who
    for name, others in (("front", ~is_side), ("side", is_side)):
        pairs = ~is_side[:, None] & others & ~np.eye(len(who), dtype=bool)
        same, different = cosines[pairs & is_same], cosines[pairs & ~is_same]
        joined = f"{np.mean(same > SAME_PERSON):.1%}; {np.mean(different > SAME_PERSON):.2%}"
        show(f"cfp, front against {name}: joined, of one person; of two", joined)
        area = np.searchsorted(np.sort(different), same).mean() / len(different)
        show(f"cfp, front against {name}: area under the ROC curve", f"{area:.3f}")


if __name__ == "__main__":
    run_parts(
        __doc__,
        [unbroken, real_cuts, rotated_and_masked, people, people_in_full_frames, people_in_photos],
    )
