"""The command that measures the tables of docs/benchmarks.md and writes them there."""

import importlib
import inspect
import pkgutil
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import benchmarks
from benchmarks import __main__ as command
from benchmarks import page
from benchmarks.run import Missing

TEXT = """# Figures

<!-- table first.good -->
<!-- end -->

Prose between.

<!-- table first.broken -->
old figure
<!-- end -->

<!-- table second.peerless -->
old peer
<!-- end -->

<!-- table second.good -->
stale
<!-- end -->
"""


def good(run):
    yield "Figure", "Result"
    yield r"a|b \1", run.split
    yield ("short",)


def broken(_):
    yield "Figure", "Result"
    raise ZeroDivisionError


def peerless(run):
    yield "Figure", run.ask_peer("face_mesh.photos")


@pytest.fixture
def small_page(monkeypatch, tmp_path):
    monkeypatch.setattr(page, "PAGE", path := tmp_path / "page.md")
    monkeypatch.setattr(command, "table_function", lambda name: globals()[name.split(".")[1]])
    path.write_text(TEXT)
    return path


def test_every_module_imports_and_the_page_marks_every_table():
    tables = set()
    for found in pkgutil.walk_packages(benchmarks.__path__, "benchmarks."):
        for name, value in vars(importlib.import_module(found.name)).items():
            if inspect.isfunction(value) and value.__module__ == found.name and name[0] != "_":
                hints = list(value.__annotations__.values())
                if hints == [benchmarks.run.Run, benchmarks.run.Table]:
                    tables.add(f"{found.name.removeprefix('benchmarks.')}.{name}")
    assert sorted(tables) == sorted(page.table_names())


def test_failing_tables_are_named_and_leave_the_others(small_page, capsys):
    with pytest.raises(SystemExit, match=r"first\.broken second\.peerless$"):
        command.main(["data", "--split", "test"])
    text = small_page.read_text()
    table = "| Figure | Result |\n|---|---|\n| a\\|b \\1 | test |\n| short |  |\n"
    assert text.count(f"-->\n\n{table}\n<sub>liptrace ") == 2
    assert all(kept in text for kept in ("Prose between.", "old figure", "old peer"))
    assert "stale" not in text
    assert "second.peerless was left out: it needs --peer-python" in capsys.readouterr().err


def test_a_second_run_replaces_its_table(small_page):
    command.main(["data", "--split", "test", "first.good"])
    once = small_page.read_text()
    command.main(["data", "first.good", "--split", "test"])
    assert small_page.read_text() == once != TEXT
    assert "stale" in once


@pytest.mark.parametrize("options", [[], ["--split", "test", "--only", "short"]])
def test_dev_and_chosen_rows_only_print(small_page, capsys, options):
    command.main(["data", "first.good", *options])
    assert small_page.read_text() == TEXT
    assert "| short |" in capsys.readouterr().out


def test_runs_at_the_same_time_keep_each_others_tables(small_page):
    names = [f"section.table{number}" for number in range(12)]
    small_page.write_text("".join(f"<!-- table {name} -->\n<!-- end -->\n" for name in names))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: page.write_table(name, [[name]]), names))
    assert re.findall(r"\| (\S+) \|", small_page.read_text()) == names


def test_missing_data_is_named(tmp_path):
    run = benchmarks.run.Run(tmp_path, "dev", None, tmp_path, tmp_path, "", tmp_path)
    with pytest.raises(Missing, match=r"av/dev/\*"):
        run.files("av/{split}/*")
    with pytest.raises(Missing, match="--sources, with adthqa"):
        run.sources_with("adthqa")
