"""Runs the walkthroughs as they are written, and compares the output that they show.

A `console` block holds commands after `$ `, and a `text` block holds the output of the `python`
block before it. The lines shown must be printed in that order, among any others. `...` stands for
any text. Digits are free, since they move with the weights, but a time in ms must be near.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from liptrace.jobs.samples import copy_samples

ROOT = Path(__file__).parents[2]
PAGES = sorted((ROOT / "docs/walkthroughs").glob("*.md"))
NUMBER = r"[-+]?\d+(?:\.\d+)?"
SHARE = r"(?:all|\d+%) of the speech"
NEAR_MS = 60
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "LIPTRACE_THREADS": "1",
}


def plain(line):
    return re.sub(SHARE, "0% of the speech", " ".join(line.split()))


def is_shown_by(shown, printed):
    pattern, times_ms = "", []
    for part in re.split(rf"( ?\.\.\. ?|{NUMBER} ms|{NUMBER})", plain(shown)):
        if re.fullmatch(f"{NUMBER} ms", part):
            pattern += f"({NUMBER}) ms"
            times_ms.append(float(part.split()[0]))
        elif re.fullmatch(NUMBER, part):
            pattern += NUMBER
        else:
            pattern += ".*?" if part.strip() == "..." else re.escape(part)
    match = re.fullmatch(pattern, plain(printed))
    return bool(match) and list(map(float, match.groups())) == pytest.approx(times_ms, abs=NEAR_MS)


def steps_of(page):
    """Each command, with the lines shown as its output, and its exit status."""
    steps = []
    for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        if kind == "python":
            steps.append([f"python - <<'END'\n{block}END", [], 0])
        elif kind == "text":
            steps[-1][1] = block.splitlines()
        elif kind == "console":
            for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
                command, *shown = step.splitlines()
                if command == "echo $?":
                    steps[-1][2] = int(shown[0])
                else:
                    steps.append([command, shown, 0])
    return steps


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "docs/api.md", *PAGES], ids=lambda page: page.stem
)
def test_the_commands_print_what_the_page_shows(page, tmp_path):
    folder, steps = tmp_path, steps_of(page)
    assert steps
    if page.stem != "index":
        copy_samples(folder)
    for command, shown, status in steps:
        if command.startswith("cd "):
            folder /= command.removeprefix("cd ")
            continue
        done = subprocess.run(
            command, shell=True, cwd=folder, env=ENVIRONMENT, capture_output=True, encoding="utf-8"
        )
        account = f"$ {command}\n{done.stdout}{done.stderr}"
        assert done.returncode == status, account
        # On a terminal, `ls` puts its names on one line.
        printed = iter([done.stdout] if command == "ls" else done.stdout.splitlines())
        for line in shown:
            assert any(is_shown_by(line, one) for one in printed), f"no {line!r} in\n{account}"


def test_each_first_command_in_the_readme_is_run_by_its_walkthrough():
    readme = (ROOT / "README.md").read_text("utf-8")
    rows = re.findall(r"^\| \[.*\]\((docs/walkthroughs/.*?)\).*`(liptrace .*)` \|$", readme, re.M)
    assert len(rows) == len(PAGES) - 1
    for page, command in rows:
        assert command in [step[0] for step in steps_of(ROOT / page)]


@pytest.mark.parametrize(
    ("printed", "is_same"),
    [
        ("a.mp4: audio is 214 ms late (190 to 238) in 99% of the speech", True),
        ("a.mp4: audio is 200 ms early (176 to 223) in all of the speech", False),
        ("a.mp4: audio is 20 ms late (2 to 43) in all of the speech", False),
        ("a.mp4: undetermined", False),
    ],
)
def test_the_comparison_forgives_digits_but_no_other_verdict(printed, is_same):
    assert is_shown_by("a.mp4: audio is 200 ms late ... in all of the speech", printed) == is_same
