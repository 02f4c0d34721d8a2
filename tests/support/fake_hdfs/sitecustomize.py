"""With this folder on PYTHONPATH, every Python process, Spark's workers too, has the stand-in for HDFS."""

import os

import pyarrow.fs


def namenode(host, port, **options):
    """Each namenode is a folder in $FAKE_HDFS. fsspec's own HDFS class, and Arrow's files, work on top of it."""
    return pyarrow.fs.SubTreeFileSystem(f"{os.environ['FAKE_HDFS']}/{host}-{port}", pyarrow.fs.LocalFileSystem())


if __name__ == "sitecustomize":
    pyarrow.fs.HadoopFileSystem = namenode
