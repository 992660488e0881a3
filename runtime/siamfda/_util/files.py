"""Writing files without losing any: an output replaces only what we wrote, and nobody has changed since.

Each output is marked with its size and checksum. The mark is an extended attribute of the file or, where
the system has none, a small file in `.siamfda/` beside it.
"""

import errno
import os
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from siamfda.errors import InputError

RECORDS_FOLDER = ".siamfda"
MODEL_ENDINGS = (".plan", ".onnx")  # neither footage nor labels, so an export may replace them unmarked
_ATTRIBUTE = "user.siamfda.output"
_BEING_WRITTEN = b"being written"  # stays on a file whose writer was killed
_CHUNK_BYTES = 1 << 20


def real_path(path: Path) -> Path:
    """`path` with its links followed. Unlike `Path.resolve`, a loop of links does not raise."""
    return Path(os.path.realpath(path))


def _checksum(path: Path) -> bytes:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            checksum = zlib.crc32(chunk, checksum)
        return f"{file.tell()} {checksum:08x}".encode()


def _mark_file(path: Path) -> Path:
    path = real_path(path)
    return path.parent / RECORDS_FOLDER / "outputs" / path.name


def _set_mark(path: Path, mark: bytes) -> None:
    try:
        os.setxattr(path, _ATTRIBUTE, mark)
    except (AttributeError, OSError):
        # An output without a mark is only safer: it will not be replaced.
        with suppress(OSError):
            _mark_file(path).parent.mkdir(parents=True, exist_ok=True)
            _mark_file(path).write_bytes(mark)


def _get_mark(path: Path) -> bytes | None:
    with suppress(AttributeError, OSError):
        return os.getxattr(path, _ATTRIBUTE)
    with suppress(OSError):
        return _mark_file(path).read_bytes()
    return None


def is_ours(path: Path) -> bool:
    """Whether `path` is one of our outputs, unchanged. An edited output belongs to its editor."""
    mark = _get_mark(path) if path.is_file() else None
    return mark is not None and (mark == _BEING_WRITTEN or mark == _checksum(path))


def is_replaceable(path: Path) -> bool:
    """Whether writing to `path` would lose nothing of the user's."""
    if not path.is_file():
        return not path.is_dir()  # absent, a pipe or a device
    return path.stat().st_size == 0 or real_path(path).suffix in MODEL_ENDINGS or is_ours(path)


def _require_replaceable(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"the output {path} is a folder; name a file")
    if not is_replaceable(path):
        raise InputError(
            f"the output {path} would overwrite a file that siamfda did not write, or that was edited since; "
            "choose another name, or delete it first"
        )


def _identity(path: Path) -> object:
    """The same for every name of one file, links included."""
    if path.exists():
        status = path.stat()
        return status.st_dev, status.st_ino
    return real_path(path)


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path] = ()) -> None:
    """Raise if an output is an input, another output, a folder, or a file that is not ours to replace."""
    outputs = list(outputs)
    taken = {_identity(path): f"the input {path}" for path in inputs}
    for path in outputs:
        if (identity := _identity(path)) in taken:
            raise InputError(f"the output {path} would overwrite {taken[identity]}; choose another name")
        taken[identity] = f"the output {path}"
    for path in outputs:
        _require_replaceable(path)


def require_writable(path: Path) -> None:
    """Fail now, not after the work, and leave what is there as it is."""
    existed = path.exists()
    try:
        if not path.is_fifo():  # opening and closing one would end its reader
            path.open("ab").close()
    except OSError as error:
        raise InputError(f"cannot write {path} ({error.strerror}); choose another place") from None
    if not existed:
        real_path(path).unlink()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block ends without an error.

    This is for files at places that we choose, such as the cache. Users' places take `replacing_output`.
    """
    target = real_path(path)
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    scratch = target.with_name(f".{uuid.uuid4().hex[:12]}.part{path.suffix}")
    try:
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        if error.filename in (None, str(scratch)):
            error.filename = str(path)
        raise
    finally:
        if scratch.exists():
            scratch.unlink()


@contextmanager
def replacing_output(path: Path) -> Iterator[Path]:
    """As `replacing`, for an output: it refuses to replace what is not ours, and marks what it wrote."""
    _require_replaceable(path)
    if path.exists() and not path.is_file():  # a pipe or a device is written to, and never replaced
        yield path
        return
    with replacing(path) as scratch:
        yield scratch
    _set_mark(path, _checksum(path))


def write_outputs(contents: Mapping[Path, bytes]) -> None:
    """Write files that belong together. None is replaced until all have been written."""
    with ExitStack() as stack:
        for path, content in contents.items():
            stack.enter_context(replacing_output(path)).write_bytes(content)


@contextmanager
def growing_output(path: Path) -> Iterator[None]:
    """Around an output that is written in place, so that it can be read while it grows."""
    _require_replaceable(path)
    if path.exists() and not path.is_file():
        yield
        return
    path.write_bytes(b"")
    _set_mark(path, _BEING_WRITTEN)
    try:
        yield
    finally:
        if path.is_file():
            _set_mark(path, _checksum(path))


def rename_output(path: Path, new_path: Path) -> None:
    """Give an output another name, under which it is still ours."""
    _require_replaceable(new_path)
    mark = _get_mark(path) or _checksum(path)
    path.replace(new_path)
    _mark_file(path).unlink(missing_ok=True)
    _set_mark(new_path, mark)
