"""One call from a plan to any form of one of its graphs."""

import onnx

from siamfda.graphs.editing import fix_batch, parse
from siamfda.graphs.features import add_features
from siamfda.graphs.half import to_half
from siamfda.graphs.int8 import to_int8
from siamfda.graphs.narrowing import to_narrow
from siamfda.graphs.standard import to_standard
from siamfda.plan import Plan


def graph_form(
    plan: Plan,
    name: str,
    precision: str = "fp32",
    batch: int | None = None,
    standard: bool = True,
    features: bool = False,
    narrow: bool = False,
) -> onnx.ModelProto:
    """The template graph runs once a target, so INT8 leaves it in FP32."""
    model = parse(plan.graphs[name])
    if narrow:
        model = to_narrow(model, plan.geometry)
    if features and name == "search":
        add_features(model)
    if batch:
        fix_batch(model, batch)
    if precision == "fp16":
        to_half(model)
    if standard:
        to_standard(model)
    if precision == "int8" and name == "search":
        to_int8(model, plan.ranges)
    return model
