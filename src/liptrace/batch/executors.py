"""Chooses where guarded calls run, and feeds them there a bounded number at a time."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from itertools import islice
from queue import Empty, SimpleQueue
from typing import TypeVar

from liptrace.batch.guarded import Call, Outcome, run_guarded
from liptrace.core.errors import LiptraceError, UsageError, check_range
from liptrace.core.threads import thread_budget

Key = TypeVar("Key")

# Enough to keep a thousand cores busy, and few enough for any scheduler.
MOST_SUBMITTED = 2048
CONNECT_TIMEOUT_S = 30
WAIT_S = 0.5


def check_placement(workers: int | None, scheduler: str | None, executor: Executor | None) -> None:
    if sum(choice is not None for choice in (workers, scheduler, executor)) > 1:
        raise UsageError("give only one of a number of workers, a scheduler and an executor")
    if workers is not None:
        check_range("the number of workers", workers, 1, 1024)
    if scheduler is not None and not find_spec("distributed"):
        raise UsageError("a scheduler needs: pip install 'liptrace[cluster]'")


@contextmanager
def open_executor(
    workers: int | None, scheduler: str | None, executor: Executor | None, call_count: int
) -> Iterator[tuple[Executor, int]]:
    """The executor, and the threads that each call may use. A caller's own is left running."""
    if executor is not None:
        yield executor, 1
    elif scheduler is not None:
        try:
            # A client that fails on a malformed address takes a minute to close.
            import_module("distributed.comm").get_address_host_port(scheduler)
            client = import_module("distributed").Client(
                scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise LiptraceError(f"no Dask scheduler answers at {scheduler}: {error}") from error
        with client:
            yield client.get_executor(pure=False), 1
    else:
        count = min(workers or thread_budget(), call_count)
        # Each thread only waits for its child process.
        pool = ThreadPoolExecutor(count, "liptrace-worker")
        try:
            yield pool, max(thread_budget() // count, 1)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def outcomes(
    executor: Executor, calls: Iterable[tuple[Key, Call]], while_waiting: Callable[[], None]
) -> Generator[tuple[Key, Outcome], None, None]:
    """As they finish. Closing the iterator cancels the rest."""
    rest = iter(calls)
    pending: dict[Future[Outcome], Key] = {}
    finished: SimpleQueue[Future[Outcome]] = SimpleQueue()
    try:
        while True:
            for key, call in islice(rest, MOST_SUBMITTED - len(pending)):
                with _stopping_if_workers_are_gone():
                    future = executor.submit(run_guarded, call)
                pending[future] = key
                future.add_done_callback(finished.put)
            if not pending:
                return
            try:
                future = finished.get(timeout=WAIT_S)
            except Empty:
                while_waiting()
                continue
            yield pending.pop(future), _outcome_of(future)
    finally:
        for future in pending:
            future.cancel()


def _outcome_of(future: Future[Outcome]) -> Outcome:
    with _stopping_if_workers_are_gone():
        # By name, since Dask need not be installed.
        if type(future.exception()).__name__ == "KilledWorker":
            return Outcome(None, None, "crashed", "several workers died while they had it")
        return future.result()


@contextmanager
def _stopping_if_workers_are_gone() -> Iterator[None]:
    try:
        yield
    except LiptraceError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".removesuffix(": ")
        raise LiptraceError(f"the workers were lost ({cause}); run again to resume") from error
