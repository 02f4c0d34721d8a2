"""The names that we give to files and folders. Nothing with another name is ever deleted or taken for ours."""

import re
import uuid
from datetime import UTC, datetime

from imagebatch.hashing import digest

MARKER = ".iconic-crop"  # holds an output's identity, in the output and in each root of its files
DRAFT = ".iconic-crop.tmp"  # ends the name of a file that is still being written

RUNS, JOURNAL, INDEX, LEASES, FILES, TRIAL = "runs", "journal", "index", "leases", "files", "sample"
OWN_FOLDERS = (RUNS, JOURNAL, INDEX, LEASES, FILES, TRIAL)

RUN = re.compile(r"\d{8}T\d{6}\.\d{3}Z-[0-9a-f]{6}")
RUN_FILE = re.compile(r"run\.json|report\.html|part-\d{5,}\.parquet")
JOURNAL_ENTRY = re.compile(
    rf"(?P<run>{RUN.pattern})_(?P<task>\d+)_(?P<photos>\d+)_[0-9a-f]{{8}}\.(?P<ending>parquet|done)"
)
SHARD_INDEX = re.compile(r"[0-9a-f]{32}\.json\.gz")
_MADE_FILE = re.compile(r"(?P<key>[0-9a-f]{32,})(?P<check>[0-9a-f]{8})\.\w+")


def new_run_name() -> str:
    """Names sort by time."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"[:-3] + f"Z-{uuid.uuid4().hex[:6]}"


def check_value(key: str) -> str:
    """What tells our files from others that are named by a hash."""
    return digest(f"iconic-crop {key}".encode())[:8]


def is_made_file(name: str) -> bool:
    """Whether a stage made this file from a photo."""
    found = _MADE_FILE.fullmatch(name)
    return found is not None and found["check"] == check_value(found["key"])
