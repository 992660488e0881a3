"""Which tensors train, and making frozen batch norms cost nothing."""

import re
from functools import partial
from itertools import pairwise

from torch import Tensor, nn

from siamfda_export.folding import fold
from siamfda_export.network import Network
from siamfda_train.recipe import Schedule


def _matches(pattern: str, name: str) -> bool:
    return bool(pattern and re.match(pattern, name))


def trainable(network: Network, schedule: Schedule) -> dict[str, nn.Parameter]:
    """The parameters that train at some time in the run."""
    return {
        name: parameter
        for name, parameter in network.named_parameters()
        if not _matches(schedule.frozen, name) and not name.endswith(".g.bias")  # a softmax ignores that bias
    }


def _folded(conv: nn.Conv2d, norm: nn.BatchNorm2d, x: Tensor) -> Tensor:
    return conv._conv_forward(x, *fold(conv, norm))


def set_stage(network: Network, schedule: Schedule, backbone_trains: bool) -> None:
    training = trainable(network, schedule)
    for name, parameter in network.named_parameters():
        parameter.requires_grad_(name in training and (backbone_trains or not name.startswith("backbone.")))
    network.train()
    # In every block, a batch norm is registered right after the convolution that feeds it.
    for (_, conv), (name, norm) in pairwise(network.named_modules()):
        if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            for module in (conv, norm):
                vars(module).pop("forward", None)
            if _matches(schedule.frozen_statistics, name) or not norm.weight.requires_grad:
                vars(conv)["forward"] = partial(_folded, conv, norm)
                vars(norm)["forward"] = nn.Identity().forward
