"""The report on a corpus, as one self-contained page."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from liptrace.correlate.study.corpus import Corpus
from liptrace.correlate.study.resampling import Estimate
from liptrace.correlate.study.results import Results
from liptrace.report.html import render
from liptrace.report.study_tables import Row
from liptrace.report.study_wording import CRITERIA, describe_corpus

MOST_LISTED_FILES = 200


def render_study_page(
    summary: Mapping[str, Any],
    corpus: Corpus,
    results: Results,
    tables: Mapping[str, Sequence[Row]],
    figures: Mapping[str, str],
) -> str:
    return render(
        "study.html",
        summary=summary,
        described=describe_corpus(corpus),
        results=results,
        tables=tables,
        figures={
            name: f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
            for name, svg in figures.items()
        },
        criteria=CRITERIA,
        most_listed_files=MOST_LISTED_FILES,
        is_estimate=lambda cell: isinstance(cell, Estimate),
    )
