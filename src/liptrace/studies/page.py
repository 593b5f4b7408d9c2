"""The report on a corpus, as one self-contained page."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from liptrace.report.html import render
from liptrace.studies.resampling import BootstrapEstimate
from liptrace.studies.results import Results
from liptrace.studies.sentences import CRITERIA
from liptrace.studies.tables import Row

MOST_LISTED_FILES = 200


def render_study_page(
    summary: Mapping[str, Any],
    results: Results,
    tables: Mapping[str, Sequence[Row]],
    figures: Mapping[str, str],
) -> str:
    return render(
        "liptrace.studies",
        "study.html",
        summary=summary,
        results=results,
        tables=tables,
        figures={
            name: f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
            for name, svg in figures.items()
        },
        criteria=CRITERIA,
        most_listed_files=MOST_LISTED_FILES,
        is_estimate=lambda cell: isinstance(cell, BootstrapEstimate),
    )
