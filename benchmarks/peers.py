"""siamfda beside other trackers and runtimes on the CPU, frame in to box out.

FOLDER holds the peers' weights, in `nanotrack_v3/` and `fear_xs/`, and a `peers.py` whose classes
`NanoTrack3(threads)` and `Fear(threads)` have OpenCV's `init` and `update`. Each CLIP has its ground truth
beside it, in a .txt file.
"""

import argparse
import importlib.util
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from tabulate import tabulate

import siamfda
from benchmarks.stock import HAS_OPENVINO, StockOpenVino
from benchmarks.workloads import held_steady

TURNS, FRAMES_A_TURN, PAPER_ROUNDS = 6, 25, 5


def load_peers(folder, threads):
    spec = importlib.util.spec_from_file_location("their_peers", folder / "peers.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    peers = {"NanoTrack V3, ONNX Runtime": module.NanoTrack3(threads)}
    if HAS_OPENVINO:
        peers["NanoTrack V3, OpenVINO"] = nano = module.NanoTrack3(threads)
        for part in ("backbone", "head"):
            setattr(nano, part, StockOpenVino((folder / f"nanotrack_v3/{part}.onnx").read_bytes(), threads))
    return peers | {"FEAR-XS, ONNX Runtime": module.Fear(threads)}


def seconds_of(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def time_clip(trackers, path):
    """Each tracker's seconds for each frame. Turns are short, so that a busy machine slows all alike."""
    video, box = cv2.VideoCapture(str(path)), np.loadtxt(path.with_suffix(".txt"), delimiter=",")[0]
    first, seconds = video.read()[1], defaultdict(list)
    for tracker in trackers.values():
        tracker.init(first, box)
    for _ in range(TURNS):
        frames = [frame for _ in range(FRAMES_A_TURN) if (frame := video.read()[1]) is not None]
        for name, tracker in trackers.items():
            # The first frame of a turn meets caches that another tracker has filled.
            seconds[name] += [seconds_of(tracker.update, frame) for frame in frames][1:]
    return f"{first.shape[1]}x{first.shape[0]}", seconds


def time_clips(trackers, paths):
    """The times of all clips of each frame size together, since a hard clip costs siamfda more."""
    by_size = defaultdict(list)
    for size, seconds in (time_clip(trackers, path) for path in paths):
        by_size[size].append(seconds)
    for size, clips in by_size.items():
        pooled = {name: np.concatenate([seconds[name] for seconds in clips]) for name in trackers}
        yield f"{size}, {len(clips)} clips", pooled


def time_paper(threads):
    """The paper's network with seeded weights. Its plan permits 16-bit floats, as after `--fp16`."""
    from benchmarks.plain import PlainOnnxBackend, StockOpenVinoBackend
    from siamfda_export.config import SIAMFDA
    from siamfda_export.planning import make_plan, untrained_network

    plan = replace(make_plan(network := untrained_network(SIAMFDA)), fp16=True)
    default = siamfda.Model(plan, device="cpu", threads=threads)
    models = {f"siamfda, {default.backend.name}, {default.backend.precision}": default}
    if default.backend.precision != "fp32":
        models["siamfda, fp32"] = siamfda.Model(plan, device="cpu", precision="fp32", threads=threads)
    models["plain export, ONNX Runtime"] = siamfda.Model(plan, backend=PlainOnnxBackend(network, threads))
    if HAS_OPENVINO:
        models["our ONNX files, OpenVINO"] = siamfda.Model(plan, backend=StockOpenVinoBackend(plan, threads))
    steps = {name: held_steady(model, preset="published") for name, model in models.items()}
    rounds = [[seconds_of(step) for step in steps.values()] for _ in range(PAPER_ROUNDS + 1)]
    return "the paper's model, 1920x1080", dict(zip(steps, np.transpose(rounds[1:]), strict=True))


def report(title, seconds):
    """The first row is siamfda by default, and each ratio is a row's time over that one's."""
    ours, rows = next(iter(seconds.values())), []
    for name, times in seconds.items():
        rows.append([name])
        for statistic in (np.median, np.mean):
            rows[-1] += 1000 * statistic(times), statistic(times) / statistic(ours)
        rows[-1].append(1000 * np.quantile(times, 0.99))
    columns = (title, "median ms", "ratio", "mean ms", "ratio", "p99 ms")
    print(tabulate(rows, columns, floatfmt=".2f"), end="\n\n", flush=True)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    parser.add_argument(
        "clips", nargs="*", type=Path, metavar="CLIP", help="real footage on which to time Lite"
    )
    parser.add_argument("--peers", type=Path, metavar="FOLDER", help="the other trackers")
    parser.add_argument("--paper", action="store_true", help="time the paper's model; it needs torch")
    parser.add_argument("--engine", metavar="PLAN", help="a plan in place of the bundled Lite")
    parser.add_argument("--threads", type=int, default=cv2.getNumberOfCPUs(), help="for every contender")
    options = parser.parse_args()
    if not options.clips and not options.paper:
        parser.error("give a clip, or --paper")
    cv2.setNumThreads(options.threads)
    if options.clips:
        trackers = {}
        for precision in ("auto", "fp32"):
            tracker = siamfda.Tracker(
                options.engine, device="cpu", precision=precision, threads=options.threads
            )
            trackers.setdefault(f"siamfda, {tracker.model.backend.precision}", tracker)
        trackers |= load_peers(options.peers, options.threads) if options.peers else {}
        for title, seconds in time_clips(trackers, options.clips):
            report(title, seconds)
    if options.paper:
        report(*time_paper(options.threads))


if __name__ == "__main__":
    main()
