"""Measuring the ranges of the search graph's tensors on real pictures, for INT8."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from siamfda.backends.onnxruntime.session import Session
from siamfda.frames.base import Frame, Window
from siamfda.graphs import fused
from siamfda.graphs.editing import parse
from siamfda.graphs.forms import graph_form
from siamfda.graphs.int8 import activated
from siamfda.plan import Geometry, Plan
from siamfda_export.equalising import equalise

WINDOWS_A_FRAME = 4
# The share of the crops whose extremes are kept whole. Clipping the rare rest buys finer steps for all.
KEPT_QUANTILE = 0.8


def quantised_tensors(model: onnx.ModelProto) -> list[str]:
    """Inputs and outputs of the convolutions, less FDA's, SE's and the last, which INT8 would spoil."""
    graph, after_relu = model.graph, activated(model)
    makers = {node.output[0]: node for node in graph.node}
    readers: dict[str, list[onnx.NodeProto]] = {}
    for node in graph.node:
        for name in node.input:
            readers.setdefault(name, []).append(node)

    def sensitive(conv: onnx.NodeProto) -> bool:
        maker = makers.get(conv.input[0])
        if maker and maker.op_type == "Mul":
            maker = makers[maker.input[1]]
        after = {node.op_type for node in readers[conv.output[0]]}
        before = maker.op_type if maker else ""
        return before in (fused.SOFTMAX_POOL, "GlobalAveragePool", "Reshape") or bool(
            after & {fused.SOFTMAX_POOL, "Sigmoid", "Slice", "Reshape"}
        )

    names = []
    for node in graph.node:
        result = after_relu.get(node.output[0], node.output[0])
        if node.op_type == "Conv" and not sensitive(node):
            names += [node.input[0], result]
        elif node.op_type == "Add" and set(node.input) <= set(names):
            names.append(result)
    return list(dict.fromkeys(names))


def _crops(frames: Iterable[Frame], geometry: Geometry) -> Iterator[list[np.ndarray]]:
    """Patches of any size and place, each with a search crop around it."""
    rng = np.random.default_rng(0)
    for frame in frames:
        for _ in range(WINDOWS_A_FRAME):
            side = min(frame.width, frame.height) * np.exp(rng.uniform(-1.8, 0))
            centre = rng.uniform(0.15, 0.85, 2) * (frame.width, frame.height)
            crops = []
            for size, shift in ((geometry.template_size, 0), (geometry.search_size, 0.15 * side)):
                extent = max(round(side * size / geometry.template_size), 1)
                left, top = (centre + shift * rng.standard_normal(2) - extent / 2).astype(int).tolist()
                image = Window(frame, left, top, extent, frame.mean_colour).crop(size)
                crops.append(image.transpose(2, 0, 1)[None].astype(np.float32, order="C"))
            yield crops


def calibrate(plan: Plan, frames: Iterable[Frame]) -> Plan:
    """The plan with its search graph equalised, and with ranges for that."""
    graph = parse(plan.graphs["search"])
    names = [name for name in quantised_tensors(graph) if name != "search"]
    probed = graph_form(plan, "search", batch=1)
    probed.graph.output.extend(value for value in probed.graph.value_info if value.name in names)
    template = Session(graph_form(plan, "template", batch=1).SerializeToString(), 0)
    search = Session(probed.SerializeToString(), 0)
    extremes: dict[str, list[Any]] = {name: [] for name in names}  # [crops, lowest or highest, channels]
    for template_crop, search_crop in _crops(frames, plan.geometry):
        tensors = dict(
            zip(search.outputs, search.run(search_crop, *template.run(template_crop)), strict=True)
        )
        for name in names:
            extremes[name].append((-tensors[name].min((0, 2, 3)), tensors[name].max((0, 2, 3))))
    factors = equalise(graph, {name: np.max(seen, (0, 1)) for name, seen in extremes.items()})
    ranges = {"search": (0.0, 255.0)}
    for name, seen in extremes.items():
        low, high = np.quantile((np.array(seen) / factors[name]).max(2), KEPT_QUANTILE, axis=0).tolist()
        ranges[name] = (-low, high)
    return replace(plan, graphs=plan.graphs | {"search": graph.SerializeToString()}, ranges=ranges, int8=True)
