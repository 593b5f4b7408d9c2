"""Lays cameras and sounds out on one timeline, in exact seconds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

from liptrace.checking.pieces import FAR_S, Piece, chained, pieces_of
from liptrace.checking.result import FileCheck, SoundCheck
from liptrace.core.offsets import OffsetCurve
from liptrace.media.info import MediaInfo
from liptrace.report.timeline import bad_spans, meaning
from liptrace.sync.correction import why_not_correctable

# The rates that timecode can count.
STANDARD_RATES = (
    *map(Fraction, (24, 25, 30, 48, 50, 60)),
    *(Fraction(1000 * whole, 1001) for whole in (24, 30, 48, 60)),
)
PERSON_COLOURS = ("BLUE", "GREEN", "PURPLE", "CYAN", "PINK", "MAGENTA")
LONGEST_PAUSE_IN_TURN_S = 1.5


@dataclass(frozen=True)
class Placed:
    """A file's picture, or one of its audio tracks. Source times count from its first frame."""

    info: MediaInfo
    duration_s: float
    audio_track: int | None
    pieces: list[Piece]


@dataclass(frozen=True)
class Marker:
    start_s: float
    end_s: float
    text: str
    colour: str


@dataclass
class Layout:
    """`notes` say what could not be done."""

    rate: Fraction
    placed: list[Placed] = field(default_factory=list)
    markers: list[Marker] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def standard_rate(info: MediaInfo) -> Fraction:
    """The file's frame rate if timecode can count it, or else the nearest that it can."""
    rate = info.frame_rate or Fraction(25)
    # Each frame of 15 or 120 a second has a place in a sequence of 30 or 60.
    ratios = {one: max(one / rate, rate / one) for one in STANDARD_RATES}
    whole = [one for one, ratio in ratios.items() if ratio.denominator == 1]
    return min(whole or STANDARD_RATES, key=lambda one: abs(one - rate))


def lay_out(files: Sequence[FileCheck], *, turns: bool) -> Layout:
    """Cameras that share a recorder run side by side. All others follow one another."""
    waiting = [file for file in files if file.info]
    # At the highest rate, half a frame of the sequence is at most half a frame of each camera.
    layout = Layout(max(standard_rate(file.info) for file in waiting if file.info))
    layout.notes += [
        f"{file.path} is left out: it could not be read" for file in files if file.error
    ]
    unplaced = dict.fromkeys(s.name for file in waiting for s in file.sounds if s.recorder)
    frame = 0
    while waiting:
        cameras, recorders = _line_up(waiting)
        waiting = [file for file in waiting if file not in cameras]
        shown = [p for file, clock in cameras.items() for p in _within(clock, file.span_s)]
        start_s, end_s = min(p.start for p in shown), max(p.end for p in shown)
        # A move by whole frames keeps the leading file on the frames' grid.
        first = math.floor(start_s * layout.rate + 1e-3)
        shift_s = float((frame - first) / layout.rate)
        window = [Piece(start_s + shift_s, end_s + shift_s, start_s)]
        frame += math.ceil(end_s * layout.rate - 1e-3) - first
        for file, clock in cameras.items():
            _add_camera(layout, file, chained(window, clock), turns)
        for name, (info, clock) in recorders.items():
            unplaced.pop(name)
            span_s = _first_s(info), info.duration_s or FAR_S
            _add(layout, info, span_s, info.default_audio_track, chained(window, clock))
    layout.notes += [f"{name} is left out: it matches no camera" for name in unplaced]
    return layout


def _line_up(
    files: list[FileCheck],
) -> tuple[dict[FileCheck, list[Piece]], dict[str, tuple[MediaInfo, list[Piece]]]]:
    """The first file, and all that recorders join to it, each with the map from one clock to its.

    A lone camera leads, and its sound is cut. Where cameras share a recorder, that one leads.
    """
    links = [
        (file, sound.name, sound.recorder, pieces_of(sound.sync.curve))
        for file in files
        for sound in file.sounds
        if sound.recorder and sound.sync.curve
    ]
    names = [name for _, name, _, _ in links]
    own = [(name, info) for file, name, info, _ in links if file is files[0]]
    shared = [(name, info) for name, info in own if names.count(name) > 1]
    cameras = {} if shared else {files[0]: _clock_from(files[0].span_s[0])}
    recorders = {name: (info, _clock_from(_first_s(info))) for name, info in shared[:1]}
    while link := next((x for x in links if (x[0] in cameras) != (x[1] in recorders)), None):
        file, name, info, pieces = link
        if file in cameras:
            recorders[name] = info, chained(cameras[file], pieces)
        else:
            cameras[file] = chained(recorders[name][1], [piece.inverted() for piece in pieces])
    return {file: cameras[file] for file in files if file in cameras}, recorders


