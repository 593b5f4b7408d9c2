"""What is written once all recordings are done: the table, the manifests and the summary."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zlib import crc32

from liptrace.core.archive import stamp
from liptrace.core.text import printable
from liptrace.corpus.ledger import REPORTS, Entry, Ledger, digest
from liptrace.corpus.manifests import Listed, Manifests
from liptrace.corpus.page import corpus_page
from liptrace.corpus.plan import Plan
from liptrace.corpus.rows import Row
from liptrace.corpus.settings import as_plain
from liptrace.corpus.splits import Splits
from liptrace.corpus.table import write_table
from liptrace.corpus.tally import KEPT, Tally

SUMMARY_PAGE = "summary.html"
SUMMARY_DATA = "summary.json"


@dataclass(frozen=True)
class Reports:
    plan: Plan
    table: str
    manifests: Manifests
    splits: Splits | None

    @property
    def names(self) -> list[str]:
        return [self.table, SUMMARY_PAGE, SUMMARY_DATA, *self.manifests.contents([])[0]]

    def bring_up_to_date(self, ledger: Ledger) -> dict[str, Any]:
        """Gives the summary."""
        pieces = self.manifests.pieces
        key = digest(
            self.table,
            str(self.manifests.root),
            pieces and crc32(pieces.saved),
            self.manifests.units,
            self.splits and vars(self.splits),
            self.plan.inputs.passed_over,
        )
        if key != self.plan.reports_key:
            drafts = {name: str(ledger.scratch / name.replace("/", "-")) for name in self.names}
            self._write(ledger, drafts)
            ledger.publish(Entry(REPORTS, key=key), [], drafts, {})
        return json.loads((ledger.folder / SUMMARY_DATA).read_bytes())

    def _write(self, ledger: Ledger, drafts: dict[str, str]) -> None:
        plan, tally, kept = self.plan, Tally(), list[Listed]()
        write_table(Path(drafts[self.table]), self._rows(ledger, tally, kept))
        manifests, remarks = self.manifests.contents(kept)
        summary = {
            **stamp("corpus"),
            **tally.to_json(),
            "table": self.table,
            "notes": [*self._notes(), *remarks],
            "settings": as_plain(plan.settings),
            "filters": plan.filters and as_plain(plan.filters),
        }
        manifests[SUMMARY_DATA] = [json.dumps(summary, indent=1)]
        manifests[SUMMARY_PAGE] = [corpus_page(summary, tally, ledger.thumbnails)]
        for name, lines in manifests.items():
            with Path(drafts[name]).open("w", encoding="utf-8", newline="") as file:
                file.writelines(f"{line}\n" for line in lines)

    def _rows(self, ledger: Ledger, tally: Tally, kept: list[Listed]) -> Iterator[Row]:
        for name in self.plan.recordings:
            split = self.splits.by_name.get(name, "train") if self.splits else "train"
            shared = {"input": printable(name), "split": split}
            whole, *clips = ledger.rows(name)
            whole |= shared | {"level": "input"}
            whole["detail"] = whole["detail"] and printable(whole["detail"])
            tally.add_input(whole)
            yield whole
            for row in clips:
                row |= shared | {"level": "clip"}
                if row["status"] == KEPT:
                    row["video"] = self.plan.layout.files(row["clip"]).video
                    text = row["text"] or ""
                    kept.append(Listed(row["clip"], split, row["frames"], row["samples"], text))
                tally.add_clip(name, row)
                yield row

    def _notes(self) -> Iterator[str]:
        if others := self.plan.inputs.passed_over:
            commonest = sorted(others, key=lambda suffix: -others[suffix])[:8]
            counts = ", ".join(f"{others[suffix]} {suffix}" for suffix in commonest)
            yield f"files that were not read, being no video or not its transcript: {counts}"
        if not self.splits:
            return
        if unlisted := len(self.plan.recordings) - len(self.splits.by_name):
            yield f"inputs that the split list lacks, and that are in train: {unlisted}"
        if unmatched := self.splits.unmatched:
            count = f"{len(unmatched)}, such as {unmatched[0]}"
            yield f"lines of the split list that name no input: {count}"
