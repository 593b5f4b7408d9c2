"""One report on a whole delivery: a page, a table, or JUnit XML."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from liptrace.checking.limits import NOTICED, Limits
from liptrace.checking.result import WORST_FIRST, FileCheck, SoundCheck
from liptrace.core.text import count, printable
from liptrace.formats.table import write_csv
from liptrace.report.timeline import is_off, strip_bars, ticks

COLUMNS = (
    *("path", "outcome", "sound", "sound_outcome", "finding", "offset_ms", "low_ms", "high_ms"),
    *("drift_ms_per_s", "confidence", "verified_share", "borderline", "early_limit_ms"),
    *("late_limit_ms", "start_timecode", "duration_s", "bad_spans", "verdict", "notes"),
)
# Thumbnails are for the worst files, so that a page on thousands stays small enough to open.
MOST_ILLUSTRATED_FILES = 100


def summary_of(files: Sequence[FileCheck], limits: Limits | None) -> str:
    """Such as: 3 files: 1 passed, 1 failed, 1 unverified (45 ms early to 125 ms late)."""
    return f"{_counts(files)} ({limits or NOTICED})"


def _counts(files: Sequence[FileCheck]) -> str:
    counts = Counter(file.outcome for file in files)
    parts = [f"{counts['PASS']} passed", f"{counts['FAIL']} failed"]
    parts += [f"{counts['UNVERIFIED']} unverified"] * bool(counts["UNVERIFIED"])
    parts += [f"{counts['ERROR']} could not be checked"] * bool(counts["ERROR"])
    return f"{count(len(files), 'file')}: {', '.join(parts)}"


def worst_first(files: Sequence[FileCheck]) -> list[FileCheck]:
    """By outcome, then by the seconds that are wrong, then by the largest offset."""

    def rank(file: FileCheck) -> tuple[float, ...]:
        if not (sync := file.sync):
            return (WORST_FIRST.index(file.outcome),)
        off = [span for span in sync.spans if is_off(span, sync, file.worst.sides_ms)]
        wrong_s = sum(span.duration_s for span in (*off, *sync.mismatched))
        return WORST_FIRST.index(file.outcome), -wrong_s, -max(map(abs, sync.offsets_ms), default=0)

    return sorted(files, key=rank)


def _write_page(files: Sequence[FileCheck], limits: Limits | None, path: Path) -> None:
    from liptrace.report.html import render

    page = render(
        "liptrace.checking",
        "delivery.html",
        files=worst_first(files),
        counts=_counts(files),
        limits=limits or NOTICED,
        strip_bars=strip_bars,
        ticks=ticks,
        most_illustrated=MOST_ILLUSTRATED_FILES,
    )
    path.write_text(page, encoding="utf-8")


def _write_table(files: Sequence[FileCheck], _: Limits | None, path: Path) -> None:
    rows = ([row.get(column) for column in COLUMNS] for file in files for row in _rows(file))
    write_csv(path, COLUMNS, ([printable(c) if isinstance(c, str) else c for c in r] for r in rows))


def _rows(file: FileCheck) -> Iterator[dict[str, object]]:
    """One for each sound."""
    shared: dict[str, object] = {"path": file.path, "outcome": file.outcome}
    if not file.info:
        yield shared | {"verdict": file.error}
        return
    for sound in file.sounds:
        sync = sound.sync
        low_ms, high_ms = sync.interval_ms or (None, None)
        early_ms, late_ms = sound.sides_ms or (None, None)
        yield shared | {
            "sound": sound.name,
            "sound_outcome": sound.outcome,
            "finding": sound.finding,
            "offset_ms": sync.offset_ms,
            "low_ms": low_ms,
            "high_ms": high_ms,
            "drift_ms_per_s": sync.drift_ms_per_s,
            "confidence": round(sync.confidence, 4),
            "verified_share": sync.verified_share and round(sync.verified_share, 3),
            "borderline": sound.is_borderline,
            "early_limit_ms": early_ms,
            "late_limit_ms": late_ms,
            "start_timecode": file.info.timecode_at(file.span_s[0]),
            "duration_s": round(file.span_s[1] - file.span_s[0], 3),
            "bad_spans": " | ".join(file.describe(span, sound) for span in sound.bad_spans),
            "verdict": sound.verdict(),
            "notes": " | ".join(file.notes),
        }


def _write_junit(files: Sequence[FileCheck], limits: Limits | None, path: Path) -> None:
    """A test case for each file. One that cannot be verified is skipped, and so is not green."""
    from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

    outcomes = Counter(file.outcome for file in files)
    counts = {
        "tests": str(len(files)),
        "failures": str(outcomes["FAIL"]),
        "errors": str(outcomes["ERROR"]),
        "skipped": str(outcomes["UNVERIFIED"]),
    }
    root = Element("testsuites", counts, name="liptrace")
    suite = SubElement(root, "testsuite", counts, name=f"lip sync ({limits or NOTICED})")
    for file in files:
        case = SubElement(suite, "testcase", classname="liptrace.sync", name=printable(file.path))
        details = "\n".join(map(printable, lines_on(file, with_spans=True)))
        if tag := {"FAIL": "failure", "ERROR": "error", "UNVERIFIED": "skipped"}.get(file.outcome):
            SubElement(case, tag, message=printable(file.verdict())).text = details
        else:
            SubElement(case, "system-out").text = details
    indent(root)
    ElementTree(root).write(path, "utf-8", xml_declaration=True)


def lines_on(file: FileCheck, *, with_spans: bool, most_spans: int | None = None) -> list[str]:
    """The verdict on a file, then its details."""

    def details(sound: SoundCheck) -> list[str]:
        spans = sound.bad_spans if with_spans else []
        lines = [file.describe(span, sound) for span in spans[:most_spans]]
        more = len(spans) - len(lines)
        return [*lines, *[f"and {count(more, 'more span')}"] * bool(more), *sound.remarks()]

    if file.error:
        return [file.error]
    lines = [_judged(file.worst, file.verdict())]
    if len(file.sounds) == 1:
        return [*lines, *details(file.worst), *file.notes]
    for sound in file.sounds:
        lines.append(f"{sound.name}: {_judged(sound, sound.verdict())}")
        lines += (f"  {line}" for line in details(sound))
    return [*lines, *file.notes]


def _judged(sound: SoundCheck, verdict: str) -> str:
    return f"{sound.outcome}: {verdict}" if sound.limits else verdict


REPORT_WRITERS: dict[str, Callable[[Sequence[FileCheck], Limits | None, Path], None]] = {
    ".html": _write_page,
    ".csv": _write_table,
    ".xml": _write_junit,
}
