"""Compares a run with the ledger, and decides what is made, what stays and what may be deleted.

Only `prune` deletes finished clips, or a changed filter those that can be made again.
"""

import os
import shutil
from collections import Counter
from collections.abc import Mapping
from dataclasses import astuple
from functools import cached_property
from pathlib import Path
from typing import Any

from liptrace.core.archive import stamp
from liptrace.core.errors import OutputError
from liptrace.core.files import Inputs
from liptrace.core.weights import weights_digest
from liptrace.corpus.clip_names import clip_stems
from liptrace.corpus.duplicates import fingerprint, is_copy, is_same_video
from liptrace.corpus.inputs import CorpusSource
from liptrace.corpus.ledger import REPLACED_FOLDER, Entry, Ledger, NotOursError, digest, file_state
from liptrace.corpus.origin import MANIFEST_OPTIONS, setting_differences
from liptrace.corpus.rows import duplicate, failed, judged, kept_clips
from liptrace.corpus.settings import as_plain
from liptrace.corpus.task import Recipe, Task, TaskResult

# Raised whenever the same weights would give other clips or columns.
REVISION = 6


class Plan:
    """One run over one folder. `origin` describes it, for comparison with later runs.

    After `settle`, `todo` holds the entries to be made. `absent` names earlier inputs that are not
    among this run's, `held` those that keep an earlier release's clips, and `errors` those that
    failed now but keep their clips.
    """

    def __init__(
        self,
        source: CorpusSource,
        recipe: Recipe,
        origin: Mapping[str, Any],
        ledger: Ledger,
        *,
        prune: bool,
        force: bool,
    ) -> None:
        self.source, self.recipe, self._origin = source, recipe, origin
        self._ledger, self._prune, self._force = ledger, prune, force
        self.todo: list[Entry] = []
        self.absent: list[str] = []
        self.errors: dict[str, str] = {}
        self.removed_count = self.withdrawn_count = 0
        self._release = digest(stamp("corpus"), weights_digest(), REVISION)
        self._states = {name: file_state(source.path(name)) for name in source.videos}
        self._known: dict[str, Entry] = {}
        self._finished: set[str] = set()
        self.incomplete: set[str] = set()
        for entry, has_files, is_whole in ledger.entries():
            self._known[entry.name] = entry
            if has_files:
                self._finished.add(entry.name)
            if not is_whole:
                self.incomplete.add(entry.name)

    @property
    def held(self) -> list[str]:
        earlier = (name for name in self._finished if self._known[name].made_by != self._release)
        return sorted(name for name in earlier if name in self.source.videos)

    @cached_property
    def inputs_if_forced(self) -> Inputs | None:
        if not self._force:
            return None
        videos = self.source.videos.items()
        return Inputs(path for name, texts in videos for path in (self.source.path(name), *texts))

    def settle(self) -> None:
        """Refuses a run that does not belong to the folder, then does all that needs no worker."""
        differences = self._differences() if self._finished else []
        if differences and not self._prune:
            remedy = "use another folder, or --prune to replace what it holds"
            raise OutputError(self._ledger.folder, f"was made {'; '.join(differences)}; {remedy}")
        self._drop_unwanted(everything=bool(differences))
        self._ledger.set_origin(self._origin)
        wanted = self._wanted_entries()
        originals = self._find_originals(wanted)
        for name, entry in wanted.items():
            known = self._known.get(name, Entry(name))
            if name in self._finished and self._states[name][0] < 0:
                self.errors[name] = "unreadable: cannot be found"
            elif name in originals:
                if known != (entry := _as_duplicate(entry, originals[name])):
                    self.enter(entry, TaskResult(duplicate(originals[name])))
            elif not self._stands(known, entry):
                self.todo.append(entry)
        # The largest first, or one of them would be left running alone at the end.
        self.todo.sort(key=lambda entry: -self.size_bytes(entry.name))

    def size_bytes(self, name: str) -> int:
        return max(self._states[name][0], 1)

    def task(self, entry: Entry) -> Task:
        name, settings = entry.name, self.recipe.settings
        tracking = self._release, self._origin["model"], float(settings.max_offset_s)
        return Task(
            self.source.path(name),
            self.source.videos[name],
            entry.stem,
            str(self._ledger.survey_path(name)),
            digest(tracking, self._states[name]),
        )

    def enter(self, entry: Entry, result: TaskResult) -> None:
        """Puts a result in the folder, unless that would lose clips."""
        name, ledger = entry.name, self._ledger
        try:
            ledger.check_free(name, result.files, self.inputs_if_forced)
        except NotOursError as error:
            detail = f"{Path(error.path).relative_to(ledger.folder)} {error.cause}"
            result = TaskResult(failed("name taken", detail), is_final=False)
        known, verdict = self._known.get(name, Entry(name)), result.rows[0]
        if name in self._finished and verdict["status"] == "error":
            self.errors[name] = f"{verdict['reason']}: {verdict['detail']}"
            return
        earlier_rows = ledger.rows(name)
        lost = kept_clips(earlier_rows) - kept_clips(result.rows)
        is_upgrade = known.made_by != entry.made_by and name not in self.incomplete
        content = entry.fingerprint or fingerprint(self.source, name)
        if lost and is_upgrade and not self._prune:
            # The key spares the next run from trying again.
            self._known[name] = entry._replace(made_by=known.made_by, fingerprint=content)
            ledger.revise(self._known[name], earlier_rows)
            return
        is_refiltered = (known.key, known.made_by) == (entry.key, entry.made_by)
        self.withdrawn_count += len(lost) if is_refiltered else 0
        entry = entry._replace(key=entry.key if result.is_final else "", fingerprint=content)
        self._known[name] = entry
        keep = not (self._prune or is_refiltered)
        ledger.publish(entry, result.rows, result.files, result.thumbnails, keep_replaced=keep)
        self.incomplete.discard(name)

    def _differences(self) -> list[str]:
        earlier = self._ledger.origin()
        if self._prune:
            earlier |= dict.fromkeys(MANIFEST_OPTIONS, False)  # No clip depends on them.
        differences = [f"with {each}" for each in setting_differences(earlier, self._origin)]
        root = self._origin["root"]
        if (before := earlier.get("root", root)) != root:
            if difference := self._source_difference(before):
                differences.append(f"from {before} (now {root}), and {difference}")
        elif self._finished.isdisjoint(self.source.videos):
            differences.append(f"from other recordings, such as {min(self._finished)}")
        return differences

    def _source_difference(self, earlier_root: str) -> str | None:
        """None for a source that has only moved, or been copied or mounted elsewhere."""
        lacking = sorted(self._finished - self.source.videos.keys())
        # A source that has moved may have lost a few recordings, but it leaves none behind.
        left = [name for name in lacking if file_state(f"{earlier_root}/{name}")[0] >= 0]
        if left or 2 * len(lacking) >= len(self._finished):
            count = f"{len(lacking)} of the {len(self._finished)} finished recordings"
            return f"the new source lacks {count}, such as {(left or lacking)[0]}"
        for name in sorted(self._finished.difference(lacking)):
            earlier = self._known[name].fingerprint
            if earlier and not is_same_video(earlier, fingerprint(self.source, name)):
                return f"the new source's {name} is another recording"
        return None

    def _drop_unwanted(self, *, everything: bool) -> None:
        for name in list(self._known):
            is_listed, is_finished = name in self.source.videos, name in self._finished
            is_there = is_listed and self._states[name][0] >= 0
            if is_finished and not self._prune:
                self.absent += [] if is_listed else [name]
            elif everything or not is_listed or (is_finished and not is_there):
                if not is_there:
                    self._ledger.survey_path(name).unlink(missing_ok=True)
                    self.removed_count += is_finished
                self._ledger.withdraw(name)
                del self._known[name]
                self._finished.discard(name)
        if self._prune:
            shutil.rmtree(self._ledger.folder / REPLACED_FOLDER, ignore_errors=True)

    def _wanted_entries(self) -> dict[str, Entry]:
        settings, filters = self.recipe.settings, self.recipe.filters
        asked = digest(
            self._release, self._origin["model"], as_plain(settings), astuple(self.recipe.layout)
        )
        judged_by = digest(filters and as_plain(filters))
        stems = clip_stems(self.source.videos, {n: e.stem for n, e in self._known.items()})
        entries = {}
        for name, transcripts in self.source.videos.items():
            texts = [(text.rpartition(os.sep)[2], file_state(text)) for text in transcripts]
            state, known = digest(self._states[name], texts), self._known.get(name, Entry(name))
            content = known.fingerprint if known.source_state == state else ""
            entries[name] = Entry(
                name, stems[name], asked + state, judged_by, self._release, state, content
            )
        return entries

    def _find_originals(self, wanted: dict[str, Entry]) -> dict[str, str]:
        """The earlier name of each moved file and, with filters, the original of each copy.

        Only files that share their size with another are read.
        """
        gone = [self._known[n] for n in self._finished if self._states.get(n, (-1,))[0] < 0]
        # A recording that has moved is known by its video, since its transcript may stay behind.
        moved = {entry.fingerprint.rpartition(":")[0]: entry.name for entry in sorted(gone)}
        sizes = {int(video.partition(":")[0] or 0) for video in moved}
        if self.recipe.filters:
            counts = Counter(size_bytes for size_bytes, _ in self._states.values())
            sizes.update(size_bytes for size_bytes, count in counts.items() if count > 1)
        firsts: dict[str, str] = {}
        originals = {}
        # What is finished comes first, so that it stays the original.
        for name in sorted(wanted, key=lambda name: name not in self._finished):
            if self._states[name][0] not in sizes:
                continue
            content = wanted[name].fingerprint or fingerprint(self.source, name)
            entry = wanted[name] = wanted[name]._replace(fingerprint=content)
            first = firsts.setdefault(content, name) if self.recipe.filters else name
            original = moved.get(content.rpartition(":")[0], first)
            if not content or original == name or (name in self._finished and not self._prune):
                continue
            is_known = self._known.get(name) == _as_duplicate(entry, original)
            if is_known or is_copy(self.source, name, original):
                originals[name] = original
        return originals

    def _stands(self, known: Entry, entry: Entry) -> bool:
        """Whether the input needs no worker. Clips that a new filter rejects are withdrawn here."""
        if known.key != entry.key or entry.name in self.incomplete:
            return False
        if known.made_by != entry.made_by:
            return known.judged_by == entry.judged_by and not self._prune
        if known.judged_by == entry.judged_by:
            return True
        before = self._ledger.rows(entry.name)
        after = judged(before, self.recipe.filters)
        if kept_clips(after) - kept_clips(before):
            return False
        dropped = kept_clips(before) - kept_clips(after)
        self.withdrawn_count += len(dropped)
        unwanted = [path for clip in dropped for path in self.recipe.layout.files(clip)]
        self._ledger.revise(entry, after, unwanted)
        return True


def _as_duplicate(entry: Entry, original: str) -> Entry:
    return entry._replace(key=digest(entry.key, original))
