"""What a storage error means: retry it, blame one object, or stop the run."""

import errno
import re
from collections.abc import Callable
from typing import TypeVar

import tenacity

from imagebatch.errors import Status, StorageFault

T = TypeVar("T")
ATTEMPTS = 5  # they span a few seconds, which rides out throttling; a later run tries the photo again
FIRST_WAIT = 0.25  # seconds
# In these tables, None marks a fault of the whole store or of the credentials, which stops the run.
# s3fs raises the same PermissionError for bad keys, a denied object and an archived one, so read the S3 code.
_S3_CODES: dict[str, Status | None] = {
    "InvalidObjectState": Status.ARCHIVED,
    **dict.fromkeys(["InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"]),
    **dict.fromkeys(["TokenRefreshRequired", "AllAccessDisabled", "AccountProblem", "RequestTimeTooSkewed"]),
}
_AZURE_CODES: dict[str, Status | None] = {
    **dict.fromkeys(["BlobArchived", "BlobBeingRehydrated"], Status.ARCHIVED),
    **dict.fromkeys(["AuthorizationPermissionMismatch", "InsufficientAccountPermissions"], Status.DENIED),
    **dict.fromkeys(["AuthenticationFailed", "InvalidAuthenticationInfo", "NoAuthenticationInformation"]),
    **dict.fromkeys(["AuthorizationFailure", "AccountIsDisabled", "KeyBasedAuthenticationNotPermitted"]),
}
# Any other answer from Azure or GCS. Asking again helps only after a timeout, throttling or the server's own fault.
_HTTP_CODES: dict[int, Status | None] = {400: Status.BAD_PATH, 401: None, 403: Status.DENIED, 404: Status.MISSING}
_BAD_CREDENTIALS = re.compile(r".*Credential.*|ClientAuthenticationError|RefreshError")
_LIBRARIES = ("botocore", "aiobotocore", "aiohttp", "gcsfs", "google", "azure")
_ERRORS: dict[int | None, Status | None] = {
    **dict.fromkeys([errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EMFILE, errno.EFBIG, errno.EEXIST]),
    **dict.fromkeys([errno.EISDIR, errno.ENAMETOOLONG, errno.ELOOP], Status.BAD_PATH),
    errno.ENOTDIR: Status.MISSING,
}


def with_retries(action: str, url: str, attempt: Callable[[], T]) -> T:
    """Call `attempt`, with back-off while the fault may pass. Storage errors leave as `StorageFault`."""
    try:
        return attempt()  # the usual case, without the cost of setting up retries
    except Exception as error:
        failure = error
    if _is_passing(failure):
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_passing),
            wait=tenacity.wait_random_exponential(4 * FIRST_WAIT, min=FIRST_WAIT),
            stop=tenacity.stop_after_attempt(ATTEMPTS - 1),
            reraise=True,
        )
        try:
            return retrying(attempt)
        except Exception as error:
            failure = error
    if not _is_from_storage(failure):
        raise failure
    reason = " ".join((getattr(failure, "strerror", None) or str(failure) or type(failure).__name__).split())
    status = _status(failure)
    is_file_in_the_way = action == "write" and isinstance(failure, NotADirectoryError)
    reason = "it does not exist" if status == Status.MISSING and not is_file_in_the_way else reason
    raise StorageFault(f"cannot {action} {url}: {reason}", status) from failure


def _is_from_storage(error: BaseException) -> bool:
    library = type(error).__module__.partition(".")[0]
    return isinstance(error, OSError) or library in _LIBRARIES or _is_from_gcsfs(error, ValueError, "Bad Request: ")


def _is_from_gcsfs(error: BaseException, kind: type[Exception], start: str) -> bool:
    """gcsfs raises some answers as plain errors, which only their text tells apart."""
    return type(error) is kind and str(error).startswith(start)


def _is_passing(error: BaseException) -> bool:
    return _is_from_storage(error) and _status(error) == Status.UNAVAILABLE


def _status(error: BaseException) -> Status | None:
    """What an error says of the one object that was asked for, or None if it concerns them all."""
    response = getattr(error.__cause__ or error, "response", None)
    code = response.get("Error", {}).get("Code") if isinstance(response, dict) else None
    if code in _S3_CODES:
        return _S3_CODES[code]
    if (code := getattr(error, "error_code", None)) in _AZURE_CODES:
        return _AZURE_CODES[code]
    if _BAD_CREDENTIALS.fullmatch(type(error).__name__):
        return None
    if (answer := getattr(error, "status_code", None) or getattr(error, "code", None)) in _HTTP_CODES:
        return _HTTP_CODES[answer]
    if _is_from_gcsfs(error, ValueError, "Bad Request: "):
        return Status.BAD_PATH
    if (number := getattr(error, "errno", None)) in _ERRORS:
        return _ERRORS[number]
    if isinstance(error, FileNotFoundError):
        return Status.MISSING
    if isinstance(error, PermissionError) or _is_from_gcsfs(error, OSError, "Forbidden: "):
        return Status.DENIED
    return Status.BAD_PATH if type(error).__name__ == "ParamValidationError" else Status.UNAVAILABLE
