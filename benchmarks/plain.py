"""The plain ways of running the paper's network, with which we are compared. They use our crop and choice."""

import io

import numpy as np
import onnxruntime
import torch

from benchmarks.stock import StockOpenVino
from siamfda.backends.base import Backend, Maps
from siamfda.graphs.forms import graph_form


class Search(torch.nn.Module):
    """What the published tracker runs on each frame."""

    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, search, template):
        return self.network.head(list(template.chunk(3, 1)), self.network.search_features(search))


class TorchBackend(Backend):
    def __init__(self, network, device="cpu", dtype=torch.float32, compiled=False):
        self.layout = torch.channels_last if compiled else torch.contiguous_format
        self.network, self.device, self.dtype = (
            network.to(device, dtype, memory_format=self.layout),
            device,
            dtype,
        )
        self.run = (
            torch.compile(Search(network), mode="max-autotune", dynamic=False)
            if compiled
            else Search(network)
        )

    def tensor(self, windows, size):
        crops = torch.from_numpy(np.stack([window.crop(size) for window in windows])).to(self.device)
        return crops.permute(0, 3, 1, 2).to(self.dtype).contiguous(memory_format=self.layout)

    @torch.no_grad()
    def template(self, window):
        return torch.cat(self.network.template_features(self.tensor([window], 127)), 1)

    @torch.no_grad()
    def search(self, windows, templates):
        return Maps(
            *(maps.cpu().numpy() for maps in self.run(self.tensor(windows, 255), torch.cat(templates)))
        )


class PlainOnnxBackend(TorchBackend):
    """torch's own export, on ONNX Runtime with all of its optimisations."""

    def __init__(self, network, threads):
        super().__init__(network)
        example, file = (torch.zeros(1, 3, 255, 255), torch.zeros(1, 768, 7, 7)), io.BytesIO()
        torch.onnx.export(self.run.eval(), example, file, input_names=["search", "template"], dynamo=False)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(file.getvalue(), options)

    def search(self, windows, templates):
        return Maps(
            *self.session.run(
                None, {"search": self.tensor(windows, 255).numpy(), "template": templates[0].numpy()}
            )
        )


class StockOpenVinoBackend(Backend):
    """The two ONNX files of `fda-export --fp16`, on OpenVINO as it comes. It picks BF16 where it can."""

    def __init__(self, plan, threads):
        self.graphs = {
            name: StockOpenVino(graph_form(plan, name, "fp16").SerializeToString(), threads)
            for name in plan.graphs
        }

    def planes(self, window, size):
        return window.crop(size).transpose(2, 0, 1)[None].astype(np.float32, order="C")

    def template(self, window):
        return self.graphs["template"].run(None, {"template": self.planes(window, 127)})[0]

    def search(self, windows, templates):
        feeds = {"search": self.planes(windows[0], 255), "kernels": templates[0]}
        return Maps(*self.graphs["search"].run(None, feeds))
