"""Runs one job on many files, on this machine or a cluster. A crash or a hang costs one file."""

import secrets
import sys
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from queue import Empty, SimpleQueue
from typing import Any

from liptrace.batch import DEFAULT_TIMEOUT_S
from liptrace.batch.guarded import run_guarded, shares_done, stop_children
from liptrace.batch.messages import Call, CrashError, JobResult
from liptrace.core.calls import Progress
from liptrace.core.errors import LiptraceError, UsageError, check_range
from liptrace.core.threads import thread_budget

# Enough to keep a thousand cores busy, and few enough for any scheduler.
MOST_SUBMITTED = 2048
CONNECT_TIMEOUT_S = 30
WAIT_S = 0.5


@dataclass(frozen=True)
class Pool:
    """Where jobs run: in local `workers` (one a core by default), on Dask, or on any `executor`.

    A call that reports no progress for `timeout_s` is given up. A lone call runs in this process,
    which saves starting another, unless the pool `always_isolates` or runs elsewhere.
    """

    workers: int | None = None
    scheduler: str | None = None
    executor: Executor | None = None
    timeout_s: float = DEFAULT_TIMEOUT_S
    always_isolates: bool = False

    def __post_init__(self) -> None:
        if sum(choice is not None for choice in (self.workers, self.scheduler, self.executor)) > 1:
            raise UsageError("give only one of a number of workers, a scheduler and an executor")
        if self.workers is not None:
            check_range("the number of workers", self.workers, 1, 1024)
        if self.scheduler is not None and not find_spec("distributed"):
            raise UsageError("a scheduler needs: pip install 'liptrace[cluster]'")
        check_range("the timeout in seconds", self.timeout_s, 1)

    def run(
        self,
        job: str,
        arguments: Sequence[Any],
        settings: Mapping[str, Any] | None = None,
        *,
        sizes: Sequence[float] | None = None,
        ordered: bool = True,
        on_progress: Progress | None = None,
    ) -> Generator[tuple[int, JobResult], None, None]:
        """Calls `job(argument, on_progress=..., **settings)` for each argument.

        `job` is "module:function", so that only the workers import it. This yields each argument's
        index and result, in order or else as they finish; closing it stops the rest. `on_progress`
        gets the work done and the work in all, counted in calls or in their `sizes`.
        """
        sizes = [1.0] * len(arguments) if sizes is None else sizes
        total, done, run_id = sum(sizes), 0.0, secrets.token_hex(8)
        pending: dict[int, Future[JobResult]] = {}
        finished: SimpleQueue[int] = SimpleQueue()
        ready: dict[int, JobResult] = {}

        def report(shares: Mapping[int, float]) -> None:
            if on_progress:
                on_progress(done + sum(share * sizes[i] for i, share in shares.items()), total)

        if not arguments:
            return
        if len(arguments) == 1 and not (self.always_isolates or self.scheduler or self.executor):
            yield 0, _run_here(job, arguments[0], settings or {}, lambda share: report({0: share}))
            return
        with self._executor(run_id, len(arguments)) as (executor, threads):
            shared = job, dict(settings or {}), run_id, Path.cwd(), threads, self.timeout_s

            def submit(index: int) -> None:
                with _stopping_if_workers_are_gone():
                    future = executor.submit(run_guarded, Call(index, arguments[index], *shared))
                pending[index] = future
                future.add_done_callback(lambda _: finished.put(index))

            submitted = delivered = 0
            try:
                report({})
                while delivered < len(arguments):
                    while submitted < min(delivered + MOST_SUBMITTED, len(arguments)):
                        submit(submitted)
                        submitted += 1
                    with suppress(Empty):
                        index = finished.get(timeout=WAIT_S)
                        ready[index] = _result_of(pending.pop(index))
                        done += sizes[index]
                    while (index := delivered if ordered else next(iter(ready), -1)) in ready:
                        delivered += 1
                        yield index, ready.pop(index)
                    report(shares_done(run_id))
            finally:
                for future in pending.values():
                    future.cancel()

    @contextmanager
    def _executor(self, run_id: str, call_count: int) -> Iterator[tuple[Executor, int]]:
        """The executor, and the threads that each call may use. A caller's own is left running."""
        with ExitStack() as stack:
            stack.callback(stop_children, run_id)
            if self.executor is not None:
                yield self.executor, 1
            elif self.scheduler is not None:
                client = stack.enter_context(_connect(self.scheduler))
                try:
                    yield client.get_executor(pure=False), 1
                finally:
                    # If the cluster cannot be reached, its children end when they fall idle.
                    with suppress(OSError, RuntimeError):
                        client.run(stop_children, run_id, on_error="ignore")
            else:
                count = min(self.workers or thread_budget(), call_count)
                # Each thread only waits for its child process.
                threads = ThreadPoolExecutor(count, "liptrace-worker")
                stack.callback(threads.shutdown, wait=False, cancel_futures=True)
                yield threads, max(thread_budget() // count, 1)


def _run_here(
    job: str, argument: Any, settings: Mapping[str, Any], on_share: Callable[[float], None]
) -> JobResult:
    def on_progress(done: float, total: float | None) -> None:
        on_share(min(done / total, 1) if total else 0)

    try:
        value = resolve_name(job)(argument, on_progress=on_progress, **settings)
    except LiptraceError as error:
        return JobResult(error=error)
    on_share(1)
    return JobResult(value)


def _connect(scheduler: str) -> Any:
    try:
        # A client that fails on a malformed address takes a minute to close.
        import_module("distributed.comm").get_address_host_port(scheduler)
        return import_module("distributed").Client(
            scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False
        )
    except (OSError, ValueError) as error:
        raise LiptraceError(f"no Dask scheduler answers at {scheduler}: {error}") from error


def _result_of(future: Future[JobResult]) -> JobResult:
    with _stopping_if_workers_are_gone():
        dask = sys.modules.get("distributed")
        if dask and isinstance(future.exception(), dask.KilledWorker):
            return JobResult(error=CrashError("several workers died while they had it"))
        return future.result()


@contextmanager
def _stopping_if_workers_are_gone() -> Iterator[None]:
    try:
        yield
    except LiptraceError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".removesuffix(": ")
        raise LiptraceError(f"the workers were lost ({cause}); run it again") from error
