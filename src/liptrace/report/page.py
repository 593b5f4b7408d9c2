"""The report on one recording, as one self-contained page."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from matplotlib.figure import Figure

from liptrace.report import plots
from liptrace.report.comparisons import MOST_BAD_SPANS, comparisons, label_for
from liptrace.report.figures import figure_uri
from liptrace.report.findings import Findings
from liptrace.report.html import picture_uri, render
from liptrace.report.portrait import clearest_row, portrait, thumbnail_uri
from liptrace.report.timeline import MEANINGS, bad_spans, bar, strip_bars, ticks, unverified_shot
from liptrace.sync.result import SyncResult
from liptrace.sync.verdict import mismatch_in_words, verdict_parts

MOST_LISTED_PEOPLE = 12


def render_page(findings: Findings) -> str:
    sync, span_s, label = findings.sync, findings.span_s, label_for(findings)
    # Decoding for the pictures and clips can take as long as drawing all the figures.
    with ThreadPoolExecutor(1) as pool:
        steps = _shown_portrait, _people, comparisons
        shown, people, compared = (pool.submit(step, findings) for step in steps)
        figures = {name: figure_uri(figure) for name, figure in _figures(findings)}
    headline, *clauses = _headline(sync)
    return render(
        "liptrace.report",
        "analysis.html",
        found=findings,
        sync=sync,
        tone=tone_of(sync, is_damaged=findings.is_damaged),
        headline=headline,
        clauses=clauses,
        label=label,
        bars=strip_bars(sync, span_s, label=label),
        ticks=ticks(span_s, label),
        people=people.result(),
        comparisons=compared.result(),
        bad_count=len(bad_spans(sync)),
        most_bad=MOST_BAD_SPANS,
        portrait=shown.result(),
        figures=figures,
    )


def tone_of(sync: SyncResult, *, is_damaged: bool = False) -> str:
    """The headline is green only if most of the speech was matched and nothing is wrong."""
    if sync.mismatched or sync.is_noticeable:
        return "bad"
    if not sync.curve:
        return "unknown"
    is_steady = sync.kind == "constant" if sync.is_separate else sync.is_in_sync
    if not is_steady or sync.copy_delay_ms or is_damaged:
        return "slight"
    return "good" if (sync.verified_share or 0) >= 0.5 and not unverified_shot(sync) else "unknown"


def _headline(sync: SyncResult) -> list[str]:
    """The verdict's gravest part, and then the rest of it."""
    mismatch = mismatch_in_words(sync)
    if not sync.curve:
        return [mismatch or "Sync cannot be told"]
    first, *rest = verdict_parts(sync, sync.curve)
    return [mismatch, f"elsewhere, {first}", *rest] if mismatch else [first, *rest]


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
        track = max(faces, key=lambda face: face.speaking_s).track
        rows.append(
            {
                "person": person,
                "speaking_s": totals[person],
                "uri": thumbnail_uri(findings.info, track, float(track.times[clearest_row(track)])),
                "bars": shown + strip_bars(sync, findings.span_s, None, label_for(findings), own),
            }
        )
    return rows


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
