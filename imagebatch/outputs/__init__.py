"""An output folder: its runs, its lease, what people decided, the roots of its files, and all deleting."""
