"""The report's figures."""

import numpy as np
from matplotlib.figure import Figure

from liptrace.core.arrays import Floats
from liptrace.features.mfcc import BAND_COUNT, band_centres_hz
from liptrace.report.figures import BLUE, GREEN, GREY, ORANGE, new_figure
from liptrace.report.findings import Correlation, Findings
from liptrace.sync.result import NOTICED_EARLY_MS, NOTICED_LATE_MS, SyncResult

EXCERPT_S = 8.0
SHOWN_LOG_RANGE = 13.0
OFFSET_LABEL = "offset (ms)"


def liveliest_span_s(times: Floats, opening: Floats) -> tuple[float, float]:
    """The excerpt in which the lips move most."""
    moved = np.nancumsum(np.abs(np.diff(opening, prepend=opening[0])))
    ends = np.searchsorted(times, times + EXCERPT_S).clip(max=len(times) - 1)
    start = int((moved[ends] - moved).argmax())
    return min(times[start], max(times[-1] - EXCERPT_S, times[0])), times[ends[start]]


def opening_over_spectrogram(findings: Findings) -> Figure:
    figure, (plot,) = new_figure(2.9)
    times, opening = findings.features.times, findings.features["lips"][:, 0]
    start_s, end_s = liveliest_span_s(times, opening)
    if sound := findings.sound:
        curve = findings.sync.curve
        at = np.linspace(start_s, end_s, 800)
        heard = curve.sound_times_s(at) if curve else at
        log_mel = sound.log_mel[np.searchsorted(sound.times, heard).clip(max=len(sound.times) - 1)]
        log_mel[(heard < sound.times[0]) | (heard > sound.times[-1])] = log_mel.min()
        top = float(log_mel.max())
        plot.imshow(
            log_mel.T,
            cmap="Greys",
            vmin=top - SHOWN_LOG_RANGE,
            vmax=max(top, -10) + 2,
            origin="lower",
            aspect="auto",
            extent=(start_s, end_s, -0.5, BAND_COUNT - 0.5),
        )
    marks_hz = np.array([250, 1000, 2000, 4000, 7000])
    bands = np.interp(marks_hz, band_centres_hz(), range(BAND_COUNT))
    plot.set_yticks(bands, [f"{hz / 1000:g}" for hz in marks_hz])
    plot.set(xlabel="time (s)", ylabel="frequency (kHz)", xlim=(start_s, end_s))
    lips = plot.twinx()
    shown = (times >= start_s) & (times <= end_s)
    lips.plot(times[shown], 100 * opening[shown], color=ORANGE, linewidth=1.8)
    lips.set_ylim(bottom=0)
    lips.set_ylabel("lip opening (% of eye distance)", color=ORANGE, fontsize=9)
    lips.spines["top"].set_visible(False)
    return figure


def score_against_offset(sync: SyncResult) -> Figure:
    figure, (plot,) = new_figure(2.4)
    offsets_ms, scores = sync.scores.T
    plot.plot(offsets_ms, scores - np.median(scores), color=BLUE)
    if offsets_ms[0] < 0 < offsets_ms[-1]:
        plot.axvline(0, color=GREY, linewidth=0.8)
    if sync.interval_ms:
        plot.axvspan(*sync.interval_ms, color=ORANGE, alpha=0.3, linewidth=0)
    plot.set(xlabel=f"← audio late      {OFFSET_LABEL}      audio early →", ylabel="match score")
    plot.set_xlim(offsets_ms[0], offsets_ms[-1])
    return figure


def offset_against_time(sync: SyncResult, span_s: tuple[float, float]) -> Figure:
    figure, (plot,) = new_figure(2.2)
    for segment in sync.segments:
        ends_s = np.array([segment.start_s, segment.end_s])
        ends_ms = segment.offset_ms + (sync.drift_ms_per_s or 0) * (ends_s - ends_s.mean())
        plot.plot(ends_s, ends_ms, color=ORANGE, linewidth=2)
    for span in sync.spans:
        if span.offset_ms is not None:
            ends_s = np.array([span.start_s, span.end_s])
            ends_ms = span.offset_ms + (sync.drift_ms_per_s or 0) * (ends_s - ends_s.mean())
            plot.plot(ends_s, ends_ms, color=BLUE, linewidth=5, solid_capstyle="butt", zorder=1)
    plot.axhspan(-NOTICED_LATE_MS, NOTICED_EARLY_MS, color=GREEN, alpha=0.12, linewidth=0)
    plot.margins(y=0.2)
    plot.set(xlabel="time (s)", ylabel=OFFSET_LABEL, xlim=span_s)
    return figure


def correlation_matrices(correlations: dict[str, Correlation]) -> Figure:
    figure, plots = new_figure(2.4, columns=len(correlations))
    for plot, (name, found) in zip(plots, correlations.items(), strict=True):
        image = plot.imshow(found.matrix, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
        plot.set(xlabel=f"{name} column", yticks=[] if plot is not plots[0] else [0, 4, 8, 12])
    plots[0].set_ylabel("MFCC")
    figure.colorbar(image, cax=figure.add_axes((0.93, 0.21, 0.012, 0.66)), ticks=[-1, 0, 1])
    return figure


def canonical_correlations(correlations: dict[str, Correlation]) -> Figure:
    figure, (plot,) = new_figure(2.5)
    for (name, found), colour in zip(correlations.items(), (ORANGE, BLUE, GREEN), strict=False):
        pairs = np.arange(1, len(found.canonical) + 1)
        plot.plot(pairs, found.canonical, "o-", color=colour, markersize=4, label=name)
        plot.plot(pairs[: len(found.by_chance)], found.by_chance[: len(pairs)], ":", color=colour)
    plot.set(xlabel="canonical pair", ylabel="correlation", ylim=(0, 1))
    plot.legend(frameon=False, ncols=3)
    return figure
