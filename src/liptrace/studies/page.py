"""The report on a corpus, as one self-contained page."""

from collections.abc import Mapping, Sequence
from typing import Any

from liptrace.correlate.bootstrap import BootstrapEstimate
from liptrace.report.html import data_uri, render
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
        figures={name: data_uri(svg.encode(), "image/svg+xml") for name, svg in figures.items()},
        criteria=CRITERIA,
        most_listed_files=MOST_LISTED_FILES,
        is_estimate=lambda cell: isinstance(cell, BootstrapEstimate),
    )