def _clock_from(first_s: float) -> list[Piece]:
    return [Piece(-FAR_S, FAR_S, first_s - FAR_S)]


def _first_s(recorder: MediaInfo) -> float:
    """Where an editing program starts to count. The recorder may be another camera."""
    return recorder.timecode.start_s if recorder.timecode else 0.0


def _within(clock: list[Piece], span_s: tuple[float, float]) -> list[Piece]:
    """The pieces that play this span of a file, with source times counted from its start."""
    return chained(clock, [Piece(*span_s, 0.0)])


def _add(
    layout: Layout,
    info: MediaInfo,
    span_s: tuple[float, float],
    audio_track: int | None,
    clock: list[Piece],
) -> None:
    layout.placed.append(Placed(info, span_s[1] - span_s[0], audio_track, _within(clock, span_s)))


def _add_camera(layout: Layout, file: FileCheck, clock: list[Piece], turns: bool) -> None:
    """Its picture and markers; and its own sound, unless a recorder's takes the place of that."""
    assert file.info
    _add(layout, file.info, file.span_s, None, clock)
    measured = [sound for sound in file.sounds if sound.sync.curve]
    if not any(sound.recorder for sound in measured):
        by_track = {sound.sync.audio_track: sound for sound in measured}
        for track in file.info.audio_tracks:
            # As in a repair, tracks with no measure of their own move with the one that has.
            sync = by_track.get(track.number, measured[0]).sync if measured else None
            curve = sync.curve if sync and sync.curve and sync.needs_shift else None
            if sync and curve and track.number not in by_track:
                follows = f"has no offset of its own, and moves with track {sync.audio_track}"
                layout.notes.append(f"{file.path}: audio track {track.number} {follows}")
            moved = chained(clock, pieces_of(curve or OffsetCurve.constant(0)))
            _add(layout, file.info, file.span_s, track.number, moved)
    doubts = [doubt for sound in measured or [file.worst] if (doubt := _doubt(sound))]
    layout.notes += [f"{file.path}: {doubt}" for doubt in doubts]
    markers = [Marker(*file.span_s, doubt, "YELLOW") for doubt in doubts]
    markers += _turn_markers(file) if turns else _fault_markers(file, measured or file.sounds)
    for marker in markers:
        if shown := _within(clock, (marker.start_s, marker.end_s)):
            text = f"{file.info.path.name}: {marker.text}"
            layout.markers.append(Marker(shown[0].start, shown[-1].end, text, marker.colour))


def _doubt(sound: SoundCheck) -> str | None:
    """What would make a repair decline. A timeline harms nothing, so it only says so."""
    sync = sound.sync
    if not sync.curve:
        return f"its own sound is left as recorded ({sync.reason})"
    is_moved = sync.needs_shift or sound.recorder
    obstacle = why_not_correctable(sync, is_separate=True) if is_moved else None
    what = sound.name if sound.recorder else "its sound"
    return obstacle and f"check {what} by eye ({obstacle.partition('; --offset')[0]})"


def _fault_markers(file: FileCheck, sounds: Sequence[SoundCheck]) -> Iterator[Marker]:
    for sound in sounds:
        prefix = f"{sound.name}: " * (len(file.sounds) > 1)
        for span in bad_spans(sound.sync):
            text = prefix + meaning(span, sound.sync)
            if span.is_matched:
                yield Marker(span.start_s, span.end_s, f"{text} as recorded", "ORANGE")
            else:
                yield Marker(span.start_s, span.end_s, text, "RED")


def _turn_markers(file: FileCheck) -> list[Marker]:
    """A turn goes on through short pauses, until someone else speaks."""
    markers: list[Marker] = []
    for start_s, end_s, person in file.turns:
        text, last = f"person {person} speaks", markers[-1] if markers else None
        if last and last.text == text and start_s - last.end_s <= LONGEST_PAUSE_IN_TURN_S:
            markers[-1] = replace(last, end_s=max(end_s, last.end_s))
        else:
            markers.append(
                Marker(start_s, end_s, text, PERSON_COLOURS[person % len(PERSON_COLOURS)])
            )
    return markers
