"""The openly licensed sound that teaches and tests the cue network, and what is held out of it.

SOURCES is a folder with a checkout of each repository that docs/cues.md lists, under the
repository's name, and with the Debian packages unpacked in `debian`.
"""

import csv
import gzip
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.clock import SAMPLE_RATE_HZ, Sound
from liptrace.formats.textgrid import Interval, read_textgrid
from liptrace.media.decode import Decoder
from liptrace.media.probe import probe

HELD_OUT_WORDS = ("go", "stop")
HELD_OUT_SINGERS = ("idil", "barbaros")
HELD_OUT_EVERY = 4


class Source(NamedTuple):
    """`text` is empty where the words are not known."""

    path: Path
    speaker: str = ""
    text: str = ""


def read_sound(path: Path, until_s: float = math.inf) -> Floats:
    """Mono at 16 kHz, from 0 on the file's clock."""
    if path.suffix == ".g722":  # A bare stream, with no header for `probe` to read.
        with av.open(path, format="g722") as file:
            frames = [frame.to_ndarray()[0] for frame in file.decode(audio=0)]
        return np.concatenate(frames)[: int(min(until_s, 1e6) * SAMPLE_RATE_HZ)] / np.float32(2**15)
    info, pieces = probe(path), []
    with Decoder(info, video=False, audio_track=info.default_audio_track) as decoder:
        for piece in decoder:
            assert isinstance(piece, Sound)
            if piece.first_sample > until_s * SAMPLE_RATE_HZ:
                break
            pieces.append(piece)
    lead = pieces[0].first_sample
    samples = np.concatenate([piece.samples for piece in pieces])
    return np.pad(samples[max(-lead, 0) :], (max(lead, 0), 0))


def librispeech(sources: Path) -> Iterator[Source]:
    for path in sorted(sources.glob("Resemblyzer/audio_data/librispeech_*/**/*.flac")):
        yield Source(path, path.stem.split("-")[0])


def mini_librispeech(sources: Path) -> Iterator[Source]:
    for listing in sorted(sources.glob("Voice-Age/LibriSpeech/train-clean-5/*/*/*.trans.txt")):
        for name, text in re.findall(r"^(\S+) (.+)$", listing.read_text(), re.MULTILINE):
            yield Source(listing.with_name(f"{name}.flac"), name.split("-")[0], text)


def common_voice(sources: Path) -> Iterator[Source]:
    folder = sources / "myrepo/asr"
    with (folder / "cv-valid-dev.csv").open(encoding="utf-8") as listing:
        for row in csv.DictReader(listing):
            yield Source(folder / row["filename"], "", row["text"])


def an4(sources: Path) -> Iterator[Source]:
    lines = "".join(path.read_text() for path in sources.glob("an4/etc/*.transcription"))
    texts = {name: text for text, name in re.findall(r"(?:<s>)?([A-Z' ]+).*\((.+)\)", lines)}
    for path in sorted(sources.glob("an4/wav/*/*/*.wav")):
        if path.stem in texts:
            yield Source(path, path.parent.name, texts[path.stem])


def learners(sources: Path) -> Iterator[Source]:
    """Children and adults who are learning English."""
    folder = sources / "speechocean762"
    lines = "".join(path.read_text() for path in sorted(folder.glob("*/text")))
    for name, text in re.findall(r"^(\d+)\s+(.+)$", lines, re.MULTILINE):
        yield Source(folder / f"WAVE/SPEAKER{name[1:5]}/{name}.WAV", name[1:5], text)


def commands(sources: Path, *, held_out: bool = False) -> Iterator[Source]:
    for path in sorted(sources.glob("PICO-tinyML-benchmark/MLTK_*/dataset/*/*.wav")):
        word, fields = path.parent.name, path.name.split("_")
        if word == "_unknown_":
            word = fields.pop(0)
        if word != "_silence_" and (word in HELD_OUT_WORDS) == held_out:
            yield Source(path, fields[0], word)


def wake_words(sources: Path) -> Iterator[Source]:
    for path in sorted(sources.glob("wake-word-benchmark/audio/*/*.*")):
        yield Source(path, "", path.parent.name.replace("snowboy", "snow boy"))


def rhasspy_voice(sources: Path, name: str) -> Iterator[Source]:
    folder = sources / f"dataset-voice-{name}/verified"
    for line in (folder / "metadata.csv").read_text(encoding="utf-8").splitlines():
        stem, text = line.split("|")[:2]
        if (path := folder / f"{stem}.flac").exists():
            yield Source(path, name, text)


def asterisk(sources: Path, language: str) -> Iterator[Source]:
    """Telephone prompts, without those whose text holds a remark or a symbol."""
    share = sources / "debian/usr/share"
    (folder,) = share.glob(f"asterisk/sounds/{language}_*")
    (listing,) = share.glob(f"doc/asterisk-core-sounds-{language}/core-sounds-*.gz")
    lines = gzip.decompress(listing.read_bytes()).decode(errors="replace")
    for name, text in re.findall(r"^([\w/-]+): *([\w ,.?!'’-]+)$", lines, re.MULTILINE):
        if (path := folder / f"{name}.g722").exists():
            yield Source(path, folder.name.split("_")[-1], text)


def singing(sources: Path, *, held_out: bool = False) -> Iterator[Source]:
    for path in sorted(sources.glob("turkish-makam-acapella-sections-dataset/*/*.wav")):
        if (path.parent.name in HELD_OUT_SINGERS) == held_out and sung_intervals(path):
            yield Source(path, path.parent.name)


def sung_intervals(path: Path) -> list[Interval]:
    """The words that the set's authors marked in a recording, or else its phrases."""
    grid = path.with_suffix(".TextGrid")
    intervals = read_textgrid(grid).intervals(grid, None) if grid.exists() else []
    marked = [one for one in intervals if one.label.strip()]
    words, phrases = ([i for i in marked if i.tier == tier] for tier in ("words", "phrases"))
    return words or phrases


def music(sources: Path, *, held_out: bool = False) -> Iterator[Source]:
    yield from _split(sorted(sources.glob("free-music/mp3/*.mp3")), held_out)
    if not held_out:
        share = sources / "debian/usr/share"
        for files in ("asterisk/moh/*", "games/singularity/music/*.ogg", "hyperrogue/music/*.ogg"):
            yield from map(Source, sorted(share.glob(files)))


def noises(sources: Path, *, held_out: bool = False) -> Iterator[Source]:
    return _split(sorted(sources.glob("ESC-10/0*/*.ogg")), held_out)


def rooms(sources: Path) -> Iterator[Source]:
    for path in sorted(sources.glob("Reverb.js/Library/*.m4a")):
        if "Non-commercial" not in path.with_suffix(".attribution.txt").read_text(errors="replace"):
            yield Source(path)


def _split(paths: list[Path], held_out: bool) -> Iterator[Source]:
    return (Source(p) for n, p in enumerate(paths) if (n % HELD_OUT_EVERY == 0) == held_out)
