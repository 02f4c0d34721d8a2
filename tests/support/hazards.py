"""An analyser that misbehaves as a photo's bytes tell it to."""

import ctypes
import os
import signal
from pathlib import Path


class Hazard:
    def warm_up(self):
        pass

    def __call__(self, data, rows):
        order, _, witness = data.decode().partition(" ")
        if witness and not Path(witness).exists():  # only the first time
            Path(witness).touch()
            os.kill(os.getppid() if order == "kill-worker" else os.getpid(), signal.SIGKILL)
        if order == "crash":
            ctypes.string_at(0)
        if order == "hang":
            ctypes.PyDLL(None).sleep(600)
        if order == "bug":
            raise KeyError("a bug")
        return [{"length": len(data)}] * len(rows)
