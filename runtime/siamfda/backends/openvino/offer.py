"""What OpenVINO can do on this CPU."""

from siamfda.backends.base import Offer
from siamfda.backends.openvino.library import import_openvino


def offer(gpu: None) -> Offer:
    if "BF16" in import_openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        return Offer(("fp32", "bf16"), ("bf16",))
    return Offer(("fp32",), ())
