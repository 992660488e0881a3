"""Where the CUDA sources and their CMake project are: inside a wheel, or at the top of a checkout."""

import hashlib
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
PROJECT = _PACKAGE / "native" if (_PACKAGE / "native").is_dir() else _PACKAGE.parents[1]
KERNELS = PROJECT / "kernels"


@cache
def source_digest() -> str:
    files = sorted(path for path in KERNELS.rglob("*.*") if path.is_file())
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
