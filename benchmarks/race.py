"""Times several jobs on one input, by turns, and sets each against the first."""

import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.run import Row, Run, Table
from benchmarks.timing import LIPTRACE, Cost, timed, whole_process

ROUNDS = 3
FORMS = ("python", "command")
HEADINGS = ("", "In Python", "Speed", "As a command", "Speed")
Costs = dict[str, Cost]


@dataclass(frozen=True)
class Job:
    """Work of ours, as a call or as the arguments of a command, or both."""

    call: Callable[[], object] | None = None
    arguments: Sequence[object] = ()
    program: Sequence[object] = LIPTRACE

    def measure(self, _: Run, forms: Sequence[str]) -> Costs:
        costs = {}
        if self.call and "python" in forms:
            costs["python"] = timed(self.call)
        if self.arguments and "command" in forms:
            costs["command"] = whole_process(*self.program, *self.arguments)
        return costs


@dataclass(frozen=True)
class PeerJob:
    """A function of `benchmarks.peers` that times itself. Its process is the command."""

    task: str
    arguments: Sequence[object]

    def measure(self, run: Run, _: Sequence[str]) -> Costs:
        return dict(zip(FORMS, run.time_peer(self.task, *self.arguments), strict=True))


def output_folder(run: Run) -> Path:
    """Where jobs write. It is emptied before each timing."""
    return run.scratch / "out"


def wanted_forms(run: Run, label: str) -> list[str]:
    """The forms of a row that have all the words of --only."""
    wanted, own = (set(re.findall(r"\w+", text.lower())) for text in (run.only, label))
    return [form for form in FORMS if wanted <= own | {form}]


@dataclass(frozen=True)
class Race:
    """The median costs of each job on one input. `has_peer` makes the first the reference."""

    title: str
    costs: dict[str, Costs]
    has_peer: bool

    @classmethod
    def of(
        cls, run: Run, title: str, jobs: Mapping[str, Job | PeerJob], rounds: int | None = None
    ) -> "Race":
        peer, has_peer = next(iter(jobs)), isinstance(next(iter(jobs.values())), PeerJob)
        turns = [(name, [form]) for name in jobs for form in wanted_forms(run, f"{title} {name}")]
        if turns and has_peer:
            turns = [(peer, FORMS), *(turn for turn in turns if turn[0] != peer)]
        found: dict[str, dict[str, list[Cost]]] = defaultdict(lambda: defaultdict(list))
        for name, forms in turns * (rounds or ROUNDS):
            shutil.rmtree(output_folder(run), ignore_errors=True)
            output_folder(run).mkdir()
            for form, cost in jobs[name].measure(run, forms).items():
                found[name][form].append(cost)
        costs = {
            name: {form: Cost(*np.median(each, axis=0)) for form, each in forms.items()}
            for name, forms in found.items()
        }
        return cls(title, costs, has_peer)

    def ratio(self, name: str, form: str, reference: str | None = None) -> str:
        """How many times as fast as the reference a job is, by the wall clock."""
        names = reference or next(iter(self.costs), ""), name
        theirs, ours = (self.costs.get(one, {}).get(form) for one in names)
        return f"{theirs.wall_s / ours.wall_s:.2f}x" if theirs and ours else ""

    def rows(self) -> Table:
        if self.costs:
            yield (f"**{self.title}**",)
        yield from map(self._row, self.costs)

    def _row(self, name: str) -> Row:
        is_compared = self.has_peer and name != next(iter(self.costs))
        cells = [name]
        for form in FORMS:
            cost = self.costs[name].get(form)
            cells.append(f"{cost.wall_s:.2f} ({cost.processor_s:.2f})" if cost else "")
            cells.append(self.ratio(name, form) if is_compared else "")
        return cells
