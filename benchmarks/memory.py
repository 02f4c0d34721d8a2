"""Peak memory of this process's Python descendants, from Linux's /proc."""

import os
from contextlib import suppress
from pathlib import Path


def worker_megabytes() -> float:
    """The largest sum of the peaks of a Spark worker and its sandbox."""
    peaks, parents, sandboxes = {}, {}, []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, KeyError):
            status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
            parents[int(process.name)] = int(status["PPid"])
            peaks[int(process.name)] = int(status["VmHWM"].split()[0]) / 1024
            sandboxes += [int(process.name)] if b"engine.sandbox" in (process / "cmdline").read_bytes() else []

    def is_ours(pid: int) -> bool:
        return pid == os.getpid() or (pid in parents and is_ours(parents[pid]))

    return max((peaks[pid] + peaks[parents[pid]] for pid in sandboxes if is_ours(pid)), default=float("nan"))
