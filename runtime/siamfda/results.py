"""What a tracker reports of a target in one frame."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from siamfda.boxes import Box


class ScoreMap(NamedTuple):
    scores: np.ndarray  # float32 [S, S], 0 to 1
    area: Box  # what the cells cover, in the frame


Status = Literal["tracking", "occluded", "lost"]


@dataclass(frozen=True)
class Result:
    box: Box  # unless `tracking`, the best guess or the last place known
    score: float
    status: Status
    score_map: ScoreMap | None = field(default=None, compare=False, repr=False)
    velocity: tuple[float, float] = (0.0, 0.0)  # of the box's centre in the picture, in pixels a frame

    @property
    def found(self) -> bool:
        return self.status == "tracking"

    def as_dict(self) -> dict[str, Any]:
        """Plain values, as `json.dumps` takes them."""
        box = {side: float(value) for side, value in self.box._asdict().items()}
        speed = {"vx": float(self.velocity[0]), "vy": float(self.velocity[1])}
        return box | speed | {"score": float(self.score), "status": self.status}
