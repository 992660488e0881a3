"""The cuDNN backend: cuDNN's convolutions and our kernels, with no TensorRT and no torch."""

import json
import logging
from functools import cached_property

import numpy as np

from siamfda._util.cache import make_key, read_entry, write_entry
from siamfda.backends.base import Backend, Setup
from siamfda.backends.cudnn.cudnn_plans import Lane, cudnn_errors
from siamfda.backends.cudnn.layers import lower
from siamfda.backends.cudnn.offer import FUSED, offer
from siamfda.backends.cudnn.planner import Choice, Planner
from siamfda.backends.cudnn.program import LayerProgram
from siamfda.backends.pipeline.backend import Pipeline, Program
from siamfda.graphs.forms import graph_form
from siamfda.plan import Plan

log = logging.getLogger(__name__)


def _choices(content: bytes | None) -> dict[str, Choice]:
    try:
        return {key: [int(kind), int(index)] for key, (kind, index) in json.loads(content or b"{}").items()}
    except (ValueError, TypeError, AttributeError):
        return {}


class Cudnn(Pipeline):
    name, channels_last = "cudnn", True

    @cached_property
    def lanes(self) -> list[Lane]:
        """The first is on the device's own stream. Both graphs share them."""
        with cudnn_errors():
            return [Lane.on(self.gpu, self.gpu.stream)]

    def prepare(self, plan: Plan, graph: str, batch_sizes: tuple[int, ...]) -> Program:
        model = graph_form(plan, graph, standard=False, features=self.setup.features)
        layers, shapes = lower(model, self.precision == "fp16", own_depthwise=self.form == FUSED)
        # Choices are filed by a convolution's shape, so every form adds to the same entry.
        versions = offer(self.gpu.index).versions
        key = make_key(f"cudnn-{graph}-{self.precision}", versions, plan.digest, batch_sizes)
        known = _choices(plan.builds.get(key)) | _choices(read_entry(key))
        if not known:
            log.warning("timing the %s graph's convolutions on %s, once", graph, self.gpu.name)
        planner = Planner(self.kernels, self.lanes[0], dict(known))
        with cudnn_errors():
            program = LayerProgram(layers, shapes, batch_sizes, planner, self.lanes)
        if not self.gpu.disturbed:  # or a slow choice might be kept for good
            self.builds[key] = json.dumps(planner.choices).encode()
            if planner.choices != known:
                write_entry(key, self.builds[key])
        return self.gpu.own(program, lambda _: None)  # its plans must outlive the CUDA graphs that use them


def load(plan: Plan, setup: Setup) -> Backend:
    return Cudnn(plan, setup, np.float16 if setup.precision == "fp16" else np.float32)
