"""The tracker's four settings, the published values of them, and the default rules' constants."""

import json
import os
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from siamfda.errors import InputError

FROM_PLAN: Any = None
MAX_RULE_FRAMES = 1000


@dataclass(frozen=True)
class Settings:
    """A setting that is left out keeps the value that the plan or preset gives it."""

    window: float = FROM_PLAN  # how strongly a match near the expected place is preferred
    penalty: float = FROM_PLAN  # how strongly a match of the expected size and shape is preferred
    rate: float = FROM_PLAN  # how fast the box's size follows the network's
    threshold: float = FROM_PLAN  # under this score the target counts as unseen

    def __post_init__(self) -> None:
        for name, value in self.given().items():
            if not isinstance(value, int | float) or not 0 <= value <= 1:
                raise InputError(f"the tracker setting {name} is {value!r}; give a number from 0 to 1")

    def given(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if value is not FROM_PLAN}

    def over(self, base: "Settings") -> "Settings":
        """These settings, with those that are left out taken from `base`."""
        return replace(base, **self.given())


def _rule(default: float, low: float, high: float) -> Any:
    """`low` and `high` bound the values that are worth trying."""
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class Rules:
    """The constants of the default rules. A match as good as the target's usual has confidence 1."""

    glimpse: float = _rule(0.15, 0.05, 0.5)  # the confidence at which a match is followed, though not trusted
    keep: float = _rule(0.3, 0.2, 0.7)  # the confidence at which a target stays `tracking`
    resume: float = _rule(0.44, 0.3, 0.8)  # the same, for one that is `occluded`
    regain: float = _rule(0.65, 0.5, 0.9)  # the same, for one that is `lost`
    far: float = _rule(0.72, 0.5, 0.95)  # the same, for a match outside the target's own window
    overrule: float = _rule(0.8, 0.6, 1.0)  # the same, where a look-alike was expected
    lead: float = _rule(0.1, 0.02, 0.25)  # in confidence, that a far match needs over every other
    narrow: float = _rule(0.75, 0.5, 1.0)  # the share of the last score that spares the wide window
    memory: float = _rule(0.02, 0.01, 0.2)  # the newest frame's weight in what is usual
    appearance: float = _rule(0.55, 0.0, 0.8)  # the learnt filter's share of a confidence, beside the score
    template: float = _rule(0.3, 0.0, 0.6)  # the share of recent templates, beside the first
    anchor: float = _rule(1.0, 0.0, 1.0)  # how much of the network's error on the first box is corrected
    crowding: float = _rule(
        0.15, 0.0, 0.5
    )  # in target sizes: the gap to a known object at which a course is held
    coasting_frames: int = _rule(10, 3, 30)  # for which an unseen target is `occluded` before it is `lost`
    confirming_frames: int = _rule(3, 1, 6)  # running, in which a lost target must be seen again

    def __post_init__(self) -> None:
        for entry in fields(self):
            value = getattr(self, entry.name)
            if entry.type is int and not (isinstance(value, int) and 1 <= value <= MAX_RULE_FRAMES):
                raise InputError(f"the rule {entry.name} is {value!r}; give 1 to {MAX_RULE_FRAMES} frames")
            if entry.type is float and not (isinstance(value, int | float) and 0 <= value <= 1):
                raise InputError(f"the rule {entry.name} is {value!r}; give a number from 0 to 1")

    def changed(self) -> dict[str, float]:
        """The values that differ from the defaults, which is all that a plan or settings file stores."""
        return {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) != f.default}


PUBLISHED_REPORT_SCALE = 0.95
PRESETS = {
    "vot2018": Settings(window=0.37297489, penalty=0.04803930, rate=0.59675649, threshold=0.25604427),
    "vot2019": Settings(window=0.20609212, penalty=0.06937282, rate=0.64630242, threshold=0.44542960),
    "otb": Settings(window=0.23172965, penalty=0.23172965, rate=0.70515118, threshold=0.0),
}
PRESET_NAMES = (*PRESETS, "published")  # the last: the published rules with the plan's own settings


def _read(path: str | os.PathLike[str]) -> tuple[Settings, Rules | None]:
    try:
        values = dict(json.loads(Path(path).read_bytes()))
        rules = Rules(**values.pop("rules")) if "rules" in values else None
        return Settings(**values), rules
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{path} does not hold window, penalty, rate, threshold or rules as JSON: {error}"
        ) from None


def read_settings(path: str | os.PathLike[str]) -> Settings:
    """From a JSON object with any of the four settings, as fda-eval's search writes it."""
    return _read(path)[0]


def read_rules(path: str | os.PathLike[str]) -> Rules | None:
    """From the object called "rules" in the same file, if it has one."""
    return _read(path)[1]
