"""Rewrites the tables of docs/benchmarks.md. The page's markers say which tables there are."""

import os
import platform
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from tempfile import gettempdir

from filelock import FileLock

from benchmarks.run import ROOT, Row
from liptrace.core.files import atomic_output
from liptrace.core.weights import weights_digest

PAGE = ROOT / "docs/benchmarks.md"
MARKED = re.compile(r"^<!-- table (\w+\.\w+) -->\n.*?^<!-- end -->$", re.MULTILINE | re.DOTALL)


def table_names() -> list[str]:
    return MARKED.findall(PAGE.read_text(encoding="utf-8"))


def as_line(row: Row) -> str:
    return "| " + " | ".join(str(cell).replace("|", r"\|") for cell in row) + " |"


def made_by() -> str:
    """The version, the weights and the processor."""
    details = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    named = re.search(r"model name\s*: (.+)", details)
    processor = named[1] if named else platform.machine()
    # An editable install goes on reporting the version that it was installed at.
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    version = f"liptrace {project['version']}, weights {weights_digest()[:8]}"
    return f"{version}; {os.cpu_count()} cores of {processor}"


def write_table(name: str, rows: Sequence[Row]) -> None:
    """The first row holds the headings. Several runs may write at once."""
    headings, *body = rows
    filled = ([*row, *[""] * (len(headings) - len(row))] for row in body)
    lines = [as_line(headings), "|---" * len(headings) + "|", *map(as_line, filled)]
    parts = f"<!-- table {name} -->", "\n".join(lines), f"<sub>{made_by()}</sub>", "<!-- end -->"
    with FileLock(Path(gettempdir(), "liptrace-benchmarks.lock")):
        text = PAGE.read_text(encoding="utf-8")
        text = MARKED.sub(lambda old: "\n\n".join(parts) if old[1] == name else old[0], text)
        with atomic_output(PAGE) as draft:
            draft.write_text(text, encoding="utf-8")
