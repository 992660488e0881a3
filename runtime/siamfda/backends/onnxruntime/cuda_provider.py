"""ONNX Runtime's CUDA provider, for a GPU with neither TensorRT nor our cuDNN extra."""

from collections.abc import Sequence

import numpy as np

from siamfda.backends.base import Backend, Maps, Setup
from siamfda.backends.batches import prepared_sizes, split_batch
from siamfda.backends.onnxruntime.session import CUDA, Session, preload_cuda
from siamfda.cuda.presence import count_gpus
from siamfda.errors import BackendError
from siamfda.frames.base import Window
from siamfda.graphs.byte_input import take_bytes
from siamfda.graphs.forms import graph_form
from siamfda.plan import Plan


def _open(plan: Plan, graph: str, setup: Setup, batch: int) -> Session:
    model = graph_form(plan, graph, setup.precision, batch, features=setup.features)
    take_bytes(model)
    options = {
        "device_id": setup.gpu,
        "use_tf32": int(setup.precision != "fp32"),  # 0 turns off tensor cores for FP16 as well
        "cudnn_conv_algo_search": "HEURISTIC",
    }
    session = Session(model.SerializeToString(), 1, (CUDA, options))
    if session.native.get_providers()[0] != CUDA:  # it falls back to the CPU without an error
        raise BackendError(
            "ONNX Runtime's CUDA provider did not load; install 'onnxruntime-gpu[cuda,cudnn]', "
            "1.26 or older for a GTX 10 series card"
        )
    return session


def _padded(rows: Sequence[np.ndarray], size: int) -> np.ndarray:
    return np.stack([*rows, *[rows[-1]] * (size - len(rows))])


class CudaProvider(Backend):
    """One session a batch size, since a session plans every convolution again when its batch changes."""

    name = "onnxruntime"

    def __init__(self, plan: Plan, setup: Setup) -> None:
        self.geometry, self.precision = plan.geometry, setup.precision
        self.device, self.gpu_count = f"cuda:{setup.gpu}", count_gpus()
        self.batch_sizes = prepared_sizes(setup.max_batch)
        preload_cuda()
        self.sessions = {("template", 1): _open(plan, "template", setup, 1)}
        for batch in self.batch_sizes:
            self.sessions["search", batch] = _open(plan, "search", setup, batch)

    def template(self, window: Window) -> np.ndarray:
        return self.sessions["template", 1].run(window.crop(self.geometry.template_size)[None])[0]

    def search(self, windows: Sequence[Window], templates: Sequence[np.ndarray]) -> Maps:
        parts = []
        for rows, batch in split_batch(len(windows), self.batch_sizes):
            crops = [window.crop(self.geometry.search_size) for window in windows[rows]]
            kept = [template[0] for template in templates[rows]]
            maps = self.sessions["search", batch].run(_padded(crops, batch), _padded(kept, batch))
            parts.append([values[: len(crops)] for values in maps])
        return Maps.joined(parts)

    def close(self) -> None:
        self.sessions.clear()
