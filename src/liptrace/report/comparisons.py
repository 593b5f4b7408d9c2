"""Short clips of the mouth with its sound, as recorded and as corrected, to check by eye."""

import math
from itertools import groupby
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import SAMPLE_RATE_HZ
from liptrace.core.geometry import as_complex, crop_matrix
from liptrace.core.offsets import OffsetCurve, Segment
from liptrace.core.track import Track
from liptrace.features.measures import lip_measures_px
from liptrace.media.excerpts import pictures_between, sound_between
from liptrace.media.info import MediaInfo
from liptrace.media.previews import preview_clips
from liptrace.media.probe import probe
from liptrace.media.splice import splice
from liptrace.report.findings import SyncFindings
from liptrace.report.html import data_uri, picture_uri
from liptrace.report.kept_mouths import KeptMouths
from liptrace.report.portrait import best_near_key_frame
from liptrace.report.timeline import (
    Label,
    bad_spans,
    describe,
    fine_time,
    is_off,
    longest,
    unverified_shot,
)
from liptrace.sync.spans import Span

MOST_BAD_SPANS = 12
SHORTEST_CLIP_S, CLIP_S = 2.0, 3.0
# Within these limits, a clip has as many pixels as the mouth has in the recording.
LEAST_SIDE_PX, MOST_SIDE_PX = 96, 160
MOST_RATE_HZ = 60
CROP_IN_MOUTHS, CROP_IN_BOXES = 2.2, 0.6
# The crop follows the head, but not the lips.
STEADY_S = 0.3
# Frames that need no decoding are shown if the lips move at least this share as much in them.
LEAST_KEPT_MERIT = 0.5


class Comparison(NamedTuple):
    """`clips` are data URIs of the same pictures with different sound, by name."""

    title: str
    start_s: float
    poster: str
    clips: dict[str, str]


class _Soundtrack(NamedTuple):
    info: MediaInfo
    audio_track: int | None
    curve: OffsetCurve


def label_for(findings: SyncFindings) -> Label:
    """Positions are timecode if the file has its own."""
    return findings.info.timecode_at if findings.info.timecode else fine_time


def comparisons(findings: SyncFindings, kept: KeptMouths | None = None) -> list[Comparison]:
    """One for each of the longest bad spans, an unverified shot, and the verdict on the rest."""
    sync, label = findings.sync, label_for(findings)
    bad = longest(bad_spans(sync), MOST_BAD_SPANS)
    good = [s for s in sync.spans if s.is_matched and s not in bad]
    # Any span of a clip's length shows a good verdict, so one that is at hand will do.
    at_hand = [s for s in good if kept and s.start_s + CLIP_S <= min(s.end_s, kept.end_s)]
    spans = *bad, *filter(None, [unverified_shot(sync)]), *longest(at_hand or good, 1)
    titles = {span: describe(span, sync, None, label) for span in spans}
    if not titles and (face := max(sync.faces, key=lambda f: np.ptp(f.shown_s), default=None)):
        titles[Span(*face.shown_s, "unverified", face.id)] = "the lips could not tell the sync"
    found = (_compare(findings, span, title, kept) for span, title in titles.items())
    return [comparison for comparison in found if comparison]


