"""From a torch network to a plan."""

import cv2
import numpy as np
import torch

from siamfda.check.scene import Scene
from siamfda.frames.base import ArrayFrame, Window
from siamfda.plan import SAMPLE_COUNT, Geometry, Plan, Samples
from siamfda.tracking.matching import template_crop, window_side
from siamfda_export.config import Config
from siamfda_export.graphs import export_graphs
from siamfda_export.network import Network


def _soften(crop: np.ndarray) -> np.ndarray:
    """Toward a photograph's statistics. A drawing's hard edges can drive `loc` far beyond any real value."""
    return cv2.convertScaleAbs(cv2.GaussianBlur(crop, (0, 0), 1), alpha=0.7, beta=38)


def sample_crops(geometry: Geometry, count: int = SAMPLE_COUNT) -> tuple[np.ndarray, np.ndarray]:
    """Templates and search crops of `count` different targets."""

    def window(scene: Scene, index: int, size: int) -> Window:
        frame, box = ArrayFrame(scene.frame(index)), scene.box(40)
        side = window_side(box, size, geometry)
        left, top = (round(middle - side / 2) for middle in box.centre)
        return Window(frame, left, top, side, frame.mean_colour)

    scenes, size = [Scene(seed=seed) for seed in range(count)], geometry.search_size
    templates = [template_crop(window(s, 40, geometry.template_size), s.box(40), geometry) for s in scenes]
    searches = [window(scene, 44, size).crop(size) for scene in scenes]
    return np.stack([*map(_soften, templates)]), np.stack([*map(_soften, searches)])


@torch.no_grad()
def run_network(network: Network, templates: np.ndarray, searches: np.ndarray) -> list[np.ndarray]:
    """`cls` and `loc` of uint8 [N, size, size, 3] crops."""
    crops = (torch.tensor(batch).permute(0, 3, 1, 2).float() for batch in (templates, searches))
    return [maps.contiguous().numpy() for maps in network(*crops)]


def untrained_network(config: Config, backbone: torch.nn.Module | None = None) -> Network:
    """Seeded noise in which every block shapes the maps, with batch norms that keep activations near 1.

    A given `backbone`, which should be in evaluation mode, takes the place of the untrained one.
    """
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        network = Network(config)
        for name, module in network.named_modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
                module.weight.fill_(0.2 if name.endswith(("bn3", "W.1")) else 1)
        for weight, bias, gives_sides in network.head.predictors():
            if gives_sides:
                weight.mul_(0.2)
                bias.fill_(3.4)  # about 30 pixels to each side
        if backbone is not None:
            network.add_module("backbone", backbone)
        run_network(network, *sample_crops(config.geometry))
    return network.eval()


def make_plan(network: Network) -> Plan:
    """The samples' maps come from torch, so that checking a backend checks the export too."""
    config, geometry = network.config, network.config.geometry
    templates, searches = sample_crops(geometry)
    samples = Samples(templates, searches, *run_network(network, templates, searches))
    narrow = run_network(network, templates, geometry.narrow_part(searches)) if geometry.narrow_size else []
    graphs = export_graphs(network)
    return Plan(config.name, geometry, config.settings, False, graphs, samples, narrow_maps=tuple(narrow))
