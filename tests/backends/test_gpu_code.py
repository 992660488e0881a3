"""All that can be checked of the GPU code without a GPU."""

import ast
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from siamfda.backends.tensorrt.engine_builder import build_engine
from siamfda.cuda.launches import TILINGS, Launches
from siamfda.graphs.forms import graph_form
from siamfda.plan import GRAPHS, read_plan
from tests.helpers import ROOT

for module in ("cuda.bindings", "cudnn"):
    pytest.importorskip(module, reason="NVIDIA's libraries are not installed; .ci/run adds them")


@pytest.mark.parametrize("sm", [61, 75, 86, 90, 120])
def test_nvrtc_compiles_every_kernel(sm):
    from siamfda.cuda.compiler import compile_kernels, nvrtc_version

    if sm < 75 and nvrtc_version() >= (13, 0):
        pytest.skip("CUDA 13 dropped Pascal")

    names = Launches(np.float32).names() + Launches(np.float16).names()
    names += [tiling.kernel for tiling in TILINGS if sm == 90]
    symbols, _, cubin = compile_kernels(names, sm).partition(b"\n")
    assert cubin.startswith(b"\x7fELF") and symbols.count(b"_ZN7siamfda") == len(names)


@pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("g++"), reason="the emulator needs Linux and g++ 12"
)
def test_the_gpu_tests_pass_on_the_emulator():
    arguments = [sys.executable, "-m", "pytest", "-p", "tests.emulator.plugin", "-q", "tests/gpu"]
    run = subprocess.run(
        arguments, cwd=ROOT, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"}
    )
    assert run.returncode == 0 and "skipped" not in run.stdout, run.stdout + run.stderr


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize(
    ("name", "precision", "batch"), [("siamfda", "fp16", 1), ("lite", "fp32", 4), ("joint", "fp16", 1)]
)
def test_our_builder_builds_under_tensorrt_rtx(oracles, name, precision, batch, graph):
    trt = pytest.importorskip("tensorrt_rtx_bindings")
    plan = read_plan() if name == "lite" else oracles(name).plan
    assert (
        len(build_engine(trt, graph_form(plan, graph, precision, batch, features=True)))
        > len(plan.graphs[graph]) / 4
    )


def test_the_tensorrt_names_that_we_use_exist():
    wheels = sorted(Path(sys.prefix, "tensorrt-bindings").glob("*.whl"))
    if not wheels:
        pytest.skip(".ci/run downloads TensorRT's bindings")
    theirs = {"trt", "builder", "flags", "parser", "config", "engine", "context", "runtime", "contexts"}
    theirs |= {"ILogger", "Severity", "BuilderFlag", "TensorIOMode", "get_plugin_registry", "get_error"}
    used = set()
    for file in ("backends/tensorrt/backend.py", "backends/tensorrt/engine_builder.py"):
        for node in ast.walk(ast.parse((ROOT / "runtime/siamfda" / file).read_text())):
            if isinstance(node, ast.Attribute):
                owner = getattr(
                    node.value,
                    "func",
                    node.value.value if isinstance(node.value, ast.Subscript) else node.value,
                )
                if getattr(owner, "id", getattr(owner, "attr", "")) in theirs:
                    used.add(node.attr)
    assert {"execute_async_v3", "build_serialized_network", "load_library", "TF32", "desc"} <= used
    for wheel in wheels:
        old = "-8.6" in wheel.name
        wanted = used - {"clear", "__version__"} - ({"STRONGLY_TYPED"} if old else {"EXPLICIT_BATCH", "INT8"})
        binary = zipfile.ZipFile(wheel).read("tensorrt_bindings/tensorrt.so")
        assert [name for name in wanted if f"{name}\0".encode() not in binary] == [], wheel.name
