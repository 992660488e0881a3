"""The paper's model and the two fused kernels on a GPU, against torch."""

import copy
from contextlib import closing

import numpy as np
import pytest
import torch

import siamfda
from benchmarks.workloads import PeerModel, TorchBackend, held_steady
from siamfda.errors import NotInstalledError
from siamfda_export.network import correlate, softmax_pool

pytestmark = pytest.mark.skipif(
    not torch.cuda.is_available(), reason="needs a GPU, and a CUDA build of torch"
)
BACKENDS = ["tensorrt", "cudnn", "onnxruntime"]
LAUNCHES = 100  # in each graph, so that one replay's own cost does not count


def load(plan, backend, precision, max_batch):
    try:
        return siamfda.Model(plan, backend=backend, device="cuda", precision=precision, max_batch=max_batch)
    except NotInstalledError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize(
    "name", ["torch.compile fp16", "torch eager fp32", *(f"{b} fp16" for b in BACKENDS), "cudnn fp32"]
)
@pytest.mark.parametrize("targets", [1, 32])
def test_paper(timed, paper, targets, name):
    (network, plan), (backend, *_, precision) = paper, name.split()
    if peer := backend.startswith("torch"):
        half = precision == "fp16"
        model = PeerModel(
            plan, TorchBackend(copy.deepcopy(network), "cuda", torch.half if half else torch.float, half)
        )
    else:
        model = load(plan, backend, precision, targets)
    with model:
        step = held_steady(model, targets, preset="published" if peer else None)
        timed(f"paper's model, GPU, 1080p, {targets} targets", name, step, 300, peer, warmup=10)


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize("backend", BACKENDS[:2])
def test_build_and_load(timed, paper, tmp_path, monkeypatch, backend, cached):
    monkeypatch.setenv("SIAMFDA_CACHE", str(tmp_path))
    name = f"{backend} {'cached load' if cached else 'engine build'}"
    timed(
        "paper's model, GPU: loading",
        name,
        lambda: load(paper[1], backend, "auto", 1).close(),
        1,
        warmup=int(cached),
    )


def torch_graph(work):
    work()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for _ in range(LAUNCHES):
            work()
    return lambda: (graph.replay(), torch.cuda.synchronize())


@pytest.mark.parametrize("peer", [True, False], ids=["torch", "siamfda"])
@pytest.mark.parametrize("batch", [1, 32])
@pytest.mark.parametrize("kernel", ["correlation", "softmax_pool"])
def test_kernel(timed, kernel, batch, peer):
    from siamfda.gpu.device import Device
    from siamfda.gpu.kernels import Kernels

    def maps(size, channels):
        return torch.randn(batch, size, size, channels, device="cuda", dtype=torch.half).permute(0, 3, 1, 2)

    weight, group = torch.randn(1, 128, 1, 1, device="cuda") / 11, f"{kernel}, FP16, batch {batch}"
    tensors = (
        [maps(29, 1536), maps(5, 1536), maps(25, 1536)]
        if kernel == "correlation"
        else [maps(31, 128), weight, maps(1, 128)]
    )
    if peer:  # in the layout that torch's grouped convolution wants, at no charge
        operation, inputs = (
            correlate if kernel == "correlation" else softmax_pool,
            [t.half().contiguous() for t in tensors[:2]],
        )
        timed(group, "torch", torch_graph(lambda: operation(*inputs)), 100, peer, per=LAUNCHES)
        return
    torch.cuda.synchronize()
    with closing(Device(0)) as device, device.current():
        kernels, pointers = Kernels(device, np.float16), [tensor.data_ptr() for tensor in tensors]
        launch = (
            kernels.launches.correlation(29, 1536, 5)
            if kernel == "correlation"
            else kernels.launches.softmax_pool(31, 128)
        )
        replay = device.capture(lambda: [kernels.launch(launch, pointers, batch) for _ in range(LAUNCHES)])
        timed(group, "siamfda", lambda: (replay(), device.wait()), 100, per=LAUNCHES)
