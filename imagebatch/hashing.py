"""Fingerprints that are the same in every process and release."""

import hashlib
import json
from typing import Any


def fingerprint(*parts: Any) -> str:
    """128 bits, in hex, of values that JSON can hold."""
    return digest(json.dumps(parts, sort_keys=True).encode())


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
