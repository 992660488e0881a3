"""OpenVINO with its default settings, behind the `run` of an ONNX Runtime session."""

import importlib.util

from siamfda.backends.openvino.library import import_openvino

HAS_OPENVINO = importlib.util.find_spec("openvino") is not None


class StockOpenVino:
    """It is compiled for the shapes that it is fed, since open shapes would slow it."""

    def __init__(self, graph, threads):
        self.core, self.graph, self.threads, self.requests = import_openvino().Core(), graph, threads, {}

    def run(self, names, feeds):
        shapes = tuple(array.shape for array in feeds.values())
        if shapes not in self.requests:
            model = self.core.read_model(self.graph)
            model.reshape({name: list(array.shape) for name, array in feeds.items()})
            compiled = self.core.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": self.threads})
            self.requests[shapes] = compiled.create_infer_request()
        results = self.requests[shapes].infer(feeds)
        return [results[name] for name in names] if names else list(results.to_tuple())
