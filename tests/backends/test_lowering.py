"""The cudnn backend's layers and their schedule. These need none of NVIDIA's libraries."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from siamfda.backends.batches import split_batch
from siamfda.backends.cudnn.layers import lower
from siamfda.backends.cudnn.schedule import make_schedule
from siamfda.backends.onnxruntime.reference import sample_features
from siamfda.check import references
from siamfda.cuda.launches import Launches
from siamfda.graphs.forms import graph_form
from siamfda.plan import GRAPHS
from tests.helpers import assert_maps


def interpret(model, tensors, dtype, own_depthwise):
    """Run the cuDNN backend's layers plainly, storing weights and activations as `dtype`."""

    def stored(array):
        return array.astype(dtype).astype(np.float32)

    for layer in lower(model, dtype == np.float16, own_depthwise)[0]:
        inputs, options = [tensors[name] for name in layer.inputs], dict(layer.options)
        if layer.op == "head_maps":
            tensors["cls"], tensors["loc"] = references.head_maps(*inputs, options["levels"])
            continue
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
    return tensors


@pytest.mark.parametrize(
    ("name", "precision", "own_depthwise"),
    [
        ("siamfda", "fp32", True),
        ("siamfda", "fp16", True),
        ("siamban", "fp32", True),
        ("starter", "fp32", True),
        ("joint", "fp32", True),
        ("joint", "fp32", False),
    ],
)
def test_the_layer_list_matches_the_oracle(oracles, name, precision, own_depthwise):
    oracle, dtype = oracles(name), np.float16 if precision == "fp16" else np.float32
    tensors = {}
    for graph, crops in zip(GRAPHS, oracle.crops, strict=True):
        inputs = {graph: np.pad(crops, ((0, 0), (0, 0), (0, 0), (0, 1))).astype("f")}
        inputs |= {"kernels": tensors["kernels"]} if tensors else {}
        model = graph_form(oracle.plan, graph, standard=False, features=True)
        tensors = interpret(model, inputs, dtype, own_depthwise)
    assert_maps((tensors["cls"], tensors["loc"]), oracle.maps, precision)
    if name == "joint":
        assert np.allclose(tensors["features"].transpose(0, 3, 1, 2), sample_features(oracle.plan), atol=1e-3)


def test_the_papers_layers_branch_and_share_buffers(oracles):
    layers, shapes = lower(
        graph_form(oracles("siamfda").plan, "search", standard=False, features=True), half=True
    )
    sizes = {name: math.prod(shape) for name, shape in shapes.items()}
    schedule = make_schedule(layers, sizes, {"search", "kernels", "cls", "loc", "features"})
    assert len(set(schedule.lanes)) >= 3 and schedule.lanes[0] == schedule.lanes[-1] == 0
    assert sum(schedule.buffer_sizes) < sum(sizes[layer.outputs[0]] for layer in layers) / 3
    launches = Launches(np.float16)
    assert {getattr(launches, la.op)(**la.options).kernel for la in layers if la.op != "conv"} <= set(
        launches.names()
    )


@given(st.integers(1, 300), st.sampled_from([(1,), (1, 2), (1, 4, 32)]))
def test_a_batch_splits_into_sizes_over_half_full(count, sizes):
    parts = [(range(count)[rows], size) for rows, size in split_batch(count, sizes)]
    assert [row for rows, _ in parts for row in rows] == list(range(count))
    assert all(size in sizes and size / 2 < len(rows) <= size for rows, size in parts)
