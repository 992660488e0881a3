"""Every form of the exported graphs, against the oracles."""

from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

import siamfda
from siamfda.backends.onnxruntime.blocked import to_blocked
from siamfda.backends.onnxruntime.cpu_forms import channel_block
from siamfda.backends.onnxruntime.cpu_int8 import to_cpu_int8
from siamfda.backends.onnxruntime.session import Session
from siamfda.backends.verify import relative_error, run_crops
from siamfda.check import references
from siamfda.frames.base import ArrayFrame, Window
from siamfda.graphs import fused
from siamfda.graphs.byte_input import pad_to_four_channels
from siamfda.graphs.editing import Builder, attributes, constants, parse
from siamfda.graphs.forms import graph_form
from siamfda.graphs.int8 import quantise_filter
from siamfda.plan import GRAPHS, read_plan
from siamfda_export.calibration import calibrate
from siamfda_export.checkpoint import load_network
from siamfda_export.config import LITE
from siamfda_export.network import Network
from siamfda_export.planning import make_plan, run_network, sample_crops, untrained_network
from tests.helpers import DATA, assert_maps, planar

LAST, FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


class DepthwiseCorrelation(OpRun):
    op_domain = fused.DOMAIN

    def _run(self, search, kernels, **_):
        wide = (x.transpose(LAST).astype("f") for x in (search, kernels))
        return (references.correlation(*wide).transpose(FIRST).astype(search.dtype),)


class SoftmaxPool(OpRun):
    op_domain = fused.DOMAIN

    def _run(self, t, weight, **_):
        return (
            references.softmax_pool(t.transpose(LAST).astype("f"), weight).transpose(FIRST).astype(t.dtype),
        )


class Conv(OpRun):
    """ONNX's own reference takes minutes. This one sums in FP32 and rounds its result, as a GPU does."""

    def _run(self, x, weight, bias, strides, pads, dilations, group, **_):
        tensors = (torch.tensor(array, dtype=torch.float32) for array in (x, weight, bias))
        y = torch.nn.functional.conv2d(*tensors, strides or 1, (pads or [0])[0], dilations or 1, group)
        return (y.numpy().astype(x.dtype),)


class MaxPool(OpRun):
    def _run(self, x, **_):
        return (references.max_pool(x.transpose(LAST)).transpose(FIRST),)


def open_session(model, threads):
    return Session(model.SerializeToString(), threads).native


def run_form(plan, crops, **form):
    models = [graph_form(plan, name, **form) for name in GRAPHS]
    for model in models:
        onnx.checker.check_model(model, full_check=form.get("precision", "fp32") != "fp32")
    if form.get("standard", True):
        template, search = (open_session(model, 0) for model in models)
    else:
        template, search = (
            ReferenceEvaluator(m, new_ops=[DepthwiseCorrelation, SoftmaxPool, Conv, MaxPool]) for m in models
        )
    (kernels,) = template.run(None, {"template": planar(crops[0])})
    return search.run(None, {"search": planar(crops[1]), "kernels": kernels})


@pytest.mark.parametrize("standard", [True, False], ids=["standard", "fused"])
@pytest.mark.parametrize("name", ["siamfda", "siamban", "starter", "joint"])
def test_both_forms_match_the_oracle(oracles, name, standard):
    oracle = oracles(name)
    assert_maps(run_form(oracle.plan, oracle.crops, standard=standard), oracle.maps)


@pytest.mark.parametrize(
    ("name", "standard"), [("siamfda", False), ("starter", False), ("starter", True), ("joint", False)]
)
def test_fp16_matches_the_oracle(oracles, name, standard):
    oracle = oracles(name)
    maps = run_form(oracle.plan, oracle.crops, precision="fp16", standard=standard)
    assert_maps(maps, oracle.maps, "fp16")
    assert [part.dtype for part in maps] == [np.float32] * 2


@pytest.mark.parametrize("form", [{}, {"batch": 3}, {"standard": False}])
def test_three_different_templates_batch(oracles, form):
    oracle = oracles("starter")
    crops = sample_crops(oracle.plan.geometry, 3)
    alone = [run_network(oracle.network, crops[0][[i]], crops[1][[i]]) for i in range(3)]
    assert relative_error(alone[0][0], run_network(oracle.network, crops[0][[1]], crops[1][[0]])[0]) > 0.01
    assert_maps(run_form(oracle.plan, crops, **form), map(np.concatenate, zip(*alone, strict=True)))


