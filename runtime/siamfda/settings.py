"""The tracker's four settings, and the published values of them."""

import json
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from siamfda.errors import InputError

FROM_PLAN: Any = None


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

    @property
    def confident(self) -> float:
        """The score that a match far from the target's last place needs."""
        return self.threshold + 0.4 * (1 - self.threshold)


PUBLISHED_REPORT_SCALE = 0.95
PRESETS = {
    "vot2018": Settings(window=0.37297489, penalty=0.04803930, rate=0.59675649, threshold=0.25604427),
    "vot2019": Settings(window=0.20609212, penalty=0.06937282, rate=0.64630242, threshold=0.44542960),
    "otb": Settings(window=0.23172965, penalty=0.23172965, rate=0.70515118, threshold=0.0),
}
PRESET_NAMES = (*PRESETS, "published")  # the last: the published rules with the plan's own settings


def read_settings(path: str | os.PathLike[str]) -> Settings:
    """Settings from a JSON object with any of the four fields, as fda-eval's search writes it."""
    try:
        return Settings(**json.loads(Path(path).read_bytes()))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{path} does not hold window, penalty, rate and threshold as JSON: {error}"
        ) from None
