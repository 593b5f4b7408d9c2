"""Runs a producer on its own thread, a bounded number of bytes ahead of its consumer."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")


class PrefetchQueue(Generic[Item]):
    """`produce` calls `put`, and returns soon after `is_closed` turns true."""

    def __init__(self, produce: Callable[["PrefetchQueue[Item]"], None], most_bytes: int) -> None:
        self.is_closed = False
        self._most_bytes = most_bytes
        self._items: deque[tuple[Item, int]] = deque()
        self._bytes = 0
        self._is_done = False
        self._error: BaseException | None = None
        self._changed = threading.Condition(threading.Lock())
        self._thread = threading.Thread(
            target=self._run, args=(produce,), name="liptrace-decoder", daemon=True
        )
        self._thread.start()

    def _run(self, produce: Callable[["PrefetchQueue[Item]"], None]) -> None:
        try:
            produce(self)
        except BaseException as error:
            self._error = error
        with self._changed:
            self._is_done = True
            self._changed.notify_all()

    def put(self, item: Item, size_bytes: int) -> None:
        """Add an item, waiting while the queue is full."""
        with self._changed:
            while self._bytes >= self._most_bytes and not self.is_closed:
                self._changed.wait()
            if not self.is_closed:
                self._items.append((item, size_bytes))
                self._bytes += size_bytes
                self._changed.notify_all()

    def __iter__(self) -> Iterator[Item]:
        while True:
            with self._changed:
                while not self._items and not self._is_done:
                    self._changed.wait()
                if not self._items:
                    break
                item, size_bytes = self._items.popleft()
                self._bytes -= size_bytes
                # Waking the producer for every item would cost a thread switch each time.
                if self._bytes <= self._most_bytes // 2:
                    self._changed.notify_all()
            yield item
        if self._error:
            raise self._error

    def close(self) -> None:
        """Stop the producer, and wait for its thread."""
        with self._changed:
            self.is_closed = True
            self._items.clear()
            self._changed.notify_all()
        self._thread.join()
