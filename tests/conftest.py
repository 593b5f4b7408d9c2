import os
from pathlib import Path

import pytest
from hypothesis import settings

from liptrace.cli.main import main
from liptrace.jobs.analyze import DEMO_CLIP, DEMO_OFFSET_MS
from testkit.programmes import read_square

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings and photos, which is not part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("LIPTRACE_DATA", default))
    if not folder.is_dir():
        pytest.skip("needs the data folder: set LIPTRACE_DATA")
    return folder


@pytest.fixture(scope="session")
def talk():
    """The synthetic demo clip with its sound put back in sync, at half its size."""
    return read_square(DEMO_CLIP, 210).with_offset(-DEMO_OFFSET_MS)


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs the command in a scratch folder, and gives its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["liptrace", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, *capsys.readouterr()

    return run
