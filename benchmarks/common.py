"""What the benchmarks share: arguments, the peer's process and the printed rows."""

import argparse
import json
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

Part = Callable[[argparse.Namespace, Path], None]


def run_parts(description: str | None, parts: Sequence[Part]) -> None:
    """Runs each part, or those named, with the arguments and a scratch folder."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python", help="the Python of the environment that has the peers")
    parser.add_argument("--sources", type=Path, help="the public data that the docs list")
    parser.add_argument("--split", choices=("dev", "test"), default="dev")
    parser.add_argument("--only", nargs="+", choices=[part.__name__ for part in parts])
    arguments = parser.parse_args()
    for part in parts:
        if not arguments.only or part.__name__ in arguments.only:
            with TemporaryDirectory() as scratch:
                part(arguments, Path(scratch))


def ask_peer(arguments: argparse.Namespace, task: str, paths: Sequence[Path], faces: int) -> Any:
    if not arguments.peer_python:
        raise SystemExit("this part needs --peer-python")
    command = [arguments.peer_python, "-m", "benchmarks.peer", task, str(faces), *map(str, paths)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def show(figure: str, value: object) -> None:
    print(f"{figure:<62} {value}", flush=True)


def share(hits: Sequence[object]) -> str:
    count = sum(map(bool, hits))
    return f"{count / max(len(hits), 1):.1%} ({count} of {len(hits)})"
