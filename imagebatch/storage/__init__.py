"""Bytes and rows at any fsspec URL, without Spark.

`store.py` reads, writes and lists files. `sources.py` turns what a user passes as input into rows of photos, with a
module beside it for each kind of folder, table and shard.
"""
