"""`pytest -p tests.emulator.plugin tests/gpu` runs the GPU tests on an emulated GPU."""

import tempfile
from pathlib import Path

from tests.emulator.driver import Driver


def pytest_configure(config):
    with tempfile.TemporaryDirectory() as folder:
        config.emulated_driver = Driver(Path(folder))
    from siamfda.cuda import device
    from tests.emulator.libraries import install_cudnn, install_tensorrt

    install_cudnn(config.emulated_driver)
    install_tensorrt(config.emulated_driver)
    device.TIMING_REPEATS = device.TIMING_ROUNDS = 1
