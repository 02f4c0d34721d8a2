"""Storage requests that overlap each other and the caller's own work."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from imagebatch.storage.store import REQUESTS_IN_FLIGHT

T = TypeVar("T")
R = TypeVar("R")
BYTES_IN_FLIGHT = 24 << 20  # about eight camera files


def overlapped(request: Callable[[T], R], items: Iterable[T], size: Callable[[T], int] = lambda item: 0) -> Iterator[R]:
    """`map(request, items)`, run ahead in threads, within a bound on requests and on their bytes."""
    pending: deque[tuple[Future[R], int]] = deque()
    in_flight = 0
    with ThreadPoolExecutor(REQUESTS_IN_FLIGHT) as threads:
        for item in items:
            pending.append((threads.submit(request, item), size(item)))
            in_flight += pending[-1][1]
            while len(pending) > 2 * REQUESTS_IN_FLIGHT or in_flight > BYTES_IN_FLIGHT:
                future, held = pending.popleft()
                in_flight -= held
                yield future.result()
        yield from (future.result() for future, _ in pending)
