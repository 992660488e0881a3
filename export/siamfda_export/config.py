"""The shapes that the one network class can take."""

from dataclasses import dataclass

from siamfda.errors import InputError
from siamfda.plan import Geometry
from siamfda.settings import PRESETS, Settings

CHOICES = {
    "backbone": ("resnet50", "mobilenetv4"),
    "context": ("fda", "non-local", "none"),
    "head": ("levels", "joint"),
}


@dataclass(frozen=True)
class Config:
    backbone: str = "resnet50"
    shortcut: int = 3  # kernel size of ResNet's projection shortcuts; ImageNet checkpoints have 1
    width: int = 256  # channels of each level after the neck
    context: str = "fda"
    se: bool = True
    tower: int = 0  # residual 3×3 convolutions in each branch after the correlation
    fade: float = 0.0  # how far templates are faded outside their box
    weighted_levels: bool = False  # SiamBAN's head: learnt level weights, and two class channels
    head: str = "levels"  # the paper's branches for each level, or one joint branch for all three
    search_size: int = 255
    narrow_size: int = 0  # a smaller search crop on which the network is trained too, or 0 for none
    pruned: bool = False  # whether MobileNetV4's stem and its three widest layers have fewer channels

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(f"{name} is {getattr(self, name)!r}; choose from {', '.join(choices)}")
        if self.search_size % 16 != 15 or self.search_size // 16 % 2 == 0 or self.search_size < 159:
            # Other sizes give a map with no cell on the crop's centre.
            raise InputError(f"search_size is {self.search_size}; choose from 159, 191, 223, 255 and so on")

    @property
    def lite(self) -> bool:
        return self.backbone == "mobilenetv4"

    @property
    def name(self) -> str:
        return "SiamFDA-Lite" if self.lite else "SiamBAN" if self.weighted_levels else "SiamFDA"

    @property
    def template_cells(self) -> int:
        """The side of the central part of the template's features that is kept."""
        return 5 if self.lite else 7

    @property
    def geometry(self) -> Geometry:
        stride = 16 if self.lite else 8
        cells = self.search_size // stride
        map_size = cells if self.head == "joint" else cells - self.template_cells + 1
        return Geometry(127, self.search_size, stride, map_size, self.fade, self.narrow_size)

    @property
    def settings(self) -> Settings:
        if self.lite:
            return Settings(window=0.2, penalty=0.1, rate=0.22, threshold=0.15)
        if self.weighted_levels:
            return Settings(window=0.46325328, penalty=0.08513643, rate=0.44418185, threshold=0.0)
        return PRESETS["vot2018"]


SIAMFDA = Config()
SIAMBAN = Config(context="none", se=False, weighted_levels=True)
LITE = Config(
    backbone="mobilenetv4",
    width=64,
    tower=3,
    fade=0.5,
    head="joint",
    search_size=223,
    narrow_size=159,
    pruned=True,
)
