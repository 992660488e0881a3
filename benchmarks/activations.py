"""How a plan's low precisions fare on real footage, and how near FP16 comes to overflow.

The FP16 form runs on ONNX Runtime's CPU provider. That rounds each tensor, but sums in FP32. BF16 is
simulated in the same way, with the inputs, the weights and the result of every convolution rounded.

Usage: python -m benchmarks.activations SEQUENCES PLAN
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import onnx

import siamfda
from siamfda.backends.onnxruntime.session import Session
from siamfda.backends.verify import relative_error
from siamfda.frames.base import Window
from siamfda.graphs.editing import attributes, rewrite
from siamfda.graphs.forms import graph_form
from siamfda.labels.layouts import find_sequences
from siamfda.plan import GRAPHS, read_plan
from siamfda.tracking.matching import centred_window, template_crop

FRAMES_APART = 20


def crop_pairs(folder, geometry):
    """For each sequence, its first template and a later search crop."""
    for sequence in find_sequences(folder):
        crops = []
        frames = itertools.islice(sequence.frames(), 0, FRAMES_APART + 1, FRAMES_APART)
        for frame, row, size in zip(
            frames, (0, FRAMES_APART), (geometry.template_size, geometry.search_size), strict=True
        ):
            box = siamfda.Box(*sequence.boxes[row].tolist())
            window = centred_window(frame, box, size, geometry, frame.mean_colour)
            crops.append(window.crop(size) if row else template_crop(window, box, geometry))
        yield crops


def probed_half_form(plan, name):
    """With every FP16 tensor as a further output, so that none is optimised away."""
    model = onnx.shape_inference.infer_shapes(graph_form(plan, name, "fp16", batch=1))
    made = {output for node in model.graph.node for output in node.output}
    half = {
        v.name: v for v in model.graph.value_info if v.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    }
    model.graph.output.extend(value for name, value in half.items() if name in made)
    return Session(model.SerializeToString(), 0)


def simulated_bf16_form(plan, name):
    def rounded(builder, tensor, **output):
        short = builder.add("Cast", tensor, to=onnx.TensorProto.BFLOAT16)
        return builder.add("Cast", short, to=onnx.TensorProto.FLOAT, **output)

    def replace(builder, node):
        if node.op_type != "Conv":
            return False
        inputs = [rounded(builder, tensor) for tensor in node.input[:2]]
        result = builder.add("Conv", *inputs, *node.input[2:], **attributes(node))
        return rounded(builder, result, output=node.output[0])

    rewrite(model := graph_form(plan, name, batch=1), "bf16/", replace)
    return Session(model.SerializeToString(), 0)


def maps_of(model, template, search):
    return model.search([Window.whole(search)], [model.template(Window.whole(template))])[:2]


if __name__ == "__main__":
    plan = read_plan(sys.argv[2])
    fp32, int8 = (siamfda.Model(plan, device="cpu", precision=precision) for precision in ("fp32", "int8"))
    template_graph, search_graph = (probed_half_form(plan, name) for name in GRAPHS)
    bf16_template, bf16_search = (simulated_bf16_form(plan, name) for name in GRAPHS)
    errors, peaks = {"fp16": [], "bf16": [], "int8": []}, []
    for crops in crop_pairs(Path(sys.argv[1]), plan.geometry):
        template, search = (crop.transpose(2, 0, 1)[None].astype(np.float32, order="C") for crop in crops)
        kernels, *inner = template_graph.run(template)
        cls, loc, *more = search_graph.run(search, kernels)
        peaks += [np.abs(tensor.astype(np.float32)).max() for tensor in inner + more]
        expected = maps_of(fp32, *crops)
        errors["fp16"].append(list(map(relative_error, (cls, loc), expected)))
        bf16 = bf16_search.run(search, *bf16_template.run(template))
        errors["bf16"].append(list(map(relative_error, bf16, expected)))
        errors["int8"].append(list(map(relative_error, maps_of(int8, *crops), expected)))
    for precision, rows in errors.items():
        cls, loc = np.max(rows, 0)
        print(f"{precision}: the worst error over {len(rows)} crops is {cls:.2%} in cls and {loc:.2%} in loc")
    print(f"the largest FP16 value is {np.max(peaks):,.0f}, and FP16 ends at {np.finfo(np.float16).max:,.0f}")
