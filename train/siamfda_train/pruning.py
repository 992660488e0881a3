"""Taking channels out of a trained MobileNetV4, while what follows them changes as little as it can.

The method is the Optimal Brain Surgeon's (Hassibi and Stork, 1993), for one layer at a time: the channel that
the others predict best is dropped, and the convolution that read it is fitted again by least squares.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from siamfda_export.folding import fold
from siamfda_export.network import Network

# Each unit that reads pruned channels, with the layers that make them.
LAYERS = {
    "blocks.0.0": ("conv_stem", "bn1"),
    "blocks.2.5.pw_proj": ("blocks.2.5.pw_exp",),
    "blocks.3.0.pw_proj": ("blocks.3.0.pw_exp", "blocks.3.0.dw_mid"),
    "blocks.3.1.pw_proj": ("blocks.3.1.pw_exp", "blocks.3.1.dw_mid"),
}
RIDGE = 1e-4  # of the mean variance; a dead channel has none of its own


def _input_statistics(backbone: nn.Module, conv: nn.Conv2d, crops: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the covariance of the patches that `conv` multiplies."""
    patches: list[Tensor] = []

    def keep(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        patches.append(functional.unfold(inputs[0], conv.kernel_size, stride=conv.stride).mT.flatten(0, 1))

    with conv.register_forward_pre_hook(keep):
        for batch in crops.split(8):
            backbone(batch.permute(0, 3, 1, 2).float())
    samples = torch.cat(patches)
    return samples.mean(0).double(), samples.T.cov().double()


def _refit(weight: Tensor, gains: Tensor, covariance: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """[outputs, channels, taps] weights that use only `count` channels, and which those are.

    An error in an output counts as much as its batch norm's gain makes it.
    """
    outputs, channels, taps = weight.shape
    ridge = RIDGE * covariance.diag().mean() * torch.eye(channels * taps)
    precision, weight = torch.linalg.inv(covariance + ridge), weight.clone()
    kept = torch.ones(channels, dtype=torch.bool)
    for _ in range(channels - count):
        left, rows = kept.nonzero()[:, 0], precision.view(channels, taps, channels, taps)
        inverses = torch.linalg.inv(rows[left, :, left])
        scaled = (gains[:, None, None] * weight[:, left]).transpose(0, 1)
        cheapest = int((scaled @ inverses * scaled).sum((1, 2)).argmin())
        dropped = left[cheapest]
        predicted = inverses[cheapest] @ rows[dropped].flatten(1)
        weight -= (weight[:, dropped] @ predicted).view(outputs, channels, taps)
        precision = precision - rows[dropped].flatten(1).T @ predicted
        kept[dropped] = False
    return weight, kept


@torch.no_grad()
def pruned(network: Network, crops: Tensor) -> Network:
    """`crops` are uint8 [N, size, size, 3], and typical of what the network will see."""
    backbone, result = network.eval().backbone, Network(replace(network.config, pruned=True))
    state = network.state_dict()
    for reader, makers in LAYERS.items():
        (_, conv), (norm_name, norm), *_ = backbone.get_submodule(reader).named_children()
        assert isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
        mean, covariance = _input_statistics(backbone, conv, crops)
        gains = fold(conv, norm)[0].flatten(1).norm(dim=1) / conv.weight.flatten(1).norm(dim=1)
        count = result.backbone.get_parameter(f"{reader}.conv.weight").shape[1]
        before = conv.weight.flatten(2).double()
        after, kept = _refit(before, gains, covariance, count)
        state[f"backbone.{reader}.conv.weight"] = after[:, kept].unflatten(2, conv.kernel_size)
        running_mean = f"backbone.{reader}.{norm_name}.running_mean"
        state[running_mean] = state[running_mean] + (after - before).flatten(1) @ mean
        prefixes = tuple(f"backbone.{maker}." for maker in makers)
        state |= {key: value[kept] for key, value in state.items() if key.startswith(prefixes) and value.ndim}
    result.load_state_dict(state)
    return result.eval()
