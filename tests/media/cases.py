"""Recordings as people really have them, built from any clip of two seconds or more.

`SAME_ANSWER[name](clip, folder)` writes one and returns its path. A player shows each with the
clip's own offset and picture, though the clock's zero may move by an encoder's delay.
"""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from testkit.recordings import Audio, write_clip

B_FRAMES = {"bf": "3", "x264-params": "b-adapt=0:b-pyramid=normal"}
MP3_DELAY_MS = 1105 / 48
TS_WRAP_S = 2**33 / 90_000


def written(suffix=".mp4", change=lambda clip: clip, **options):
    """A case that is one call of `write_clip`. Options may be functions of the clip."""

    def build(clip, folder):
        chosen = {name: it(clip) if callable(it) else it for name, it in options.items()}
        return write_clip(folder / f"recording{suffix}", change(clip), **chosen)

    return build


def at_rate(rate):
    return written(change=lambda clip: clip.at_frame_rate(rate), frame_rate=rate)


def named(name):
    return lambda clip, folder: written()(clip, folder).rename(folder / name)


def with_channels(*gains, suffix=".mp4", **options):
    return written(suffix, audio=lambda clip: Audio(np.outer(gains, clip.sound), **options))


def hiss(clip, level):
    noise = np.random.default_rng(0).standard_normal(len(clip.sound))
    return noise * level * clip.sound.std()


def variable_rate(clip):
    """A fifth of the frames dropped at random, and a stall of 0.3 s early on."""
    kept = np.random.default_rng(0).random(len(clip.times)) > 0.2
    kept[0] = True
    return clip.keeping(kept & ((clip.times < 0.3) | (clip.times > 0.6)))


def odd_size(clip):
    height, width = clip.frames.shape[1:3]
    margins = [(0, 0), (0, 1 - height % 2), (0, 1 - width % 2), (0, 0)]
    return replace(clip, frames=np.pad(clip.frames, margins, "edge"))


def pixel_aspect(share):
    """The aspect at which about that share of the columns is stored, and an even number."""
    return lambda clip: Fraction(clip.frames.shape[2], 2 * round(clip.frames.shape[2] * share / 2))


