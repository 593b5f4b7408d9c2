"""The report on one recording, as one self-contained page."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from matplotlib.figure import Figure

from liptrace.report import plots
from liptrace.report.figures import figure_uri, picture_uri
from liptrace.report.findings import Findings
from liptrace.report.html import render
from liptrace.report.portrait import portrait
from liptrace.sync.speakers import Speaker

MOST_LISTED_FACES = 24


def render_page(findings: Findings) -> str:
    faces = findings.speakers.faces
    listed = sorted(faces, key=lambda face: (-face.speaking_s, face.id))[:MOST_LISTED_FACES]
    listed.sort(key=lambda face: face.id)
    # Decoding up to the portrait's frame can take as long as drawing all the figures.
    with ThreadPoolExecutor(1) as pool:
        shown = pool.submit(_shown_portrait, findings)
        figures = {name: figure_uri(figure) for name, figure in _figures(findings, listed)}
    return render(
        "liptrace.report",
        "analysis.html",
        found=findings,
        sync=findings.sync,
        listed=listed,
        portrait=shown.result(),
        figures=figures,
    )


def _shown_portrait(findings: Findings) -> dict[str, object] | None:
    used = findings.features["face"][:, 0]
    if not np.isfinite(used).any():
        return None
    track = findings.speakers.faces[np.bincount(used[np.isfinite(used)].astype(int)).argmax()].track
    rgb, time_s = portrait(findings.info, track)
    return {"uri": picture_uri(rgb, "jpeg"), "time_s": time_s, "id": track.id}


def _figures(findings: Findings, listed: list[Speaker]) -> Iterator[tuple[str, Figure]]:
    sync, span_s = findings.sync, findings.span_s
    if len(findings.features.times) > 1 and listed:
        yield "opening", plots.opening_over_spectrogram(findings)
        yield "timeline", plots.speaker_timeline(listed, span_s)
    if len(sync.scores):
        yield "scores", plots.score_against_offset(sync)
    if sync.curve:
        yield "offsets", plots.offset_against_time(sync, span_s)
    if findings.correlations:
        yield "matrices", plots.correlation_matrices(findings.correlations)
        yield "canonical", plots.canonical_correlations(findings.correlations)
