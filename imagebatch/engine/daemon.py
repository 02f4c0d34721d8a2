"""PySpark's worker daemon for one machine, with the imports that every worker needs done once, before it forks."""

import gc
import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    # The pip package puts a zipped copy of itself first on the path, which Python must compile at every start.
    zipped = [path for path in sys.path if Path(path).match("pyspark/python/lib/*.zip")]
    sys.path[:] = [path for path in sys.path if path not in zipped] + zipped
    for module in ("pandas", "pyarrow.dataset", "pyspark.worker", "imagebatch.engine.refresh"):
        import_module(module)
    gc.freeze()  # a worker collects garbage after every task
    sys.exit(import_module("pyspark.daemon").manager())
