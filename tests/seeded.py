"""Checkpoints in the published layouts, with the seeded noise for which tests/data has expected maps."""

import json
import zlib
from pathlib import Path

import numpy as np
import torch

DATA = Path(__file__).parent / "data"


def _mean_and_spread(key, shape):
    if key.endswith(("loc_scale", "cls_weight", "loc_weight")):
        return 1, 0.2
    if key.endswith("bias"):
        return (3.4 if key.endswith("loc.head.3.bias") else 0), 0.1
    if len(shape) == 1:
        return (0.25, 0.025) if ".bn3." in key else (1, 0.1)
    return 0, (0.5 if key.endswith("loc.head.3.weight") else 2) / np.prod(shape[1:]) ** 0.5


def seeded_state(name):
    state = dict(np.load(DATA / f"{name}_batchnorm.npz"))
    for key, shape in json.loads((DATA / f"{name}_layout.json").read_text()).items():
        if key.endswith("num_batches_tracked"):
            state[key] = np.array(1)
        elif key not in state:
            mean, spread = _mean_and_spread(key, shape)
            state[key] = (
                np.random.RandomState(zlib.crc32(key.encode())).normal(mean, spread, shape).astype("f")
            )
    return {key: torch.from_numpy(value) for key, value in state.items()}
