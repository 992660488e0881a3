"""SiamFDA, SiamBAN and SiamFDA-Lite as one class. Attribute names are the published checkpoints' keys."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from siamfda_export.config import Config
from siamfda_export.mobilenet import MobileNetV4
from siamfda_export.resnet import ResNet50

LEVELS = (2, 3, 4)
SE_REDUCTION = 16


def softmax_pool(t: Tensor, weight: Tensor) -> Tensor:
    """[N, C, H, W] and [1, C, 1, 1] -> [N, C, 1, 1]: the sum over positions of softmax(weight · t) · t."""
    attention = functional.conv2d(t, weight).flatten(1).float().softmax(1)
    return (t * attention.view(-1, 1, *t.shape[2:])).sum((2, 3), keepdim=True).to(t.dtype)


def correlate(search: Tensor, kernels: Tensor) -> Tensor:
    """Depthwise cross-correlation of [N, C, H, W] with [N, C, K, K]."""
    batch, channels = search.shape[:2]
    # The batch joins the channels in memory order, since a CPU convolves channels last far more quickly.
    joined = search.permute(2, 3, 0, 1).flatten(2)[None].permute(0, 3, 1, 2)
    maps = functional.conv2d(joined, kernels.flatten(0, 1)[:, None], groups=batch * channels)
    return maps[0].unflatten(0, (batch, channels)).contiguous(memory_format=torch.channels_last)


def _conv_norm(
    inputs: int, outputs: int, kernel: int, padding: int = 0, bias: bool = False, groups: int = 1
) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, padding=padding, groups=groups, bias=bias)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


def _residual_branch(
    inputs: int, outputs: int, kernel: int, padding: int = 0, bias: bool = False
) -> nn.Sequential:
    """Starts at zero, so that a new block leaves a trained network's output as it was."""
    branch = _conv_norm(inputs, outputs, kernel, padding, bias)
    nn.init.zeros_(branch.get_parameter("1.weight"))
    return branch


