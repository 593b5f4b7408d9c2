"""The study's results as tables: each is a list of rows, and a row maps headings to cells."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.correlate.bootstrap import BootstrapEstimate
from liptrace.studies.held_out_cca import SHIFTS_MS
from liptrace.studies.results import Results
from liptrace.studies.scores import Criterion
from liptrace.studies.utterances import Dataset

Row: TypeAlias = dict[str, Any]
# Beyond these the table of words' matrices would outgrow a spreadsheet.
MOST_TABULATED_WORDS = 100


def study_tables(corpus: Dataset, results: Results) -> dict[str, list[Row]]:
    """Every table by name. A figure with an interval is one cell, a `BootstrapEstimate`."""
    return {name: list(rows(corpus, results)) for name, rows in TABLES.items()}


def flattened(row: Row) -> Row:
    """The row with each `BootstrapEstimate` as three plain columns."""
    flat = {}
    for heading, cell in row.items():
        if isinstance(cell, BootstrapEstimate):
            flat[heading] = cell.value
            flat[f"{heading}_low"], flat[f"{heading}_high"] = cell.interval
        else:
            flat[heading] = cell
    return flat


def _picks(_: Dataset, results: Results) -> Iterator[Row]:
    for criterion, classes, *choices in results.picks:
        row: Row = {"criterion": criterion, "classes": classes}
        for name, choice in zip(("best", "at_equal_dimensions", "by_gain"), choices, strict=True):
            row[name] = choice and choice.feature
            row[f"{name}_tied_with"] = choice and "; ".join(choice.tied_with)
        yield row


def _scores(results: Results, criterion: Criterion, heading: str) -> Iterator[Row]:
    for score in results.scores:
        if score.criterion == criterion:
            row: Row = {"feature": score.feature}
            if score.classes is None:
                row["columns"] = results.halves.widths[score.feature]
                row["peak_shift_ms"] = results.shift_curves[score.feature].peak_ms
            else:
                row["classes"] = score.classes
            yield {
                **row,
                heading: score.value,
                **score.controls,
                "gain": score.gain,
                "at_equal_dimensions": score.at_equal_dimensions,
                **(score.details if score.classes else {}),
            }


def _log_rho(_: Dataset, results: Results) -> Iterator[Row]:
    for row in _scores(results, "log_rho", "log_rho_per_frame"):
        yield row | {"log_rho": round(row["log_rho_per_frame"].value * _test_frames(results))}


def _correct(_: Dataset, results: Results) -> Iterator[Row]:
    for row in _scores(results, "correct", "correct_percent"):
        count = round(row["correct_percent"].value * _test_frames(results) / 100)
        yield row | {"correct_frames": count}


def _test_frames(results: Results) -> int:
    return len(results.halves.test.sound)


def _canonical_correlations(_: Dataset, results: Results) -> Iterator[Row]:
    for score in results.scores:
        if score.criterion == "rho_norm":
            for pair, correlation in enumerate(score.details.values(), 1):
                yield {"feature": score.feature, "pair": pair, "correlation": correlation}


def _shifts(_: Dataset, results: Results) -> Iterator[Row]:
    for feature, curve in results.shift_curves.items():
        for shift_ms, paired, shuffled in zip(SHIFTS_MS.tolist(), *curve, strict=True):
            yield {
                "feature": feature,
                "shift_ms": shift_ms,
                "rho_norm": paired,
                "shuffled": shuffled,
            }


def _cross_correlation(corpus: Dataset, results: Results) -> Iterator[Row]:
    for feature, matrix in results.matrices.items():
        for column, cells in zip(corpus.headings[feature], matrix.T.tolist(), strict=True):
            yield {"feature": feature, "column": column} | _by_mfcc(corpus, cells)


def _word_matrices(corpus: Dataset, results: Results) -> Iterator[Row]:
    for feature, found in results.words.items():
        for word, (count, matrix) in list(found.means.items())[:MOST_TABULATED_WORDS]:
            for column, cells in zip(corpus.headings[feature], matrix.T.tolist(), strict=True):
                row = {"feature": feature, "word": word, "repeats": count, "column": column}
                yield row | _by_mfcc(corpus, cells)


def _by_mfcc(corpus: Dataset, cells: list[float]) -> Row:
    return dict(zip(corpus.headings["mfcc"], cells, strict=True))


def _word_similarity(_: Dataset, results: Results) -> Iterator[Row]:
    for feature, found in results.words.items():
        yield {
            "feature": feature,
            "words": found.token_count,
            "same_word": found.same_word,
            "other_words": found.other_words,
            "difference": found.difference,
        }


def _fusion(_: Dataset, results: Results) -> Iterator[Row]:
    for each in results.fusion.results if results.fusion else []:
        yield {
            "feature": each.feature,
            "snr_db": each.snr_db,
            "sound_alone": each.sound_alone,
            "lips_alone": each.lips_alone,
            **each.fused,
            **{f"{method}_gain": fused - each.sound_alone for method, fused in each.fused.items()},
            **{
                f"cca_over_{other}": each.fused["cca"] - each.fused[other]
                for other in ("pca", "lda")
            },
        }


def _utterances(corpus: Dataset, results: Results) -> Iterator[Row]:
    held_out = set(results.halves.test.utterances)
    for each in corpus.utterances:
        yield {
            "file": each.name,
            "speaker": each.speaker,
            "half": "test" if each in held_out else "train",
            "duration_s": len(each.hops) / FEATURE_RATE_HZ,
            "words": len(each.alignment),
            "offset_ms": each.offset_ms,
        }


def _problems(corpus: Dataset, _: Results) -> Iterator[Row]:
    for status, reasons in (("skipped", corpus.skipped.items()), ("used", corpus.remarks)):
        yield from ({"file": name, "status": status, "reason": why} for name, why in reasons)


TABLES = {
    "picks": _picks,
    "cca": lambda _, results: _scores(results, "rho_norm", "rho_norm"),
    "canonical_correlations": _canonical_correlations,
    "shifts": _shifts,
    "table1_log_rho": _log_rho,
    "table1_correct": _correct,
    "table2_distortion": lambda _, results: _scores(results, "distortion", "distortion"),
    "cross_correlation": _cross_correlation,
    "word_matrices": _word_matrices,
    "word_similarity": _word_similarity,
    "fusion": _fusion,
    "utterances": _utterances,
    "problems": _problems,
}
