"""Decoding and analysis in a child process, so that a photo that crashes or hangs it is known by name.

A native crash in a Spark worker fails the whole job and names no row. The child also has a GIL of its own, so
the worker's storage threads never hold it up.
"""

import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections import deque
from collections.abc import Iterable, Iterator
from multiprocessing.connection import Connection, Pipe
from typing import Any, Protocol

from imagebatch.errors import BadInput, BadPhoto, Status

CHUNK_PHOTOS, CHUNK_BYTES = 16, 4 << 20
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
# Without these, glibc hands each photo's buffers back to the kernel and faults them in again for the next.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
Item = tuple[list[dict[str, Any]], Any]  # a photo's rows, and its bytes or why there are none


class Analyser(Protocol):
    def warm_up(self) -> None:
        """Load models and compiled code, which no photo should be timed for."""

    def __call__(self, data: bytes, rows: list[dict[str, Any]]) -> Any: ...


class _Child:
    def __init__(self) -> None:
        self.pipe, theirs = Pipe()
        environment = os.environ | ONE_THREAD | KEEP_MEMORY | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        command = [sys.executable, "-P", "-m", __name__, str(theirs.fileno())]
        # Standard output may be Spark's own channel.
        self.process = subprocess.Popen(
            command, env=environment, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        )
        theirs.close()
        self.analyser = b""

    def load(self, analyser: bytes) -> None:
        if analyser != self.analyser:
            self.pipe.send(analyser)
            self.answer()
            self.analyser = analyser

    def answer(self) -> Any:
        answer = self.pipe.recv()
        if isinstance(answer, RuntimeError | BadInput):
            raise answer
        return answer

    def stop(self) -> int:
        self.pipe.close()
        self.process.kill()
        return self.process.wait()


_idle: list[_Child] = []  # Spark reuses its workers, and they reuse their child


def analyse_all(analyser: bytes, photos: Iterable[Item], timeout: float) -> Iterator[Item]:
    """Each photo's rows with what the pickled analyser made of it, or with a `BadPhoto`."""
    chunk: list[Item] = []
    size = 0
    for rows, data in photos:
        if isinstance(data, BadPhoto):
            yield rows, data
            continue
        chunk.append((rows, data))
        size += len(data)
        if len(chunk) >= CHUNK_PHOTOS or size >= CHUNK_BYTES:
            yield from _analyse_chunk(analyser, chunk, timeout)
            chunk, size = [], 0
    yield from _analyse_chunk(analyser, chunk, timeout)


def _analyse_chunk(analyser: bytes, chunk: list[Item], timeout: float) -> list[Item]:
    waiting, done, suspect = deque(chunk), [], None
    while waiting:
        child = _idle.pop() if _idle else _Child()
        if child.process.poll() is not None:
            child = _Child()
        child.load(analyser)  # a failure here is no photo's fault, so it fails the task
        try:
            child.pipe.send((list(waiting), timeout))
            while waiting:
                done.append((waiting[0][0], child.answer()))
                waiting.popleft()
            _idle.append(child)
        except (EOFError, ConnectionError):
            code = child.stop()
            if suspect is waiting[0]:  # once may be the machine's fault; twice, in a new process, is the photo's
                done.append((waiting.popleft()[0], _verdict(code, timeout)))
            else:
                suspect = waiting[0]
    return done


def _verdict(code: int, timeout: float) -> BadPhoto:
    if code == -signal.SIGALRM:
        return BadPhoto(Status.TIMED_OUT, f"quarantined: it took over {timeout:g} seconds, twice")
    how = signal.Signals(-code).name if code < 0 else f"exit code {code}"
    return BadPhoto(Status.CRASHED, f"quarantined: it crashed the decoder twice ({how})")


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    while True:
        try:
            message = pipe.recv()
            if isinstance(message, bytes):
                analyser: Analyser = pickle.loads(message)
                analyser.warm_up()
                pipe.send(None)
                continue
            photos, timeout = message
            for rows, data in photos:
                signal.setitimer(signal.ITIMER_REAL, timeout)  # unhandled, so it ends even a native loop
                try:
                    answer = analyser(data, rows)
                except BadPhoto as error:
                    answer = error
                signal.setitimer(signal.ITIMER_REAL, 0)
                pipe.send(answer)
        except Exception as error:
            if not isinstance(error, EOFError | ConnectionError):  # those mean that the worker has gone
                pipe.send(error if isinstance(error, BadInput) else RuntimeError(traceback.format_exc()))
            return


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
