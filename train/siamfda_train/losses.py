"""The score loss and the box loss."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from siamfda.plan import Geometry
from siamfda_train.labels import make_labels, sample
from siamfda_train.recipe import Loss

GAMMA, ALPHA = 2, 0.25
MAX_POSITIVES, MAX_NEGATIVES = 16, 48


class Losses(NamedTuple):
    total: Tensor
    iou: Tensor  # of the top-scoring cell's box, over the positive pairs


def iou(first: Tensor, second: Tensor) -> Tensor:
    """Of boxes given as [N, 4, cells] distances from the same cells to their edges."""

    def area(sides: Tensor) -> Tensor:
        return (sides[:, 0] + sides[:, 2]).clamp(min=0) * (sides[:, 1] + sides[:, 3]).clamp(min=0)

    overlap = area(torch.minimum(first, second))
    return overlap / (area(first) + area(second) - overlap)


def focal(logits: Tensor, targets: Tensor) -> Tensor:
    """The focal loss of each cell, in the form that also takes targets between 0 and 1."""
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return (logits.sigmoid() - targets).abs().pow(GAMMA) * entropy


def losses(
    cls: Tensor, loc: Tensor, boxes: Tensor, present: Tensor, geometry: Geometry, recipe: Loss
) -> Losses:
    logits = cls.flatten(1)
    labels = make_labels(boxes, present, geometry, recipe.labels)
    overlap = iou(loc.flatten(2), labels.sides)
    if recipe.scores == "focal":
        positive, negative = sample(labels.positive, MAX_POSITIVES), sample(labels.negative, MAX_NEGATIVES)
        weights = ALPHA * positive + (1 - ALPHA) * negative
        score_loss = (weights * focal(logits, positive.float())).sum() / len(logits)
        box_weights = positive.float()
    else:
        # Every cell counts, and the score learns how good its cell's box is. On a coarse map a thin
        # target may have no positive cell, so the inner ellipse and the nearest cell are added.
        nearest = labels.radius == labels.radius.amin(1, keepdim=True)
        inner = (labels.positive | (labels.radius < 0.5) | nearest) & (labels.sides.amin(1) > 0)
        positive = inner & present[:, None]
        centrality = (1 - 0.6 * labels.radius).clamp(min=0.2) * positive
        counted = positive | labels.negative | ~present[:, None]
        score_loss = (focal(logits, overlap.detach() * centrality) * counted).sum() / len(logits)
        box_weights = centrality / centrality.sum(1, keepdim=True).clamp(min=1e-6)
    box_loss = (-overlap.clamp(min=1e-4).log() * box_weights).sum() / box_weights.sum().clamp(min=1)
    best = overlap.detach().gather(1, logits.argmax(1, keepdim=True))[:, 0]
    return Losses(
        score_loss + recipe.box_weight * box_loss, (best * present).sum() / present.sum().clamp(min=1)
    )
