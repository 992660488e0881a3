"""Building the TensorRT plugin library into the cache, and finding it there."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from siamfda._util.cache import cache_folder, make_key
from siamfda._util.files import replacing
from siamfda.cuda.sources import PROJECT, source_digest
from siamfda.errors import BackendError


def plugin_path(tensorrt_major: int, sm: int) -> Path:
    return cache_folder() / f"{make_key(f'plugins-trt{tensorrt_major}-sm{sm}', source_digest())}.so"


def _cmake(*arguments: str) -> None:
    run = subprocess.run(["cmake", *arguments], capture_output=True, text=True, errors="replace", check=False)
    if run.returncode:
        report = " ".join(re.sub(r"CMake Error at .*|-- Configuring incomplete.*", "", run.stderr).split())
        raise BackendError(f"the plugin library did not build: {report[:400]}")


def compile_plugin(tensorrt_root: Path | None, sm: int) -> Path:
    """The library is filed under its headers' version, so that no other TensorRT loads it."""
    if not shutil.which("cmake"):
        raise BackendError("the plugin library needs CMake; run: pip install cmake")
    with tempfile.TemporaryDirectory() as folder:
        build, installed = Path(folder, "build"), Path(folder, "installed")
        root = [f"-DTensorRT_ROOT={tensorrt_root.resolve()}"] if tensorrt_root else []
        _cmake("-S", str(PROJECT), "-B", str(build), f"-DCMAKE_CUDA_ARCHITECTURES={sm}", *root)
        _cmake("--build", str(build), "--config", "Release", "--parallel")
        _cmake("--install", str(build), "--config", "Release", "--prefix", str(installed))
        path = plugin_path(int((build / "tensorrt_major").read_text()), sm)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            shutil.copy(next(installed.iterdir()), scratch)
    return path
