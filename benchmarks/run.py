"""What the function of a table is given. It yields the table's headings, and then each row."""

import hashlib
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.timing import Cost, whole_process

ROOT = Path(__file__).parent.parent
Row = Sequence[object]
Table = Iterator[Row]
FIGURES = ("Figure", "Result")


class Missing(Exception):
    """Names the peer or the data that a table needs."""


@dataclass(frozen=True)
class Run:
    """The command's arguments, and an empty folder for one table."""

    data: Path
    split: str
    peer_python: Path | None
    sources: Path | None
    cache: Path
    only: str
    scratch: Path = field(compare=False)
    rhubarb: Path | None = None

    def files(self, *patterns: str) -> list[Path]:
        """The data's files, in order. In a pattern, {split} stands for dev or test."""
        patterns = tuple(pattern.format(split=self.split) for pattern in patterns)
        if not (paths := sorted(path for one in patterns for path in self.data.glob(one))):
            raise Missing(f"{' or '.join(patterns)} in {self.data}")
        return paths

    def sources_with(self, *names: str) -> Path:
        """The folder of further data, which must hold these."""
        if not self.sources or not all((self.sources / name).exists() for name in names):
            raise Missing(f"--sources, with {' and '.join(names)}")
        return self.sources

    def rhubarb_program(self) -> Path:
        if not self.rhubarb:
            raise Missing("--rhubarb")
        return self.rhubarb

    def time_peer(self, task: str, *arguments: object) -> tuple[Any, Cost]:
        """Calls a function of `benchmarks.peers`. Gives its answer, and its process's cost."""
        if not self.peer_python:
            raise Missing("--peer-python")
        question, answer = self.scratch / "question", self.scratch / "answer"
        question.write_bytes(pickle.dumps(arguments))
        command = self.peer_python, "-m", "benchmarks.peers", task, question, answer
        cost = whole_process(*command, folder=ROOT)
        return pickle.loads(answer.read_bytes()), cost

    def ask_peer(self, task: str, *arguments: object) -> Any:
        return self.time_peer(task, *arguments)[0]

    def cached(self, name: str, write: Callable[[Path], object], *made_from: bytes | Path) -> Path:
        """A file that is written only once for the same contents of what it is made from.

        Nothing that liptrace measures may go into it, unless that is part of `made_from`.
        """
        parts = (part.read_bytes() if isinstance(part, Path) else part for part in made_from)
        path = self.cache / f"{hashlib.sha256(b''.join(parts)).hexdigest()[:16]}-{name}"
        if not path.exists():
            self.cache.mkdir(parents=True, exist_ok=True)
            write(draft := path.with_name(f"{self.scratch.name}-{name}"))
            draft.replace(path)
        return path


TableFunction = Callable[[Run], Table]


def share(hits: Sequence[object]) -> str:
    count = sum(map(bool, hits))
    return f"{count:,} of {len(hits):,}" + (f" ({count / len(hits):.1%})" if len(hits) else "")
