"""The report's charts."""

import numpy as np
from markupsafe import Markup

from liptrace.core.arrays import Array, Floats
from liptrace.core.offsets import Segment
from liptrace.features.mfcc import BAND_COUNT, MFCC_COUNT, band_centres_hz
from liptrace.report.charts import LEFT, RIGHT, Plot, chart, padded
from liptrace.report.findings import Correlation, Findings
from liptrace.sync.result import NOTICED_EARLY_MS, NOTICED_LATE_MS, SyncResult

EXCERPT_S, SPECTROGRAM_COLUMNS = 8.0, 800
SHOWN_LOG_RANGE = 13.0
MARKS_HZ = (250, 1000, 2000, 4000, 7000)
MOST_SCORE_POINTS = 2000
# From a correlation of -1 to one of 1.
BLUE_TO_RED = ((5, 48, 97), (107, 172, 209), (247, 247, 247), (229, 131, 104), (103, 0, 31))
FEATURE_COLOURS = {"shape": "orange", "intensity": "blue", "flow": "green"}


def liveliest_span_s(times: Floats, opening: Floats) -> tuple[float, float]:
    """The excerpt in which the lips move most."""
    moved = np.nancumsum(np.abs(np.diff(opening, prepend=opening[0])))
    ends = np.searchsorted(times, times + EXCERPT_S).clip(max=len(times) - 1)
    start = int((moved[ends] - moved).argmax())
    return min(times[start], max(times[-1] - EXCERPT_S, times[0])), times[ends[start]]


def opening_over_spectrogram(findings: Findings) -> Markup:
    times, opening = findings.features.times, 100 * findings.features["lips"][:, 0]
    span_s = liveliest_span_s(times, opening)
    plot = Plot(span_s, (-0.5, BAND_COUNT - 0.5), 280)
    if sound := findings.sound:
        curve, at = findings.sync.curve, np.linspace(*span_s, SPECTROGRAM_COLUMNS)
        heard = curve.sound_times_s(at) if curve else at
        log_mel = sound.log_mel[np.searchsorted(sound.times, heard).clip(max=len(sound.times) - 1)]
        # Digital silence stays white.
        top = max(float(log_mel.max()), -10)
        grey = np.interp(log_mel.T[::-1], (top - SHOWN_LOG_RANGE, top + 2), (255, 30))
        grey[:, (heard < sound.times[0]) | (heard > sound.times[-1])] = 255
        plot.image(np.dstack([grey.astype(np.uint8)] * 3))
    bands = np.interp(MARKS_HZ, band_centres_hz(), range(BAND_COUNT))
    labels = {band: f"{hz / 1000:g}" for band, hz in zip(bands.tolist(), MARKS_HZ, strict=True)}
    plot.axis("left", "frequency (kHz)", labels)
    plot.axis("bottom", "time (s)")
    shown = (times >= span_s[0]) & (times <= span_s[1])
    lips = Plot(span_s, (0, padded(opening[shown], 0.05)[1]), plot.height)
    lips.line(times[shown], opening[shown], "orange")
    lips.axis("right", "lip opening (% of eye distance)", style="orange")
    return chart("Lip opening over the spectrogram", plot, lips)


def score_against_offset(sync: SyncResult) -> Markup:
    offsets_ms, scores = sync.scores.T
    scores = scores - np.median(scores)
    plot = Plot((offsets_ms[0], offsets_ms[-1]), padded(scores, 0.05), 230)
    if sync.interval_ms:
        plot.band(sync.interval_ms, plot.y_limits, "orange")
    if offsets_ms[0] < 0 < offsets_ms[-1]:
        plot.line((0, 0), plot.y_limits, "grey")
    # A wide search has more offsets than the chart has pixels, and must keep its peaks.
    firsts = np.arange(0, len(scores), len(scores) // MOST_SCORE_POINTS + 1)
    plot.line(offsets_ms[firsts], np.maximum.reduceat(scores, firsts), "blue")
    plot.axis("left", "match score")
    plot.axis("bottom", "← audio late\u2003\u2003offset (ms)\u2003\u2003audio early →")
    return chart("Match score against offset", plot)


def offset_against_time(sync: SyncResult, span_s: tuple[float, float]) -> Markup:
    def ends(segment: Segment) -> tuple[Floats, Floats]:
        ends_s = np.array([segment.start_s, segment.end_s])
        return ends_s, segment.offset_ms + (sync.drift_ms_per_s or 0) * (ends_s - ends_s.mean())

    matched = (
        Segment(s.start_s, s.end_s, s.offset_ms) for s in sync.spans if s.offset_ms is not None
    )
    lines = [(*ends(segment), "blue thick") for segment in matched]
    lines += [(*ends(segment), "orange") for segment in sync.segments]
    unnoticed_ms = (-NOTICED_LATE_MS, NOTICED_EARLY_MS)
    plot = Plot(span_s, padded(np.hstack([unnoticed_ms, *(ms for _, ms, _ in lines)]), 0.2), 220)
    plot.band(span_s, unnoticed_ms, "green")
    for line in lines:
        plot.line(*line)
    plot.axis("left", "offset (ms)")
    plot.axis("bottom", "time (s)")
    return chart("Offset against time", plot)


def correlation_matrices(correlations: dict[str, Correlation]) -> Markup:
    plots, pitch = [], (RIGHT - LEFT) // len(correlations)
    for index, (name, found) in enumerate(correlations.items()):
        left, columns = LEFT + index * pitch, (-0.5, found.matrix.shape[1] - 0.5)
        plots.append(plot := Plot(columns, (MFCC_COUNT - 0.5, -0.5), 230, left, left + pitch - 20))
        plot.image(_coloured(found.matrix), "cells")
        plot.axis("bottom", f"{name} column", least_step=1)
    plots[0].axis("left", "MFCC", {row: str(row) for row in range(0, MFCC_COUNT, 4)})
    scale = Plot((0, 1), (-1, 1), 230, RIGHT - 4, RIGHT + 8)
    scale.image(_coloured(np.linspace(1, -1, 41)[:, None]))
    scale.axis("right", least_step=1)
    return chart("Cross-correlation matrices", *plots, scale)


def canonical_correlations(correlations: dict[str, Correlation]) -> Markup:
    plot = Plot((0.5, MFCC_COUNT + 0.5), (0, 1), 240)
    for index, (name, found) in enumerate(correlations.items()):
        pairs, colour = range(1, len(found.canonical) + 1), FEATURE_COLOURS[name]
        plot.line(pairs, found.canonical, colour, dots=True)
        plot.line(pairs, found.by_chance, f"{colour} dotted")
        plot.text(9.3 + 1.6 * index, 1, f"● {name}", colour)
    plot.axis("left", "correlation")
    plot.axis("bottom", "canonical pair", {pair: str(pair) for pair in range(1, MFCC_COUNT + 1)})
    return chart("Canonical correlations", plot)


def _coloured(correlations: Floats) -> Array:
    stops = np.linspace(-1, 1, len(BLUE_TO_RED))
    channels = [np.interp(correlations, stops, levels) for levels in np.transpose(BLUE_TO_RED)]
    return np.dstack(channels).astype(np.uint8)
