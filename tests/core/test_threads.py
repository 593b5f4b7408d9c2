import threading

import cv2
import pytest
from threadpoolctl import ThreadpoolController, threadpool_info

from liptrace.core import threads


def settings():
    blas = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
    return cv2.getNumThreads(), blas


def test_overlapping_calls_leave_the_callers_settings():
    entered, may_leave = threading.Event(), threading.Event()

    def first_in_first_out():
        with threads.single_threaded():
            entered.set()
            may_leave.wait()

    threads._pools.cache_clear()
    usual, other = cv2.getNumThreads(), threading.Thread(target=first_in_first_out)
    cv2.setNumThreads(3)
    blas = ThreadpoolController().select(user_api="blas").lib_controllers
    usual_blas = [pool.num_threads for pool in blas]
    for pool in blas:
        pool.set_num_threads(2)
    before = settings()
    other.start()
    entered.wait()
    with threads.single_threaded():
        during = settings()
        may_leave.set()
        other.join()
    after = settings()
    cv2.setNumThreads(usual)
    for pool, count in zip(blas, usual_blas, strict=True):
        pool.set_num_threads(count)
    assert during[0] == 1
    assert after == before


@pytest.mark.parametrize(
    ("quota", "budget"), [("300000 100000", 3), ("max 100000", 64), ("-1", 64)]
)
def test_a_containers_quota_limits_the_budget(quota, budget, tmp_path, monkeypatch):
    (tmp_path / "quota").write_text(quota)
    monkeypatch.setattr(threads, "QUOTA_FILES", [tmp_path / "absent", tmp_path / "quota"])
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    monkeypatch.delenv("LIPTRACE_THREADS", raising=False)
    assert threads.thread_budget() == budget
    monkeypatch.setenv("LIPTRACE_THREADS", "5")
    assert threads.thread_budget() == 5
