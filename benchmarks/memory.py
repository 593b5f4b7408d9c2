"""Peak memory on long inputs. Each command runs once, and other work may go on beside it."""

import json
import subprocess
import sys

from benchmarks import media
from benchmarks.race import wanted_forms
from benchmarks.run import FIGURES, ROOT, Run, Table
from benchmarks.timing import LIPTRACE, whole_process

VIDEO_MINUTES = {"sync": (10, 60), "sync --quick": (60,), "analyze": (10,), "corpus": (3,)}
SPEECH_HOURS = 3
STREAM_HOURS = 8


def long_files(run: Run) -> Table:
    yield "Command", "Input", "Peak memory, MB", "Processor seconds", "Output, MB"
    cases = [
        (command, f"720p, {minutes} minutes", media.long_720p, 60 * minutes)
        for command, lengths in VIDEO_MINUTES.items()
        for minutes in lengths
    ]
    cases.append(("cues", f"Speech, {SPEECH_HOURS} hours", media.speech, 3600 * SPEECH_HOURS))
    for command, title, build, seconds in cases:
        if wanted_forms(run, f"{command} {title}"):
            out = run.scratch / command
            target = {"analyze": out, "corpus": out, "cues": out / "cues.tsv"}.get(command)
            options = ["-o", target] if target else []
            cost = whole_process(*LIPTRACE, *command.split(), build(run, round(seconds)), *options)
            size_mb = sum(path.stat().st_size for path in out.rglob("*") if path.is_file()) / 1e6
            written = f"{size_mb:.1f}" if target else ""
            yield f"`{command}`", title, f"{cost.peak_mb:.0f}", f"{cost.processor_s:.1f}", written


def stream(_: Run) -> Table:
    """In a process of its own, which holds nothing else."""
    command = [sys.executable, "-m", "testkit.streams", str(STREAM_HOURS)]
    sizes_mb = json.loads(subprocess.check_output(command, cwd=ROOT))
    yield FIGURES
    yield "Resident memory after one hour", f"{sizes_mb[0]:.1f} MB"
    growth = sizes_mb[-1] / sizes_mb[0] - 1
    yield f"After {STREAM_HOURS} hours", f"{sizes_mb[-1]:.1f} MB ({growth:+.1%})"
