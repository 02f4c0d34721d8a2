"""PySpark's worker daemon, with the imports that every worker needs done once, before it forks."""

import sys
from importlib import import_module

if __name__ == "__main__":
    for module in ("pandas", "pyarrow.dataset", "imagebatch.engine.run"):
        import_module(module)
    sys.exit(import_module("pyspark.daemon").manager())
