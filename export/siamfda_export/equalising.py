"""Evening out the sizes of a tensor's channels, so that one INT8 step suits them all.

A channel is divided in the convolutions that make it, and multiplied back in those that read it. The factors
are powers of two, so FP32 results stay the same to the bit.
"""

import numpy as np
import onnx
from onnx import numpy_helper

from siamfda.graphs import fused
from siamfda.graphs.editing import attributes, constants, shapes

# These scale their output's channels as their first input's are scaled.
CARRIERS = ("Relu", "MaxPool", "GlobalAveragePool", "Mul", fused.CORRELATION)
BALANCE = 0.6  # at 1 the channels are made even, and at 0 the weights that read them
QUIET = 0.5  # of the median: a channel that calibration saw smaller may only have been resting


def _channel_numbers(model: onnx.ModelProto) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each tensor's channels, numbered alike where they must scale alike; and the numbers that cannot."""
    known, numbers, fixed, count = shapes(model), dict[str, np.ndarray](), set[str](), 0
    for node in model.graph.node:
        inputs, result = [name for name in node.input if name in numbers], node.output[0]
        if node.op_type == "Conv":
            numbers[result] = np.arange(count, count := count + known[result][0])
        elif node.op_type in CARRIERS and node.input[0] in numbers:
            numbers[result] = numbers[node.input[0]]
            fixed.update(name for name in node.input[1:] if name in numbers)
        elif node.op_type == "Concat" and len(inputs) == len(node.input):
            numbers[result] = np.concatenate([numbers[name] for name in inputs])
        elif node.op_type == "Add" and len(inputs) == 2:
            merged = np.arange(count)
            merged[numbers[inputs[0]]] = numbers[result] = numbers[inputs[1]]
            numbers = {name: merged[own] for name, own in numbers.items()}
        else:
            fixed.update(inputs)
    return numbers, np.concatenate([numbers[name] for name in fixed])


def _by_group(node: onnx.NodeProto, weight: np.ndarray) -> np.ndarray:
    """[groups, outputs, inputs, taps]"""
    groups = attributes(node).get("group", 1)
    return weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)


def _relative(sizes: np.ndarray) -> np.ndarray:
    return np.maximum(sizes / max(np.median(sizes), sizes.max() / 1000, 1e-30), QUIET)


def _factors(
    readers: list[tuple[str, np.ndarray]], numbers: dict[str, np.ndarray], peaks: dict[str, np.ndarray]
) -> np.ndarray:
    """What should divide each numbered channel. `readers` are the INT8 convolutions' inputs and weights."""
    sizes, reliance = np.zeros((2, 1 + max(own.max() for own in numbers.values())))
    for name, peak in peaks.items():
        np.maximum.at(sizes, numbers[name], _relative(peak))
    dense = [(name, np.abs(weight)) for name, weight in readers if weight.shape[2] > 1]
    for name, weight in dense:
        shares = weight / np.maximum(weight.max((2, 3), keepdims=True), 1e-30)
        np.maximum.at(reliance, numbers[name], _relative(np.linalg.norm(shares, axis=(1, 3)).ravel()))
    # A depthwise reader takes any factor for free. A dense one's weights have steps too: a compromise.
    factors, shared = np.where(sizes > 0, sizes, 1), reliance > 0
    factors[shared] = sizes[shared] ** BALANCE / reliance[shared] ** (1 - BALANCE)
    for name, weight in dense:  # one factor for a whole group is free as well
        tops = np.maximum((peaks[name] / factors[numbers[name]]).reshape(len(weight), -1).max(1), 1e-6)
        factors[numbers[name]] *= np.repeat(tops / np.median(tops), weight.shape[2])
    return factors


def equalise(model: onnx.ModelProto, peaks: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """`peaks` are each channel's largest magnitude in the quantised tensors. Returns what divides each."""
    (numbers, fixed), stored = _channel_numbers(model), constants(model)
    convs = [node for node in model.graph.node if node.op_type == "Conv"]
    peaks = {name: peak for name, peak in peaks.items() if name in numbers}
    readers = [
        (node.input[0], _by_group(node, numpy_helper.to_array(stored[node.input[1]])))
        for node in convs
        if node.input[0] in peaks
    ]
    factors = np.exp2(np.log2(_factors(readers, numbers, peaks)).round()).astype(np.float32)
    factors[fixed] = 1
    for node in convs:
        weight, bias = (numpy_helper.to_array(stored[name]) for name in node.input[1:])
        grouped, divisors = _by_group(node, weight), factors[numbers[node.output[0]]]
        if node.input[0] in numbers:
            grouped = grouped * factors[numbers[node.input[0]]].reshape(len(grouped), 1, -1, 1)
        scaled = grouped.reshape(weight.shape) / divisors[:, None, None, None], bias / divisors
        for name, array in zip(node.input[1:], scaled, strict=True):
            stored[name].CopyFrom(numpy_helper.from_array(array, name))
    return {name: factors[own] for name, own in numbers.items()}
