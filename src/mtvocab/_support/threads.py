"""Runs work in threads, which pays for the Arrow and `tokenizers` calls that release the GIL."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

import pyarrow as pa

A = TypeVar("A")
B = TypeVar("B")

MAX_THREADS = 8  # each holds a block of text, and one reader cannot feed more
_TICK_SECONDS = 0.2


def map_ahead(function: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """Map `items` in threads, and yield the results in order. Only a few items are read ahead.

    >>> list(map_ahead(len, ["a", "bb", "ccc"]))
    [1, 2, 3]
    """
    threads = min(pa.cpu_count(), MAX_THREADS)
    if isinstance(items, Sized) and len(items) < 2:  # not worth a pool
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[B]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def map_promptly(function: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """Map `items` in threads, and yield each result as soon as it is its turn.

    `map_ahead` reads on before it yields. Here a thread of its own reads, so no result waits for
    the next item, which may be long in coming from a pipe.

    >>> list(map_promptly(len, ["a", "bb", "ccc"]))
    [1, 2, 3]
    """
    threads = min(pa.cpu_count(), MAX_THREADS)
    pending: queue.Queue[Future[B] | BaseException | None] = queue.Queue(threads)

    def feed() -> None:
        try:
            for item in items:
                pending.put(pool.submit(function, item))
            pending.put(None)
        except BaseException as error:
            pending.put(error)

    with ThreadPoolExecutor(threads) as pool:
        threading.Thread(target=feed, daemon=True).start()
        while (result := pending.get()) is not None:
            if isinstance(result, BaseException):
                raise result
            yield result.result()


def in_new_thread(work: Callable[[], B], tick: Callable[[], object] = lambda: None) -> B:
    """Run `work` in a thread of its own, so that Ctrl-C is heard while native code runs.

    Meanwhile `tick` is called several times a second.
    """
    result: Future[B] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:  # a Rust panic is no Exception
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while wait([result], timeout=_TICK_SECONDS).not_done:
        tick()
    return result.result()
