"""The one policy by which every backend's precision is chosen."""

from siamfda.backends import cpu_features
from siamfda.backends.base import Offer
from siamfda.errors import NotOfferedError
from siamfda.plan import Plan


def permits(plan: Plan, precision: str) -> bool:
    """A plan's `fp16` permits either 16-bit type."""
    return {"fp32": True, "fp16": plan.fp16, "bf16": plan.fp16, "int8": plan.int8}[precision]


def precisions_to_try(asked: str, plan: Plan, offer: Offer, runner: str) -> list[str]:
    """What is named is never swapped. "auto" takes what is both permitted and faster, and then FP32."""
    if asked == "auto":
        return [*(precision for precision in offer.faster if permits(plan, precision)), "fp32"]
    if asked not in offer.precisions:
        elsewhere = ", or the openvino backend on a CPU that has BF16" if asked == "bf16" else ""
        choices = " or ".join(offer.precisions)
        raise NotOfferedError(f"{runner} does not run {asked.upper()}; choose {choices}{elsewhere}")
    if asked == "int8" and not plan.ranges:
        raise NotOfferedError("this plan has no INT8 calibration; export it with --int8 --calibrate VIDEO")
    return [asked]


def bf16_wins_on_cpu(plan: Plan) -> bool:
    """BF16 is known to beat FP32 only for a large network, and is not known to beat INT8."""
    runs_int8 = permits(plan, "int8") and cpu_features.has_fast_int8()
    return permits(plan, "bf16") and not plan.small and not runs_int8 and cpu_features.has_fast_bf16()
