"""Makes the sample media that `liptrace demo` copies for the walkthroughs.

python -m training.make_samples en_US-ljspeech-medium.onnx
Two public-domain portraits, from scikit-image and Matplotlib, are moved to a synthetic voice.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image
from scipy.ndimage import gaussian_filter1d
from scipy.signal import resample_poly
from skimage.data import astronaut

from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import SAMPLE_RATE_HZ
from liptrace.jobs.samples import SAMPLES
from testkit.recordings import Audio, Clip, write_clip
from training.make_demo import RATE_HZ, Portrait, mouth_shapes
from training.voices import Phoneme, Voice

SIDE_PX = 288
PAUSE_S = 0.4
REST = (0.02, 0.93)
LATE_MS = -200
RECORDER_LEAD_S = 2.5
SENTENCES = (
    "Maybe we may buy a map of Bombay before Monday.",
    "Bob put a warm pie by my window for Papa.",
    "Move five more boxes from my barn to the pool.",
)
TURNS = (
    "Maybe we may meet before Monday, and map a way to move the pumps.",
    "By all means. Bob may bring my paper map, from the farm by the bay.",
    "Perfect. We will probably be back by five, if the weather is warm.",
    "Maybe buy a ripe papaya for Papa, or a Bombay pie for Pam.",
)
DUB = "Nothing you hear in this stretch is at all like the thing that she is saying."
SOUND = Audio(options={"b": "32k"})


@dataclass(frozen=True, eq=False)
class Line:
    """Speech with a pause at each end, cut to whole frames, and the mouth that says it."""

    sound: Floats
    shapes: Floats

    def by_loudness(self) -> "Line":
        """The same sound, with a sluggish mouth that only opens as it gets louder."""
        level = loudness(self.sound, 2.5)
        gap = 0.35 * level / level.max()
        return replace(self, shapes=np.c_[gap, np.full(len(gap), REST[1])])

    def listening(self) -> "Line":
        """Silence of the same length, with the mouth at rest."""
        return Line(np.zeros_like(self.sound), np.tile(REST, (len(self.shapes), 1)))


def loudness(sound: Floats, smoothing_frames: float) -> Floats:
    """The sound's level in each frame."""
    return gaussian_filter1d(sound.reshape(-1, SAMPLE_RATE_HZ // RATE_HZ).std(1), smoothing_frames)


def speaker(voice: Voice, pitch_percent: int) -> Callable[[str], Line]:
    """Says lines in the voice, made lower or higher by resampling."""
    stretch = 100 / pitch_percent

    def say(text: str) -> Line:
        sound, phonemes = voice.say(text, 1.1 / stretch)
        sound = np.pad(
            0.7 * resample_poly(sound, 100, pitch_percent), round(PAUSE_S * SAMPLE_RATE_HZ)
        )
        times = np.arange(len(sound) * RATE_HZ // SAMPLE_RATE_HZ) / RATE_HZ
        timed = [Phoneme(symbol, start * stretch, end * stretch) for symbol, start, end in phonemes]
        sound = sound[: len(times) * SAMPLE_RATE_HZ // RATE_HZ]
        shapes = mouth_shapes(timed, times - PAUSE_S)
        # Stressed syllables open the mouth further, a frame ahead of their sound.
        level = np.roll(loudness(sound, 0.7), -1)
        shapes[:, 0] *= 0.45 + 0.65 * np.minimum(level / np.percentile(level, 90), 1.1)
        return Line(sound, shapes)

    return say


def clip_of(frames: Array, sound: Floats) -> Clip:
    return Clip(frames, np.arange(len(frames)) / RATE_HZ, sound, SAMPLE_RATE_HZ)


def filmed(portrait: Portrait, lines: Sequence[Line]) -> Clip:
    """One shot of these lines, one after another."""
    frames = portrait.frames(np.concatenate([line.shapes for line in lines]))
    return clip_of(frames, np.concatenate([line.sound for line in lines]))


def save(name: str, clip: Clip) -> None:
    (SAMPLES / name).parent.mkdir(parents=True, exist_ok=True)
    write_clip(SAMPLES / name, clip, video_options={"preset": "slow", "crf": "28"}, audio=SOUND)


def main() -> None:
    voice = Voice(Path(sys.argv[1]))
    admiral = np.asarray(Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)))
    ann, bea = (
        Portrait(cv2.resize(picture, (SIDE_PX,) * 2, interpolation=cv2.INTER_AREA))
        for picture in (astronaut()[5:245, 105:345], admiral[0:440, 45:485])
    )
    ann_says, bea_says = speaker(voice, 100), speaker(voice, 85)

    for name, portrait, say in ("ann", ann, ann_says), ("bea", bea, bea_says):
        for number, text in enumerate(SENTENCES, 1):
            line = say(text)
            save(f"sentences/{name}/{number}.mp4", filmed(portrait, [line]))
            save(f"baseline/{name}/{number}.mp4", filmed(portrait, [line.by_loudness()]))
            (SAMPLES / f"sentences/{name}/{number}.txt").write_text(text + "\n", encoding="utf-8")

    a, b, c, d = (say(text) for say, text in zip([ann_says, bea_says] * 2, TURNS, strict=True))
    good = filmed(ann, [a, c])
    save("videos/good.mp4", good)
    lead = np.zeros(round(RECORDER_LEAD_S * SAMPLE_RATE_HZ))
    save("recorder.m4a", replace(good, sound=np.concatenate([lead, good.sound, lead])))
    save("videos/late.mp4", filmed(bea, [b, d]).with_offset(LATE_MS))

    left = filmed(ann, [a, b.listening(), c, d.listening()])
    right = filmed(bea, [a.listening(), b, c.listening(), d]).with_offset(LATE_MS)
    tiles = np.concatenate([left.frames, right.frames], axis=2)
    save("videos/call.mp4", clip_of(tiles, left.sound + right.sound))

    dubbed = replace(c, sound=np.resize(ann_says(DUB).sound, len(c.sound)))
    shots = [filmed(bea, [b]), filmed(ann, [dubbed]), filmed(bea, [d])]
    frames, sound = zip(*((shot.frames, shot.sound) for shot in shots), strict=True)
    save("videos/dubbed.mp4", clip_of(np.concatenate(frames), np.concatenate(sound)))


if __name__ == "__main__":
    main()
