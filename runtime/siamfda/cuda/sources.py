"""Where the CUDA sources and their CMake project are: inside a wheel, or at the top of a checkout."""

import hashlib
import re
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
PROJECT = _PACKAGE / "native" if (_PACKAGE / "native").is_dir() else _PACKAGE.parents[1]
KERNELS = PROJECT / "kernels"


@cache
def source_digest() -> str:
    files = sorted(path for path in KERNELS.rglob("*.*") if path.is_file())
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


@cache
def _constants() -> dict[str, int]:
    sources = "".join(path.read_text() for path in KERNELS.glob("*.cuh"))
    declarations = " ".join(re.findall(r"^constexpr int (.*?);", sources, re.MULTILINE))
    return {name: int(value) for name, value in re.findall(r"(k\w+) = (\d+)\b", declarations)}


def constants(*names: str) -> list[int]:
    """The values of the kernels' own `constexpr int`s, so that a launch cannot disagree with its kernel."""
    return [_constants()[name] for name in names]
