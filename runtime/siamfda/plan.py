"""The plan file: a zip of a JSON manifest, the graphs, sample crops with their maps, and stored engines."""

import hashlib
import io
import json
import math
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from siamfda._util.files import write_outputs
from siamfda.errors import InputError, PlanError
from siamfda.settings import Rules, Settings

Ranges = dict[str, tuple[float, float]]  # the lowest and highest value of each tensor that is quantised
FORMAT = 1
BUNDLED = Path(__file__).parent / "bundled" / "lite.plan"
GRAPHS = ("template", "search")  # each graph's first input, its crop, has the graph's name
TEMPLATE_FEATURES = "kernels"  # the template graph's output, which is the search graph's second input
MAX_PLAN_BYTES = 4 << 30
MAX_MANIFEST_BYTES = 1 << 20
MAX_CROP_SIZE = 1024
SAMPLE_COUNT = 2
NARROW_MAPS = ("narrow_cls", "narrow_loc")
SMALL_GRAPH_BYTES = 32 << 20
_BUILD_MEMBER = re.compile(r"engines/([A-Za-z0-9_-][A-Za-z0-9_.-]*)")


@dataclass(frozen=True)
class Geometry:
    template_size: int
    search_size: int
    stride: int  # crop pixels between map cells
    map_size: int
    fade: float = 0.0  # how far the network expects a template to be faded outside its box
    narrow_size: int = 0  # a smaller search crop, at the same scale, that the network also knows; or 0

    def __post_init__(self) -> None:
        if not 0 <= self.fade <= 1:
            raise InputError(f"fade is {self.fade}, not from 0 to 1")
        for name, value in asdict(self).items():
            least = 0 if name == "narrow_size" else 1
            if name != "fade" and (type(value) is not int or not least <= value <= MAX_CROP_SIZE):
                raise InputError(f"{name} is {value!r}, not a whole number from {least} to {MAX_CROP_SIZE}")
        # Only so do the narrow map's cells lie on those of the wide one.
        sizes = range(self.search_size, self.template_size, -2 * self.stride)[1 : self.map_size // 2]
        if self.narrow_size not in (0, *sizes):
            raise InputError(
                f"narrow_size is {self.narrow_size}; choose from {', '.join(map(str, (0, *sizes)))}"
            )

    def stored(self) -> dict[str, float]:
        """As files hold it. One with no narrow crop reads as it always has."""
        return {name: value for name, value in asdict(self).items() if value or name != "narrow_size"}

    def narrow_part(self, crops: np.ndarray) -> np.ndarray:
        """The narrow crops in the middle of [N, size, size, 3] search crops."""
        margin = (self.search_size - self.narrow_size) // 2
        return crops[:, margin:-margin, margin:-margin]

    @cached_property
    def narrow(self) -> "Geometry":
        """That of the narrow search crop, where there is one."""
        size = self.narrow_size or self.search_size
        cells = self.map_size - (self.search_size - size) // self.stride
        return replace(self, search_size=size, map_size=cells, narrow_size=0)


class Samples(NamedTuple):
    """Crops, and their FP32 maps from the CPU, against which every backend is checked."""

    template: np.ndarray  # uint8 [2, T, T, 3]
    search: np.ndarray  # uint8 [2, X, X, 3]
    cls: np.ndarray  # float32 [2, 1, S, S]
    loc: np.ndarray  # float32 [2, 4, S, S]


@dataclass(frozen=True, eq=False)
class Plan:
    model: str
    geometry: Geometry
    settings: Settings
    fp16: bool  # a permission: FP32 runs where it is faster
    graphs: dict[str, bytes]  # "template" and "search": ONNX, in fused FP32 form
    samples: Samples
    ranges: Ranges = field(default_factory=dict)  # the search graph's INT8 calibration, if it has one
    builds: dict[str, bytes] = field(default_factory=dict)  # what backends built for some GPU, by key
    int8: bool = False  # a permission, like `fp16`; without it, `ranges` serve only when INT8 is named
    rules: Rules = field(default_factory=Rules)
    narrow_maps: tuple[np.ndarray, ...] = ()  # `cls` and `loc` of the samples' narrow parts, if it has those

    def __post_init__(self) -> None:
        if not np.isfinite(list(self.ranges.values())).all():
            raise InputError("an INT8 range is not finite; calibrate on other footage")

    @property
    def small(self) -> bool:
        """Whether the network is of Lite's size, rather than of the paper's."""
        return len(self.graphs["search"]) < SMALL_GRAPH_BYTES

    def manifest(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "model": self.model,
            "geometry": self.geometry.stored(),
            "settings": asdict(self.settings),
            **({"rules": changed} if (changed := self.rules.changed()) else {}),
            "fp16": self.fp16,
            "int8": self.int8,
            "ranges": self.ranges,
        }

    @cached_property
    def digest(self) -> str:
        """Stands for the graphs in every form."""
        digest = hashlib.sha256(json.dumps(self.ranges).encode())
        for graph in self.graphs.values():
            digest.update(graph)
        return digest.hexdigest()

    def members(self) -> Iterator[tuple[str, bytes]]:
        yield "manifest.json", json.dumps(self.manifest(), indent=2).encode()
        for name, graph in self.graphs.items():
            yield f"{name}.onnx", graph
        for name, array in (
            *self.samples._asdict().items(),
            *zip(NARROW_MAPS, self.narrow_maps, strict=False),
        ):
            yield f"samples/{name}.raw", array.tobytes()
        for key, build in self.builds.items():
            yield f"engines/{key}", build


def pack_plan(plan: Plan) -> bytes:
    """The content of the plan's file."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in plan.members():
            # Weights barely shrink, and inflating them would slow every start.
            method = zipfile.ZIP_DEFLATED if name.startswith("samples/") else zipfile.ZIP_STORED
            entry = zipfile.ZipInfo(name)  # dated 1980, so that equal plans are equal files
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content, method)
    return packed.getvalue()


def write_plan(plan: Plan, path: Path) -> None:
    write_outputs({path: pack_plan(plan)})


def read_plan(path: str | os.PathLike[str] | None = None) -> Plan:
    """Read a plan; by default, the bundled one."""
    file = BUNDLED if path is None else Path(path)
    if not file.is_file():
        raise PlanError(f"there is no plan at {file}; check the path, or make one with fda-export")
    with file.open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                return _read_archive(archive, file)
        except PlanError:
            raise
        except (
            *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, OverflowError),
            *(KeyError, TypeError, ValueError),
        ) as error:
            raise PlanError(
                f"{file} is not a plan, or is damaged ({error}); make one with fda-export"
            ) from None


def _read_archive(archive: zipfile.ZipFile, file: Path) -> Plan:
    if sum(entry.file_size for entry in archive.infolist()) > MAX_PLAN_BYTES:
        raise PlanError(
            f"{file} unpacks to more than the limit of {MAX_PLAN_BYTES >> 30} GiB; export it again"
        )
    size = file.stat().st_size

    def read(name: str, limit: int) -> bytes:
        entry = archive.getinfo(name)
        if entry.file_size > limit or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} is too large or oddly packed")
        with archive.open(entry) as member:
            return member.read(entry.file_size)  # a bound on inflation, whatever the data hold

    def array(name: str, dtype: str, *shape: int) -> np.ndarray:
        raw = read(f"samples/{name}.raw", SAMPLE_COUNT * math.prod(shape) * np.dtype(dtype).itemsize)
        return np.frombuffer(raw, dtype).reshape(SAMPLE_COUNT, *shape)

    def maps(cls: str, loc: str, cells: int) -> tuple[np.ndarray, np.ndarray]:
        return array(cls, "<f4", 1, cells, cells), array(loc, "<f4", 4, cells, cells)

    manifest = json.loads(read("manifest.json", MAX_MANIFEST_BYTES))
    if manifest["format"] > FORMAT:
        raise PlanError(
            f"{file} has plan format {manifest['format']}, and this release reads up to {FORMAT}; "
            "upgrade siamfda, or export the plan again"
        )
    geometry = Geometry(**manifest["geometry"])
    template, search = geometry.template_size, geometry.search_size
    builds = filter(None, map(_BUILD_MEMBER.fullmatch, archive.namelist()))
    limit = 4 * size  # generous for weights that a user zipped again, and far below a zip bomb
    return Plan(
        model=str(manifest["model"]),
        geometry=geometry,
        settings=Settings(**manifest["settings"]),
        rules=Rules(**manifest.get("rules", {})),
        fp16=bool(manifest["fp16"]),
        int8=bool(manifest["int8"] and manifest["ranges"]),
        graphs={name: read(f"{name}.onnx", limit) for name in GRAPHS},
        samples=Samples(
            array("template", "u1", template, template, 3),
            array("search", "u1", search, search, 3),
            *maps("cls", "loc", geometry.map_size),
        ),
        narrow_maps=maps(*NARROW_MAPS, geometry.narrow.map_size) if geometry.narrow_size else (),
        ranges={name: (float(low), float(high)) for name, (low, high) in dict(manifest["ranges"]).items()},
        builds={member[1]: read(member[0], limit) for member in builds},
    )
