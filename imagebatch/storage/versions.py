"""Removing what a bucket keeps of our deleted and overwritten files."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from imagebatch.errors import StorageFault
from imagebatch.storage.faults import with_retries
from imagebatch.storage.overlap import overlapped
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import protocol_of


class OlderVersion(NamedTuple):
    url: str
    delete: Callable[[], object]
    is_marker: bool = False  # it hides the versions before it


def remove_older_versions(storage: Storage, folder: str, is_ours: Callable[[str], bool], probe: str) -> int:
    """Delete every version but the current one of our files under `folder`, and give their number.

    `probe` is a file of ours in the same bucket that was just written. Its metadata says whether the bucket keeps
    versions, so one that keeps none needs no further permission.
    """
    older_versions = _OLDER_VERSIONS.get(protocol_of(folder))
    if older_versions is None:
        return 0

    def delete(version: OlderVersion) -> None:
        with_retries("remove an older version of", version.url, version.delete)

    try:
        # All are listed first, because a listing goes on from the last version that it gave.
        ours = [version for version in older_versions(storage, folder, probe) if is_ours(version.url)]
        for markers in (False, True):  # a marker removed too soon would put a deleted file back in view
            list(overlapped(delete, (version for version in ours if version.is_marker == markers)))
        return len(ours)
    except StorageFault as fault:
        raise StorageFault(f"older versions of our files remain under {folder}: {fault}") from fault


def _on_s3(storage: Storage, folder: str, probe: str) -> Iterator[OlderVersion]:
    filesystem = storage.filesystem(folder)
    bucket, _, prefix = f"{folder}/".removeprefix("s3://").partition("/")
    call = partial(filesystem.call_s3, Bucket=bucket, **filesystem.req_kw)
    head = with_retries("read", probe, partial(call, "head_object", Key=probe.removeprefix(f"s3://{bucket}/")))
    if "VersionId" not in head:  # where versioning was suspended it is "null", and older versions may remain
        return
    request = {"Prefix": prefix}

    def older(item: dict[str, str], is_marker: bool = False) -> OlderVersion:
        delete = partial(call, "delete_object", Key=item["Key"], VersionId=item["VersionId"])
        return OlderVersion(f"s3://{bucket}/{item['Key']}", delete, is_marker)

    while True:
        page = with_retries("list the versions in", folder, partial(call, "list_object_versions", **request))
        yield from (older(item) for item in page.get("Versions", ()) if not item["IsLatest"])
        yield from (older(item, is_marker=True) for item in page.get("DeleteMarkers", ()))
        if not page.get("IsTruncated"):
            return
        request |= {"KeyMarker": page["NextKeyMarker"], "VersionIdMarker": page["NextVersionIdMarker"]}


_OLDER_VERSIONS = {"s3": _on_s3}
