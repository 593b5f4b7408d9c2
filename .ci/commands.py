"""Runs every installed command once, in the current folder, and fails if one is left out."""

import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path

from PIL import Image

from liptrace.media.probe import probe
from liptrace.media.stills import read_rgb

# Each command line, in order, and what it must leave behind.
RUNS = {
    "liptrace demo -o demo": "demo/report.html",
    "liptrace analyze talk.mp4 -o analysis": "analysis/report.html",
    "liptrace track talk.mp4 -o marked.mp4": "marked.mp4",
    "liptrace track face.avif -o face.csv": "face.csv",
    "liptrace features talk.mp4 -o features.parquet": "features.parquet",
    "liptrace sync talk.mp4": None,
    "liptrace speakers talk.mp4 -o talk.rttm": "talk.rttm",
    "liptrace sync videos --tolerance 500 --workers 2 --report qc.html": "qc.html",
    "liptrace repair talk.mp4 -o repaired.mp4": "repaired.mp4",
    "liptrace suggest talk.mp4 -n 6 -o labels": "labels",
    "liptrace train labels -o model.npz": "model.npz",
    "liptrace study videos -o study --no-cache": "study/summary.json",
    "liptrace corpus videos -o corpus --workers 1": "corpus",
    "liptrace cues talk.mp4 -o cues.json --preview cues.mp4": "cues.mp4",
    "liptrace-rhubarb talk.mp4 -o rhubarb.tsv": "rhubarb.tsv",
    "liptrace gestures talk.mp4 -o gestures.csv": "gestures.csv",
    "liptrace score videos --reference talk.mp4 -o scores": "scores/report.html",
    "liptrace monitor talk.mp4": None,
}
SCRIPTS = Path(sys.executable).parent


def make_inputs() -> None:
    """The demo clip, a photo from it, and a folder of videos."""
    shutil.copy(str(files("liptrace") / "demo.mp4"), "talk.mp4")
    Image.fromarray(read_rgb(probe("talk.mp4"), 1.0)).save("face.avif")
    Path("videos").mkdir()
    for offset_ms in range(0, 80, 20):
        run(f"liptrace repair talk.mp4 --offset {offset_ms} -o videos/{offset_ms}.mp4")


def run(line: str) -> str:
    """Run a command line, and return what it printed."""
    print("$", line, flush=True)
    script, *arguments = line.split()
    # Shows in the log what a library's next release will break.
    environment = os.environ | {"PYTHONWARNINGS": "default::DeprecationWarning"}
    command = [SCRIPTS / script, *arguments]
    return subprocess.check_output(command, text=True, env=environment)


def installed_commands() -> set[str]:
    """The commands that `liptrace --help` lists, and the package's other scripts."""
    listing = run("liptrace --help").split("Commands:")[1]
    scripts = {entry.name for entry in distribution("liptrace").entry_points} - {"liptrace"}
    return scripts | {f"liptrace {name}" for name in re.findall(r"^  (\S+)", listing, re.MULTILINE)}


def command_of(line: str) -> str:
    """A line's script, with its subcommand if it has one."""
    return " ".join(line.split()[: 2 if line.startswith("liptrace ") else 1])


def main() -> None:
    commands = installed_commands()
    if missing := commands - set(map(command_of, RUNS)):
        sys.exit(f"add a line to RUNS in .ci/commands.py for: {', '.join(sorted(missing))}")
    make_inputs()
    for line, output in RUNS.items():
        if command_of(line) in commands:
            run(line)
            if output and not Path(output).exists():
                sys.exit(f"{output} was not written")


if __name__ == "__main__":
    main()
