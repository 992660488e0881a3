"""The backends, in the order in which "auto" tries them.

Each is a package of its name, with `offer.offer(gpu) -> Offer` and `backend.load(plan, setup) -> Backend`.
Neither is imported until its turn comes, and `backend` only after `offer` has succeeded.
"""

from typing import NamedTuple


class Registered(NamedTuple):
    name: str
    on_gpu: bool
    extra: str  # of this package, which installs it
    only_for_bf16: bool = False  # at any other precision, it is not known to beat the backends after it


REGISTRY = (
    Registered("tensorrt", on_gpu=True, extra="tensorrt"),
    Registered("cudnn", on_gpu=True, extra="cudnn"),
    Registered("onnxruntime", on_gpu=True, extra=""),
    Registered("openvino", on_gpu=False, extra="openvino", only_for_bf16=True),
    Registered("onnxruntime", on_gpu=False, extra=""),
)
