"""The tracker's four settings, and the published values of them."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from siamfda.errors import InputError


@dataclass(frozen=True)
class Settings:
    window: float  # weight of the cosine window in the choice of a cell
    penalty: float  # k, the cost of a change in scale or aspect ratio
    rate: float  # how fast the size follows the network
    threshold: float  # under this top score the target counts as unseen

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not isinstance(value, int | float) or not 0 <= value <= 1:
                raise InputError(f"the tracker setting {name} is {value!r}; give a number from 0 to 1")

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
    """Settings from a JSON object with the four fields, as fda-eval's search writes it."""
    try:
        return Settings(**json.loads(Path(path).read_bytes()))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{path} does not hold window, penalty, rate and threshold as JSON: {error}"
        ) from None
