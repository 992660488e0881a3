"""Writing files so that a reader sees the old one or the new one, never a part."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from siamfda.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block ends without an error."""
    scratch = path.with_name(f".{uuid.uuid4().hex[:12]}.part{path.suffix}")
    try:
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        if error.filename in (None, str(scratch)):
            error.filename = str(path)
        raise
    finally:
        if scratch.exists():
            scratch.unlink()


def _identity(path: Path) -> object:
    """The same for every name of one file, links included."""
    if path.exists():
        status = path.stat()
        return status.st_dev, status.st_ino
    return path.resolve()


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    taken = {_identity(path): f"the input {path}" for path in inputs}
    for path in outputs:
        if (identity := _identity(path)) in taken:
            raise InputError(f"the output {path} would overwrite {taken[identity]}; choose another name")
        taken[identity] = f"the output {path}"


def require_writable(path: Path) -> None:
    """Fail now, not after the work, and leave what is there as it is."""
    existed = os.path.lexists(path)
    try:
        if not path.is_fifo():  # opening and closing one would end its reader
            path.open("ab").close()
    except OSError as error:
        raise InputError(f"cannot write {path} ({error.strerror}); choose another place") from None
    if not existed:
        path.unlink()
