"""OpenVINO on the CPU: one window at a time, with its layers spread over the cores."""

import threading
from collections.abc import Sequence

import cv2
import numpy as np

from siamfda.backends.base import Backend, Maps, Setup
from siamfda.backends.openvino.library import import_openvino
from siamfda.errors import DeviceError
from siamfda.frames.base import Window
from siamfda.graphs.byte_input import take_bytes
from siamfda.graphs.forms import graph_form
from siamfda.plan import GRAPHS, Plan


class OpenVino(Backend):
    name = "openvino"

    def __init__(self, plan: Plan, setup: Setup) -> None:
        self.geometry, self.precision = plan.geometry, setup.precision
        core = import_openvino().Core()
        options = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "bf16" if setup.precision == "bf16" else "f32",
            "INFERENCE_NUM_THREADS": setup.threads or cv2.getNumberOfCPUs(),
            "ENABLE_CPU_PINNING": False,  # the decoder shares the cores
        }
        self.requests, self.lock = {}, threading.Lock()
        for graph in GRAPHS:
            model = graph_form(plan, graph, batch=1, features=setup.features)
            take_bytes(model)
            compiled = core.compile_model(core.read_model(model.SerializeToString()), "CPU", options)
            self.requests[graph] = compiled.create_infer_request()

    def _run(self, graph: str, *inputs: np.ndarray) -> list[np.ndarray]:
        try:
            with self.lock:
                return list(self.requests[graph].infer(list(inputs)).to_tuple())
        except RuntimeError as error:
            cause = " ".join(str(error).split())[-300:]
            raise DeviceError(f"OpenVINO failed ({cause}); run fda-check") from None

    def template(self, window: Window) -> np.ndarray:
        return self._run("template", window.crop(self.geometry.template_size)[None])[0]

    def search(self, windows: Sequence[Window], templates: Sequence[np.ndarray]) -> Maps:
        size = self.geometry.search_size
        pairs = zip(windows, templates, strict=True)
        return Maps.joined([self._run("search", window.crop(size)[None], own) for window, own in pairs])

    def close(self) -> None:
        self.requests.clear()


def load(plan: Plan, setup: Setup) -> Backend:
    return OpenVino(plan, setup)
