"""From a label file's bytes to its text."""

from pathlib import Path
from typing import IO

from siamfda.errors import InputError

MAX_FILE_BYTES = 64 << 20
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference; the last two are Excel's


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        return read_opened(file, path)


def read_opened(file: IO[bytes], path: Path) -> str:
    """The text, with every kind of line end as a line feed. `path` is for messages."""
    from charset_normalizer import from_bytes

    content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(
            f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB; check that it is the right file"
        )
    # A table of numbers looks like noise to the library, so no reading is refused for looking so.
    readings = from_bytes(content, cp_isolation=ENCODINGS, threshold=100, preemptive_behaviour=False)
    match = min(readings, key=lambda reading: ENCODINGS.index(reading.encoding), default=None)
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{path} is not a text file; save it as CSV UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")
