"""Decoding and analysis in a child process, so that a photo that crashes or hangs it is known by name.

A native crash in a Spark worker fails the whole job and names no row. The child also has a GIL of its own, so
the worker's storage threads never hold it up.
"""

import os
import pickle
import re
import signal
import subprocess
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from imagebatch.analyser import Analyser
from imagebatch.cells import Row
from imagebatch.errors import TOOK_TOO_LONG, BadInput, BadPhoto, Status

CHUNK_PHOTOS, CHUNK_BYTES = 16, 4 << 20  # sent to the child together, so that it seldom waits for the next
# Spark runs a task on every core already, so a library's own threads would only compete.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
# Without these, glibc hands each photo's buffers back to the kernel and faults them in again for the next.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
# Native code that cannot allocate says so in its own words: OpenCV's, onnxruntime's and the C++ library's.
NO_MEMORY = re.compile("Insufficient memory|Failed to allocate|bad_alloc")
T = TypeVar("T")
Answer = list[Row] | BadPhoto  # a result for each request


@dataclass(frozen=True)
class Question(Generic[T]):
    """What is asked of one photo. Requests and results cross as plain values, so the worker imports no numerics."""

    name: str  # for a bug's trace
    data: bytes
    requests: list[Row]  # with none, the sandbox is not asked
    purpose: T  # the caller's own


class _Child:
    """A process that runs `_serve`, as the worker sees it."""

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


def analyse_all(
    analyser: bytes, questions: Iterable[Question[T]], timeout: float
) -> Iterator[tuple[Question[T], Answer]]:
    """Each question with what the pickled `Analyser` made of it, in no fixed order."""
    chunk: list[Question[T]] = []
    size = 0
    for question in questions:
        if not question.requests:
            yield question, []
            continue
        chunk.append(question)
        size += len(question.data)
        if len(chunk) >= CHUNK_PHOTOS or size >= CHUNK_BYTES:
            yield from zip(chunk, _analyse_chunk(analyser, chunk, timeout))
            chunk, size = [], 0
    yield from zip(chunk, _analyse_chunk(analyser, chunk, timeout))


def _analyse_chunk(analyser: bytes, chunk: list[Question[T]], timeout: float) -> list[Answer]:
    answers: list[Answer] = []
    suspect = None  # the number of the photo that the last child died on
    while len(answers) < len(chunk):
        child = _idle.pop() if _idle else _Child()
        if child.process.poll() is not None:
            child = _Child()
        child.load(analyser)  # a failure here is no photo's fault, so it fails the task
        try:
            child.pipe.send(([(photo.name, photo.data, photo.requests) for photo in chunk[len(answers) :]], timeout))
            while len(answers) < len(chunk):
                answers.append(child.answer())
            _idle.append(child)
        except (EOFError, ConnectionError):
            code = child.stop()
            if suspect == len(answers):  # once may be the machine's fault; twice, in a new process, is the photo's
                answers.append(_verdict(code, timeout))
            else:
                suspect = len(answers)
    return answers


def _verdict(code: int, timeout: float) -> BadPhoto:
    """Why a photo failed, from the exit code of the child that died on it."""
    if code == -signal.SIGALRM:
        return BadPhoto(Status.TIMED_OUT, TOOK_TOO_LONG.format(timeout))
    if code == -signal.SIGKILL:  # the kernel's answer to too little memory, and ours
        return BadPhoto(Status.OUT_OF_MEMORY, "quarantined: it ran its process out of memory, twice")
    how = signal.Signals(-code).name if code < 0 else f"exit code {code}"
    return BadPhoto(Status.CRASHED, f"quarantined: it crashed the decoder twice ({how})")


def _serve(pipe: Connection) -> None:
    """The child's loop. A message is a pickled analyser to load, or some photos and the time limit for each."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with suppress(OSError):  # when memory runs out, Linux then ends this process, and not the worker or the JVM
        Path("/proc/self/oom_score_adj").write_text("1000")
    while True:
        try:
            message = pipe.recv()
            if isinstance(message, bytes):
                analyser: Analyser[Any, Any] = pickle.loads(message)
                analyser.warm_up()
                pipe.send(None)
                continue
            photos, timeout = message
            for name, data, requests in photos:
                signal.setitimer(signal.ITIMER_REAL, timeout)  # unhandled, so it ends even a native loop
                answer = _answer(analyser, name, data, requests)
                signal.setitimer(signal.ITIMER_REAL, 0)
                pipe.send(answer)
        except Exception as error:
            if not isinstance(error, EOFError | ConnectionError):  # those mean that the worker has gone
                pipe.send(error if isinstance(error, BadInput) else RuntimeError(traceback.format_exc()))
            return


def _answer(analyser: Analyser[Any, Any], name: str, data: bytes, requests: list[Row]) -> Answer:
    try:
        results = analyser(data, [msgspec.convert(request, analyser.request_type) for request in requests])
        return list(msgspec.to_builtins(results, builtin_types=[bytes]))
    except BadPhoto as error:
        return error
    except BadInput:
        raise
    except Exception as error:
        if isinstance(error, MemoryError) or NO_MEMORY.search(str(error)):
            os.kill(os.getpid(), signal.SIGKILL)  # what is left of this process is in doubt
        raise RuntimeError(f"a bug, on the photo {name}") from error


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
