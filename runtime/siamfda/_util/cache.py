"""What is slow to build, such as TensorRT engines and compiled kernels, kept in the user's cache."""

import hashlib
import logging
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import platformdirs

from siamfda._util.files import replacing
from siamfda.errors import DeviceError

log = logging.getLogger(__name__)
Loaded = TypeVar("Loaded")
CHECKSUM_BYTES = 32


def cache_folder() -> Path:
    return Path(os.environ.get("SIAMFDA_CACHE") or platformdirs.user_cache_dir("siamfda", appauthor=False))


def make_key(label: str, *parts: object) -> str:
    """A file name that changes with any part. Nothing from a plan reaches it except through the hash."""
    return f"{label}-{hashlib.sha256(repr(parts).encode()).hexdigest()[:24]}"


def read_entry(key: str) -> bytes | None:
    """None if the entry is absent, cut short or changed."""
    with suppress(OSError):
        entry = (cache_folder() / key).read_bytes()
        if entry[:CHECKSUM_BYTES] == hashlib.sha256(content := entry[CHECKSUM_BYTES:]).digest():
            return content
    return None


def write_entry(key: str, content: bytes, quietly: bool = False) -> None:
    """Processes that write one key at once each leave a whole entry. `quietly` is for what is soon made."""
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with replacing(cache_folder() / key) as scratch:
            scratch.write_bytes(hashlib.sha256(content).digest() + content)
    except OSError as error:
        if not quietly:
            log.warning(
                "cannot write to the cache at %s (%s); set SIAMFDA_CACHE", cache_folder(), error.strerror
            )


def delete_entries(label: str) -> None:
    for path in cache_folder().glob(f"{label}-*"):
        with suppress(OSError):
            path.unlink()


def obtain(
    key: str, stored: Mapping[str, bytes], build: Callable[[], bytes], load: Callable[[bytes], Loaded]
) -> tuple[bytes, Loaded]:
    """The first that loads of the plan's copy, the cache's, and a new one."""
    for find in (stored.get, read_entry):
        if (content := find(key)) is not None:
            with suppress(DeviceError):
                return content, load(content)
    content = build()
    loaded = load(content)
    write_entry(key, content)
    return content, loaded
