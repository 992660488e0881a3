"""A model's life: its start, forks, and closing."""

import importlib.util
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import siamfda
from siamfda.backends.base import Backend
from tests.helpers import posix_only


def run_python(code):
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert run.returncode == 0, run.stderr


class Waiting(Backend):
    def __init__(self):
        self.entered, self.may_leave, self.closings = threading.Event(), threading.Event(), 0

    def template(self, window):
        self.entered.set()
        assert self.may_leave.wait(30)
        return self.closings

    def search(self, windows, templates):
        raise NotImplementedError

    def close(self):
        self.closings += 1


def test_closing_a_model_in_use_lets_the_call_finish():
    model = siamfda.Model(backend=(backend := Waiting()))
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(model.template, None)
        assert backend.entered.wait(30)
        model.close()
        with pytest.raises(siamfda.InputError, match="closed"):
            model.template(None)
        backend.may_leave.set()
        assert call.result() == 0
    model.close()
    assert backend.closings == 1


@posix_only
def test_a_forked_child_uses_its_parents_model():
    run_python("""
import os, signal, sys, numpy, siamfda
from siamfda.backends.base import Backend
from siamfda.backends.verify import run_crops

class Unforkable(Backend):
    template = search = None

model, other = siamfda.Model(device="cpu", threads=2), siamfda.Model(backend=Unforkable())
run = lambda count: run_crops(model.backend, *(crops[:count] for crops in model.plan.samples[:2])).loc
before = run(1), run(2)
if child := os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
signal.alarm(30)
assert all(map(numpy.array_equal, (run(1), run(2)), before))
model.close()
try:
    other.template(None)
except siamfda.InputError as error:
    sys.exit("spawn" not in str(error))
sys.exit("the other model was not refused")
""")


def test_a_warm_start_does_not_import_onnx(model):
    run_python("import sys, siamfda; siamfda.Model(device='cpu'); assert 'onnx' not in sys.modules")


@pytest.mark.skipif(not importlib.util.find_spec("openvino"), reason="the openvino extra is not installed")
def test_openvino_matches_onnx_runtime_and_loads_no_telemetry():
    run_python("""
import sys, numpy, siamfda
from siamfda.backends.verify import run_crops

models = [siamfda.Model(backend=name, device="cpu", precision="fp32") for name in ("openvino", "onnxruntime")]
for maps, expected in zip(*(run_crops(model.backend, *model.plan.samples[:2]) for model in models)):
    assert numpy.linalg.norm(maps - expected) < 1e-4 * numpy.linalg.norm(expected)
assert models[0].backend.name == "openvino"
assert not [name for name in sys.modules if name.startswith("openvino_telemetry")]
""")
