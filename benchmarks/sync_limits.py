"""Sync from little evidence: python -m benchmarks.sync_limits DATA --sources SOURCES"""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy.signal import fftconvolve

import liptrace
from benchmarks.common import run_parts, share, show
from benchmarks.sync import LONG_CLIP_S, RIGHT_MS, WRONG_MS, lrs3, miss_ms
from liptrace.core.arrays import Floats
from liptrace.faces.crops import yaw_deg_of
from liptrace.features.mfcc import mel_spectrogram
from liptrace.pipeline.recording import scan_file
from liptrace.sync.embedding import embed_sound, read_lips
from liptrace.sync.signals import HOP_RATE_HZ, HopSeries
from testkit import sound_sets
from testkit.faults import listening
from testkit.programmes import read_square, with_sound
from testkit.recordings import Clip, write_clip
from testkit.turning import turn_head

WINDOW_FRAMES = REACH_FRAMES = 15
HOPS_PER_FRAME = HOP_RATE_HZ // 25
BABBLE_VOICES = 6
YAWS_DEG = (50, 65, 80)
USUAL_ENCODING = {"preset": "medium", "crf": "23"}


def is_placed(lips: Floats, first: int, sound: HopSeries) -> bool:
    """Whether the best of the shifts by whole frames is within one of the truth."""
    shifts = range(-REACH_FRAMES, REACH_FRAMES + 1)
    starts = (first + shift * HOPS_PER_FRAME for shift in shifts)
    scores = [np.vdot(lips, sound.between(start, start + len(lips))) for start in starts]
    return abs(shifts[int(np.argmax(scores))]) <= 1


def short_windows(arguments: Namespace, _: Path) -> None:
    """Every 15 frames in a row. Those in which the lips are not read count as wrong."""
    alone, in_context = [], []
    for path in lrs3(arguments):
        recording = scan_file(path)
        face, times = recording.scan.faces[0], recording.scan.frame_times
        descriptors = np.full((len(times), face.descriptors.shape[1]), np.nan, np.float32)
        for one in reversed(recording.scan.faces):
            descriptors[one.track.first_frame :][: len(one.track)] = one.descriptors
        sound = embed_sound(recording.sound).embedding
        whole = read_lips(times, descriptors).embedding
        for start in range(len(times) - WINDOW_FRAMES + 1):
            window = slice(start, start + WINDOW_FRAMES)
            lips = read_lips(times[window], descriptors[window]).embedding
            alone.append(is_placed(lips.values, lips.first, sound))
            in_context.append(is_placed(whole.between(lips.first, lips.stop), lips.first, sound))
    show("short windows: right", share(alone))
    show("short windows, cut after the lips' embedding: right", share(in_context))


def spoilt_trials(
    arguments: Namespace,
    scratch: Path,
    name: str,
    spoil: Callable[[Path, Clip], tuple[Path, Clip]],
    *,
    each_time: bool = False,
) -> None:
    """As the single clips. `spoil` gives a file with the picture, and a clip with the sound."""
    rng, misses, is_long = np.random.default_rng(0), [], []
    for path, clean in lrs3(arguments).items():
        for trial, offset_ms in enumerate(rng.uniform(-600, 600, 10)):
            if each_time or not trial:
                video, clip = spoil(path, clean)
            file = with_sound(scratch / "trial.mp4", video, clip.with_offset(offset_ms).sound)
            misses.append(miss_ms(liptrace.measure_sync(file), offset_ms))
            is_long.append(len(clean.times) / 25 >= LONG_CLIP_S)
    show(f"{name}: right, of 2.5 s or more", share(np.abs(misses)[is_long] <= RIGHT_MS))
    show(f"{name}: wrong, of all", share(np.abs(misses) > WRONG_MS))


def babble(arguments: Namespace, scratch: Path) -> None:
    """Six VoxCeleb2 speakers, equally loud, and together as loud as the clip."""
    paths = sorted(arguments.data.glob(f"av/{arguments.split}/voxceleb2/*"))
    voices, rng = [read_square(path).sound for path in paths], np.random.default_rng(1)

    def spoil(path: Path, clip: Clip) -> tuple[Path, Clip]:
        noise = np.zeros_like(clip.sound)
        for index in rng.permutation(len(voices))[:BABBLE_VOICES]:
            voice = np.roll(voices[index], rng.integers(len(voices[index])))
            noise += np.resize(voice, len(noise)) / voice.std()
        mixed = clip.sound + noise * clip.sound.std() / noise.std()
        return path, replace(clip, sound=mixed / max(np.abs(mixed).max(), 1))

    spoilt_trials(arguments, scratch, "babble at 0 dB", spoil)
    # A clip's ten offsets under one babble nearly all end alike, so that figure is a rough one.
    spoilt_trials(arguments, scratch, "new babble in each trial", spoil, each_time=True)


def filmed(scratch: Path, clip: Clip) -> Path:
    return write_clip(scratch / "spoilt.mp4", clip, video_options=USUAL_ENCODING)


def shrunk(scratch: Path, clip: Clip, face_px: int) -> Clip:
    """Until the 68 points span this many pixels across."""
    x0, _, x1, _ = np.nanmedian(liptrace.track_faces(filmed(scratch, clip))[0].boxes, axis=0)
    size = (2 * round(clip.frames.shape[2] * face_px / (x1 - x0) / 2),) * 2
    frames = [cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in clip.frames]
    return replace(clip, frames=np.array(frames))


def small_faces(arguments: Namespace, scratch: Path) -> None:
    def spoil(face_px: int, rate_hz: int, _: Path, clip: Clip) -> tuple[Path, Clip]:
        return filmed(scratch, shrunk(scratch, clip, face_px).at_frame_rate(rate_hz)), clip

    spoilt_trials(arguments, scratch, "40 px face", partial(spoil, 40, 25))
    spoilt_trials(arguments, scratch, "64 px face, 15 frames a second", partial(spoil, 64, 15))


