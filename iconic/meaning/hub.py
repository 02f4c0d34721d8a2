"""Where the image-text model comes from: a folder, or the Hugging Face hub, through its cache."""

import os
import re
from contextlib import suppress
from pathlib import Path

from iconic.meaning.siglip import FILE_NAMES, ModelFiles, Siglip
from iconic.settings import DEFAULT_MEANING
from imagebatch.errors import BadInput, StorageFault

PINNED = {DEFAULT_MEANING: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"}
_HUB_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>[\w.-]+))?", re.ASCII)


def identity(setting: str) -> str:
    """What stands for the model in a recipe. Nothing is downloaded, and a bad folder is refused."""
    if Path(setting).is_dir():
        return Siglip(obtain(setting)).fingerprint
    return "@".join(_repository_and_revision(setting))


def obtain(setting: str) -> ModelFiles:
    """The files of the model that --meaning names.

    The hub is asked only for what its cache lacks. Raises `StorageFault` where it will not give that.
    """
    if not (folder := Path(setting).absolute()).is_dir():
        repository, revision = _repository_and_revision(setting)
        return ModelFiles(*(_fetched(repository, revision, name) for name in FILE_NAMES))
    if missing := [name for name in FILE_NAMES if not (folder / name).is_file()]:
        raise BadInput(f"--meaning {setting} holds no {', '.join(missing)}; `iconic fetch-model` makes such a folder")
    return ModelFiles(*(folder / name for name in FILE_NAMES))


def _repository_and_revision(setting: str) -> tuple[str, str]:
    if not (found := _HUB_NAME.fullmatch(setting)):
        raise BadInput(f"--meaning takes a local folder, a hub name such as {DEFAULT_MEANING}, or off; not {setting!r}")
    return found["repository"], found["revision"] or PINNED.get(found["repository"], "main")


def _fetched(repository: str, revision: str, name: str) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # the client reads it as it is imported
    from huggingface_hub import hf_hub_download

    try:
        with suppress(FileNotFoundError):
            return Path(hf_hub_download(repository, name, revision=revision, local_files_only=True))
        return Path(hf_hub_download(repository, name, revision=revision))
    except Exception as error:  # the client's errors have no common base, and differ between its releases
        cause = str(error).strip().partition("\n")[0]
        raise StorageFault(f"cannot get {name} of the model {repository}: {cause}") from None
