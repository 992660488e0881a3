"""What other backends' features are checked against."""

import numpy as np

from siamfda.backends.onnxruntime.session import Session
from siamfda.graphs.byte_input import take_bytes
from siamfda.graphs.editing import shapes
from siamfda.graphs.forms import graph_form
from siamfda.plan import TEMPLATE_FEATURES, Plan


def sample_features(plan: Plan) -> np.ndarray:
    """Those of the plan's search samples, from the standard FP32 form."""
    crops = plan.samples.search
    model = graph_form(plan, "search", batch=len(crops), features=True)
    take_bytes(model)
    no_templates = np.zeros((len(crops), *shapes(model)[TEMPLATE_FEATURES]), np.float32)
    return Session(model.SerializeToString(), 0).run(crops, no_templates)[-1]