class FDA(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.theta = nn.Conv2d(width, width // 2, 1)
        self.g = nn.Conv2d(width // 2, 1, 1)
        self.W = _residual_branch(width // 2, width, 1, bias=True)

    def forward(self, x: Tensor) -> Tensor:
        t = self.theta(x)
        return x + self.W(t * softmax_pool(t, self.g.weight))


class NonLocal(nn.Module):
    """The embedded-Gaussian block with which the paper compares FDA."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.theta = nn.Conv2d(width, width // 2, 1)
        self.phi = nn.Conv2d(width, width // 2, 1)
        self.g = nn.Conv2d(width, width // 2, 1)
        self.W = _residual_branch(width // 2, width, 1, bias=True)

    def forward(self, x: Tensor) -> Tensor:
        attention = (self.theta(x).flatten(2).mT @ self.phi(x).flatten(2)).softmax(-1)
        return x + self.W((self.g(x).flatten(2) @ attention.mT).unflatten(2, x.shape[2:]))


class Neck(nn.Module):
    def __init__(self, config: Config, channels: tuple[int, ...]) -> None:
        super().__init__()
        context = {"fda": FDA, "non-local": NonLocal, "none": nn.Identity}[config.context]
        for level, inputs in zip(LEVELS, channels, strict=True):
            adjust = nn.ModuleDict({"downsample": _conv_norm(inputs, config.width, 1)})
            self.add_module(f"downsample{level}", adjust)
            self.add_module(f"gam{level}", context(config.width))

    def levels(self) -> list[tuple[Any, Any]]:
        """Each level's adjust layer and context block."""
        return [
            (self.get_submodule(f"downsample{level}.downsample"), self.get_submodule(f"gam{level}"))
            for level in LEVELS
        ]

    def forward(self, features: list[Tensor], keep: int | None) -> list[Tensor]:
        outputs = []
        for (adjust, context), feature in zip(self.levels(), features, strict=True):
            x = adjust(feature)
            if keep is not None:
                start = (x.shape[-1] - keep) // 2
                x = x[:, :, start : start + keep, start : start + keep]
            outputs.append(context(x))
        return outputs


class SqueezeExcite(nn.Sequential):
    def __init__(self, channels: int) -> None:
        hidden = channels // SE_REDUCTION
        first, second = nn.Linear(channels, hidden, bias=False), nn.Linear(hidden, channels, bias=False)
        super().__init__(first, nn.ReLU(), second, nn.Sigmoid())

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        gain = 1 + super().forward(torch.cat([x.mean((2, 3)) for x in levels], 1))
        return [
            x * part[:, :, None, None] for x, part in zip(levels, gain.chunk(len(levels), 1), strict=True)
        ]


class Branch(nn.Module):
    """One level's `cls` or `loc`."""

    def __init__(self, config: Config, outputs: int) -> None:
        super().__init__()
        width = config.width
        self.conv_kernel = _conv_norm(width, width, 3).append(nn.ReLU(inplace=True))
        self.conv_search = _conv_norm(width, width, 3).append(nn.ReLU(inplace=True))
        self.head = _conv_norm(width, width, 1).extend([nn.ReLU(inplace=True), nn.Conv2d(width, outputs, 1)])
        self.tower = nn.ModuleList(_residual_branch(width, width, 3, padding=1) for _ in range(config.tower))

    def forward(self, template: Tensor, search: Tensor) -> Tensor:
        *mix, predict = self.head
        x = correlate(self.conv_search(search), self.conv_kernel(template))
        for layer in mix:
            x = layer(x)
        for block in self.tower:
            x = (x + block(x)).relu_()
        return predict(x)


class Head(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.weighted = config.weighted_levels
        joined = len(LEVELS) * config.width
        self.fc_template = SqueezeExcite(joined) if config.se else nn.Identity()
        self.fc_search = SqueezeExcite(joined) if config.se else nn.Identity()
        for level in LEVELS:
            branches = {"cls": Branch(config, 2 if self.weighted else 1), "loc": Branch(config, 4)}
            self.add_module(f"box{level}", nn.ModuleDict(branches))
        self.loc_scale = nn.Parameter(torch.ones(len(LEVELS)))
        if self.weighted:
            self.cls_weight = nn.Parameter(torch.ones(len(LEVELS)))
            self.loc_weight = nn.Parameter(torch.ones(len(LEVELS)))

    def levels(self) -> list[tuple[Any, Any]]:
        """Each level's `cls` and `loc` branch."""
        return [
            (self.get_submodule(f"box{level}.cls"), self.get_submodule(f"box{level}.loc")) for level in LEVELS
        ]

    def branches(self) -> list[Any]:
        return [branch for level in self.levels() for branch in level]

    def predictors(self) -> list[tuple[Tensor, Tensor, bool]]:
        """The last layers' weights and biases, and whether each gives sides or else scores."""
        return [
            (branch.head[-1].weight, branch.head[-1].bias, branch is loc)
            for cls, loc in self.levels()
            for branch in (cls, loc)
        ]

    def level_weights(self) -> tuple[Tensor, Tensor]:
        if self.weighted:
            return self.cls_weight.softmax(0), self.loc_weight.softmax(0)
        even = torch.full_like(self.loc_scale, 1 / len(LEVELS))
        return even, even

    def forward(self, templates: list[Tensor], searches: list[Tensor]) -> tuple[Tensor, Tensor]:
        pairs = zip(self.fc_template(templates), self.fc_search(searches), strict=True)
        outputs = [(cls(*pair), loc(*pair)) for (cls, loc), pair in zip(self.levels(), pairs, strict=True)]
        logits, sides = (torch.stack(maps, -1).float() for maps in zip(*outputs, strict=True))
        if self.weighted:
            logits = logits[:, 1:] - logits[:, :1]
        cls_weight, loc_weight = self.level_weights()
        return (logits * cls_weight).sum(-1), ((sides * self.loc_scale).exp() * loc_weight).sum(-1)


class JointHead(nn.Module):
    """One branch for all levels and both maps. It is padded, so the maps cover the whole search crop."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        joined = len(LEVELS) * config.width
        width = joined // 2
        self.fc_template = SqueezeExcite(joined) if config.se else nn.Identity()
        self.fc_search = SqueezeExcite(joined) if config.se else nn.Identity()
        self.conv_kernel = _conv_norm(joined, joined, 3, groups=len(LEVELS))
        self.conv_search = _conv_norm(joined, joined, 3, padding=2, groups=len(LEVELS))
        self.mix = _conv_norm(joined, width, 1)
        self.shortcut = _residual_branch(joined, width, 1)  # a correlation alone blurs the object's edges
        self.tower = nn.ModuleList(_residual_branch(width, width, 3, padding=1) for _ in range(config.tower))
        self.predict = nn.Conv2d(width, 5, 1)  # the four sides' logarithms, then the score's logit

    def branches(self) -> list[Any]:
        return [self]

    def predictors(self) -> list[tuple[Tensor, Tensor, bool]]:
        weight, bias = self.predict.weight, self.predict.get_parameter("bias")
        return [(weight[:4], bias[:4], True), (weight[4:], bias[4:], False)]

    def forward(self, templates: list[Tensor], searches: list[Tensor]) -> tuple[Tensor, Tensor]:
        template, search = torch.cat(self.fc_template(templates), 1), torch.cat(self.fc_search(searches), 1)
        x = correlate(self.conv_search(search).relu_(), self.conv_kernel(template).relu_())
        x = (self.mix(x) + self.shortcut(search)).relu_()
        for block in self.tower:
            x = (x + block(x)).relu_()
        with torch.autocast(x.device.type, enabled=False):  # BF16 would round a side by 1.5%
            maps = self.predict(x.float())
        return maps[:, 4:], maps[:, :4].exp()


class Network(nn.Module):
    """Takes NCHW BGR crops, 0 to 255. Gives `cls` [N, 1, S, S] logits and `loc` [N, 4, S, S] pixels."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.backbone = MobileNetV4(config.pruned) if config.lite else ResNet50(config.shortcut)
        self.neck = Neck(config, self.backbone.channels)
        self.head = JointHead(config) if config.head == "joint" else Head(config)
        if config.fade:  # a tensor, so that every kind of checkpoint carries it
            self.register_buffer("fade", torch.tensor(config.fade))

    def template_features(self, template: Tensor) -> list[Tensor]:
        return self.neck(self.backbone(template), self.config.template_cells)

    def search_features(self, search: Tensor) -> list[Tensor]:
        return self.neck(self.backbone(search), None)

    def forward(self, template: Tensor, search: Tensor) -> tuple[Tensor, Tensor]:
        return self.head(self.template_features(template), self.search_features(search))
