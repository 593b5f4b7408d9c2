import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


def shell(line, folder):
    command = f"{shlex.quote(sys.executable)} -m liptrace {line}"
    return subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)


def test_a_closed_standard_output_is_no_fault(tmp_path):
    done = shell("--version >&-", tmp_path)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-"])
def test_work_goes_on_without_a_standard_error(redirection, tmp_path):
    done = shell(f"track a.mp4 b.mp4 -o out --json {redirection}", tmp_path)
    assert [json.loads(line)["path"] for line in done.stdout.splitlines()] == ["a.mp4", "b.mp4"]
    assert done.returncode == 1
