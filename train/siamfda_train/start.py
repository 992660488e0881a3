"""The network that a run starts from."""

import math
from dataclasses import replace
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from torch.nn import functional

from siamfda.errors import InputError, PlanError
from siamfda_export.checkpoint import BUNDLED_WEIGHTS, load_network, read_state
from siamfda_export.config import Config
from siamfda_export.network import Network

IMAGENET_MEAN = 255 * torch.tensor([0.406, 0.456, 0.485])  # BGR
IMAGENET_STD = 255 * torch.tensor([0.225, 0.224, 0.229])
PRIOR_SCORE = 0.03
PRIOR_SIDE = 32  # crop pixels from a target's centre to its edge


def new_network(config: Config, backbone: str) -> Network:
    """It has all of ImageNet's channels, since pruning those needs pictures."""
    network = Network(replace(config, pruned=False))
    with torch.no_grad():
        for weight, bias, gives_sides in network.head.predictors():
            weight.mul_(0.1)
            bias.fill_(math.log(PRIOR_SIDE if gives_sides else PRIOR_SCORE))
    if backbone:
        load_imagenet(network, _find(backbone))
    return network


def trained_network(path: Path, wanted: Config) -> Network:
    """A checkpoint's network. It takes any `fade` and `narrow_size` of `wanted`, which change no shape."""
    trained = load_network(BUNDLED_WEIGHTS if path == Path("lite") else path)
    fade, narrow_size = wanted.fade or trained.config.fade, wanted.narrow_size or trained.config.narrow_size
    network = Network(replace(trained.config, fade=fade, narrow_size=narrow_size))
    network.load_state_dict(trained.state_dict() | ({"fade": torch.tensor(fade)} if fade else {}))
    return network


def _find(backbone: str) -> Path:
    if Path(backbone).is_file():
        return Path(backbone)
    try:
        return Path(hf_hub_download(backbone, "model.safetensors"))
    except Exception as error:  # the hub's client raises its HTTP library's errors, which vary by release
        raise InputError(
            f"{backbone} is no file, and the hub did not serve it ({type(error).__name__}); "
            "download the weights and pass --set backbone=FILE"
        ) from None


def load_imagenet(network: Network, path: Path) -> None:
    """Load a timm or torchvision classifier, adapted to take BGR from 0 to 255."""
    state = read_state(path)
    adapted = {}
    for key, tensor in network.backbone.state_dict().items():
        given = state.get(key, tensor if key.endswith("num_batches_tracked") else None)
        if given is not None and given.shape[2:] == (1, 1) and tensor.shape[2:] == (3, 3):
            given = functional.pad(given, (1, 1, 1, 1))
        if given is None or given.shape != tensor.shape:
            raise PlanError(f"{path} has no tensor {key} of shape {list(tensor.shape)}; check the backbone")
        adapted[key] = given
    # The first convolution is unpadded, so the normalisation folds into it exactly.
    stem = next(iter(adapted))
    adapted[stem] = adapted[stem].flip(1) / IMAGENET_STD[:, None, None]
    shift = (adapted[stem] * IMAGENET_MEAN[:, None, None]).sum((1, 2, 3))
    adapted["bn1.running_mean"] = adapted["bn1.running_mean"] + shift
    network.backbone.load_state_dict(adapted)