def _compare(
    findings: SyncFindings, span: Span, title: str, kept: KeptMouths | None
) -> Comparison | None:
    track, rate_hz = findings.speakers.faces[span.face or 0].track, _rate_hz(findings.info)
    rows = _liveliest_rows(findings, track, span, kept.end_s if kept else -math.inf)
    soundtracks = _soundtracks(findings, span)
    if not soundtracks or rows.stop - rows.start < 2:
        return None
    if not (frames := _mouth_frames(findings.info, track, rows, kept)):
        return None
    start_s = float(track.times[rows.start])
    sounds = _sounds(list(soundtracks.values()), start_s, start_s + len(frames) / rate_hz)
    uris = (data_uri(clip, "video/mp4") for clip in preview_clips(frames, rate_hz, sounds))
    poster = picture_uri(frames[len(frames) // 2], "jpeg")
    return Comparison(title, start_s, poster, dict(zip(soundtracks, uris, strict=True)))


def _sounds(soundtracks: list[_Soundtrack], start_s: float, end_s: float) -> list[Floats]:
    """The samples of each that belong with the picture in this span."""
    start, end = round(start_s * SAMPLE_RATE_HZ), round(end_s * SAMPLE_RATE_HZ)
    sounds = []
    for _, group in groupby(soundtracks, lambda one: one.info.path):
        # Those of one file are decoded together.
        infos, audio_tracks, curves = zip(*group, strict=True)
        heard_s = np.array([curve.sound_times_s(np.array([start_s, end_s])) for curve in curves])
        pieces = sound_between(infos[0], audio_tracks[0], heard_s.min(), heard_s.max())
        blocks = [(piece.first_sample, piece.samples[None]) for piece in pieces]
        for curve in curves:
            moved = splice(
                iter(blocks),
                curve,
                rate_hz=SAMPLE_RATE_HZ,
                channels=1,
                start=start,
                pad_to=end,
                cut_at=end,
            )
            sounds.append(np.hstack(list(moved), dtype=np.float32)[0])
    return sounds


def _soundtracks(findings: SyncFindings, span: Span) -> dict[str, _Soundtrack]:
    sync, info = findings.sync, findings.info
    curve = sync.curve
    if span.offset_ms is not None:
        # The face's own offset, which the curve lacks while another voice leads.
        own = Segment(span.start_s, span.end_s, span.offset_ms)
        curve = OffsetCurve((own,), sync.drift_ms_per_s or 0)
    soundtracks = {}
    if sync.audio_track is not None:
        name = "the camera's sound" if findings.audio else "as recorded"
        soundtracks[name] = _Soundtrack(info, sync.audio_track, OffsetCurve.constant(0))
    if curve and findings.audio:
        soundtracks["the recorder, lined up"] = _Soundtrack(probe(findings.audio), None, curve)
    elif curve and (is_off(span, sync) if span.is_matched else sync.needs_shift):
        soundtracks["as corrected"] = _Soundtrack(info, sync.audio_track, curve)
    return soundtracks


def _liveliest_rows(findings: SyncFindings, track: Track, span: Span, kept_until_s: float) -> slice:
    """The frames of the span in which the lips move most; with drift, where the error is large."""
    margin_s = max(SHORTEST_CLIP_S - span.duration_s, 0) / 2
    first, stop = np.searchsorted(track.times, [span.start_s - margin_s, span.end_s + margin_s])
    times, opening = track.times[first:stop], lip_measures_px(track)[first:stop, 0]
    if not len(times):
        return slice(0, 0)
    motion = np.abs(np.diff(opening, prepend=opening[0]))
    if (curve := findings.sync.curve) and curve.drift_ms_per_s and not findings.audio:
        motion = motion * np.abs(curve.offset_ms_at(times))
    moved, ends = np.nancumsum(motion), np.searchsorted(times, times + CLIP_S)
    fitting = max(int(np.searchsorted(ends, len(times))), 1)
    merits = (moved[ends - 1] - moved)[:fitting]
    best = best_near_key_frame(times[:fitting], merits, findings.key_times)
    at_hand = merits * (times[ends[:fitting] - 1] <= kept_until_s)
    if at_hand.max() > LEAST_KEPT_MERIT * merits[best]:
        best = int(at_hand.argmax())
    return slice(int(first + best), int(first + ends[best]))


def _mouth_frames(
    info: MediaInfo, track: Track, rows: slice, kept: KeptMouths | None
) -> list[Array]:
    """The mouth in RGB, at an even rate whatever the file's."""
    times, lips = track.times[rows], as_complex(track.points("outer_upper_lip")[rows])
    centres, widths = (lips[:, 0] + lips[:, -1]) / 2, np.abs(lips[:, -1] - lips[:, 0])
    if not (is_seen := np.isfinite(centres)).any():
        return []
    # A mouth in profile is narrow, and a model of the lips alone has a small box.
    xs = track.landmarks[rows, :, 0]
    boxed = np.nanmedian(np.fmax.reduce(xs, axis=1) - np.fmin.reduce(xs, axis=1))
    side = float(max(CROP_IN_MOUTHS * np.median(widths[is_seen]), CROP_IN_BOXES * boxed))
    across, rate_hz = side * (-1j) ** (track.rotation_deg // 90), _rate_hz(info)
    side_px = min(max(16 * math.ceil(side / 16), LEAST_SIDE_PX), MOST_SIDE_PX)
    seen_s, centres = times[is_seen], centres[is_seen]
    ends_s = np.append(times[1:], times[-1] + 1 / rate_hz)
    counts = np.rint((ends_s - times[0]) * rate_hz).astype(int).tolist()
    weights = np.exp(-np.abs(times[:, None] - seen_s) / STEADY_S) + 1e-30
    steady = (weights @ centres / weights.sum(axis=1)).tolist()
    matrices = [crop_matrix(centre, across, (side_px,) * 2) for centre in steady]
    shown = zip(times.tolist(), matrices, strict=True)
    parts = [(s, part) for s, matrix in shown if kept and (part := kept.find(s, matrix, side_px))]
    is_kept, frames = len(parts) == len(times), list[Array]()
    for time_s, picture in (
        parts if is_kept else pictures_between(info, times[0] - 1e-3, times[-1] + 1e-3)
    ):
        row = int(times.searchsorted(time_s - 1e-3))
        if (repeats := counts[row] - len(frames)) > 0:
            frames += [picture.crop(matrices[row], side_px, antialias=True)] * repeats
    return frames


def _rate_hz(info: MediaInfo) -> float:
    return float(min(info.frame_rate or 25, MOST_RATE_HZ))
