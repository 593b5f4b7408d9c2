"""A corpus's summary page. Its charts are inline SVG: Matplotlib would outlast a short run."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from liptrace.corpus.rows import KEPT, Row
from liptrace.corpus.tally import MEASURES, Tally
from liptrace.report.html import render

BIN_COUNT = 30
# The column that shows why a clip was rejected.
EVIDENCE = {
    KEPT: "duration_s",
    "face lost": "gap_s",
    "too short": "duration_s",
    "sound missing": "padded_s",
    "little speech": "speech_share",
    "small face": "face_px",
    "head turned": "yaw_deg",
    "head tilted": "pitch_deg",
    "blurred": "sharpness",
    "not the speaker": "speaker_share",
    "others speak": "overlap_share",
    "sound mismatched": "mismatched_s",
    "low score": "score",
}


def length_in_words(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} minutes" if seconds < 6000 else f"{seconds / 3600:,.1f} hours"


def corpus_page(
    summary: Mapping[str, Any], tally: Tally, thumbnails_of: Callable[[str], Mapping[str, str]]
) -> str:
    def tile(name: str, row: Row) -> dict[str, Any]:
        column = EVIDENCE.get(row["reason"] or KEPT)
        remark = f"{column} {row[column]:g}" if column and row.get(column) is not None else ""
        return {"clip": row["clip"], "jpeg": thumbnails_of(name)[row["clip"]], "remark": remark}

    verdicts = [KEPT, *summary["clip_reasons"]]
    charts = (_histogram(tally, measure, summary["filters"] or {}) for measure in MEASURES)
    return render(
        "liptrace.corpus",
        "corpus.html",
        summary=summary,
        tally=tally,
        length=length_in_words,
        verdicts=verdicts,
        charts=list(filter(None, charts)),
        samples={verdict: [tile(*each) for each in tally.samples(verdict)] for verdict in verdicts},
    )


def _histogram(tally: Tally, measure: str, filters: Mapping[str, float]) -> dict[str, Any] | None:
    """Heights and the places of limits run from 0 to 1. The end bins hold the outliers too."""
    kept, rejected = (np.array(tally.values[measure, status]) for status in (KEPT, "rejected"))
    if not len(both := np.concatenate([kept, rejected])):
        return None
    limits = [filters[f"min_{measure}"]] if filters.get(f"min_{measure}") else []
    if most := filters.get(f"max_{measure}"):
        limits = [-min(most, 90), min(most, 90)]
    ends = [*np.percentile(both, [0.5, 99.5]).tolist(), *limits]
    if measure.endswith(("share", "confidence")):
        ends = [0, 1]
    low, high = min(ends), max(max(ends), min(ends) + 0.01)
    counts = [np.histogram(v.clip(low, high), BIN_COUNT, (low, high))[0] for v in (kept, rejected)]
    return {
        "title": MEASURES[measure],
        "ticks": [f"{float(f'{tick:.3g}'):g}" for tick in np.linspace(low, high, 3)],
        "median": f"{float(f'{np.median(both):.3g}'):g}",
        "bars": (np.transpose(counts) / (counts[0] + counts[1]).max()).round(4).tolist(),
        "limits": [round((limit - low) / (high - low), 4) for limit in limits],
    }
