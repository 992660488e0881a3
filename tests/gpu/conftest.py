"""These run on a real GPU if there is one, and on an emulated one by tests/backends/test_gpu_code.py."""

from contextlib import closing

import pytest

from siamfda.errors import NotInstalledError
from tests.gpu.loading import load


@pytest.fixture(scope="session", autouse=True)
def gpu():
    module = pytest.importorskip("siamfda.cuda.device")
    try:
        device = module.Device(0)
    except NotInstalledError as error:
        pytest.skip(str(error))
    with closing(device):
        yield device


@pytest.fixture
def emulated(request):
    return getattr(request.config, "emulated_driver", None) or pytest.skip(
        "needs a GPU that can be made to fail"
    )


@pytest.fixture(scope="session", params=["cudnn", "tensorrt"])
def batched(request):
    with load(max_batch=3, backend=request.param, precision="fp32") as model:
        yield model
