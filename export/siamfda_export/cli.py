"""fda-export: make a plan, and plain ONNX files, from a checkpoint or the bundled model."""

import argparse
import itertools
import sys
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import onnx

from siamfda._util.files import refuse_overwriting, replacing, require_writable
from siamfda.cli.parser import Parser, require_extra
from siamfda.errors import BackendError, InputError
from siamfda.frames.base import Frame
from siamfda.graphs.forms import graph_form
from siamfda.model import Model
from siamfda.plan import BUNDLED, GRAPHS, Plan, read_plan, write_plan
from siamfda.settings import PRESETS, read_settings
from siamfda.video.opening import open_source
from siamfda_export.calibration import calibrate

CALIBRATION_FRAMES = 48
CALIBRATION_REACH = 3000  # frames
PUBLISHED = "download model.pth from the link at github.com/Anonymous502/siamfda-for-eccv and pass --weights"


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _source_plan(weights: Path | None) -> Plan:
    if weights is None or weights.suffix == ".plan":
        return read_plan(weights)
    require_extra("export", "torch", "safetensors")
    from siamfda_export.checkpoint import load_network
    from siamfda_export.planning import make_plan

    return make_plan(load_network(weights))


def _calibration_frames(location: str) -> Iterator[Frame]:
    source = open_source(location)
    step = max(min(source.count or 0, CALIBRATION_REACH) // CALIBRATION_FRAMES, 1)
    return (shot.frame for shot in itertools.islice(source.shots(), 0, step * CALIBRATION_FRAMES, step))


def _calibrated(plan: Plan, location: str) -> Plan:
    plan = calibrate(plan, _calibration_frames(location))
    try:
        Model(plan, device="cpu", precision="int8").close()
    except BackendError as error:
        cause = str(error).split(";")[0]
        raise InputError(
            f"INT8 calibrated on {location} is unusable ({cause}); give more varied footage"
        ) from None
    return plan


def _unpack(path: Path, folder: Path) -> None:
    members = dict(read_plan(path).members())
    refuse_overwriting((folder / name for name in members), [path])
    for name, content in members.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    _say(f"unpacked {path} into {folder}")


def _export(options: argparse.Namespace) -> None:
    output: Path = options.output
    files = {name: output.with_name(f"{output.stem}.{name}.onnx") for name in GRAPHS}
    if options.int8 != bool(options.calibrate):
        raise InputError("INT8 needs footage to measure on; give --int8 and --calibrate VIDEO together")
    named = (options.weights, options.calibrate, options.settings, BUNDLED)
    refuse_overwriting([output, *files.values()], [Path(path) for path in named if path])
    for path in (output, *files.values()):
        require_writable(path)
    settings = options.settings and (PRESETS.get(options.settings) or read_settings(options.settings))

    plan = _source_plan(options.weights)
    plan = replace(
        plan, fp16=options.fp16 or bool(options.weights and plan.fp16), settings=settings or plan.settings
    )
    if options.int8:
        plan = _calibrated(plan, options.calibrate)
    # Loading checks the graphs against their samples and, where there is a GPU, builds its engines.
    with Model(plan, backend=options.backend, device=options.device) as model:
        plan = replace(plan, engines=dict(model.backend.engines))
        _say(f"checked {model}")
    precision = "int8" if options.int8 else "fp16" if options.fp16 else "fp32"
    for name, path in files.items():
        graph, facts = graph_form(plan, name, precision), asdict(plan.geometry) | asdict(plan.settings)
        onnx.helper.set_model_props(graph, {key: str(value) for key, value in facts.items()})
        with replacing(path) as scratch:
            scratch.write_bytes(graph.SerializeToString())
    write_plan(plan, output)
    _say(f"wrote {output} with {len(plan.engines)} engines, {files['template']} and {files['search']}")
    if options.weights is None:
        _say(f"This is the bundled Lite model. For the paper's, {PUBLISHED}.")


def _run(options: argparse.Namespace) -> None:
    if options.build_plugin:
        from siamfda.backends.tensorrt.plugin import build_plugin

        _say(f"built {build_plugin(options.tensorrt_root, options.device)}")
    if not (options.unpack and options.engine):
        _export(options)
    if options.unpack:
        _unpack(options.engine or options.output, options.unpack)


def main(argv: list[str] | None = None) -> int:
    parser = Parser("fda-export", description="Make a plan for fda-run, and two plain ONNX files beside it.")
    add = parser.add_argument
    add(
        "--weights",
        type=Path,
        metavar="FILE",
        help="a checkpoint or a plan (default: the bundled Lite model)",
    )
    add("--output", "-o", type=Path, default=Path("siamfda.plan"), metavar="PLAN")
    add("--fp16", action="store_true", help="permit FP16 where it is faster")
    add("--int8", action="store_true", help="permit INT8 where it is faster; needs --calibrate")
    add("--calibrate", metavar="VIDEO", help="footage like yours, on which to measure INT8's ranges")
    add("--settings", metavar="JSON", help=f"tracker settings from fda-eval search, or {', '.join(PRESETS)}")
    add("--backend", default="auto", help="the backend whose engines are built")
    add("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    add("--build-plugin", action="store_true", help="first build the TensorRT plugin library into the cache")
    add("--tensorrt-root", type=Path, metavar="DIR", help="the folder that holds TensorRT's include/")
    add("--unpack", type=Path, metavar="DIR", help="also write the plan's manifest, fused graphs and engines")
    add("--engine", type=Path, metavar="PLAN", help="with --unpack: unpack this plan, and export nothing")
    return parser.run(_run, argv)