@pytest.mark.parametrize("name", ["siamfda", "starter", "joint"])
def test_the_cpu_backend_matches_the_oracle(oracles, name):
    oracle = oracles(name)
    with siamfda.Model(oracle.plan, device="cpu") as model:
        assert bool(model.backend.graph("search", model.backend.threads).filters) == (name == "siamfda")
        assert_maps(run_crops(model.backend, *oracle.crops), oracle.maps)


@pytest.mark.parametrize("change", [{}, {"narrow_size": 191}, {"head": "levels"}, {"context": "non-local"}])
def test_the_narrow_graph_matches_torch(change):
    plan = make_plan(network := untrained_network(replace(LITE, **change)))
    templates, searches = sample_crops(plan.geometry, 3)
    searches = plan.geometry.narrow_part(searches)
    with siamfda.Model(plan, device="cpu") as model:
        kept = [model.template(Window.whole(crop)) for crop in templates]
        maps = model.search([Window.whole(crop) for crop in searches], kept, narrow=True)
    assert_maps(maps, run_network(network, templates, searches))
    assert maps.cls.shape[-1] == plan.geometry.narrow.map_size < plan.geometry.map_size


def test_the_fda_product_does_not_overflow_fp16():
    network = load_network(DATA / "starter.safetensors")
    block, products = network.neck.gam2, []
    with torch.no_grad():  # the same function, with a t that is 300 times larger
        for parameter, factor in (
            (block.theta.weight, 300),
            (block.theta.bias, 300),
            (block.g.weight, 1 / 300),
            (block.W[0].weight, 300**-2),
        ):
            parameter *= factor
    block.W.register_forward_pre_hook(lambda _, inputs: products.append(inputs[0].abs().max()))
    plan = make_plan(network)
    assert max(products) > np.finfo(np.float16).max
    assert_maps(run_form(plan, plan.samples[:2], precision="fp16", standard=False), plan.samples[2:], "fp16")


@pytest.mark.parametrize(
    "change",
    [
        {"context": "non-local"},
        {"context": "none"},
        {"se": False},
        {"head": "levels", "tower": 2},
        {"width": 24},
    ],
)
def test_ablations_export(change):
    plan = make_plan(untrained_network(replace(LITE, **change)))
    assert_maps(run_form(plan, plan.samples[:2]), plan.samples[2:])
    onnx.checker.check_model(graph_form(plan, "search", "fp16"), full_check=True)
    assert_maps(cpu_maps(calibrate(plan, map(ArrayFrame, plan.samples.search)), "fp32"), plan.samples[2:])


@pytest.mark.parametrize("change", [{"context": "non-local"}, {"context": "none", "se": False}])
def test_ablations_run_in_int8(oracles, change):
    starter = oracles("starter").network  # since untrained weights magnify any rounding
    network = Network(replace(starter.config, **change)).eval()
    network.load_state_dict({k: v for k, v in starter.state_dict().items() if ".gam" not in k}, strict=False)
    plan = make_plan(network)
    assert_maps(
        cpu_maps(calibrate(plan, map(ArrayFrame, plan.samples.search)), "int8"), plan.samples[2:], "int8"
    )


def cpu_maps(plan, precision):
    with siamfda.Model(plan, device="cpu", precision=precision, max_batch=1) as model:
        return run_crops(model.backend, *plan.samples[:2])


@pytest.mark.parametrize("name", ["siamfda", "starter"])
def test_calibration_keeps_fp32_to_the_bit_and_int8_close(oracles, name):
    plan = oracles(name).plan
    calibrated = calibrate(plan, map(ArrayFrame, plan.samples.search))
    assert calibrated.graphs["search"] != plan.graphs["search"]
    assert all(map(np.array_equal, cpu_maps(calibrated, "fp32")[:2], cpu_maps(plan, "fp32")[:2]))
    assert_maps(cpu_maps(calibrated, "int8"), plan.samples[2:], "int8")


@pytest.mark.parametrize("dot_products", [False, True])
def test_int8_weights_cannot_saturate_a_cpu_without_dot_products(dot_products):
    plan = read_plan()
    model = graph_form(plan, "search", batch=1, standard=False)
    pad_to_four_channels(model)
    to_cpu_int8(model, plan.ranges, dot_products)
    stored = {name: numpy_helper.to_array(tensor) for name, tensor in constants(model).items()}
    filters = [stored.get(node.input[3]) for node in model.graph.node if node.op_type == "QLinearConv"]
    dense = [np.abs(weight).max() for weight in filters if weight is not None and weight.shape[1] > 1]
    assert len(dense) > 20 and set(dense) == {127 if dot_products else 64}


