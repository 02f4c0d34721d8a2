"""`iconic crop`'s work on each photo, spread over the machine's cores."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from crop.settings import CropSettings
from crop.sizes import Size, Variant
from crop.suggestion import Suggestion
from imagebatch.errors import BadInput, BadPhoto

# A process takes about a second to start, which is as long as it takes to crop this many photos, or bytes of them.
PHOTOS_A_PROCESS, BYTES_A_PROCESS = 100, 20 << 20


class Made(NamedTuple):
    size: Size
    variant: Variant
    chosen: Suggestion
    data: bytes  # empty where only boxes are wanted


class Cropped(NamedTuple):
    thumbnails: list[Made]
    problem: str = ""


@dataclass(frozen=True)
class CropTask:
    sizes: list[Size]
    settings: CropSettings
    category: str | None
    renders: bool

    def __call__(self, photo: Path) -> Cropped:
        from crop.api import open_photo  # slow, and the process that hands out the work has no need of it

        try:
            cropper, made = open_photo(photo, self.category, **asdict(self.settings)), []
            for size in self.sizes:
                chosen = cropper.choose(size)
                for variant in self.settings.variants if self.renders else self.settings.variants[:1]:
                    data = cropper.render(size, chosen, variant).data if self.renders else b""
                    made.append(Made(size, variant, chosen, data))
            return Cropped(made)
        except (BadPhoto, OSError) as error:
            return Cropped([], str(error))
        except MemoryError:
            return Cropped([], "there is not enough memory for it")


def crop_each(task: CropTask, photos: Sequence[Path]) -> Iterator[Cropped]:
    """In the photos' order, as they are done."""
    processes = _processes_worth_starting(photos)
    if processes == 1:
        yield from map(task, photos)
        return
    import joblib  # it heeds a container's share of the cores, and keeps each process's libraries to one thread
    from joblib.externals.loky import BrokenProcessPool

    parallel = joblib.Parallel(min(processes, joblib.cpu_count()), return_as="generator")
    warnings.filterwarnings("ignore", r"\d+ tasks ", module="joblib")  # its advice when we stop early, as on Ctrl-C
    try:
        yield from parallel(joblib.delayed(task)(photo) for photo in photos)
    except BrokenProcessPool:
        advice = "`iconic thumbnails` sets such a photo aside, and names it"
        raise BadInput(f"a photo crashed its decoder, or memory ran out; {advice}") from None


def _processes_worth_starting(photos: Sequence[Path]) -> int:
    size = sum(photo.stat().st_size for photo in photos if photo.is_file())
    return min(max(len(photos) // PHOTOS_A_PROCESS, size // BYTES_A_PROCESS, 1), len(photos))
