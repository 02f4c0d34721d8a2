"""Removing what a bucket keeps of our deleted and overwritten files."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from fsspec.asyn import sync

from imagebatch.errors import StorageFault
from imagebatch.storage.faults import with_retries
from imagebatch.storage.overlap import overlapped
from imagebatch.storage.protocols import AZURE, GCS, S3, store_at
from imagebatch.storage.store import Storage


class OlderVersion(NamedTuple):
    url: str
    delete: Callable[[], object]
    is_marker: bool = False  # it hides the versions before it


def remove_older_versions(storage: Storage, folder: str, is_ours: Callable[[str], bool], probe: str) -> int:
    """Delete every version but the current one of our files under `folder`, and give their number.

    `probe` is a file of ours in the same bucket that was just written. Its metadata says whether the bucket keeps
    versions, so one that keeps none needs no further permission.
    """
    older_versions = _OLDER_VERSIONS.get(store_at(folder))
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


def _on_gcs(storage: Storage, folder: str, probe: str) -> Iterator[OlderVersion]:
    """An object does not say whether its bucket keeps versions, but listing them needs no more than listing does."""
    call = storage.filesystem(folder).call
    bucket, _, prefix = f"{folder}/".removeprefix("gs://").partition("/")
    list_page, token = partial(call, "GET", "b/{}/o", bucket, prefix=prefix, versions="true", json_out=True), None
    while True:
        page = with_retries("list the versions in", folder, partial(list_page, pageToken=token))
        for item in page.get("items", ()):
            if "timeDeleted" in item:  # when it stopped being current
                delete = partial(call, "DELETE", "b/{}/o/{}", bucket, item["name"], generation=item["generation"])
                yield OlderVersion(f"gs://{bucket}/{item['name']}", delete)
        if not (token := page.get("nextPageToken")):
            return


def _on_azure(storage: Storage, folder: str, probe: str) -> Iterator[OlderVersion]:
    filesystem = storage.filesystem(folder)
    container, prefix, _ = filesystem.split_path(f"{folder}/")
    client, run = filesystem.service_client.get_container_client(container), partial(sync, filesystem.loop)

    async def older_blobs() -> list[Any]:
        blobs = client.list_blobs(name_starts_with=prefix, include=["versions"])
        return [blob async for blob in blobs if blob.version_id and not blob.is_current_version]

    probed = client.get_blob_client(filesystem.split_path(probe)[1])
    if with_retries("read", probe, partial(run, probed.get_blob_properties)).version_id:
        for blob in with_retries("list the versions in", folder, partial(run, older_blobs)):
            delete = partial(run, client.delete_blob, blob.name, version_id=blob.version_id)
            yield OlderVersion(f"{folder}/{blob.name.removeprefix(prefix)}", delete)


_OLDER_VERSIONS = {S3: _on_s3, GCS: _on_gcs, AZURE: _on_azure}
