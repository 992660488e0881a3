"""The first part of MobileNetV4-Conv-Small at stride 16, under timm's names."""

from collections import OrderedDict

from torch import Tensor, nn


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Conv2d:
    # One less padding where the stride is 2 keeps every map odd, and so centred on the crop.
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2 - stride + 1, groups=groups, bias=False)


def _unit(conv: nn.Conv2d, relu: bool, norm: str = "bn") -> nn.Sequential:
    layers = OrderedDict({"conv": conv, norm: nn.BatchNorm2d(conv.out_channels)})
    if relu:
        layers["relu"] = nn.ReLU(inplace=True)
    return nn.Sequential(layers)


def _plain(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    convs = _conv(inputs, hidden, 3, stride=2), _conv(hidden, outputs, 1)
    return nn.Sequential(*(_unit(conv, relu=True, norm="bn1") for conv in convs))


class InvertedBottleneck(nn.Module):
    """`start` and `mid` are the depthwise kernels' sizes, or 0 to leave one out."""

    def __init__(self, inputs: int, hidden: int, outputs: int, start: int, mid: int, stride: int = 1) -> None:
        super().__init__()
        self.residual = inputs == outputs
        self.dw_start = _unit(_conv(inputs, inputs, start, groups=inputs), False) if start else nn.Identity()
        self.pw_exp = _unit(_conv(inputs, hidden, 1), True)
        self.dw_mid = _unit(_conv(hidden, hidden, mid, stride, groups=hidden), True) if mid else nn.Identity()
        self.pw_proj = _unit(_conv(hidden, outputs, 1), False)

    def forward(self, x: Tensor) -> Tensor:
        y = self.pw_proj(self.dw_mid(self.pw_exp(self.dw_start(x))))
        return y + x if self.residual else y


class MobileNetV4(nn.Module):
    channels = (96, 96, 128)
    taps = ((2, 1), (2, 5), (3, 1))

    def __init__(self, pruned: bool) -> None:
        super().__init__()
        stem, *hidden = (16, 256, 288, 256) if pruned else (32, 384, 576, 512)
        self.conv_stem = _conv(3, stem, 3, stride=2)
        self.bn1 = nn.BatchNorm2d(stem)
        self.blocks = nn.Sequential(
            _plain(stem, 32, 32),
            _plain(32, 96, 64),
            nn.Sequential(
                InvertedBottleneck(64, 192, 96, start=5, mid=5, stride=2),
                *(InvertedBottleneck(96, 192, 96, start=0, mid=3) for _ in range(4)),
                InvertedBottleneck(96, hidden[0], 96, start=3, mid=0),
            ),
            nn.Sequential(
                InvertedBottleneck(96, hidden[1], 128, start=3, mid=3),
                InvertedBottleneck(128, hidden[2], 128, start=5, mid=5),
            ),
        )

    def forward(self, image: Tensor) -> list[Tensor]:
        x = self.bn1(self.conv_stem(image)).relu_()
        levels = []
        for stage, blocks in enumerate(self.blocks):
            for index, block in enumerate(blocks.children()):
                x = block(x)
                if (stage, index) in self.taps:
                    levels.append(x)
        return levels
