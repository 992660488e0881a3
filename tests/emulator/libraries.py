"""Stand-ins for what cuDNN and TensorRT do on a device. cuDNN's real frontend validates graphs."""

import sys
from collections import defaultdict
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import cudnn
import numpy as np
import torch
from cuda import pathfinder

from siamfda.backends.onnxruntime.session import Session
from siamfda.graphs.editing import parse
from siamfda.graphs.standard import to_standard
from tests.emulator.driver import view


def install_cudnn(driver):
    streams = {}
    cudnn._pybind_module._set_dlhandle_cudnn(driver.library._handle)

    class Graph(cudnn.pygraph):
        """Plan 0 never builds. Nothing with a residual fuses, so that both of the backend's paths run."""

        def __init__(self, **options):
            super().__init__(**options)
            self.ops = []

        def conv_fprop(self, image, weight, **options):
            self.ops.append(("conv", image, weight, options))
            return super().conv_fprop(image=image, weight=weight, **options)

        def add(self, a, b):
            self.ops.append(("residual",))
            return super().add(a=a, b=b)

        def bias(self, input, bias):
            self.ops.append(("bias", bias))
            return super().bias(input=input, bias=bias)

        def relu(self, input):
            self.ops.append(("relu",))
            return super().relu(input=input)

        def create_execution_plans(self, modes):
            if ("residual",) in self.ops:
                raise cudnn.cudnnGraphNotSupportedError("no engine")

        def build_plan_at_index(self, index):
            if index == 0:
                raise cudnn.cudnnGraphNotSupportedError("barred")

        def execute_plan_at_index(self, pack, workspace, index, handle):
            driver.submit(streams[handle], partial(self.compute, dict(pack)))

        def compute(self, pack):
            def array(tensor):
                dtype = np.float16 if tensor.get_data_type() == cudnn.data_type.HALF else np.float32
                flat = torch.from_numpy(view(pack[tensor], np.prod(tensor.get_dim()), dtype))
                return flat.as_strided(tensor.get_dim(), tensor.get_stride())

            (_, image, weight, options), *rest = self.ops
            groups = image.get_dim()[1] // weight.get_dim()[1]
            y = torch.nn.functional.conv2d(
                array(image).float(), array(weight).float(), groups=groups, **options
            )
            for _, *bias in rest:
                y = y + array(*bias) if bias else y.relu()
            array(list(pack)[-1]).copy_(y)

        build_operation_graph = deselect_numeric_notes = deselect_workspace_greater_than = lambda *_: None
        get_execution_plan_count = get_workspace_size_plan_at_index = lambda *_: 2

    vars(cudnn).update(
        pygraph=Graph,
        create_handle=partial(next, driver.handles),
        destroy_handle=streams.pop,
        set_stream=lambda handle, stream: streams.update({handle: stream}),
    )
    load = pathfinder.load_nvidia_dynamic_lib
    pathfinder.load_nvidia_dynamic_lib = lambda name: None if name == "cudnn" else load(name)


def install_tensorrt(driver):
    """An engine is its ONNX graph, and ONNX Runtime runs it.

    A test makes a step fail by adding a word to `failing[step]`: graphs that hold the word fail there.
    """
    failing, builds = defaultdict(list), []

    def fails(step, content):
        return any(word.encode() in content for word in failing[step])

    class Engine:
        def __init__(self, content):
            to_standard(model := parse(content))  # in place of the plugins
            self.content, self.session, self.addresses = content, Session(model.SerializeToString(), 1), {}
            values = (*self.session.native.get_inputs(), *self.session.native.get_outputs())
            self.shapes = {value.name: value.shape for value in values}
            self.num_io_tensors, self.get_tensor_shape = len(self.shapes), self.shapes.get
            self.get_tensor_name = list(self.shapes).__getitem__
            self.set_tensor_address = self.addresses.__setitem__

        def get_tensor_mode(self, name):
            return "output" if name in self.session.outputs else "input"

        def create_execution_context(self):
            return self

        def execute_async_v3(self, stream):
            if not fails("check", self.content):
                driver.submit(stream, self.compute)
            return not fails("enqueue", self.content)

        def compute(self):
            arrays = {
                name: view(self.addresses[name], shape, np.float32) for name, shape in self.shapes.items()
            }
            results = self.session.run(*(arrays[name] for name in self.session.inputs))
            for name, result in zip(self.session.outputs, results, strict=True):
                arrays[name][...] = result

    def build(network, config):
        builds.append(len(network[0]))
        return None if fails("build", network[0]) else network[0]

    builder = SimpleNamespace(
        create_network=lambda flags: [],
        create_builder_config=lambda: SimpleNamespace(clear_flag=lambda flag: None),
        build_serialized_network=build,
    )
    sys.modules["tensorrt"] = type(sys)("tensorrt")
    vars(sys.modules["tensorrt"]).update(
        failing=failing,
        builds=builds,
        __version__="11.1.0",
        ILogger=type("ILogger", (), {}),
        Builder=lambda logger: builder,
        BuilderFlag=SimpleNamespace(TF32=0),
        NetworkDefinitionCreationFlag=SimpleNamespace(STRONGLY_TYPED=1),
        TensorIOMode=SimpleNamespace(OUTPUT="output"),
        OnnxParser=lambda network, logger: SimpleNamespace(
            parse=lambda content: network.append(content) or True
        ),
        Runtime=lambda logger: SimpleNamespace(
            deserialize_cuda_engine=lambda content: Engine(content) if content[:1] == b"\x08" else None
        ),
        get_plugin_registry=lambda: SimpleNamespace(load_library=lambda path: Path(path).read_bytes()),
    )
