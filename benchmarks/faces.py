"""Whole tracks, cuts, rotated and masked faces, and telling people apart."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

import liptrace
from benchmarks import trials
from benchmarks.lips import fits_in
from benchmarks.run import FIGURES, Row, Run, Table, share
from liptrace.core.frame import Frame
from liptrace.core.track import Track
from liptrace.faces.crops import face_sizes_px, yaw_deg_of
from liptrace.faces.people import SAME_PERSON, embedding_of, similarities
from liptrace.media.photo import read_photo
from liptrace.media.probe import probe
from testkit import scenes
from testkit.recordings import Clip

PROGRAMMES, PEOPLE_EACH, SHOTS_EACH = 6, 6, 3
MASK_COLOURS = ((150, 195, 225), (235, 235, 235), (30, 30, 35))


def _people(run: Run) -> list[Clip]:
    """One clip of 3 s or more for each person."""
    found = trials.clips(run, trials.LRS3, trials.VOXCELEB2)
    by_person = {trials.person_of(path): clip for path, clip in found.items()}
    return [clip for clip in by_person.values() if len(clip.times) >= 75]


def _scanned(clip: Clip) -> tuple[list[Track], list[int]]:
    return scenes.tracks_and_cuts(clip.frames, clip.times)


@cache
def _steady_starts(run: Run) -> list[tuple[Clip, Track]]:
    """The first 3 s of the clips in which one face's lips are seen throughout, with that face."""
    starts = (whole.between(0, 3) for whole in _people(run))
    pairs = ((clip, _scanned(clip)[0][0]) for clip in starts)
    return [(c, t) for c, t in pairs if len(t) == len(c.times) and np.isfinite(t.landmarks).all()]


@cache
def _uncut(run: Run) -> tuple[dict[str, list[tuple[bool, bool]]], list[tuple[float, float]]]:
    """Whether each has a whole track, and a cut; and in profile, the errors of size and yaw."""
    results, in_profile = defaultdict(list), []

    def note(name: str, clip: Clip) -> Track | None:
        tracks, cuts = _scanned(clip)
        is_whole = bool(tracks) and len(tracks[0]) >= 0.95 * len(clip.times)
        results[name].append((is_whole, bool(cuts)))
        return tracks[0] if tracks and len(tracks[0]) == len(clip.times) else None

    for clip in _people(run):
        note("As recorded", clip)
        note("At 5 frames a second", clip.at_frame_rate(5))
    for number, (clip, track) in enumerate(_steady_starts(run)):
        yaws_deg, side = yaw_deg_of(track.landmarks), slice(33, 50)
        turns_deg = np.copysign(85, yaws_deg[25]) - yaws_deg
        turns_deg *= np.interp(clip.times, (0.8, 1.3, 2, 2.5), (0, 1, 1, 0))
        turning = scenes.with_turning_head(clip, track.landmarks, turns_deg)
        if turned := note("Turning to 85° in half a second, and back", turning):
            growth = face_sizes_px(turned.landmarks) / face_sizes_px(track.landmarks) - 1
            misses_deg = yaw_deg_of(turned.landmarks) - yaws_deg - turns_deg
            in_profile.append((abs(np.median(growth[side])), abs(np.median(misses_deg[side]))))
        waving = scenes.with_passing_hand(clip, track.landmarks[35], 1, 0.4 + 0.4 * (number % 2))
        note("With a hand passing over the mouth", waving)
    return results, in_profile


def uncut(run: Run) -> Table:
    yield "Clips with no cut", "One whole track", "A false cut"
    for name, rows in _uncut(run)[0].items():
        yield name, *map(share, zip(*rows, strict=True))


def cuts(run: Run) -> Table:
    def is_noticed(before: Clip, after: Clip) -> bool:
        frames = [*before.frames[-12:], *after.frames[:4]]
        tracks, _ = scenes.tracks_and_cuts(frames, np.arange(16) / 25)
        return not any(t.first_frame < 12 < t.first_frame + len(t) for t in tracks)

    clips = _people(run)
    others = (zip(clips, np.roll(clips, shift), strict=True) for shift in (1, 2, 3))
    yield "Cuts", "Those that end the track"
    yield "To another person", share([is_noticed(*pair) for pairs in others for pair in pairs])
    for name, zoom, mirrored in (
        ("same", 1, False),
        ("closer", 1.25, False),
        ("mirrored", 1, True),
    ):
        noticed = []
        for clip, start_s in itertools.product(clips, (0.5, 1.0)):
            later = clip.between(start_s + 1.5, start_s + 1.7)
            frames = scenes.reframed(later.frames, zoom, 1, mirrored=mirrored)
            noticed.append(is_noticed(clip.between(0, start_s), replace(later, frames=frames)))
        yield f"Jump cuts of 1.5 s, {name} framing", share(noticed)


