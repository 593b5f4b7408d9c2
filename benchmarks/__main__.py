"""Measures the tables of docs/benchmarks.md, and with --split test writes them there."""

import argparse
import importlib
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import page
from benchmarks.run import Missing, Run, TableFunction
from benchmarks.timing import Stopwatch


def table_function(name: str) -> TableFunction:
    """The table `sync.speakers` is the function `speakers` in the module `sync`."""
    section, function = name.split(".")
    return getattr(importlib.import_module(f"benchmarks.{section}"), function)


def measure(name: str, run: Run) -> bool:
    """Prints a table, and writes it if it is whole and for the test data. False if it failed."""
    print(f"\n{name}", flush=True)
    rows, stopwatch = [], Stopwatch()
    try:
        for row in table_function(name)(run):
            rows.append(row)
            print(page.as_line(row), flush=True)
    except Missing as error:
        print(f"{name} was left out: it needs {error}", file=sys.stderr)
        return False
    except Exception:
        traceback.print_exc()
        return False
    print("took {:.0f} s, and {:.0f} s of processor time".format(*stopwatch.read()), flush=True)
    if run.split == "test" and not run.only:
        page.write_table(name, rows)
    return True


def main(arguments: Sequence[str] | None = None) -> None:
    names = page.table_names()
    listing = f"tables: {', '.join(names)}"
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__, epilog=listing)
    add = parser.add_argument
    add("data", type=Path, metavar="DATA")
    add("sections", nargs="*", metavar="SECTION", help="such as sync, or one table: sync.speakers")
    add("--split", choices=("dev", "test"), default="dev", help="dev, the default, only prints")
    add("--peer-python", type=Path, help="the Python of the environment that has the peers")
    add("--rhubarb", type=Path, metavar="PROGRAM", help="the path of Rhubarb Lip Sync's program")
    add("--sources", type=Path, help="the further public data that the page lists")
    add("--cache", type=Path, help="a folder that keeps built media and dlib's fits between runs")
    add("--only", default="", metavar="WORDS", help="time only the rows that have all these words")
    given = parser.parse_intermixed_args(arguments)
    chosen = []
    for wanted in given.sections:
        if not (own := [name for name in names if wanted in (name, name.split(".")[0])]):
            parser.error(f"there is no section or table {wanted}")
        chosen += own
    failed = []
    with TemporaryDirectory() as temporary:
        # Peers run in another folder. Resolving a link to a Python would leave its environment.
        paths = given.data, given.peer_python, given.sources, given.cache or Path(temporary)
        data, peer_python, sources, cache = (path and path.absolute() for path in paths)
        rhubarb = given.rhubarb and given.rhubarb.absolute()
        settings = data, given.split, peer_python, sources, cache, given.only
        for name in chosen or names:
            with TemporaryDirectory() as scratch:
                if not measure(name, Run(*settings, Path(scratch), rhubarb)):
                    failed.append(name)
    if failed:
        sys.exit(f"Not measured, and left as they were: {' '.join(failed)}")


if __name__ == "__main__":
    main()
