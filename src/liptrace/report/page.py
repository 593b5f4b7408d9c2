"""The report on one recording, as one self-contained page."""

from collections.abc import Callable, Iterator

import numpy as np
from markupsafe import Markup

from liptrace.report import plots
from liptrace.report.comparisons import MOST_BAD_SPANS, Comparison, label_for
from liptrace.report.findings import Findings
from liptrace.report.html import render
from liptrace.report.portrait import Portraits
from liptrace.report.timeline import MEANINGS, bad_spans, bar, strip_bars, ticks, unverified_shot
from liptrace.sync.result import SyncResult
from liptrace.sync.verdict import mismatch_in_words, verdict_parts

MOST_LISTED_PEOPLE = 12


def render_page(findings: Findings, comparisons: Callable[[], list[Comparison]]) -> str:
    """`comparisons` is called last, since another thread may still be making them."""
    sync, span_s, label = findings.sync, findings.span_s, label_for(findings)
    portraits = Portraits(findings.info, findings.key_times)
    portrait, people = _shown_portrait(findings, portraits), _people(findings, portraits)
    figures = dict(_figures(findings))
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
        people=people,
        comparisons=comparisons(),
        bad_count=len(bad_spans(sync)),
        most_bad=MOST_BAD_SPANS,
        portrait=portrait,
        figures=figures,
    )


def tone_of(sync: SyncResult, *, is_damaged: bool = False) -> str:
    """The headline is green only if most of the speech was matched and nothing is wrong."""
    if sync.mismatched or sync.is_noticeable:
        return "bad"
    if not sync.curve:
        return "unknown"
    is_steady = sync.kind == "constant" if sync.is_separate else sync.is_in_sync
    if not is_steady or sync.copy_delay_ms or sync.is_fallback_track or is_damaged:
        return "slight"
    return "good" if (sync.verified_share or 0) >= 0.5 and not unverified_shot(sync) else "unknown"


def _headline(sync: SyncResult) -> list[str]:
    """The verdict's gravest part, and then the rest of it."""
    mismatch = mismatch_in_words(sync)
    if not sync.curve:
        is_far = sync.reason_code == "out_of_range"
        return [
            mismatch or ("The offset is beyond the search" if is_far else "Sync cannot be told")
        ]
    first, *rest = verdict_parts(sync, sync.curve)
    return [mismatch, f"elsewhere, {first}", *rest] if mismatch else [first, *rest]


def _people(findings: Findings, portraits: Portraits) -> list[dict[str, object]]:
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
                "uri": portraits.thumbnail(track),
                "bars": shown + strip_bars(sync, findings.span_s, None, label_for(findings), own),
            }
        )
    return rows


def _shown_portrait(findings: Findings, portraits: Portraits) -> dict[str, object] | None:
    used = findings.features["face"][:, 0]
    if not np.isfinite(used).any():
        return None
    track = findings.speakers.faces[np.bincount(used[np.isfinite(used)].astype(int)).argmax()].track
    uri, time_s = portraits.with_contour(track)
    return {"uri": uri, "time_s": time_s, "id": track.id}


def _figures(findings: Findings) -> Iterator[tuple[str, Markup]]:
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
