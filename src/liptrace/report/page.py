"""The report on one recording, as one self-contained page."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from matplotlib.figure import Figure

from liptrace.report import plots
from liptrace.report.figures import figure_uri, picture_uri
from liptrace.report.findings import Findings
from liptrace.report.html import render
from liptrace.report.portrait import portrait, thumbnail
from liptrace.report.timeline import MEANINGS, bad_spans, bar, bars, describe
from liptrace.sync.speakers import Speaker
from liptrace.sync.verdict import clock_time

MOST_LISTED_PEOPLE = 12
MOST_BAD_SPANS = 12


def render_page(findings: Findings) -> str:
    sync, span_s = findings.sync, findings.span_s
    # Decoding up to the pictures' frames can take as long as drawing all the figures.
    with ThreadPoolExecutor(1) as pool:
        shown, people, bad = (pool.submit(f, findings) for f in (_shown_portrait, _people, _bad))
        figures = {name: figure_uri(figure) for name, figure in _figures(findings)}
    return render(
        "liptrace.report",
        "analysis.html",
        found=findings,
        sync=sync,
        bars=bars(sorted(sync.spans, key=lambda span: span.state == "mismatched"), sync, span_s),
        ticks=[clock_time(time_s) for time_s in np.linspace(*span_s, 5)],
        people=people.result(),
        bad=bad.result(),
        portrait=shown.result(),
        figures=figures,
    )


def _people(findings: Findings) -> list[dict[str, object]]:
    """A row of the timeline for each of those who speak most."""
    sync, totals = findings.sync, findings.speakers.speech_by_person_s
    rows = []
    for person in sorted(sorted(totals, key=lambda one: -totals[one])[:MOST_LISTED_PEOPLE]):
        faces = [face for face in findings.speakers.faces if face.person == person]
        shown = [
            bar(*sync.faces[f.id].shown_s, findings.span_s, "shown", MEANINGS["shown"])
            for f in faces
        ]
        own = (s for s in sync.spans if s.face is not None and sync.faces[s.face].person == person)
        rows.append(
            {
                "person": person,
                "speaking_s": totals[person],
                "uri": _thumbnail_uri(findings, faces[0], float(faces[0].track.times[0])),
                "bars": shown + bars(own, sync, findings.span_s),
            }
        )
    return rows


def _bad(findings: Findings) -> list[dict[str, object]]:
    faces, sync = findings.speakers.faces, findings.sync
    return [
        {
            "uri": _thumbnail_uri(
                findings, faces[span.face or 0], span.start_s + span.duration_s / 2
            ),
            "caption": describe(span, sync),
        }
        for span in bad_spans(sync, MOST_BAD_SPANS)
    ]


def _thumbnail_uri(findings: Findings, face: Speaker, time_s: float) -> str:
    return picture_uri(thumbnail(findings.info, face.track, time_s), "jpeg")


def _shown_portrait(findings: Findings) -> dict[str, object] | None:
    used = findings.features["face"][:, 0]
    if not np.isfinite(used).any():
        return None
    track = findings.speakers.faces[np.bincount(used[np.isfinite(used)].astype(int)).argmax()].track
    rgb, time_s = portrait(findings.info, track)
    return {"uri": picture_uri(rgb, "jpeg"), "time_s": time_s, "id": track.id}


def _figures(findings: Findings) -> Iterator[tuple[str, Figure]]:
    sync, span_s = findings.sync, findings.span_s
    if len(findings.features.times) > 1 and findings.speakers.faces:
        yield "opening", plots.opening_over_spectrogram(findings)
    if len(sync.scores):
        yield "scores", plots.score_against_offset(sync)
    if sync.kind in ("drift", "steps"):
        yield "offsets", plots.offset_against_time(sync, span_s)
    if findings.correlations:
        yield "matrices", plots.correlation_matrices(findings.correlations)
        yield "canonical", plots.canonical_correlations(findings.correlations)
