"""Wide 3×3 convolutions as Winograd F(4×4, 3×3) matrix products, with a quarter of the multiplications.

Activations are rows of channels, so cutting and joining tiles copies whole rows. A dilated
convolution is dense ones on interleaved grids, which changes only the rows that each tile takes.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from siamfda.graphs.editing import Builder, attributes, constants, rewrite, shapes

OUTPUTS, INPUTS = 4, 6  # a tile's side after and before the convolution
MIN_CHANNELS = 128  # below these, the transforms cost what the products save
MIN_SIDE = 16
POINTS = np.array([0, 1, -1, 0.5, -2])  # with infinity; they round less than the usual ±2


def _evaluation(terms: int) -> np.ndarray:
    return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])


def _both_axes(matrix: np.ndarray) -> np.ndarray:
    return np.kron(matrix, matrix).astype(np.float32)


FILTER = _both_axes(_evaluation(3))  # [36, 9]
SPREAD = _both_axes(np.linalg.inv(_evaluation(INPUTS)).T)  # [36, 36]
COLLECT = _both_axes(_evaluation(OUTPUTS).T)  # [16, 36]


def _tile_rows(size: int, result: int, padding: int, dilation: int) -> tuple[np.ndarray, np.ndarray]:
    """The input row of each tile element [36, tiles], and the tile element of each output position."""
    starts = np.array([s for phase in range(dilation) for s in range(phase, result, OUTPUTS * dilation)])
    taps = starts + dilation * np.arange(INPUTS)[:, None] - padding  # [6, tiles along an axis]
    row, column = taps[:, None, :, None], taps[None, :, None, :]
    inside = (row >= 0) & (row < size) & (column >= 0) & (column < size)
    gathered = np.where(inside, row * size + column, size * size)  # one row of zeros follows the map

    along = len(starts)
    order = np.argsort((starts + dilation * np.arange(OUTPUTS)[:, None]).ravel())[:result]
    offset, tile = np.divmod(order, along)
    scattered = (offset[:, None] * OUTPUTS + offset) * along**2 + tile[:, None] * along + tile
    return gathered.reshape(INPUTS**2, -1), scattered


class _Rows:
    """Rewrites the wide part of a network onto [positions, channels] matrices."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.shapes, self.weights = shapes(model), constants(model)
        self.rows: dict[str, str] = {}  # the matrix form of each tensor that has one
        self.only_rows: set[str] = set()
        self.filters: dict[str, np.ndarray] = {}

    def as_rows(self, builder: Builder, tensor: str) -> str:
        if tensor not in self.rows:
            last = builder.add("Transpose", tensor, perm=(0, 2, 3, 1))
            self.rows[tensor] = builder.reshape(last, -1, self.shapes[tensor][0])
        return self.rows[tensor]

    def replace(self, builder: Builder, node: onnx.NodeProto) -> bool:
        result = None
        if node.op_type == "Conv" and node.input[1] in self.weights:
            result = self.conv(builder, node)
        elif node.op_type in ("Relu", "Add") and self.only_rows.intersection(node.input):
            result = builder.add(node.op_type, *(self.as_rows(builder, tensor) for tensor in node.input))
        if result:
            self.rows[node.output[0]] = result
            self.only_rows.add(node.output[0])
            return True
        for tensor in sorted(self.only_rows.intersection(node.input)):
            channels, *size = self.shapes[tensor]
            builder.add(
                "Transpose",
                builder.reshape(self.rows[tensor], 1, *size, channels),
                perm=(0, 3, 1, 2),
                output=tensor,
            )
            self.only_rows.remove(tensor)
        return False

    def conv(self, builder: Builder, node: onnx.NodeProto) -> str | None:
        options, (_, channels, kernel, _) = attributes(node), self.weights[node.input[1]].dims
        size, result = self.shapes[node.input[0]][1], self.shapes[node.output[0]][1]
        groups = options.get("group", 1)
        if channels < MIN_CHANNELS or result < MIN_SIDE or options.get("strides", [1])[0] != 1:
            return None
        weight, bias = (numpy_helper.to_array(self.weights[name]) for name in node.input[1:])
        if kernel == 1 and node.input[0] in self.rows and groups == 1:
            return builder.add("Gemm", self.rows[node.input[0]], weight[:, :, 0, 0], bias, transB=1)
        if kernel != 3:
            return None
        tiles = _tile_rows(size, result, options["pads"][0], options["dilations"][0])
        rows = self.as_rows(builder, node.input[0])
        sources = builder.split(rows, [channels] * groups) if groups > 1 else [rows]
        parts = [
            self.winograd(builder, source, taps, *tiles)
            for source, taps in zip(sources, np.split(weight, groups), strict=True)
        ]
        return builder.add("Add", builder.add("Concat", *parts, axis=1) if groups > 1 else parts[0], bias)

    def winograd(
        self, builder: Builder, rows: str, weight: np.ndarray, gathered: np.ndarray, scattered: np.ndarray
    ) -> str:
        outputs, channels = weight.shape[:2]
        points, name = INPUTS**2, f"{builder.prefix}filters{len(self.filters)}"
        self.filters[name] = (FILTER @ weight.reshape(-1, 9).T).reshape(points, outputs, channels)
        padded = builder.add("Concat", rows, np.zeros((1, channels), np.float32), axis=0)
        spread = builder.add(
            "MatMul", SPREAD, builder.reshape(builder.add("Gather", padded, gathered), points, -1)
        )
        # As the left operand the filters stream from memory while they are used; on the right, they stall it.
        columns = builder.add("Transpose", builder.reshape(spread, points, -1, channels), perm=(0, 2, 1))
        products = builder.reshape(builder.add("MatMul", name, columns), points, -1)
        collected = builder.reshape(builder.add("MatMul", COLLECT, products), OUTPUTS**2, outputs, -1)
        tiled = builder.reshape(builder.add("Transpose", collected, perm=(0, 2, 1)), -1, outputs)
        return builder.add("Gather", tiled, scattered.ravel())


def to_winograd(model: onnx.ModelProto) -> dict[str, np.ndarray]:
    """For a batch fixed at one. The transformed filters become inputs, which the caller must feed.

    They are four times the weights: as inputs they are never copied, and NumPy gives them huge pages.
    """
    rewriter = _Rows(model)
    rewrite(model, "winograd/", rewriter.replace)
    for name, filters in rewriter.filters.items():
        model.graph.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, filters.shape))
    return rewriter.filters
