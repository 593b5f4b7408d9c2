"""Resuming, failing files, locking, and every kind of executor."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from liptrace.core.errors import LiptraceError, OutputError
from liptrace.corpus.settings import Filters
from testkit.corpus_outputs import contents, table_rows, unfiltered

PATIENCE_S = 120


def wait_for(condition):
    deadline_s = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.01)
    return found


@contextmanager
def python(*arguments):
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def reasons(folder):
    return {row["input"]: row["reason"] for row in table_rows(folder, "input")}


def test_a_finished_run_does_nothing_again(finished, run):
    talks, out, before = finished
    written_ns = (out / "table.csv").stat().st_mtime_ns
    status, printed, complaint = run("corpus", talks, "-o", out, "--no-filter")
    assert (status, contents(out)) == (1, before)
    assert "0 processed in this run" in printed
    assert "broken.mp4: unreadable" in complaint
    assert (out / "table.csv").stat().st_mtime_ns == written_ns


def test_thresholds_change_without_tracking(finished):
    talks, out, before = finished
    strict = unfiltered(talks, out, filters=Filters(min_face_px=1000))
    assert (strict.processed, reasons(out)["b.mp4"]) == (0, "small face")
    assert strict.withdrawn == sum(name.endswith(".mp4") for name in before)
    assert set(contents(out)) == {"table.csv", "summary.html", "summary.json"}
    usual = unfiltered(talks, out, workers=1)
    assert (usual.processed, usual.tracked) == (3, 0)
    assert contents(out) == before


def test_only_what_changed_is_done_again(finished):
    talks, out, before = finished
    os.utime(talks / "late.mp4", (1, 1))
    (talks / "b.txt").write_text("other words")
    (out / "audio/s1/a.wav").write_bytes(b"RIFF")
    progress = []
    done = unfiltered(talks, out, workers=1, on_progress=lambda *now: progress.append(now))
    assert (done.processed, done.tracked, done.altered, done.replaced) == (3, 1, 1, 1)
    assert next(out.glob(".liptrace/replaced/*/text/b.txt")).read_text() == "set red now"
    assert next(out.glob(".liptrace/altered/*/audio/s1/a.wav")).read_bytes() == b"RIFF"
    after = contents(out)
    assert {name for name in before if before[name] != after[name]} == {"table.csv", "text/b.txt"}
    assert (progress[0][0], progress[-1][0]) == (0, progress[-1][1])


def test_a_killed_run_resumes_to_the_same_files(sources, unbroken, tmp_path):
    script = "import sys, liptrace; liptrace.process_corpus(*sys.argv[1:], filters=None, workers=1)"
    with python("-c", script, sources, tmp_path) as process:
        wait_for(lambda: (tmp_path / "audio").exists() or process.poll() is not None)
    unfiltered(sources, tmp_path, workers=1)
    assert contents(tmp_path) == contents(unbroken)
    assert not (tmp_path / ".liptrace/scratch").exists()


@pytest.mark.parametrize("moves", [1, 5])
def test_a_run_stopped_between_two_files_of_a_clip_resumes(finished, monkeypatch, moves):
    talks, out, before = finished
    (out / "video/b.mp4").unlink()
    allowed = iter([os.rename] * moves)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("shutil.move", lambda *paths: next(allowed, lambda *_: sys.exit())(*paths))
        unfiltered(talks, out)
    unfiltered(talks, out)
    assert contents(out) == before


def test_a_second_run_is_refused_only_while_the_first_lives(named, tmp_path):
    folder, out = named("slow.mp4"), tmp_path / "out"
    script = (
        "import sys; from liptrace.corpus import job as corpus; sys.path[:] = sys.argv[3:];"
        "corpus.WORKER = 'tests.corpus.misbehaving:work'; corpus.process_corpus(*sys.argv[1:3])"
    )
    with python("-c", script, folder, out, *sys.path):
        wait_for((folder / ".started").exists)
        with pytest.raises(OutputError, match="in use by another run"):
            unfiltered(folder, out)
    (folder / ".go").touch()
    assert unfiltered(folder, out).processed == 1


def test_a_crash_costs_only_its_file_and_is_tried_again(named, tmp_path):
    folder = named("a.mp4", "bug.mp4", "crash.mp4", "hang.mp4", "z\n\udcff.mp4")
    unfiltered(folder, tmp_path / "out", workers=1, timeout_s=2)
    assert reasons(tmp_path / "out") == {
        **dict.fromkeys(["a.mp4", "z\\n\\udcff.mp4"], "no face"),
        **dict.fromkeys(["bug.mp4", "crash.mp4"], "crashed"),
        "hang.mp4": "hung",
    }
    (folder / "hang.mp4").unlink()
    assert unfiltered(folder, tmp_path / "out", workers=1).processed == 2


def test_a_full_disk_stops_the_run_and_loses_nothing(named, run, tmp_path):
    folder = named("a.mp4", "b.mp4", ".full-b")
    status, _, complaint = run("corpus", folder, "-o", "out", "--workers=1")
    assert status == 1
    assert complaint == f"liptrace: {tmp_path}/out: cannot be written: No space left on device\n"
    assert not list(tmp_path.rglob("half.mp4"))
    (folder / ".full-b").unlink()
    assert unfiltered(folder, tmp_path / "out").processed == 1


def test_any_executor_will_do_and_one_that_is_gone_stops_the_run(named, tmp_path):
    folder = named("a.mp4", "crash.mp4")
    spawning = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    for name, executor in (("threads", ThreadPoolExecutor(2)), ("processes", spawning)):
        with executor:
            unfiltered(folder, tmp_path / name, executor=executor)
        assert reasons(tmp_path / name) == {"a.mp4": "no face", "crash.mp4": "crashed"}
    with pytest.raises(LiptraceError, match="workers were lost"):
        unfiltered(folder, tmp_path / "none", executor=spawning)


def test_a_cluster_that_loses_a_worker_gives_the_same_files(sources, unbroken, tmp_path):
    from distributed import Client, LocalCluster

    out = tmp_path / "out"
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with ExitStack() as stack:
        http = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
        cluster = stack.enter_context(LocalCluster(n_workers=0, scheduler_kwargs=http, **local))
        address = cluster.scheduler_address
        worker = ("-m", "distributed.cli.dask_worker", address, "--host=127.0.0.1", "--no-nanny")
        worker += ("--nthreads=1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")
        worker += (f"--local-directory={tmp_path}",)
        doomed = stack.enter_context(python(*worker))
        thread = stack.enter_context(ThreadPoolExecutor(1))
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(1, PATIENCE_S)
        running = thread.submit(unfiltered, sources, out, scheduler=address)
        wait_for(lambda: running.done() or list(out.glob(".liptrace/scratch/*/*")))
        os.kill(doomed.pid, signal.SIGKILL)
        with python(*worker):
            running.result(PATIENCE_S)
    assert contents(out) == contents(unbroken)
