"""What is written once all recordings are done: the table, the manifests and the summary."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from zlib import crc32

from liptrace.core.archive import stamp
from liptrace.core.text import printable
from liptrace.corpus.ledger import REPORTS, Entry, Ledger, digest
from liptrace.corpus.manifests import ManifestClip, Manifests
from liptrace.corpus.page import corpus_page
from liptrace.corpus.plan import Plan
from liptrace.corpus.rows import KEPT, OUT_OF_RANGE, Row
from liptrace.corpus.settings import as_plain
from liptrace.corpus.splits import Splits
from liptrace.corpus.table import write_table
from liptrace.corpus.tally import Tally

SUMMARY_PAGE = "summary.html"
SUMMARY_DATA = "summary.json"


@dataclass(frozen=True)
class Reports:
    plan: Plan
    ledger: Ledger
    table: str
    manifests: Manifests
    splits: Splits | None

    def bring_up_to_date(self) -> dict[str, Any]:
        """Writes them if anything has changed, and returns the summary."""
        tokenizer, ledger = self.manifests.tokenizer, self.ledger
        key = digest(
            self.table,
            str(self.manifests.root),
            tokenizer and (crc32(tokenizer.saved), tokenizer.ids),
            self.splits and vars(self.splits),
            [list(self._notes()), self.plan.errors, sorted(self.plan.incomplete)],
            self.plan.recipe.filters and as_plain(self.plan.recipe.filters),
        )
        if key != ledger.reports_key:
            drafts = self._write()
            ledger.check_free(REPORTS, drafts, self.plan.inputs_if_forced)
            ledger.publish(Entry(REPORTS, key=key), [], drafts, {})
        return json.loads((ledger.folder / SUMMARY_DATA).read_bytes())

    @cached_property
    def _listed_splits(self) -> dict[str, str]:
        """By name. An input that has moved may be listed under its old name or its new one."""
        listed, absent = dict(self.splits.by_name) if self.splits else {}, set(self.plan.absent)
        for name in self.plan.source.videos if listed and absent else ():
            if (original := self.ledger.rows(name)[0].get("original")) in absent and (
                split := listed.get(original) or listed.get(name)
            ):
                listed[original] = listed[name] = split
        return listed

    def _write(self) -> dict[str, str]:
        """The scratch file of each report, by its path."""
        recipe, tally, kept = self.plan.recipe, Tally(), list[ManifestClip]()
        write_table(table := self.ledger.scratch / self.table, self._rows(tally, kept))
        manifests, notes = self.manifests.contents(kept)
        if count := tally.input_reasons[OUT_OF_RANGE]:
            which = f"inputs whose sound is over {recipe.settings.max_offset_s:g} s from the lips"
            remedy = "raise --max-offset above the offsets in the table's detail column"
            notes.append(f"{which}: {count}; {remedy}, with --prune or another folder")
        summary = {
            **stamp("corpus"),
            **tally.to_json(self.plan.errors),
            "table": self.table,
            "notes": [*self._notes(), *notes],
            "settings": as_plain(recipe.settings),
            "filters": recipe.filters and as_plain(recipe.filters),
        }
        manifests[SUMMARY_DATA] = [json.dumps(summary, indent=1)]
        manifests[SUMMARY_PAGE] = [corpus_page(summary, tally, self.ledger.thumbnails)]
        return {self.table: str(table), **self._drafts(manifests)}

    def _drafts(self, files: Mapping[str, Iterable[object]]) -> dict[str, str]:
        drafts = {name: self.ledger.scratch / name.replace("/", "-") for name in files}
        for name, lines in files.items():
            with drafts[name].open("w", encoding="utf-8", newline="") as file:
                file.writelines(f"{line}\n" for line in lines)
        return {name: str(draft) for name, draft in drafts.items()}

    def _rows(self, tally: Tally, kept: list[ManifestClip]) -> Iterator[Row]:
        for name in sorted([*self.plan.source.videos, *self.plan.absent]):
            split = self._listed_splits.get(name, "train")
            shared = {"input": printable(name), "split": split}
            whole, *clips = self.ledger.rows(name)
            if original := whole.get("original"):
                whole["duration_s"] = self.ledger.rows(original)[0].get("duration_s", 0)
            detail = self.plan.errors.get(name) or whole["detail"]
            whole |= shared | {"level": "input", "detail": detail and printable(detail)}
            lacking = self.ledger.lacking(name) if name in self.plan.incomplete else set()
            for row in clips:
                row |= shared | {"level": "clip"}
                files = self.plan.recipe.layout.files(row["clip"])
                if lacking.intersection(files):
                    row |= {"status": "error", "reason": "files missing"}
                elif row["status"] == KEPT:
                    row["video"], text = files.video, row["text"] or ""
                    kept.append(
                        ManifestClip(row["clip"], split, row["frames"], row["samples"], text)
                    )
            gaps = [
                gap | shared | {"level": "gap", "status": "rejected"}
                for gap in whole.get("gaps", ())
            ]
            tally.add(name, whole, clips, gaps)
            yield whole
            yield from sorted([*clips, *gaps], key=lambda row: row["start_s"])

    def _notes(self) -> Iterator[str]:
        plan = self.plan
        if plan.absent:
            which = "earlier inputs that are not among these, and keep their clips"
            yield f"{which}: {_some(plan.absent)}; --prune deletes those clips"
        if held := [name for name in plan.held if name not in plan.errors]:
            which = "inputs that keep an earlier release's clips, since this run would drop some"
            yield f"{which}: {_some(held)}; --prune replaces those clips"
        if others := plan.source.passed_over:
            commonest = sorted(others, key=lambda suffix: -others[suffix])[:8]
            counts = ", ".join(f"{others[suffix]} {suffix}" for suffix in commonest)
            yield f"files that were not read, being no video or not its transcript: {counts}"
        if not self.splits:
            return
        if unlisted := len(plan.source.videos) + len(plan.absent) - len(self._listed_splits):
            yield f"inputs that the split list lacks, and that are in train: {unlisted}"
        if self.splits.unmatched:
            yield f"lines of the split list that name no input: {_some(self.splits.unmatched)}"


def _some(names: list[str]) -> str:
    return f"{len(names)}, such as {printable(min(names))}"
