"""The contract between the tracker and whatever runs the graphs.

The template graph takes a crop and gives template features. The search graph takes a crop and template
features, and gives `Maps`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from siamfda.backends.registry import REGISTRY
from siamfda.frames.base import Window

BACKENDS = tuple(dict.fromkeys(entry.name for entry in REGISTRY))
PRECISIONS = ("fp32", "fp16", "bf16", "int8")
MAX_TARGETS = 256


class Maps(NamedTuple):
    cls: np.ndarray  # float32 [N, 1, S, S] logits
    loc: np.ndarray  # float32 [N, 4, S, S] crop pixels to the left, top, right and bottom side
    # float32 [N, 32, F, F], with any strides: the search crop's own features, in cells that are centred on
    # the crop and a stride apart. None from a backend that cannot give them.
    features: np.ndarray | None = None

    @staticmethod
    def joined(parts: Sequence[Sequence[Any]]) -> "Maps":
        if len(parts) == 1:
            return Maps(*parts[0])
        return Maps(*(np.concatenate(rows) for rows in zip(*parts, strict=True) if rows[0] is not None))


class Offer(NamedTuple):
    """What a backend can do on one device, from its package's `offer.offer`."""

    precisions: tuple[str, ...]
    faster: tuple[str, ...]  # the precisions that beat FP32 there, fastest first
    forms: tuple[str, ...] = ("standard",)  # fastest first
    versions: tuple[object, ...] = ()  # the hardware and libraries on which a build's success depends


@dataclass(frozen=True)
class Setup:
    """One way to run a plan. A backend loads exactly this, or raises."""

    backend: str
    gpu: int | None  # a CUDA device's index, or None for the CPU
    precision: str
    form: str
    features: bool  # whether its maps have them
    threads: int | None  # the most CPU threads to use; None for every core that this process may use
    max_batch: int  # the largest batch worth preparing for; larger ones run in parts

    def __str__(self) -> str:
        without = "" if self.features else ", without features"
        return f"{self.backend} ({self.form} form{without}) in {self.precision}"


class Backend(ABC):
    """A loaded plan, from its package's `backend.load`. Threads may share it; results are the caller's."""

    name = "custom"
    device = "cpu"  # or such as "cuda:0 (NVIDIA H100)"
    precision = "fp32"
    form = "standard"
    gpu_count = 0  # on this machine, if it runs on one
    builds: Mapping[str, bytes] = MappingProxyType({})  # what it built for this GPU, for a plan to store
    batch_sizes: tuple[int, ...] = (1,)  # those that it prepared, each of which is checked at load
    runs_narrow = False  # whether it has `search_narrow`

    @abstractmethod
    def template(self, window: Window) -> np.ndarray:
        """The target's template features, [1, C, K, K], in a type and order that suit this backend."""

    @abstractmethod
    def search(self, windows: Sequence[Window], templates: Sequence[np.ndarray]) -> Maps:
        """Maps for each window and its target's template features, which callers never change in place."""

    def search_narrow(self, windows: Sequence[Window], templates: Sequence[np.ndarray]) -> Maps:
        """The same for the narrow search crop, on a device where fewer pixels take less time."""
        raise NotImplementedError

    def restart_after_fork(self) -> bool:
        """Called in a forked child, which has none of the parent's threads. False if it cannot run there."""
        return False

    def close(self) -> None:  # noqa: B027
        """Free the device's memory."""
