"""A text table's bytes: plain or gzipped, whole or a span at a time, in blocks of whole lines."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple, cast

from imagebatch.errors import BadInput
from imagebatch.storage.store import Entry, Storage
from imagebatch.storage.urls import extension

BLOCK_BYTES = 4 << 20  # tens of thousands of rows: enough to hide the cost of each call into Arrow
READ_AHEAD = 256 << 10  # small, because a header or a line's end is all that many reads want


class Span(NamedTuple):
    """About these bytes of a file. A reader moves both ends to where rows begin, as its neighbours do."""

    start: int
    end: int


def is_gzipped(url: str) -> bool:
    return extension(url) == "gz"


@contextmanager
def open_text(storage: Storage, entry: Entry) -> Iterator[IO[bytes]]:
    """The file, just after any byte order mark. Faults in its encoding leave the `with` block as `BadInput`."""
    file = cast(IO[bytes], storage.open(entry.url, entry.size, READ_AHEAD))
    if is_gzipped(entry.url):
        file = cast(IO[bytes], gzip.GzipFile(fileobj=file))
    try:
        if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            file.seek(0)
        yield file
    except UnicodeDecodeError:
        raise BadInput(f"{entry.url} is not UTF-8 text; save it as CSV UTF-8") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadInput(f"{entry.url} is not a sound gzip file: {error}") from None


def blocks(file: IO[bytes], end: int | None = None) -> Iterator[bytes]:
    """Whole lines from the file's position, until one ends at or after `end`."""
    while block := file.read(BLOCK_BYTES if end is None else max(0, min(BLOCK_BYTES, end - file.tell()))):
        block += b"" if block.endswith(b"\n") else file.readline()
        block.decode()  # only to check it
        yield block


def place(url: str, unit: str, number: int, start: int) -> str:
    """Where a fault is. A task that began in mid-file cannot know how many lines came before."""
    return f"{url}, {unit} {number}" + (f" after byte {start}" if start else "")