def joined(*, resized=False, restarts=False, overlap_s=0, second_audio=None):
    """Two transport streams end to end, as a recorder or a splicer leaves them."""

    def build(clip, folder):
        cut_s = clip.times[len(clip.times) // 3]
        height, width = clip.frames.shape[1:3]
        first = write_clip(folder / "first.ts", clip.between(0, cut_s), start_s=10)
        second = write_clip(
            folder / "second.ts",
            clip.between(cut_s, clip.times[-1] + 1),
            start_s=5 if restarts else 10 + cut_s - overlap_s,
            stored_size=(width * 2, height * 2) if resized else None,
            audio=second_audio(clip.between(cut_s, clip.times[-1] + 1))
            if second_audio
            else Audio(),
        )
        path = folder / "recording.ts"
        path.write_bytes(first.read_bytes() + second.read_bytes())
        return path

    return build


def late_sound(clip):
    return Audio(clip.sound[round(0.3 * clip.rate_hz) :], start_s=0.3)


def surround(clip):
    others = [np.roll(hiss(clip, 0.1), 1000 * channel) for channel in range(5)]
    return Audio(np.array([*others[:2], clip.sound, *others[2:]]), "ac3", layout="5.1(side)")


def several_tracks(first):
    return lambda clip: [first(clip), Audio(disposition="default", metadata={"language": "eng"})]


def commentary(clip):
    return Audio(clip.sound[::-1], disposition="comment", metadata={"title": "Commentary"})


def clipped(clip):
    return Audio(np.clip(clip.sound * 8 / np.abs(clip.sound).max(), -1, 1))


SAME_ANSWER = {
    "plain": written(),
    "15 fps": at_rate(15),
    "23.976 fps": at_rate(Fraction(24000, 1001)),
    "29.97 fps": at_rate(Fraction(30000, 1001)),
    "50 fps": at_rate(50),
    "60 fps": at_rate(60),
    "variable rate mp4": written(change=variable_rate, video_options=B_FRAMES),
    "variable rate mkv": written(".mkv", variable_rate),
    "sound starts later mp4": written(audio=late_sound),
    "sound starts later mkv": written(".mkv", audio=late_sound),
    "picture starts later": written(change=lambda clip: clip.keeping(clip.times >= 0.3)),
    "edit list trims both": written(start_s=-0.2, video_options=B_FRAMES),
    "ts far from zero": written(".ts", start_s=50_000, video_options=B_FRAMES),
    "ts wraps": written(".ts", start_s=TS_WRAP_S - 1),
    "ts clock restarts": joined(restarts=True),
    "ts parts overlap by 80 ms": joined(overlap_s=0.08),
    "ts parts overlap by 320 ms": joined(overlap_s=0.32),
    "mp4 b-frames": written(video_options=B_FRAMES),
    "mp4 fragmented": written(
        container_options={"movflags": "frag_keyframe+empty_moov+delay_moov"},
        video_options={"g": "12"},
    ),
    "mp4 mp3": written(audio=Audio(codec="libmp3lame", rate_hz=44_100)),
    "mp4 ac3": written(audio=Audio(codec="ac3")),
    "mp4 opus": written(audio=Audio(codec="libopus")),
    "mov pcm": written(".mov", audio=Audio(codec="pcm_s24le", rate_hz=48_000)),
    "mkv aac": written(".mkv", video_options=B_FRAMES),
    "mkv flac": written(".mkv", audio=Audio(codec="flac", rate_hz=44_100)),
    "webm vp9 opus": written(".webm"),
    "webm from a browser": written(
        ".webm", variable_rate, video_codec="libvpx", container_options={"live": "1"}
    ),
    "avi pcm": written(".avi", video_codec="mpeg4"),
    # AVI cannot record an encoder's delay, so a careful writer takes it off the sound.
    "avi mp3": written(
        ".avi",
        lambda clip: clip.with_offset(MP3_DELAY_MS),
        audio=Audio(codec="libmp3lame", rate_hz=48_000, start_s=MP3_DELAY_MS / 1000),
    ),
    "avi h264 b-frames": written(".avi", video_options=B_FRAMES),
    "ts ac3": written(".ts", audio=Audio(codec="ac3")),
    "mpeg-1": written(".mpg", lambda clip: clip.at_frame_rate(25), frame_rate=25),
    "sound longer": written(audio=lambda clip: Audio(np.pad(clip.sound, (0, 2 * clip.rate_hz)))),
    "sound shorter": written(audio=lambda clip: Audio(clip.sound[: len(clip.sound) * 4 // 5])),
    "rotated 90": written(rotation=90),
    "rotated 180": written(rotation=180),
    "rotated 270": written(".mov", rotation=270),
    "mirrored": written(mirrored=True),
    "rotated and mirrored": written(rotation=90, mirrored=True),
    "wide pixels": written(pixel_aspect=pixel_aspect(3 / 4)),
    "narrow pixels": written(".mkv", pixel_aspect=pixel_aspect(9 / 8)),
    "odd size": written(change=odd_size, pixel_format="yuv444p"),
    "10-bit": written(pixel_format="yuv420p10le"),
    "4:2:2": written(pixel_format="yuv422p"),
    "full range": written(full_range=True),
    "grey": written(".mkv", video_codec="ffv1", pixel_format="gray"),
    "16-bit grey": written(".mkv", video_codec="ffv1", pixel_format="gray16le"),
    "rgb": written(".mov", video_codec="png", pixel_format="rgb24"),
    "packed": written(".avi", video_codec="rawvideo", pixel_format="yuyv422"),
    "interlaced": written(video_options={"flags": "+ildct+ilme"}),
    "hevc": written(video_codec="libx265"),
    "av1": written(video_codec="libsvtav1"),
    "prores": written(".mov", video_codec="prores", pixel_format="yuv422p10le"),
    "mjpeg": written(".avi", video_codec="mjpeg", pixel_format="yuvj420p"),
    "size changes": joined(resized=True),
    "channels change": joined(second_audio=lambda clip: Audio(np.outer([1, 1], clip.sound))),
    "cover art mp4": written(cover_art=True),
    "cover art mkv": written(".mkv", cover_art=True),
    "8 kHz": written(audio=Audio(rate_hz=8_000)),
    "44.1 kHz": written(audio=Audio(rate_hz=44_100)),
    "96 kHz": written(".mov", audio=Audio(codec="pcm_s16le", rate_hz=96_000)),
    "very quiet": with_channels(0.01, suffix=".mov", codec="pcm_s24le"),
    "clipped": written(audio=clipped),
    "left only": with_channels(1, 0),
    "right only": with_channels(0, 1),
    "5.1 centre": written(audio=surround),
    "opposite phase": with_channels(1, -1),
    "first track silent": written(audio=several_tracks(lambda clip: Audio(0 * clip.sound))),
    "first track a commentary": written(".mkv", audio=several_tracks(commentary)),
    "hole in the sound": written(".mkv", audio=Audio(holes_s=[(0.3, 0.6)])),
    "name with punctuation": named('it\'s a "talk", take 2.mp4'),
    "name like a url": named("http:talk.mp4"),
    "name like a pattern": named("frame%d*.png"),
    "name like an option": named("-i.mp4"),
    "name like a formula": named("=1+1.mp4"),
    "name in other scripts": named("講演 доклад 🎤.mp4"),
    "wrong suffix": named("talk.m3u8"),
    "upper-case suffix": named("TALK.MP4"),
}