def poses(run: Run) -> Table:
    rotated, masked = [], []
    for clip, track in _steady_starts(run):
        short = clip.between(0, 1)
        for quarters in (1, 2, 3):
            tracks, _ = _scanned(replace(short, frames=np.rot90(short.frames, quarters, (1, 2))))
            rotated.append([(t.rotation_deg, len(t)) for t in tracks[:1]] == [(90 * quarters, 25)])
        for colour in MASK_COLOURS:
            tracks, _ = _scanned(scenes.with_mask(short, track.landmarks[:25], colour))
            masked.append(bool(tracks) and all(t.is_mouth_hidden for t in tracks))
    growth, miss_deg = np.median(_uncut(run)[1], axis=0)
    yield FIGURES
    yield "In profile: median change of the face's size", f"{growth:.1%}"
    yield "In profile: median error of the yaw", f"{miss_deg:.1f}°"
    yield "Rotated pictures that give a whole track, with the right rotation", share(rotated)
    yield "Painted masks that give a face with its mouth hidden", share(masked)


def _pair_counts(found: Sequence[object], true: Sequence[object]) -> np.ndarray:
    """Pairs that are rightly called one person, wrongly so, and wrongly called two."""
    pairs = itertools.combinations(zip(found, true, strict=True), 2)
    same = np.array([(a[0] == b[0], a[1] == b[1]) for a, b in pairs]).reshape(-1, 2)
    return np.array([(same == kind).all(1).sum() for kind in ((1, 1), (1, 0), (0, 1))])


def _f1_row(name: str, counts: np.ndarray) -> Row:
    return name, *counts, f"{2 * counts[0] / max(counts[0] + counts.sum(), 1):.2f}"


def people(run: Run) -> Table:
    """Each track counts as the person whose shot it is mostly in."""
    clips, rng, counts = _people(run), np.random.default_rng(0), np.zeros((2, 3), int)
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
        counts[0] += _pair_counts([t.person for t in tracks], true)
    yield "Pairs of tracks", "Rightly joined", "Wrongly joined", "Wrongly kept apart", "F1"
    yield _f1_row("Joined shots", counts[0])
    if run.split == "test":
        # Model-labelled: in each of these clips, everyone keeps to one half of the picture.
        for path in run.files("av/test/wild/*"):
            tracks, middle = liptrace.track_faces(path), probe(path).video.size[0] / 2
            sides = [np.nanmean(track.landmarks[..., 0]) > middle for track in tracks]
            counts[1] += _pair_counts([track.person for track in tracks], sides)
        yield _f1_row("Real cuts and absences", counts[1])


def people_in_photos(run: Run) -> Table:
    rows = []
    for path in run.files("faces/{split}/cfp/*.jpg"):
        for fit in fits_in(rgb := read_photo(path, "RGB"), is_still=True)[:1]:
            embedding = embedding_of(Frame.from_rgb(rgb), fit.pose)
            rows.append((path.name[:3], "side" in path.name, embedding, fit.yaw_deg))
    who, is_side, embeddings, yaws_deg = map(np.array, zip(*rows, strict=True))
    cosines, is_same = similarities(embeddings, yaws_deg), who[:, None] == who
    yield "Photos", "Joined, of one person", "Joined, of two people", "Area under the ROC curve"
    for name, others in (("front", ~is_side), ("side", is_side)):
        pairs = ~is_side[:, None] & others & ~np.eye(len(who), dtype=bool)
        same, different = cosines[pairs & is_same], cosines[pairs & ~is_same]
        joined = f"{np.mean(same > SAME_PERSON):.1%}", f"{np.mean(different > SAME_PERSON):.2%}"
        area = np.searchsorted(np.sort(different), same).mean() / len(different)
        yield f"Front against {name}", *joined, f"{area:.3f}"
