"""Splits numbered pieces of work over threads, or over any executor."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from numbers import Integral
from typing import TypeVar

from .machine import cpu_quota

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def worker_count(workers: int | None) -> int:
    """The threads to use: `workers`, or all that affinity, quota and OMP_NUM_THREADS allow."""
    if workers is not None:
        if not isinstance(workers, Integral):
            raise TypeError(f"workers must be a whole number or None, not {workers!r}")
        if workers < 1:
            raise ValueError(f"workers = {workers} must be at least 1; None uses every core")
        return workers
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    limits = [cores or 1, cpu_quota(), max(int(limit), 1) if limit.isdecimal() else None]
    return min(filter(None, limits))


def map_on_executor(
    work: Callable[[Piece], Result], pieces: Iterable[Piece], executor: Executor, ahead: int
) -> Iterator[Result]:
    """Results in order. Only `ahead` pieces wait at a time, which bounds memory and Ctrl-C."""
    pending: deque[Future[Result]] = deque()
    try:
        for piece in pieces:
            pending.append(executor.submit(work, piece))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def map_on_threads(
    work: Callable[[Piece], Result], pieces: Sequence[Piece], workers: int | None
) -> Iterator[Result]:
    """Results in order. One piece starts no thread, and none outlives the call, so fork is safe."""
    threads = 1 if workers is None and len(pieces) <= 1 else min(worker_count(workers), len(pieces))
    return map(work, pieces) if threads <= 1 else _map_on_pool(work, pieces, threads)


def _map_on_pool(
    work: Callable[[Piece], Result], pieces: Iterable[Piece], threads: int
) -> Iterator[Result]:
    with ThreadPoolExecutor(threads) as pool:
        yield from map_on_executor(work, pieces, pool, ahead=4 * threads)
