"""The table of methods: as CSV, as Markdown and LaTeX for a paper, and for the terminal."""

import re
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING

from liptrace.core.text import printable
from liptrace.formats.table import write_csv
from liptrace.scoring.statistics import Estimate, MethodSummary

if TYPE_CHECKING:
    from liptrace.scoring.comparison import MethodComparison

NONE = "n/a"
_ESTIMATES = ("score", "difference", "lmd_px", "lmd_percent", "opening_correlation")
_CLIP_KEYS = ("path", "status", "reason", "offset_ms", "speech_s", "reference", *_ESTIMATES[2:])
_LATEX = {c: rf"\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's end, these would be read as its options.
    "[": "{[}",
    "*": "{*}",
}


def in_words(estimate: Estimate | None, sign: str = "") -> str:
    """Such as 0.94 [0.88, 1.01]. A `sign` of "+" shows that of a positive number too."""
    if estimate is None or estimate.mean is None:
        return NONE
    mean = f"{estimate.mean:{sign}z.2f}"
    if estimate.low is None:
        return mean
    return f"{mean} [{estimate.low:{sign}z.2f}, {estimate.high:{sign}z.2f}]"


def cells(comparison: "MethodComparison") -> list[list[str]]:
    """The headings and a row for each method, without the columns that do not apply."""
    rows = comparison.methods
    columns = {"Method": [printable(row.method) for row in rows]}
    columns["Score"] = [in_words(row.score) for row in rows]
    if len(rows) > 1:
        columns["Difference"] = ["", *(in_words(row.difference, "+") for row in rows[1:])]
    columns["Offset, ms"] = list(map(_offset, rows))
    if any(row.lmd_px.count for row in rows):
        columns["LMD, px"] = [in_words(row.lmd_px) for row in rows]
        columns["Opening r"] = [in_words(row.opening_correlation) for row in rows]
    columns["Clips"] = [str(row.clips) for row in rows]
    columns["No score"] = [str(row.no_score) for row in rows]
    if any(row.missing for row in rows):
        columns["Missing"] = [str(row.missing) for row in rows]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def _offset(row: MethodSummary) -> str:
    if row.offset_ms is None:
        return NONE
    return f"{row.offset_ms:+z.0f}" + f" (n={row.offset_count})" * (row.offset_count < row.clips)


def caption(comparison: "MethodComparison") -> list[str]:
    rows = comparison.methods
    sentences = [
        f"Lip-sync score of liptrace (weights {comparison.weights}), which is not LSE-C: 0 is "
        "another person's sound, and 1 is typical real speech.",
        "Values are means over the clips that have one, with 95% bootstrap intervals.",
    ]
    if len(rows) > 1:
        baseline = printable(rows[0].method)
        sentences.append(f"The difference is from {baseline}, on the clips scored for both.")
    sentences.append("The offset is a median, and is negative when the audio is late.")
    if any(row.lmd_px.count for row in rows):
        sentences.append(
            "LMD is the lip landmark distance from the reference, and r the correlation of the "
            "lip opening with it."
        )
    return sentences


def text_lines(comparison: "MethodComparison") -> list[str]:
    table = cells(comparison)
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in table]


def write_markdown(comparison: "MethodComparison", path: Path) -> None:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)

    heading, *rows = cells(comparison)
    rule = [":--", *["--:"] * (len(heading) - 1)]
    table = [heading, rule, *([escaped(method), *rest] for method, *rest in rows)]
    lines = [*(f"| {' | '.join(row)} |" for row in table), "", *map(escaped, caption(comparison))]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_latex(comparison: "MethodComparison", path: Path) -> None:
    def escaped(text: str) -> str:
        return text.translate(str.maketrans(_LATEX))

    def as_row(method: str, *figures: str) -> str:
        signed = (re.sub(r"[-+]", r"$\g<0>$", figure) for figure in figures)
        small = (re.sub(r"[\[(].*", r"{\\scriptsize \g<0>}", figure) for figure in signed)
        return " & ".join([escaped(method), *small]) + r" \\"

    heading, *rows = cells(comparison)
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table*}",
        r"\centering\small",
        rf"\caption{{{escaped(' '.join(caption(comparison)))}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(heading) - 1)}}}",
        r"\toprule",
        as_row(*heading),
        r"\midrule",
        *(as_row(*row) for row in rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table*}",
    ]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_methods(comparison: "MethodComparison", path: Path) -> None:
    if len(comparison.methods) == 1:
        write_clips(comparison, path)
        return
    rows = []
    for method in comparison.methods:
        row = {key: value for key, value in asdict(method).items() if key not in _ESTIMATES}
        row["method"] = printable(method.method)
        for name in _ESTIMATES:
            values = astuple(getattr(method, name) or Estimate.of([]))
            row |= zip((name, f"{name}_low", f"{name}_high", f"{name}_count"), values, strict=True)
        rows.append(row | {"weights": comparison.weights})
    write_csv(path, rows[0], (row.values() for row in rows))


def write_clips(comparison: "MethodComparison", path: Path) -> None:
    header = ("method", "name", "score", "score_low", "score_high", *_CLIP_KEYS, "weights", "notes")
    rows = (
        [
            *(clip[key] for key in ("method", "name", "score")),
            *(clip["interval"] or (None, None)),
            *(clip[key] for key in (*_CLIP_KEYS, "weights")),
            "; ".join(clip["notes"]),
        ]
        for clip in comparison.to_json()["clips"]
    )
    write_csv(path, header, ([printable(v) if isinstance(v, str) else v for v in r] for r in rows))
