"""Where a 1080p frame's time goes on the CPU. Usage: python -m benchmarks.profiles"""

import cProfile
import json
import pstats
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from unittest import mock

from onnxruntime import SessionOptions

import siamfda
from benchmarks.workloads import following, held_steady
from siamfda_export.config import SIAMFDA
from siamfda_export.planning import make_plan, untrained_network

STAGES = {
    ("tracker.py", "update_together"): "all",
    ("session.py", "run"): "network",
    ("base.py", "crop"): "crop",
}


def lite_shares():
    step = following(siamfda.Tracker(device="cpu"), "1080p")
    with cProfile.Profile() as profile:
        for _ in range(500):
            step()
    seconds = Counter()
    for (file, _, function), (*_, cumulative, _) in pstats.Stats(profile).stats.items():
        if stage := STAGES.get((Path(file).name, function)):
            seconds[stage] = max(seconds[stage], cumulative)  # one `crop` calls the other
    whole = seconds.pop("all")
    seconds["the rules"] = whole - seconds.total()
    return {stage: part / whole for stage, part in seconds.items()}


def kind(node):
    if node["op_name"] != "Conv":
        return "Winograd's transforms" if node["op_name"] in ("MatMul", "Gather", "Concat") else "the rest"
    (image,), (weight,) = (tensor.values() for tensor in node["input_type_shape"][:2])
    if image[2] == 1 < image[3]:
        return "Winograd's products"
    return "1x1 convolutions" if weight[2] == 1 else "the rest"


def profiling(folder):
    options = SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
    return options


def paper_shares():
    with tempfile.TemporaryDirectory() as folder:
        with mock.patch("onnxruntime.SessionOptions", partial(profiling, folder)):
            model = siamfda.Model(make_plan(untrained_network(SIAMFDA)), device="cpu")
        step = held_steady(model)
        for _ in range(10):
            step()
        files = {key: graph.session.native.end_profiling() for key, graph in model.backend.graphs.items()}
        events = json.loads(Path(files["search", model.backend.threads]).read_text())
    spent = Counter()
    for event in events:
        if event["name"].endswith("kernel_time"):
            spent[kind(event["args"])] += event["dur"]
    return {name: part / spent.total() for name, part in spent.most_common()}


if __name__ == "__main__":
    for title, shares in (("Lite", lite_shares), ("the paper's network", paper_shares)):
        print(f"{title}:", ", ".join(f"{name} {share:.0%}" for name, share in shares().items()))
