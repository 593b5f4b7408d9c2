"""Sync from little evidence, and the sync networks' two detectors."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve

import liptrace
from benchmarks import trials
from benchmarks.run import Run, Table, share
from benchmarks.trials import LRS3, VOXCELEB2, clips
from liptrace.core.arrays import Floats
from liptrace.faces.crops import yaw_deg_of
from liptrace.features.mfcc import mel_spectrogram
from liptrace.pipeline.recording import scan_file
from liptrace.sync.embedding import embed_sound, read_lips
from liptrace.sync.signals import HOP_RATE_HZ, HopSeries
from testkit import sound_sets
from testkit.faults import listening
from testkit.poor_sync import resized
from testkit.recordings import USUAL_ENCODING, Clip
from testkit.turning import turn_head

WINDOW_FRAMES = REACH_FRAMES = 15
HOPS_PER_FRAME = HOP_RATE_HZ // 25
BABBLE_VOICES = 6
YAWS_DEG = (50, 65, 80)


def _filmed(run: Run, clip: Clip) -> Path:
    return trials.written(run, clip, video_options=USUAL_ENCODING)


def _track(run: Run, clip: Clip) -> liptrace.Track:
    return liptrace.track_faces(trials.written(run, clip, audio=None))[0]


def _shrunk(run: Run, face_px: int, clip: Clip) -> Clip:
    """Until the 68 points span this many pixels across."""
    x0, _, x1, _ = np.nanmedian(_track(run, clip).boxes, axis=0)
    return resized(clip, 2 * round(clip.frames.shape[2] * face_px / (x1 - x0) / 2))


def _turned(run: Run, yaw_deg: float, clip: Clip) -> Clip:
    """The head is turned on from its own median yaw."""
    track = _track(run, clip)
    is_seen = np.isfinite(track.landmarks).all(axis=(1, 2))
    times, points = track.times[is_seen], track.landmarks[is_seen]
    own_deg = np.median(yaw_deg_of(points))
    nearest = np.abs(clip.times[:, None] - times).argmin(axis=1)
    frames = [
        turn_head(frame, one, np.copysign(yaw_deg, own_deg) - own_deg).picture
        for frame, one in zip(clip.frames, points[nearest], strict=True)
    ]
    return replace(clip, frames=np.array(frames))


def _thinned(rate_hz: int, clip: Clip) -> Clip:
    """Frames keep their own times, so that choosing them adds no offset."""
    return clip.keeping(slice(None, None, round(25 / rate_hz)))


def pictures(run: Run) -> Table:
    changes: dict[str, Callable[[Clip], Clip]] = {
        "A face 40 px wide": partial(_shrunk, run, 40),
        "A face 64 px wide, at 15 frames a second": lambda c: _shrunk(run, 64, c).at_frame_rate(15),
        **{f"{rate_hz} frames a second": partial(_thinned, rate_hz) for rate_hz in (8, 5)},
        **{f"The head turned to {deg}°": partial(_turned, run, deg) for deg in YAWS_DEG},
    }
    yield "Picture", *trials.OFFSET_HEADINGS
    for name, change in changes.items():
        misses_ms = []
        for _, clip, offsets_ms in trials.clip_offsets_ms(run):
            picture = trials.Picture(run, _filmed(run, change(clip)))
            for ms in offsets_ms:
                misses_ms.append(
                    trials.miss_ms(picture.measure_with(clip.with_offset(ms).sound), ms)
                )
        yield name, *trials.right_and_wrong(run, misses_ms)


def babble(run: Run) -> Table:
    """Six VoxCeleb2 speakers, equally loud, and together as loud as the clip."""
    voices, rng = [clip.sound for clip in clips(run, VOXCELEB2).values()], np.random.default_rng(1)
    tracked = {path: trials.Picture(run, path) for path in clips(run, LRS3)}

    def in_babble(clip: Clip) -> Clip:
        noise = np.zeros_like(clip.sound)
        for index in rng.permutation(len(voices))[:BABBLE_VOICES]:
            voice = np.roll(voices[index], rng.integers(len(voices[index])))
            noise += np.resize(voice, len(noise)) / voice.std()
        mixed = clip.sound + noise * clip.sound.std() / noise.std()
        return replace(clip, sound=mixed / max(np.abs(mixed).max(), 1))

    yield "Babble at 0 dB", *trials.OFFSET_HEADINGS
    for name, is_always_new in (("One for each clip", False), ("A new one in each trial", True)):
        misses_ms = []
        for path, clean, offsets_ms in trials.clip_offsets_ms(run):
            for trial, offset_ms in enumerate(offsets_ms):
                if is_always_new or not trial:
                    clip = in_babble(clean)
                result = tracked[path].measure_with(clip.with_offset(offset_ms).sound)
                misses_ms.append(trials.miss_ms(result, offset_ms))
        yield name, *trials.right_and_wrong(run, misses_ms)


def _is_placed(lips: Floats, first: int, sound: HopSeries) -> bool:
    """Whether the best of the shifts by whole frames is within one of the truth."""
    shifts = range(-REACH_FRAMES, REACH_FRAMES + 1)
    starts = (first + shift * HOPS_PER_FRAME for shift in shifts)
    scores = [np.vdot(lips, sound.between(start, start + len(lips))) for start in starts]
    return abs(shifts[int(np.argmax(scores))]) <= 1


def short_windows(run: Run) -> Table:
    """Every 15 frames in a row. Those in which the lips are not read count as wrong."""
    alone, in_context = [], []
    for path in run.files(LRS3):
        recording = scan_file(path)
        faces, times = recording.scan.lips, recording.scan.frame_times
        descriptors = np.full((len(times), faces[0][1].shape[1]), np.nan, np.float32)
        for track, own in reversed(faces):
            descriptors[track.first_frame :][: len(track)] = own
        sound = embed_sound(recording.sound).embedding
        whole = read_lips(times, descriptors).embedding
        for start in range(len(times) - WINDOW_FRAMES + 1):
            window = slice(start, start + WINDOW_FRAMES)
            lips = read_lips(times[window], descriptors[window]).embedding
            alone.append(_is_placed(lips.values, lips.first, sound))
            in_context.append(_is_placed(whole.between(lips.first, lips.stop), lips.first, sound))
    yield "Windows of 0.6 s", "Right within one frame"
    yield "The network sees the window alone", share(alone)
    yield "The network sees the whole clip, and its output is cut", share(in_context)


def _seconds_over_half(probabilities: HopSeries) -> list[bool]:
    """For each whole second, whether the mean probability is over a half."""
    values = probabilities.values[: len(probabilities.values) // HOP_RATE_HZ * HOP_RATE_HZ]
    return (values.reshape(-1, HOP_RATE_HZ).mean(axis=1) > 0.5).tolist()


def overlap(run: Run) -> Table:
    sources = run.sources_with("free-music", "ESC-10", "Reverb.js")
    voices = [clip.sound for clip in clips(run, LRS3, VOXCELEB2).values()]
    rng = np.random.default_rng(0)

    def heard(paths: list[Path], until_s: float = 20) -> list[Floats]:
        return [sound_sets.read_sound(paths[i], until_s) for i in rng.permutation(len(paths))[:30]]

    def beside(others: list[Floats], level_db: float, voice: Floats) -> Floats:
        others = [other for other in others if other is not voice]
        other = others[rng.integers(len(others))]
        other = np.resize(np.roll(other, -len(other) // 2), len(voice))
        return voice + other * voice.std() / (other.std() + 1e-9) * 10 ** (level_db / 20)

    def echoing(voice: Floats) -> Floats:
        """Half of the power comes straight from the speaker."""
        wet = fftconvolve(voice, rooms[rng.integers(len(rooms))])[: len(voice)]
        return voice + wet * voice.std() / wet.std()

    music = heard([source.path for source in sound_sets.music(sources, held_out=True)])
    noises = heard([source.path for source in sound_sets.noises(sources, held_out=True)])
    # Training leaves out the rooms with non-commercial terms.
    trained = {source.path for source in sound_sets.rooms(sources)}
    library = set(sources.glob("Reverb.js/Library/*.m4a")) - trained
    rooms = heard([path for path in sorted(library) if "Sample" not in path.name], 3)
    yield "Sound", "Seconds taken for two voices"
    for name, mix in {
        "Two voices, equally loud": partial(beside, voices, 0),
        "Two voices, 6 dB apart": partial(beside, voices, -6),
        "One voice": np.copy,
        "One voice, with music 3 dB below it": partial(beside, music, -3),
        "One voice, with noise 3 dB below it": partial(beside, noises, -3),
        "One voice, with half of its power from a recorded room": echoing,
    }.items():
        each = (embed_sound(mel_spectrogram(mix(voice))).overlap for voice in 3 * voices)
        yield name, share([second for one in each for second in _seconds_over_half(one)])


def talking(run: Run) -> Table:
    """The listeners are made from the talkers' frames."""
    told: dict[str, tuple[list[bool], list[bool]]] = defaultdict(lambda: ([], []))
    for whole in clips(run, LRS3, VOXCELEB2).values():
        large = whole.between(0, 4)
        for size, clip in enumerate((large, _shrunk(run, 40, large))):
            count = len(clip.times)
            held = clip.keeping(np.full(count, count // 2))
            for name, frames in {
                "A talker": clip.frames,
                "One frame, swaying and nodding": listening(held, count, "sways"),
                "The same, flickering between two frames": listening(clip, count, "sways"),
                "Lips that move at a tenth of their speed": listening(clip, count, "slowly"),
            }.items():
                scan = scan_file(_filmed(run, replace(clip, frames=frames))).scan
                for track, descriptors in scan.lips[:1]:
                    told[name][size].extend(
                        _seconds_over_half(read_lips(track.times, descriptors).talking)
                    )
    yield "Face", "Seconds taken for talking", "The same, with the face 40 px wide"
    yield from ((name, *map(share, sizes)) for name, sizes in told.items())
