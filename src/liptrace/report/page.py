"""The report on one recording, as one self-contained page."""

import numpy as np

from liptrace.report import plots
from liptrace.report.figures import figure_uri, picture_uri
from liptrace.report.findings import Findings
from liptrace.report.html import render
from liptrace.report.portrait import portrait

MOST_LISTED_FACES = 24


def render_page(findings: Findings) -> str:
    sync, faces, span_s = findings.sync, findings.speakers.faces, findings.span_s
    listed = sorted(faces, key=lambda face: (-face.speaking_s, face.id))[:MOST_LISTED_FACES]
    listed.sort(key=lambda face: face.id)
    figures, shown = {}, None
    used = findings.features["face"][:, 0]
    if np.isfinite(used).any():
        track = faces[np.bincount(used[np.isfinite(used)].astype(int)).argmax()].track
        rgb, time_s = portrait(findings.info, track)
        shown = {"uri": picture_uri(rgb, "jpeg"), "time_s": time_s, "id": track.id}
    if len(used) > 1 and faces:
        figures["opening"] = plots.opening_over_spectrogram(findings)
        figures["timeline"] = plots.speaker_timeline(listed, span_s)
    if len(sync.scores):
        figures["scores"] = plots.score_against_offset(sync)
    if sync.curve:
        figures["offsets"] = plots.offset_against_time(sync, span_s)
    if findings.correlations:
        figures["matrices"] = plots.correlation_matrices(findings.correlations)
        figures["canonical"] = plots.canonical_correlations(findings.correlations)
    return render(
        "analysis.html",
        found=findings,
        sync=sync,
        listed=listed,
        portrait=shown,
        figures={name: figure_uri(figure) for name, figure in figures.items()},
    )
