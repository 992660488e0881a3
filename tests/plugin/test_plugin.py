"""The TensorRT plugins. No registry has TensorRT's headers: set TensorRT_ROOT to a checkout of them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from siamfda.backends.tensorrt.plugin import compile_plugin
from siamfda.errors import BackendError
from tests.helpers import ROOT

TENSORRT_ROOT = os.environ.get("TensorRT_ROOT", "/usr")  # noqa: SIM112
FOLDERS = [Path(TENSORRT_ROOT, "include"), *Path("/usr/include").glob("*-linux-gnu")]
HAS_HEADERS = any((folder / "NvInferRuntime.h").exists() for folder in FOLDERS)
needs_headers = pytest.mark.skipif(not HAS_HEADERS, reason="TensorRT's headers are absent; set TensorRT_ROOT")
pytestmark = pytest.mark.skipif(
    not shutil.which("cmake") or not shutil.which("g++"), reason="needs CMake, g++"
)


@needs_headers
def test_the_plugins_match_the_reference():
    for command in (
        ["cmake", "-S", ROOT, "-B", "build", "-DSIAMFDA_TESTS=ON"],
        ["cmake", "--build", "build"],
        ["ctest", "--test-dir", "build", "--output-on-failure", "--no-tests=error"],
    ):
        run = subprocess.run(command, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr


@needs_headers
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_the_library_builds_into_the_cache():
    assert b"DepthwiseCorrelation" in compile_plugin(None, 86).read_bytes()


@pytest.mark.skipif(HAS_HEADERS, reason="TensorRT's headers are installed")
def test_a_build_without_headers_says_where_to_get_them():
    with pytest.raises(BackendError, match="headers were not found; install"):
        compile_plugin(None, 86)
