"""fda-export: make a plan, and plain ONNX files, from a checkpoint or the bundled model."""

import argparse
import sys
from dataclasses import asdict, replace
from pathlib import Path

import onnx

from siamfda._util.files import refuse_overwriting, require_writable, write_outputs
from siamfda._util.secrets import source_name
from siamfda.backends.loading import Request, forget_failed_builds
from siamfda.cli.parser import Parser, add_backend_options, require_extra
from siamfda.errors import BackendError, InputError
from siamfda.graphs.forms import graph_form
from siamfda.model import Model
from siamfda.plan import BUNDLED, GRAPHS, Plan, pack_plan, read_plan
from siamfda.settings import PRESETS, read_rules, read_settings
from siamfda_export.calibration import calibrate
from siamfda_export.footage import drawn_frames, video_frames
from siamfda_export.plugin import build_plugin, build_plugin_if_wanted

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


def _calibrated(plan: Plan, location: str | None) -> Plan:
    plan = calibrate(plan, video_frames(location) if location else drawn_frames())
    try:
        Model(plan, backend="onnxruntime", device="cpu", precision="int8").close()
    except BackendError as error:
        cause, footage = str(error).split(";")[0], source_name(location) if location else "drawn pictures"
        raise InputError(
            f"INT8 calibrated on {footage} is unusable ({cause}); give varied footage with --int8 --calibrate"
        ) from None
    return plan


def _with_int8(plan: Plan, options: argparse.Namespace) -> Plan:
    """Lite from a checkpoint gets INT8 unasked, so that it is as fast as the bundled plan."""
    if options.calibrate or (options.int8 and not plan.ranges):
        return _calibrated(plan, options.calibrate)
    if options.int8 is not None:
        return replace(plan, int8=options.int8)
    if plan.small and options.weights and options.weights.suffix != ".plan":
        try:
            return _calibrated(plan, None)
        except InputError as error:
            _say(f"This plan will not run in INT8: {error}.")
    return plan


def _onnx_file(plan: Plan, name: str, precision: str) -> bytes:
    graph, facts = graph_form(plan, name, precision), plan.geometry.stored() | asdict(plan.settings)
    onnx.helper.set_model_props(graph, {key: str(value) for key, value in facts.items()})
    return graph.SerializeToString()


def _output_files(options: argparse.Namespace) -> dict[str, Path]:
    """The ONNX files by graph, once it is known that they and the plan can be written."""
    output: Path = options.output
    named = (options.weights, options.calibrate, options.settings, BUNDLED)
    inputs = [Path(path) for path in named if path]
    refuse_overwriting([output], inputs)  # first, since a folder such as "." has no name to build on
    files = {name: output.with_name(f"{output.stem}.{name}.onnx") for name in GRAPHS}
    refuse_overwriting([output, *files.values()], inputs)
    for path in (output, *files.values()):
        require_writable(path)
    return files


def _export(options: argparse.Namespace, request: Request) -> None:
    if options.calibrate and not options.int8:
        raise InputError("--calibrate measures INT8's ranges; give --int8 with it")
    files = _output_files(options)
    settings = options.settings and (PRESETS.get(options.settings) or read_settings(options.settings))
    rules = read_rules(options.settings) if settings and options.settings not in PRESETS else None

    plan = _source_plan(options.weights)
    fp16 = options.fp16 or bool(options.weights and plan.fp16)
    settings = settings.over(plan.settings) if settings else plan.settings
    plan = _with_int8(replace(plan, fp16=fp16, settings=settings, rules=rules or plan.rules), options)
    if not options.build_plugin and (news := build_plugin_if_wanted(request, options.tensorrt_root)):
        _say(news)
    forget_failed_builds()
    # Loading checks the graphs against their samples and, where there is a GPU, builds for it.
    with Model(plan, backend=request.backend, device=request.device) as model:
        plan, device = replace(plan, builds=dict(model.backend.builds)), model.backend.device
        _say(f"checked {model}")
    precision = "int8" if options.int8 else "fp16" if options.fp16 else "fp32"
    graphs = {path: _onnx_file(plan, name, precision) for name, path in files.items()}
    write_outputs({options.output: pack_plan(plan), **graphs})
    _say(f"wrote {options.output}, {files['template']} and {files['search']}")
    _say(f"The plan runs on any machine{f', and starts quickly on {device}' if plan.builds else ''}.")
    if options.weights is None:
        _say(f"This is the bundled Lite model. For the paper's, {PUBLISHED}.")


def _unpack(path: Path, folder: Path) -> None:
    members = {folder / name: content for name, content in read_plan(path).members()}
    refuse_overwriting(members, [path])
    for member in members:
        member.parent.mkdir(parents=True, exist_ok=True)
    write_outputs(members)
    _say(f"unpacked {path} into {folder}")


def _run(options: argparse.Namespace) -> None:
    request = Request(options.backend, options.device)
    if options.engine and not options.unpack:
        raise InputError("--engine names a plan to --unpack; to export from a plan, give it as --weights")
    if options.build_plugin:
        _say(f"built {build_plugin(request, options.tensorrt_root)}")
    if not options.engine:
        _export(options, request)
    if options.unpack:
        _unpack(options.engine or options.output, options.unpack)


def _parser() -> Parser:
    parser = Parser(
        "fda-export",
        description="Make a plan for fda-run, and two plain ONNX files beside it.",
        examples=[
            "fda-export --weights model.pth --fp16",
            "fda-export --weights weights.safetensors --int8 --calibrate clip.mp4 -o mine.plan",
        ],
    )
    add = parser.add_argument
    add(
        "--weights",
        type=Path,
        metavar="FILE",
        help="a checkpoint or a plan (default: the bundled Lite model)",
    )
    add(
        "--output",
        "-o",
        type=Path,
        default=Path("siamfda.plan"),
        metavar="PLAN",
        help="the plan to write, after which the ONNX files are named (default: siamfda.plan)",
    )
    add(
        "--settings", metavar="JSON", help=f"tracker settings from fda-eval --search, or {', '.join(PRESETS)}"
    )

    add = parser.add_argument_group("precision").add_argument
    add("--fp16", action="store_true", help="permit 16-bit floats where faster; write the ONNX files in FP16")
    add(
        "--int8",
        action=argparse.BooleanOptionalAction,
        help="permit INT8 where faster, and write the search ONNX file in INT8; or forbid it "
        "(default: Lite's plan permits it)",
    )
    add(
        "--calibrate", metavar="VIDEO", help="measure INT8's ranges on this footage (default: drawn pictures)"
    )

    group = parser.add_argument_group("building for a GPU")
    add_backend_options(group, "the backend that checks the plan, and whose builds it stores")
    add = group.add_argument
    add(
        "--build-plugin", action="store_true", help="build TensorRT's plugin library anew, or fail saying why"
    )
    add("--tensorrt-root", type=Path, metavar="DIR", help="the folder that holds TensorRT's include/")

    add = parser.add_argument_group("unpacking").add_argument
    add("--unpack", type=Path, metavar="DIR", help="also write the plan's manifest, fused graphs and engines")
    add("--engine", type=Path, metavar="PLAN", help="with --unpack: unpack this plan, and export nothing")
    return parser


def main(argv: list[str] | None = None) -> int:
    return _parser().run(_run, argv)
