"""Limits on input, all above what cameras and catalogues produce."""

from imagebatch.errors import BadPhoto, Status

MAX_FILE_BYTES = 512 << 20
MAX_PIXELS = 260_000_000
MAX_OVERRIDES = 1_000_000
MAX_TRAINING_PHOTOS = 50_000


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise BadPhoto(Status.FILE_TOO_LARGE, f"{size:,} bytes is over {MAX_FILE_BYTES:,}")
