"""Stand-ins for what cuDNN and TensorRT do on a device. cuDNN's real frontend validates graphs."""

import sys
from functools import partial
from types import SimpleNamespace

import cudnn
import numpy as np
import torch
from cuda import pathfinder

from siamfda.backends.onnxruntime.session import Session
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
    """An engine is its ONNX graph, and ONNX Runtime runs it."""

    class Engine:
        def __init__(self, content):
            self.session, self.addresses = Session(content, 1).native, {}
            self.shapes = {
                value.name: value.shape for value in (*self.session.get_inputs(), *self.session.get_outputs())
            }
            self.num_io_tensors, self.get_tensor_shape = len(self.shapes), self.shapes.get
            self.get_tensor_name, self.set_tensor_address = (
                list(self.shapes).__getitem__,
                self.addresses.__setitem__,
            )

        def create_execution_context(self):
            return self

        def execute_async_v3(self, stream):
            driver.submit(stream, self.compute)
            return True

        def compute(self):
            arrays = {
                name: view(address, self.shapes[name], np.float32) for name, address in self.addresses.items()
            }
            feeds = {value.name: arrays[value.name] for value in self.session.get_inputs()}
            for value, result in zip(self.session.get_outputs(), self.session.run(None, feeds), strict=True):
                arrays[value.name][...] = result

    builder = SimpleNamespace(
        create_network=lambda flags: [],
        create_builder_config=lambda: SimpleNamespace(clear_flag=lambda flag: None),
        build_serialized_network=lambda network, config: network[0],
    )
    sys.modules["tensorrt"] = type(sys)("tensorrt")
    vars(sys.modules["tensorrt"]).update(
        __version__="11.1.0",
        ILogger=type("ILogger", (), {}),
        Builder=lambda logger: builder,
        BuilderFlag=SimpleNamespace(TF32=0),
        NetworkDefinitionCreationFlag=SimpleNamespace(STRONGLY_TYPED=1),
        OnnxParser=lambda network, logger: SimpleNamespace(
            parse=lambda content: network.append(content) or True
        ),
        Runtime=lambda logger: SimpleNamespace(
            deserialize_cuda_engine=lambda content: Engine(content) if content[:1] == b"\x08" else None
        ),
    )
