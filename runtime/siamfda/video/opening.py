"""From what a user typed to a source of frames."""

import re
from pathlib import Path

from siamfda._util.secrets import source_name
from siamfda.errors import InputError
from siamfda.video.base import DEFAULT_RATE, Source
from siamfda.video.decoding import Video
from siamfda.video.folders import ImageFolder
from siamfda.video.live import Camera, Stream

DEFAULT_TIMEOUT = 15.0


def is_url(location: str) -> bool:
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+]+://", location.strip()))


def local_path(location: str) -> Path | None:
    """The file or folder that is meant, or None for a camera or a URL."""
    camera = re.fullmatch(r"/dev/video[0-9]+", location) or (
        re.fullmatch(r"[0-9]{1,2}", location) and not Path(location).exists()
    )
    return None if camera or is_url(location) else Path(location)


def open_source(
    location: str, rate: float = DEFAULT_RATE, timeout: float = DEFAULT_TIMEOUT, threads: int = 0
) -> Source:
    """`rate` is for a folder, and `threads` for a file. A live source is not contacted until it is read."""
    path = local_path(location)
    if path is None:
        if is_url(location):
            return Stream(location.strip(), timeout)
        return Camera(int(location) if location.isdigit() else location, timeout)
    if not location or not path.exists():
        raise InputError(f"there is no video or folder at {source_name(location)!r}; check the path")
    return ImageFolder(path, rate) if path.is_dir() else Video(path, location, threads=threads)
