import os
from collections import Counter
from pathlib import Path

import pytest

from liptrace.batch.messages import CrashError, HangError
from liptrace.batch.pool import Pool
from liptrace.core.errors import DamageWarning, InputError

JOB = "tests.batch.jobs:act"


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_a_failure_costs_only_its_call_and_is_retried_by_its_type(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    acts, progress = ["crash", "bug", "memory", "bad", "hang", "noisy"], []
    run = Pool(workers=1, timeout_s=1).run(
        JOB, acts, {"tries": "tries"}, on_progress=lambda *now: progress.append(now)
    )
    *failures, noisy = (result for _, result in run)
    assert [type(each.error) for each in failures] == [*[CrashError] * 3, InputError, HangError]
    assert Counter(Path("tries").read_text().split()) == Counter([*acts, "crash", "memory"])
    with pytest.raises(InputError, match=r"a\.mp4: is empty"):
        failures[3].get()
    with pytest.warns(DamageWarning, match="truncated"):
        assert not is_alive(noisy.get())
    assert (progress[0], progress[-1]) == ((0, 6), (6, 6))


def test_results_come_in_order_however_they_finish(tmp_path):
    run = Pool(workers=2).run(JOB, ["wait", "next", "last"], {"tries": tmp_path / "tries"})
    assert [index for index, _ in run] == [0, 1, 2]


def test_a_single_call_starts_no_process():
    progress = []
    ((_, result),) = Pool().run(JOB, ["fine"], on_progress=lambda *now: progress.append(now))
    assert (result.get(), progress) == (os.getpid(), [(0.5, 1), (1, 1)])
    assert isinstance(next(Pool().run(JOB, ["bad"]))[1].error, InputError)
    assert next(Pool(always_isolates=True).run(JOB, ["fine"]))[1].get() != os.getpid()


def test_closing_a_run_ends_its_busy_children():
    run = Pool(workers=1).run(JOB, ["fine", "hang"])
    pid = next(run)[1].get()
    run.close()
    assert not is_alive(pid)


def test_the_children_of_dask_workers_end_with_the_run(tmp_path):
    from distributed import LocalCluster

    http = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=http,
        local_directory=tmp_path,
    ) as cluster:
        run = Pool(scheduler=cluster.scheduler_address).run(JOB, ["crash", "fine"])
        crashed, fine = (result for _, result in run)
        assert isinstance(crashed.error, CrashError)
        assert not is_alive(fine.get())
