"""ResNet-50 at stride 8, under the published checkpoints' names."""

from torch import Tensor, nn


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, planes: int, stride: int, dilation: int, shortcut: int | None) -> None:
        super().__init__()
        padding = dilation if stride == 1 else 0
        self.conv1 = nn.Conv2d(inputs, planes, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(planes)
        self.conv2 = nn.Conv2d(planes, planes, 3, stride, padding, dilation, bias=False)
        self.bn2 = nn.BatchNorm2d(planes)
        self.conv3 = nn.Conv2d(planes, 4 * planes, 1, bias=False)
        self.bn3 = nn.BatchNorm2d(4 * planes)
        self.downsample: nn.Module = nn.Identity()
        if shortcut is not None:
            spread = (padding, dilation) if shortcut == 3 else (0, 1)
            projection = nn.Conv2d(inputs, 4 * planes, shortcut, stride, *spread, bias=False)
            self.downsample = nn.Sequential(projection, nn.BatchNorm2d(4 * planes))

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn1(self.conv1(x)).relu_()
        y = self.bn2(self.conv2(y)).relu_()
        return (self.bn3(self.conv3(y)) + self.downsample(x)).relu_()


def _layer(inputs: int, planes: int, blocks: int, stride: int, dilation: int, shortcut: int) -> nn.Sequential:
    first = Bottleneck(inputs, planes, stride, max(dilation // 2, 1), shortcut)
    return nn.Sequential(
        first, *(Bottleneck(4 * planes, planes, 1, dilation, None) for _ in range(blocks - 1))
    )


class ResNet50(nn.Module):
    channels = (512, 1024, 2048)

    def __init__(self, shortcut: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.maxpool = nn.MaxPool2d(3, 2, 1)
        self.layer1 = _layer(64, 64, 3, stride=1, dilation=1, shortcut=1)
        # Beside an unpadded, strided 3×3, a 1×1 shortcut would be a cell too large and off centre.
        self.layer2 = _layer(256, 128, 4, stride=2, dilation=1, shortcut=3)
        self.layer3 = _layer(512, 256, 6, stride=1, dilation=2, shortcut=shortcut)
        self.layer4 = _layer(1024, 512, 3, stride=1, dilation=4, shortcut=shortcut)

    def forward(self, image: Tensor) -> list[Tensor]:
        level2 = self.layer2(self.layer1(self.maxpool(self.bn1(self.conv1(image)).relu_())))
        level3 = self.layer3(level2)
        return [level2, level3, self.layer4(level3)]
