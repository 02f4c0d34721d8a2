"""Progress in photos: a bar on a terminal, a plain line now and then in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from tqdm import tqdm

from imagebatch.errors import StorageFault

BAR_SECONDS, LOG_SECONDS = 1, 30  # between updates
LINE = "{desc}: {n_fmt}/{total_fmt} photos, {rate_noinv_fmt}, {remaining} left"


@contextmanager
def show_progress(label: str, total: int | None, done: Callable[[], int]) -> Iterator[None]:
    finished, is_terminal = threading.Event(), sys.stderr.isatty()

    def follow() -> None:
        started, pause = time.monotonic(), BAR_SECONDS if is_terminal else LOG_SECONDS
        wait: float = pause
        with tqdm(desc=label, total=total, unit=" photos", leave=False, disable=not is_terminal, smoothing=0) as bar:
            while not finished.wait(wait):
                asked = time.monotonic()
                with suppress(StorageFault):
                    count = min(done(), total or sys.maxsize)
                    bar.update(count - bar.n)
                    if not is_terminal:
                        line = tqdm.format_meter(count, total, asked - started, prefix=label, unit="", bar_format=LINE)
                        print(line, file=sys.stderr, flush=True)
                wait = max(pause, 10 * (time.monotonic() - asked))  # on a large run, counting is slow itself

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
