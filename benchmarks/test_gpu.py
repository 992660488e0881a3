"""Both models and the two fused kernels on a GPU, against torch. torch.compile tunes for minutes, once."""

import copy
from contextlib import ExitStack, closing, suppress
from functools import partial

import numpy as np
import pytest
import torch

import siamfda
from benchmarks import roofline
from benchmarks.plain import TorchBackend
from benchmarks.workloads import clip, following, held_steady, lost
from siamfda.backends.registry import REGISTRY
from siamfda.errors import NotInstalledError
from siamfda_export.network import correlate, softmax_pool

pytestmark = pytest.mark.skipif(
    not torch.cuda.is_available(), reason="needs a GPU, and a CUDA build of torch"
)
BACKENDS = [entry.name for entry in REGISTRY if entry.on_gpu]
LAUNCHES = 100  # in each graph, so that one replay's own cost does not count


def load(plan, backend, **options):
    try:
        return siamfda.Model(plan, backend=backend, device="cuda", **options)
    except NotInstalledError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def models(paper):
    """The paper's model on each GPU backend that is installed."""
    with ExitStack() as stack:
        loaded = {}
        for backend in BACKENDS:
            with suppress(NotInstalledError):
                loaded[backend] = stack.enter_context(siamfda.Model(paper[1], backend=backend, device="cuda"))
        yield loaded


@pytest.mark.parametrize("backend", BACKENDS[:2])
def test_build_and_load(side_by_side, paper, tmp_path, monkeypatch, backend):
    monkeypatch.setenv("SIAMFDA_CACHE", str(tmp_path))
    steps = dict.fromkeys(
        ("siamfda, engine build", "siamfda, cached load"), lambda: load(paper[1], backend).close()
    )
    side_by_side(f"paper's model, {backend}: loading", steps, 1, 1)


@pytest.mark.parametrize("targets", [1, 32])
def test_paper(side_by_side, note, paper, models, targets):
    network, plan = paper
    peers = {"torch.compile, FP16": (torch.half, True), "torch eager, FP32": (torch.float, False)}
    steps = {
        name: held_steady(
            siamfda.Model(plan, backend=TorchBackend(copy.deepcopy(network), "cuda", *how)),
            targets,
            preset="published",
        )
        for name, how in peers.items()
    }
    on_gpu = [torch.from_numpy(frame).cuda() for frame in clip("1080p")[0]]
    for name, model in models.items():
        note(str(model))
        steps[f"siamfda {name}"] = held_steady(model, targets)
        steps[f"siamfda {name}, frames on the GPU"] = held_steady(model, targets, on_gpu)
    side_by_side(f"paper's model, GPU, 1080p, {targets} targets", steps, 10, 100 if targets == 1 else 20)


def test_other_work(side_by_side, models):
    frames, box = clip("1080p")
    with siamfda.Model(device="cuda") as lite:
        paper, starter = next(iter(models.values())), siamfda.Tracker(next(iter(models.values())))
        steps = {
            **{f"siamfda paper, {count} targets": held_steady(paper, count) for count in (1, 8, 32)},
            "siamfda paper, init": lambda: starter.init(frames[0], box),
            **{
                f"siamfda Lite, {size}": following(siamfda.Tracker(lite), size)
                for size in ("360p", "1080p", "4K")
            },
            **{f"siamfda Lite, {count} targets": held_steady(lite, count) for count in (8, 32)},
            "siamfda Lite, a lost target": lost(lite),
        }
        side_by_side("GPU, 1080p: other work", steps, 5, 40)


def test_fp32_without_tensor_cores(side_by_side, note, paper):
    """Four targets give each of a Hopper's multiprocessors about the work that one gives a 1080 Ti's."""
    with load(paper[1], "cudnn", precision="fp32", max_batch=4) as model:
        steps = {f"siamfda, {count} targets": held_steady(model, count) for count in (1, 4)}
        medians = side_by_side("paper's model, cudnn, FP32", steps, 5, 40)
    for name in filter(lambda name: name in torch.cuda.get_device_name(), roofline.CARDS):
        efficiency = roofline.floor(name, half=False, batch=4) / medians["siamfda, 4 targets"]
        note(f"FP32 reaches {efficiency:.0%} of its floor's speed. {roofline.pascal_estimate(efficiency)}")


def torch_graph(work):
    work()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for _ in range(LAUNCHES):
            work()
    return lambda: (graph.replay(), torch.cuda.synchronize())


@pytest.mark.parametrize("batch", [1, 32])
@pytest.mark.parametrize("kernel", ["correlation", "softmax_pool"])
def test_kernel(side_by_side, kernel, batch):
    from siamfda.cuda.device import Device
    from siamfda.cuda.kernels import Kernels

    def maps(size, channels):
        return torch.randn(batch, size, size, channels, device="cuda", dtype=torch.half).permute(0, 3, 1, 2)

    if kernel == "correlation":
        operation, tensors, sizes = correlate, [maps(29, 1536), maps(5, 1536), maps(25, 1536)], (29, 1536, 5)
    else:
        weight = torch.randn(1, 128, 1, 1, device="cuda") / 11
        operation, tensors, sizes = softmax_pool, [maps(31, 128), weight, maps(1, 128)], (31, 128)
    layouts = {"planes": torch.contiguous_format, "channels last": torch.channels_last}
    inputs = {
        name: [t.half().contiguous(memory_format=way) for t in tensors[:2]] for name, way in layouts.items()
    }
    steps = {f"torch, {name}": torch_graph(partial(operation, *own)) for name, own in inputs.items()}
    torch.cuda.synchronize()
    with closing(Device(0)) as device, device.current():
        kernels, pointers = Kernels(device, np.float16), [tensor.data_ptr() for tensor in tensors]
        launch = getattr(kernels.launches, kernel)(*sizes)
        replay = device.capture(lambda: [kernels.launch(launch, pointers, batch) for _ in range(LAUNCHES)])
        steps["siamfda"] = lambda: (replay(), device.wait())
        side_by_side(f"{kernel}, FP16, batch {batch}", steps, 4, 5, per=LAUNCHES)
    assert torch.allclose(tensors[2], operation(*inputs["planes"]), atol=0.05)