def low_frame_rates(arguments: Namespace, scratch: Path) -> None:
    def spoil(rate_hz: int, _: Path, clip: Clip) -> tuple[Path, Clip]:
        # Frames keep their own times, so that choosing them adds no offset.
        return filmed(scratch, clip.keeping(slice(None, None, round(25 / rate_hz)))), clip

    for rate_hz in (8, 5):
        spoilt_trials(arguments, scratch, f"{rate_hz} frames a second", partial(spoil, rate_hz))


def turned(arguments: Namespace, scratch: Path) -> None:
    """Each head is turned on from its median yaw, by another warp than the one in training."""

    def spoil(yaw_deg: float, _: Path, clip: Clip) -> tuple[Path, Clip]:
        track = liptrace.track_faces(filmed(scratch, clip))[0]
        is_seen = np.isfinite(track.landmarks).all(axis=(1, 2))
        times, points = track.times[is_seen], track.landmarks[is_seen]
        own_deg = np.median([yaw_deg_of(one) for one in points])
        nearest = np.abs(clip.times[:, None] - times).argmin(axis=1)
        frames = [
            turn_head(frame, one, np.copysign(yaw_deg, own_deg) - own_deg).picture
            for frame, one in zip(clip.frames, points[nearest], strict=True)
        ]
        return filmed(scratch, replace(clip, frames=np.array(frames))), clip

    for yaw_deg in YAWS_DEG:
        spoilt_trials(arguments, scratch, f"turned to {yaw_deg} degrees", partial(spoil, yaw_deg))


def seconds_over_half(probabilities: HopSeries) -> list[bool]:
    """For each whole second, whether the mean probability is over a half."""
    values = probabilities.values[: len(probabilities.values) // HOP_RATE_HZ * HOP_RATE_HZ]
    return (values.reshape(-1, HOP_RATE_HZ).mean(axis=1) > 0.5).tolist()


def real_clips(arguments: Namespace) -> list[Clip]:
    paths = sorted(arguments.data.glob(f"av/{arguments.split}/voxceleb2/*"))
    return [*lrs3(arguments).values(), *map(read_square, paths)]


def overlap(arguments: Namespace, _: Path) -> None:
    """Seconds that are told to hold two voices. No music, noise or room here was trained on."""
    if not arguments.sources:
        raise SystemExit("this part needs --sources")
    voices, rng = [clip.sound for clip in real_clips(arguments)], np.random.default_rng(0)

    def heard(sources: list[sound_sets.Source], until_s: float = 20) -> list[Floats]:
        chosen = rng.permutation(len(sources))[:30]
        return [sound_sets.read_sound(sources[index].path, until_s) for index in chosen]

    def beside(others: list[Floats], level_db: float, voice: Floats) -> Floats:
        others = [other for other in others if other is not voice]
        other = others[rng.integers(len(others))]
        other = np.resize(np.roll(other, -len(other) // 2), len(voice))
        return voice + other * voice.std() / (other.std() + 1e-9) * 10 ** (level_db / 20)

    def echoing(voice: Floats) -> Floats:
        """Half of the power comes straight from the speaker."""
        wet = fftconvolve(voice, rooms[rng.integers(len(rooms))])[: len(voice)]
        return voice + wet * voice.std() / wet.std()

    music = heard([*sound_sets.music(arguments.sources, held_out=True)])
    noises = heard([*sound_sets.noises(arguments.sources, held_out=True)])
    # Training leaves out the rooms with non-commercial terms.
    trained = {source.path for source in sound_sets.rooms(arguments.sources)}
    library = set(arguments.sources.glob("Reverb.js/Library/*.m4a")) - trained
    rooms = heard([sound_sets.Source(p) for p in sorted(library) if "Sample" not in p.name], 3)
    for name, mix in {
        "two voices, equally loud": partial(beside, voices, 0),
        "two voices, 6 dB apart": partial(beside, voices, -6),
        "one voice": np.copy,
        "one voice and music 3 dB below": partial(beside, music, -3),
        "one voice and noise 3 dB below": partial(beside, noises, -3),
        "one voice in a recorded room": echoing,
    }.items():
        mixtures = (mel_spectrogram(mix(voice)) for voice in 3 * voices)
        told = [one for sound in mixtures for one in seconds_over_half(embed_sound(sound).overlap)]
        show(f"overlap told: {name}", share(told))


def talking(arguments: Namespace, scratch: Path) -> None:
    """Seconds in which a face is told to talk. Listeners are made from the talkers' frames."""
    told: dict[str, list[bool]] = {}
    for clip in real_clips(arguments):
        clip = clip.between(0, 4)
        for size, sized in (("", clip), (", 40 px face", shrunk(scratch, clip, 40))):
            count = len(sized.times)
            held = sized.keeping(np.full(count, count // 2))
            for name, frames in {
                "talker": sized.frames,
                "swaying listener": listening(held, count, "sways"),
                "swaying listener, two frames by turns": listening(sized, count, "sways"),
                "lips at a tenth of their speed": listening(sized, count, "slowly"),
            }.items():
                scan = scan_file(filmed(scratch, replace(sized, frames=frames))).scan
                for track, descriptors in scan.lips[:1]:
                    seconds = seconds_over_half(read_lips(track.times, descriptors).talking)
                    told.setdefault(name + size, []).extend(seconds)
    for name, seconds in told.items():
        show(f"talking told: {name}", share(seconds))


if __name__ == "__main__":
    parts = [short_windows, babble, small_faces, low_frame_rates, turned, overlap, talking]
    run_parts(__doc__, parts)
