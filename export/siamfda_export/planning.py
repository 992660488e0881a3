"""From a torch network to a plan."""

import numpy as np
import torch

from siamfda.choice import context_side
from siamfda.frames import ArrayFrame, Window
from siamfda.plan import SAMPLE_COUNT, Geometry, Plan, Samples
from siamfda.synthetic import Scene
from siamfda_export.graphs import export_graphs
from siamfda_export.network import Network


def sample_crops(geometry: Geometry, count: int = SAMPLE_COUNT) -> tuple[np.ndarray, np.ndarray]:
    """Templates and search crops of `count` different targets."""

    def cut(scene: Scene, index: int, size: int) -> np.ndarray:
        frame, box = ArrayFrame(scene.frame(index)), scene.box(40)
        side = round(context_side(box[2:]) * size / geometry.template_size)
        left, top = (round(middle - side / 2) for middle in box.centre)
        return Window(frame, left, top, side, frame.mean_colour).crop(size)

    scenes = [Scene(seed=seed) for seed in range(count)]
    templates = [cut(scene, 40, geometry.template_size) for scene in scenes]
    return np.stack(templates), np.stack([cut(scene, 44, geometry.search_size) for scene in scenes])


@torch.no_grad()
def run_network(network: Network, templates: np.ndarray, searches: np.ndarray) -> list[np.ndarray]:
    """`cls` and `loc` of uint8 [N, size, size, 3] crops."""
    crops = (torch.tensor(batch).permute(0, 3, 1, 2).float() for batch in (templates, searches))
    return [maps.contiguous().numpy() for maps in network(*crops)]


def make_plan(network: Network) -> Plan:
    """The samples' maps come from torch, so that checking a backend checks the export too."""
    config = network.config
    crops = sample_crops(config.geometry)
    samples = Samples(*crops, *run_network(network, *crops))
    return Plan(config.name, config.geometry, config.settings, False, export_graphs(network), samples)