def test_one_huge_channel_does_not_spoil_int8():
    network = load_network(DATA / "starter.safetensors")
    block = network.backbone.blocks[2][1]
    with torch.no_grad():  # the same function
        block.pw_exp.bn.weight[5] *= 1000
        block.pw_exp.bn.bias[5] *= 1000
        block.dw_mid.conv.weight[5] /= 1000
    plan = make_plan(network)
    maps = cpu_maps(calibrate(plan, map(ArrayFrame, plan.samples.search)), "int8")
    assert max(map(relative_error, maps, plan.samples[2:])) < 0.06


@given(st.integers(0, 1000), st.sampled_from([3, 5]))
def test_a_kernels_rounding_errors_cancel(seed, side):
    weight = np.random.default_rng(seed).standard_normal((4, 6, side, side), "f")
    levels, (scale, _) = quantise_filter(weight, np.zeros(4), np.ones(()))
    errors = levels - weight / scale[:, None, None, None]
    assert np.abs(errors).max() < 1 and np.abs(errors.sum((2, 3))).max() < 0.501


def test_the_portable_int8_form_stays_close():
    plan = read_plan()
    assert_maps(run_form(plan, plan.samples[:2], precision="int8"), plan.samples[2:], "int8")
    model = graph_form(plan, "search", "int8")
    convs, stored = [node for node in model.graph.node if node.op_type == "Conv"], constants(model)
    assert sum(node.input[1] not in stored for node in convs) > 20
    # TensorRT finds no INT8 for depthwise convolutions.
    assert all(node.input[1] in stored for node in convs if attributes(node).get("group", 1) >= 32)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_opencv_runs_the_onnx_files(precision):
    plan = read_plan()
    template, search = (
        cv2.dnn.readNetFromONNX(
            np.frombuffer(graph_form(plan, name, precision).SerializeToString(), np.uint8)
        )
        for name in GRAPHS
    )
    template.setInput(planar(plan.samples.template[:1]))
    search.setInput(template.forward(), "kernels")
    search.setInput(planar(plan.samples.search[:1]), "search")
    assert_maps(search.forward(["cls", "loc"]), [maps[:1] for maps in plan.samples[2:]], precision)


def test_export_folds_and_merges(oracles):
    ops = [node.op_type for node in parse(oracles("siamfda").plan.graphs["search"]).graph.node]
    assert (ops.count(fused.CORRELATION), ops.count(fused.SOFTMAX_POOL), ops.count("BatchNormalization")) == (
        1,
        3,
        0,
    )
    assert ops[ops.index(fused.CORRELATION) :].count("Conv") == 2


@given(
    size=st.integers(24, 33),
    dilation=st.sampled_from([1, 2, 3, 4]),
    padded=st.booleans(),
    groups=st.integers(1, 2),
    native=st.booleans(),
)
def test_winograd_equals_the_convolution(size, dilation, padded, groups, native):
    rng, padding, builder = np.random.default_rng(size), dilation * padded, Builder()
    x, weight, bias = (
        rng.standard_normal(shape, "f") for shape in ((1, 128 * groups, size, size), (32, 128, 3, 3), 32)
    )
    expected = torch.nn.functional.conv2d(
        *map(torch.tensor, (x, weight, bias)), 1, padding, dilation, groups
    ).numpy()
    conv = builder.add(
        "Conv", "x", weight, bias, strides=[1, 1], pads=[padding] * 4, dilations=[dilation] * 2, group=groups
    )
    builder.add("Identity", conv, output="y")
    x_info, conv_info, y_info = (
        helper.make_tensor_value_info(n, 1, a.shape) for n, a in (("x", x), (conv, expected), ("y", expected))
    )
    graph = helper.make_graph([], "g", [x_info], [y_info], value_info=[conv_info])
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", fused.OPSET)], ir_version=fused.IR_VERSION
    )
    builder.store(model.graph)
    filters = to_blocked(model, channel_block() if native else 1)
    assert len(filters) == 1
    assert relative_error(open_session(model, 1).run(None, {"x": x, **filters})[0], expected) < 1e-5


@pytest.mark.parametrize("name", ["siamfda", "joint"])
def test_a_cpu_without_blocked_operators_matches_the_oracle(oracles, monkeypatch, name):
    monkeypatch.setattr("siamfda.backends.onnxruntime.cpu_forms.channel_block", lambda: 1)
    monkeypatch.setenv("SIAMFDA_CACHE", "cache")
    oracle = oracles(name)
    with siamfda.Model(oracle.plan, device="cpu", precision="fp32") as model:
        assert_maps(run_crops(model.backend, *oracle.crops), oracle.maps)
