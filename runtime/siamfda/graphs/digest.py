"""A stamp for what is cached from rewritten graphs. It needs no onnx."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def rewriting_digest(*more_folders: Path) -> str:
    """Changes with the code of the rewrites, here and in `more_folders`."""
    sources = sorted(
        path for folder in (Path(__file__).parent, *more_folders) for path in folder.glob("*.py")
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
