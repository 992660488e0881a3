"""These run on a real GPU where there is one, and on an emulated one through tests/test_gpu_code.py."""

from contextlib import closing

import pytest

from siamfda.errors import NotInstalledError


@pytest.fixture(scope="session", autouse=True)
def gpu():
    module = pytest.importorskip("siamfda.gpu.device")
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
