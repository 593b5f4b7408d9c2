"""Compares the inputs with the ledger: what stands, what is judged again, and what is made anew."""

import os
from dataclasses import astuple

from liptrace.core.archive import stamp
from liptrace.core.errors import OutputError
from liptrace.core.weights import weights_digest
from liptrace.corpus.inputs import Input, Inputs
from liptrace.corpus.layouts import Layout
from liptrace.corpus.ledger import REPORTS, Entry, Ledger, digest
from liptrace.corpus.rows import judged, kept_clips
from liptrace.corpus.settings import ClipSettings, Filters, as_plain
from liptrace.corpus.task import Task


class Plan:
    """After `settle`, `todo` holds the entries to be made, with their sizes in bytes."""

    def __init__(
        self, inputs: Inputs, layout: Layout, settings: ClipSettings, filters: Filters | None
    ) -> None:
        self.inputs, self.layout, self.settings, self.filters = inputs, layout, settings, filters
        self.recordings = {recording.name: recording for recording in inputs.recordings}
        self.todo: list[tuple[Entry, int]] = []
        self.removed_count = 0
        self.reports_key: str | None = None
        self._judged_by = digest(filters and as_plain(filters))
        self._tracking = digest(stamp("corpus"), weights_digest(), float(settings.max_offset_s))
        self._clipping = digest(self._tracking, as_plain(settings), astuple(layout))

    def settle(self, ledger: Ledger, *, prune: bool) -> None:
        """Does all that needs no worker. `reports_key` is left only if nothing has changed."""
        known: dict[str, Entry] = {}
        for entry, is_whole in ledger.entries():
            known[entry.name] = entry if is_whole else entry._replace(key="")
        self.reports_key = known.pop(REPORTS, Entry(REPORTS)).key
        gone = known.keys() - self.recordings.keys()
        if 2 * len(gone) > len(known) and not prune:
            cause = f"holds the clips of {len(gone)} recordings that are not among these"
            raise OutputError(ledger.folder, f"{cause}; --prune deletes those clips")
        renamed = [n for n, r in self.recordings.items() if n in known and known[n].stem != r.stem]
        wanted = (self._entry(recording) for recording in self.inputs.recordings)
        differing = [(entry, size) for entry, size in wanted if known.get(entry.name) != entry]
        if gone or differing:
            # They must never list a file that is being replaced.
            ledger.withdraw(REPORTS)
            self.reports_key = None
        for name in gone:
            ledger.survey_path(name).unlink(missing_ok=True)
        for name in (*gone, *renamed):
            ledger.withdraw(name)
        self.removed_count = len(gone)
        for entry, size_bytes in differing:
            has_same_clips = entry.name in known and known[entry.name].key == entry.key
            if not (has_same_clips and self._judge_again(ledger, entry)):
                self.todo.append((entry, size_bytes))
        # The largest first, or one of them would be left running alone at the end.
        self.todo.sort(key=lambda pair: -pair[1])

    def task(self, ledger: Ledger, entry: Entry) -> Task:
        recording = self.recordings[entry.name]
        path = self.inputs.path(recording)
        return Task(
            path,
            recording.transcripts,
            entry.stem,
            str(ledger.survey_path(entry.name)),
            digest(self._tracking, _state_of(path)),
        )

    def _entry(self, recording: Input) -> tuple[Entry, int]:
        state = _state_of(self.inputs.path(recording))
        texts = [(text.rpartition(os.sep)[2], _state_of(text)) for text in recording.transcripts]
        key = digest(self._clipping, recording.stem, state, texts)
        return Entry(recording.name, recording.stem, key, self._judged_by), max(state[0], 1)

    def _judge_again(self, ledger: Ledger, entry: Entry) -> bool:
        """False if a clip is now kept that was not, and so must be cropped."""
        before = ledger.rows(entry.name)
        after = judged(before, self.filters)
        if kept_clips(after) - kept_clips(before):
            return False
        dropped = kept_clips(before) - kept_clips(after)
        ledger.revise(entry, after, [path for clip in dropped for path in self.layout.files(clip)])
        return True


def _state_of(path: str) -> tuple[int, int]:
    """Size and time."""
    try:
        status = os.stat(path)  # noqa: PTH116 (three times as fast)
    except OSError:
        return 0, 0
    return status.st_size, status.st_mtime_ns
