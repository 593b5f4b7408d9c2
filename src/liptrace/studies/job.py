"""Which lip feature goes best with the sound, over a folder of videos or saved features."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from liptrace.core.archive import reading_saved, stamp
from liptrace.core.calls import Progress
from liptrace.core.errors import AnyPath, InputError, UsageError
from liptrace.core.files import atomic_output, check_output
from liptrace.core.text import printable
from liptrace.formats.table import write_csv
from liptrace.studies.class_tables import CLASS_COUNTS
from liptrace.studies.feature_cache import default_cache_folder
from liptrace.studies.inputs import find_corpus_files
from liptrace.studies.loading import LIP_FEATURES, CorpusReader, OwnFeature
from liptrace.studies.page import render_study_page
from liptrace.studies.plots import FIGURE_NAMES, study_figures
from liptrace.studies.results import Results, run_study
from liptrace.studies.sentences import cautions, conclusions, describe_corpus
from liptrace.studies.tables import TABLES, Row, flattened, study_tables
from liptrace.studies.utterances import Corpus, Split

FILE_NAMES = (
    "report.html",
    "summary.json",
    *(f"{name}.csv" for name in TABLES),
    *(f"{name}.svg" for name in FIGURE_NAMES),
)


@dataclass(frozen=True, eq=False)
class Study:
    """`summary` is what `summary.json` holds, and `tables[name]` the rows of `name.csv`."""

    summary: dict[str, Any]
    tables: dict[str, list[Row]]
    results: Results

    def __repr__(self) -> str:
        return f"Study({self.summary['corpus']})"


def study(
    folder: AnyPath,
    output: AnyPath | None = None,
    *,
    split: Split = "utterance",
    speakers: AnyPath | None = None,
    tier: str | None = None,
    own_features: Mapping[str, OwnFeature] | None = None,
    class_counts: Sequence[int] = CLASS_COUNTS,
    seed: int = 0,
    cache: AnyPath | bool = True,
    on_progress: Progress | None = None,
) -> Study:
    """With an `output` folder, also writes the report, tables and figures there.

    Half of each speaker's utterances are held out, or with `split="speaker"` half of the people.
    A recording's speaker is its folder, unless the CSV `speakers` names one. Each of
    `own_features` is called with a recording's path and `Features`, and returns (m, d) values at
    `features.times`. `cache` is a folder for features, True for the user's, or False for none.
    """
    own = own_features or {}
    _check_settings(split, own, class_counts, seed)
    files = find_corpus_files(folder, speakers)
    if output is not None:
        inputs = [speakers, *(path for file in files for path in (file.path, file.alignment))]
        for name in FILE_NAMES:
            check_output(Path(output) / name, inputs=inputs)
    _check_speakers(folder, split, {file.speaker for file in files})
    cache_folder = default_cache_folder() if cache is True else cache or None
    corpus = CorpusReader(cache_folder, tier, own).read(files, on_progress)
    if not corpus.utterances:
        name, reason = next(iter(corpus.skipped.items()))
        raise InputError(folder, f"no recording of {len(files)} can be used ({name}: {reason})")
    _check_speakers(folder, split, {each.speaker for each in corpus.utterances})
    counts = sorted({int(count) for count in class_counts})
    results = run_study(corpus.utterances, split=split, class_counts=counts, seed=seed)
    tables = study_tables(corpus, results)
    plain_tables = {name: list(map(flattened, rows)) for name, rows in tables.items()}
    is_measured = bool(results.scores or results.words or results.fusion)
    summary = stamp("study") | {
        "path": os.fspath(folder),
        "status": "measured" if is_measured else "undetermined",
        "reason": None
        if is_measured
        else f"too little data: {next(iter(results.missing.values()))}",
        "corpus": describe_corpus(corpus),
        "conclusions": conclusions(results),
        "picks": plain_tables["picks"],
        "missing": results.missing,
        "skipped": corpus.skipped,
        "remarks": [f"{name}: {remark}" for name, remark in corpus.remarks],
        "notes": [*corpus.notes, *cautions(results, split)],
        "settings": {"split": split, "class_counts": counts, "seed": int(seed), "tier": tier},
    }
    found = Study(summary, plain_tables, results)
    if output is not None:
        _write(Path(output), found, corpus, tables)
    return found


def _check_settings(
    split: str, own: Mapping[str, OwnFeature], class_counts: Sequence[int], seed: int
) -> None:
    if split not in get_args(Split):
        raise UsageError(f"the split must be 'utterance' or 'speaker', not {split!r}")
    if any(count < 2 for count in class_counts):
        raise UsageError(f"each class count must be 2 or more, not {min(class_counts)}")
    if not 0 <= seed < 2**32:
        raise UsageError(f"the seed must be from 0 to {2**32 - 1}, not {seed}")
    for name, compute in own.items():
        if name in ("mfcc", *LIP_FEATURES):
            raise UsageError(f"{name!r} is one of the study's features; give yours another name")
        if not callable(compute):
            raise UsageError(f"the feature {name!r} must be a function of a path and its features")


def _check_speakers(folder: AnyPath, split: Split, speakers: set[str | None]) -> None:
    if split == "speaker" and len(speakers - {None}) < 2:
        cause = "has one speaker, so none can be held out"
        raise InputError(folder, f"{cause}; give each a folder, or name them with --speakers")


def _write(folder: Path, found: Study, corpus: Corpus, tables: Mapping[str, list[Row]]) -> None:
    figures = study_figures(found.results)
    texts = {
        "report.html": render_study_page(found.summary, corpus, found.results, tables, figures),
        "summary.json": json.dumps(found.summary, indent=1) + "\n",
        **{f"{name}.svg": svg for name, svg in figures.items()},
    }
    filled = {f"{name}.csv": rows for name, rows in found.tables.items() if rows}
    # An earlier study's table must not pass for this one's.
    stale = set(FILE_NAMES) - texts.keys() - filled.keys() if _holds_a_study(folder) else set()
    # No file gets its name until all are written.
    with ExitStack() as stack:
        for name, text in texts.items():
            stack.enter_context(atomic_output(folder / name)).write_text(text, encoding="utf-8")
        for name, rows in filled.items():
            cells = ([printable(c) if isinstance(c, str) else c for c in r.values()] for r in rows)
            write_csv(stack.enter_context(atomic_output(folder / name)), rows[0], cells)
    for name in stale:
        (folder / name).unlink(missing_ok=True)


def _holds_a_study(folder: Path) -> bool:
    with suppress(InputError), reading_saved(folder):
        return json.loads((folder / "summary.json").read_bytes())["file"] == "study"
    return False
