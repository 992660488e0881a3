"""All that can be checked of the GPU code without a GPU."""

import ast
import math
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from siamfda.backends.cudnn.layers import lower
from siamfda.backends.cudnn.schedule import make_schedule
from siamfda.backends.tensorrt.engine_builder import build_engine
from siamfda.check import references
from siamfda.cuda.launches import TILINGS, Launches
from siamfda.graphs.forms import graph_form
from siamfda.plan import GRAPHS, read_plan
from tests.helpers import ROOT, assert_maps

for module in ("cuda.bindings", "cudnn"):
    pytest.importorskip(module, reason="NVIDIA's libraries are not installed; .ci/run adds them")


def interpret(graph, tensors, dtype):
    """Run the cuDNN backend's layers plainly, storing weights and activations as `dtype`."""

    def stored(array):
        return array.astype(dtype).astype(np.float32)

    for layer in lower(graph, half=dtype == np.float16)[0]:
        inputs, options = [tensors[name] for name in layer.inputs], dict(layer.options)
        if layer.op == "head_maps":
            return references.head_maps(*inputs)
        if layer.op == "conv":
            x, weight = (
                torch.from_numpy(a).permute(0, 3, 1, 2) for a in (inputs[0], stored(layer.weights[0]))
            )
            activation, bias = options.pop("activation"), torch.from_numpy(stored(layer.weights[1]))
            y = torch.nn.functional.conv2d(x, weight, bias, groups=x.shape[1] // weight.shape[1], **options)
            result = references.activate(y.permute(0, 2, 3, 1).numpy() + sum(inputs[1:]), activation)
        elif layer.op == "winograd_collect":
            geometry = (options[name] for name in ("size", "dilation", "rectify"))
            result = references.winograd_collect(*inputs, *layer.weights, *geometry)
        else:
            settings = {
                k: v
                for k, v in options.items()
                if k not in ("size", "channels", "kernel", "inputs", "outputs")
            }
            result = getattr(references, layer.op)(*inputs, *layer.weights, **settings)
        tensors[layer.outputs[0]] = tensors.get(layer.outputs[0], 0) + stored(result)
    return tensors["kernels"]


@pytest.mark.parametrize(
    ("name", "precision"),
    [("siamfda", "fp32"), ("siamfda", "fp16"), ("siamban", "fp32"), ("starter", "fp32")],
)
def test_the_layer_list_matches_the_oracle(oracles, name, precision):
    oracle, dtype = oracles(name), np.float16 if precision == "fp16" else np.float32
    template, search = (np.pad(crops, ((0, 0), (0, 0), (0, 0), (0, 1))).astype("f") for crops in oracle.crops)
    kernels = interpret(oracle.plan.graphs["template"], {"template": template}, dtype)
    maps = interpret(oracle.plan.graphs["search"], {"search": search, "kernels": kernels}, dtype)
    assert_maps(maps, oracle.maps, precision)


def test_the_papers_layers_branch_and_share_buffers(oracles):
    layers, shapes = lower(oracles("siamfda").plan.graphs["search"], half=True)
    sizes = {name: math.prod(shape) for name, shape in shapes.items()}
    schedule = make_schedule(layers, sizes, {"search", "kernels", "cls", "loc"})
    assert len(set(schedule.lanes)) >= 3 and schedule.lanes[0] == schedule.lanes[-1] == 0
    assert sum(schedule.buffer_sizes) < sum(sizes[layer.outputs[0]] for layer in layers) / 3
    launches = Launches(np.float16)
    assert {getattr(launches, la.op)(**la.options).kernel for la in layers if la.op != "conv"} <= set(
        launches.names()
    )


@given(st.integers(1, 300), st.sampled_from([(1,), (1, 2), (1, 4, 32)]))
def test_a_batch_splits_into_sizes_over_half_full(count, sizes):
    from siamfda.backends.pipeline.backend import split_batch

    parts = list(split_batch(count, sizes))
    assert sum(taken for taken, _ in parts) == count
    assert all(size in sizes and size / 2 < taken <= size for taken, size in parts)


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
    ("name", "precision", "batch"), [("siamfda", "fp16", 1), ("lite", "fp32", 4), ("lite", "fp16", 1)]
)
def test_our_builder_builds_under_tensorrt_rtx(oracles, name, precision, batch, graph):
    trt = pytest.importorskip("tensorrt_rtx_bindings")
    plan = read_plan() if name == "lite" else oracles(name).plan
    assert len(build_engine(trt, graph_form(plan, graph, precision, batch))) > len(plan.graphs[graph]) / 4


def test_the_tensorrt_names_that_we_use_exist():
    wheels = sorted(Path(sys.prefix, "tensorrt-bindings").glob("*.whl"))
    if not wheels:
        pytest.skip(".ci/run downloads TensorRT's bindings")
    theirs = {
        "trt",
        "builder",
        "flags",
        "parser",
        "config",
        "engine",
        "context",
        "runtime",
        "contexts",
        "ILogger",
        "Severity",
        "BuilderFlag",
        "get_plugin_registry",
        "get_error",
    }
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


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_cmake_builds_the_plugin_or_says_what_to_install():
    from siamfda.backends.tensorrt.plugin import compile_plugin
    from siamfda.errors import BackendError

    try:
        assert b"DepthwiseCorrelation" in compile_plugin(None, 86).read_bytes()
    except BackendError as error:
        assert "were not found; install" in str(error) or "was not found; install" in str(error)
