"""From a plan to the form of each graph that is fastest on this CPU."""

from functools import cache

import numpy as np

from siamfda.backends import cpu_features
from siamfda.backends.onnxruntime.blocked import block_probe, to_blocked
from siamfda.backends.onnxruntime.cpu_int8 import to_cpu_int8
from siamfda.backends.onnxruntime.session import Session
from siamfda.errors import DeviceError
from siamfda.graphs.byte_input import pad_to_four_channels, take_bytes
from siamfda.graphs.forms import graph_form
from siamfda.graphs.standard import to_standard
from siamfda.plan import Plan


@cache
def channel_block() -> int:
    """How many channels this CPU's NCHWc operators keep together, or 1 where there are none."""
    try:
        return Session(block_probe().SerializeToString(), 1).run()[0].size
    except DeviceError:
        return 1


def cpu_form(plan: Plan, graph: str, int8: bool, features: bool) -> tuple[bytes, list[np.ndarray]]:
    """The graph, and the filters that it takes as its last inputs. Its crop is BGR bytes; in INT8, BGRA.

    `graph` is "template", "search", or "narrow" for the search graph on the narrow crop.
    """
    name = "template" if graph == "template" else "search"
    model = graph_form(plan, name, batch=1, standard=False, features=features, narrow=graph == "narrow")
    filters = []
    if int8:
        pad_to_four_channels(model)
        to_cpu_int8(model, plan.ranges, dot_products=cpu_features.has_int8_dot_products())
    else:
        if name == "search":
            filters = list(to_blocked(model, channel_block()).values())
        take_bytes(model)
    to_standard(model)
    return model.SerializeToString(), filters
