"""An output folder: its runs, its lease, what people decided, the roots of its files, and all deleting.

Start with `runs.py`. `storage/names.py` lists all that an output folder may hold.
"""
