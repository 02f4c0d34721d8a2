"""What goes into a manifest's rows, worked out one bucket at a time, on plain Arrow tables and without Spark.

Start with `stage.py` and `columns.py`, which say what a stage declares, and then `reuse.py`.
"""
