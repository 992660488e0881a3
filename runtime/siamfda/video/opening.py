"""From what a user typed to a source of frames."""

import re
from pathlib import Path

from siamfda._util.secrets import source_name
from siamfda.errors import InputError
from siamfda.video.folders import TIFF_ENDINGS
from siamfda.video.images import Images
from siamfda.video.live import Camera
from siamfda.video.source import DEFAULT_RATE, Source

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
    """`rate` is for images, and `threads` for a file. A live source is not contacted until it is read."""
    path = local_path(location)
    if path is None:
        if is_url(location):
            from siamfda.video.stream import Stream

            return Stream(location.strip(), timeout)
        return Camera(int(location) if location.isdigit() else location, timeout)
    if not location or not path.exists():
        raise InputError(f"there is no video or folder at {source_name(location)!r}; check the path")
    if path.is_dir() or path.suffix.lower() in TIFF_ENDINGS:
        return Images(path, rate)
    from siamfda.video.file import VideoFile  # only now, since FFmpeg takes a while to load

    return VideoFile(path, location, threads)
