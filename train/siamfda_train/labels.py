"""Which map cells are positive, negative or ignored, and the box that each should predict."""

from typing import NamedTuple

import torch
from torch import Tensor

from siamfda.plan import Geometry
from siamfda.tracking.matching import cell_offsets

THIN = 0.25  # a box whose sides' ratio is under this has no useful inscribed circle


class Labels(NamedTuple):
    positive: Tensor  # bool [N, cells]
    negative: Tensor  # bool [N, cells]
    sides: Tensor  # [N, 4, cells]: distances to the left, top, right and bottom edge
    radius: Tensor  # [N, cells]: squared distance from the centre; 1 on the box's inscribed ellipse


def make_labels(boxes: Tensor, present: Tensor, geometry: Geometry, shape: str) -> Labels:
    """`boxes` are [N, 4] edges from the crop's centre; where `present` is false, they hold another object."""
    cells = torch.from_numpy(cell_offsets(geometry)).to(boxes)  # [2, cells]
    low, high = boxes[:, :2, None], boxes[:, 2:, None]
    half, offset = (high - low) / 2, cells - (low + high) / 2
    radius = (offset / half).square().sum(1)
    inside = radius < 0.25
    if shape == "adaptive":
        short, long = half.amin(1), half.amax(1)
        inside = torch.where(short < THIN * long, inside, offset.square().sum(1) < short.square())
    present = present[:, None]
    negative = torch.where(present, radius > 1, radius < 0.25)
    return Labels(inside & present, negative, torch.cat([cells - low, high - cells], 1), radius)


def sample(chosen: Tensor, limit: int) -> Tensor:
    """At most `limit` of each row's true cells, at random."""
    order = (
        (torch.rand(chosen.shape, device=chosen.device) + chosen).topk(min(limit, chosen.shape[1])).indices
    )
    return chosen & torch.zeros_like(chosen).scatter_(1, order, True)
