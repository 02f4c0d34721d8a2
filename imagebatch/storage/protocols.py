"""What differs from one kind of store to another: how to connect, how to name a file, and how to send headers."""

import logging
import os
import re
from typing import Any

import fsspec

from imagebatch.errors import BadInput, Status, StorageFault
from imagebatch.storage.urls import LOCAL, ONE_VERSION, canonical, protocol_of

S3, GCS, AZURE, HDFS = "s3", "gs", "abfs", "hdfs"
OBJECT_STORES = (S3, GCS, AZURE)  # an object appears whole or not at all
SAFE_OUTPUTS = (LOCAL, HDFS, *OBJECT_STORES)  # on the first two, a finished draft is renamed
CONNECTIONS = 64  # for the requests in flight: those that read photos, and as many that write
_SAME_STORE = {"az": AZURE, "abfss": AZURE, "arrow_hdfs": HDFS}
_ORIGIN = re.compile(r"[^/]*://[^/]*")

os.environ.setdefault("GCSFS_NO_TELEMETRY", "1")  # or it describes the machine and its caller in each request
logging.getLogger("gcsfs").addHandler(logging.NullHandler())  # it prints a trace of each error that it also raises


def store_of(protocol: str) -> str:
    """One name for the protocols that share a file system, and so its options."""
    return _SAME_STORE.get(canonical(protocol), canonical(protocol))


def store_at(url: str) -> str:
    return store_of(protocol_of(url))


def connect(url: str, configured: dict[str, Any]) -> Any:
    """The file system for a URL, at the host or account that it names. fsspec reuses those that it has made."""
    store = store_at(url)
    try:
        kind = fsspec.get_filesystem_class(store)
        named = {} if store == LOCAL else _named_in(url, kind)
        _keep_secrets_to_their_host(configured, named)
        options: dict[str, Any] = {"use_listings_cache": False} | configured | named
        if store == S3:  # with concurrency, s3fs spends a HEAD on every read
            pool = {"max_pool_connections": CONNECTIONS} | options.get("config_kwargs", {})
            options = {"max_concurrency": 1} | options | {"config_kwargs": pool}
        filesystem = kind(**options)
    except (ImportError, TypeError, ValueError) as error:
        raise BadInput(f"cannot open {url}: {error}") from None
    except OSError as error:  # HDFS connects at once
        raise StorageFault(f"cannot open {url}: {error}") from error
    # A connection string outranks the account that adlfs is asked for.
    if "account_name" in named and (account := filesystem.service_client.account_name) != named["account_name"]:
        raise BadInput(f"{url} is in the account {named['account_name']}, but the storage options are for {account}")
    return filesystem


def _named_in(url: str, kind: Any) -> dict[str, Any]:
    origin = _origin(url)  # alone, because fsspec would take a `?` or `#` in a file's name for an option
    named = kind._get_kwargs_from_urls(origin)
    if store_at(url) == AZURE and (account := re.search(r"[@/]([^@/.]+)\.[^@/]+$", origin)):
        named["account_name"] = account[1]  # adlfs finds it only in the public cloud's hosts
    if store_at(url) in OBJECT_STORES and ONE_VERSION.search(url):
        named["version_aware"] = True
    return named


def _keep_secrets_to_their_host(configured: dict[str, Any], named: dict[str, Any]) -> None:
    """A table's path can name any host, so refuse one that the configured password or token is not for."""
    hosts = configured.get("host"), named.get("host")
    if configured.keys() & {"password", "token"} and all(hosts) and hosts[0] != hosts[1]:
        raise BadInput(f"the storage options hold a secret for {hosts[0]}, which is not sent to {hosts[1]}")


def _origin(url: str) -> str:
    return found[0] if (found := _ORIGIN.match(url)) else ""


def path_in(filesystem: Any, url: str) -> str:
    """What to call a file when asking its file system. Some parse a URL, and would lose what follows a `?`."""
    store, path = store_at(url), url.removeprefix(_origin(url))
    if store in (HDFS, "webhdfs"):
        return path or "/"
    if store == AZURE and not filesystem._strip_protocol(url).endswith(path):
        raise StorageFault(f"adlfs cannot address {url}, for the ? or # in its name", Status.BAD_PATH)
    return url


def headers(store: str, content_type: str, cache_control: str) -> dict[str, Any]:
    """The arguments with which a write sets how the object is served."""
    if store == S3:
        return _given(ContentType=content_type, CacheControl=cache_control)
    if store == GCS:
        return _given(content_type=content_type, fixed_key_metadata=_given(cache_control=cache_control))
    if store == AZURE and (given := _given(content_type=content_type, cache_control=cache_control)):
        from azure.storage.blob import ContentSettings  # installed with adlfs

        return {"content_settings": ContentSettings(**given)}
    return {}


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}
