from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from siamfda import Model
from siamfda.frames.base import Window
from siamfda.graphs.features import feature_tensor, projection
from siamfda.graphs.forms import graph_form
from siamfda.plan import read_plan

RELEASED = Path(__file__).parents[1] / "data" / "lite-0.1.0.plan"


@pytest.mark.parametrize("channels", [24, 192, 768])
def test_the_projection_is_orthonormal(channels):
    matrix = projection(channels)
    assert matrix.shape == (32, channels)
    assert np.linalg.svd(matrix, compute_uv=False) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(("precision", "allowed"), [("fp32", 1e-4), ("int8", 0.25)])
def test_the_cpu_gives_the_projected_features(precision, allowed):
    plan = read_plan(RELEASED)
    model = Model(plan, device="cpu", precision=precision, threads=1)
    templates = [model.template(Window.whole(crop)) for crop in plan.samples.template]
    features = model.search([Window.whole(crop) for crop in plan.samples.search], templates).features

    plain = graph_form(plan, "search")
    name = feature_tensor(graph_form(plan, "search", standard=False))
    plain.graph.output.append(onnx.helper.make_empty_tensor_value_info(name))
    crops = plan.samples.search.transpose(0, 3, 1, 2).astype(np.float32)
    feeds = {"search": crops, "kernels": np.concatenate(templates)}
    (whole,) = onnxruntime.InferenceSession(plain.SerializeToString()).run([name], feeds)
    expected = np.einsum("oc,nchw->nohw", projection(192), whole)
    assert features.shape == (2, 32, 15, 15) and features.dtype == np.float32
    assert np.linalg.norm(features - expected) < allowed * np.linalg.norm(expected)
