"""A recipe: every setting of a training run, read from TOML. The defaults are the paper's."""

import re
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import tomli

from siamfda.errors import InputError
from siamfda_export.config import Config

BUILT_IN = Path(__file__).parent / "recipes"
Section = TypeVar("Section")


@dataclass(frozen=True)
class Jitter:
    """How one view of a target varies. Lengths are crop pixels; those from `spin` on are probabilities."""

    shift: float = 0.0
    stretch: float = 0.0  # each axis scales by 1 ± this
    zoom: float = 0.0  # spread of the log of the size
    rotation: float = 0.0  # spread in degrees
    elastic: float = 0.0  # spread of a smooth deformation
    parallax: float = 0.0  # spread of the background's movement against the target
    colour: float = 0.1  # strength of the changes in gain, gamma and lighting
    spin: float = 0.0  # any angle at all
    mirror: float = 0.0
    blur: float = 0.0
    transplant: float = 0.0  # the target is set on another photograph
    slide: float = 0.0  # the target is cut out and moved, while its own background stays
    distractor: float = 0.0  # other objects are pasted behind or over it


@dataclass(frozen=True)
class Pairs:
    """All before `max_gap` are probabilities."""

    negative: float = 0.2
    vacated: float = 0.0  # a negative in the target's own scene, with the target painted over
    part: float = 0.0  # the target is a part of a still's object
    region: float = 0.0  # the target is any textured rectangle of a picture
    dot: float = 0.0  # the target is a drawn dot of a few pixels
    sibling: float = 0.0  # a pasted distractor is of the target's kind and from its own picture
    cut: float = 0.0  # the frame's edge passes through or near the target
    grey: float = 0.0
    inverted: float = 0.0  # grey views are negatives, as thermal pictures often look
    coarse: float = 0.0  # both views have low resolution
    photo_padding: float = 0.0  # another photograph, not a flat colour, lies beyond the picture
    max_gap: int = 100  # frames
    template: Jitter = Jitter(shift=4, stretch=0.05)
    search: Jitter = Jitter(shift=64, stretch=0.18, blur=0.2)


@dataclass(frozen=True)
class Loss:
    labels: str = field(default="adaptive", metadata={"choices": ("adaptive", "ellipse")})
    scores: str = field(default="focal", metadata={"choices": ("focal", "quality")})
    box_weight: float = 1.0


@dataclass(frozen=True)
class Schedule:
    """Times are shares of the run, which ends at `pairs` or at `minutes`, whichever is first."""

    pairs: int = 20_000_000
    minutes: float = float("inf")
    batch: int = 32  # over all processes
    narrow: float = 0.67  # the share of the batches that have narrow search crops, if the model has those
    optimizer: str = field(default="sgd", metadata={"choices": ("sgd", "adamw", "muon")})
    start_rate: float = 0.001
    peak_rate: float = 0.005
    end_rate: float = 0.00005
    warm_up: float = 0.25
    decay: str = field(default="exponential", metadata={"choices": ("exponential", "linear")})
    weight_decay: float = 0.0005
    backbone_rate: float = 0.1  # relative to the rest
    unfreeze: float = 0.5  # when the backbone starts to train
    frozen: str = r"backbone\.(conv1|bn1|layer1)"  # names of the tensors that never train
    frozen_statistics: str = ""  # names of the batch norms whose statistics never change
    average: float = 0.0  # decay a step of the moving average of the weights, which is what is saved
    mixed_precision: bool = True
    checkpoint_minutes: float = 5.0


@dataclass(frozen=True)
class Recipe:
    backbone: str = "timm/resnet50.tv_in1k"  # ImageNet weights: a hub name or a file, or "" for none
    needs_weights: bool = False  # whether it is only for fine-tuning, and so needs --weights
    seed: int = 0
    model: Config = field(default_factory=Config)
    pairs: Pairs = Pairs()
    loss: Loss = Loss()
    schedule: Schedule = Schedule()


def _updated(section: Section, values: dict[str, Any], prefix: str = "") -> Section:
    assert is_dataclass(section) and not isinstance(section, type)
    known = {entry.name: entry for entry in fields(section)}
    changes = {}
    for key, value in values.items():
        if key not in known:
            raise InputError(f"there is no setting {prefix}{key}; choose from {', '.join(known)}")
        old = getattr(section, key)
        if is_dataclass(old) and isinstance(value, dict):
            value = _updated(old, value, f"{prefix}{key}.")
        elif type(value) is not type(old) and {type(value), type(old)} != {int, float}:
            raise InputError(f"{prefix}{key} is {value!r}; give a value like {old!r}")
        elif value not in (choices := known[key].metadata.get("choices", [value])):
            raise InputError(f"{prefix}{key} is {value!r}; choose from {', '.join(choices)}")
        elif isinstance(value, int | float) and not value >= 0:
            raise InputError(f"{prefix}{key} is {value}; give zero or more")
        changes[key] = int(value) if known[key].type is int else value
    return replace(section, **changes)


def _override(text: str) -> dict[str, Any]:
    key, _, value = text.partition("=")
    for candidate in (value, f"'{value}'"):  # a shell has taken the quotes off a string
        try:
            return tomli.loads(f"{key} = {candidate}")
        except tomli.TOMLDecodeError:
            continue
    raise InputError(f"cannot read the setting {text!r}; write it as section.key=value")


def _read(name: str, seen: tuple[str, ...]) -> Recipe:
    names = sorted(path.stem for path in BUILT_IN.glob("*.toml"))
    path = BUILT_IN / f"{name}.toml" if name in names else Path(name)
    if not path.is_file() or name in seen:
        raise InputError(f"there is no recipe {name} to start from; give a TOML file or {', '.join(names)}")
    try:
        values = tomli.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not TOML: {error}") from None
    base = values.pop("base", None)
    return _updated(_read(base, (*seen, name)) if base else Recipe(), values)


def read_recipe(name: str, overrides: tuple[str, ...] = ()) -> Recipe:
    recipe = _read(name, ())
    for text in overrides:
        recipe = _updated(recipe, _override(text))
    schedule = recipe.schedule
    if min(schedule.pairs, schedule.minutes, schedule.batch, schedule.peak_rate) <= 0:
        raise InputError("schedule.pairs, minutes, batch and peak_rate must be above zero")
    for name in ("frozen", "frozen_statistics"):
        try:
            re.compile(getattr(schedule, name))
        except re.error as error:
            raise InputError(f"schedule.{name} is not a regular expression: {error}") from None
    return recipe
