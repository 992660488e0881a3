"""The contract between the tracker and whatever runs the graphs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from siamfda.frames.base import Window

BACKENDS = ("tensorrt", "cudnn", "onnxruntime")  # in order of preference
PRECISIONS = ("fp32", "fp16", "int8")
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


@dataclass(frozen=True)
class Request:
    """What to load. A backend raises BackendError rather than swap anything that is named here."""

    gpu: int | None  # a CUDA device's index, or None for the CPU
    precision: str = "auto"  # auto: the fastest that the plan permits
    threads: int | None = None  # CPU threads; None for every core that this process may use
    max_batch: int = 32  # the largest batch worth preparing for; larger ones run in parts


class Backend(ABC):
    """A loaded plan, from its module's `load`. Threads may share it; results are the caller's."""

    name: str
    device: str  # "cpu", or such as "cuda:0 (NVIDIA H100)"
    precision: str
    form: str  # "fused" or "standard"
    gpu_count = 0  # on this machine, if it runs on one
    engines: Mapping[str, bytes] = MappingProxyType({})  # what it built or loaded, for a plan to store
    batch_sizes: tuple[int, ...] = (1,)  # what it prepared; with 1 alone, a batch is no faster than a loop

    @abstractmethod
    def template(self, window: Window) -> np.ndarray:
        """The target's correlation kernels, [1, C, K, K], in a type and order that suit this backend."""

    @abstractmethod
    def search(self, windows: Sequence[Window], kernels: Sequence[np.ndarray]) -> Maps:
        """Maps for each window, which may be of different frames. Callers never change `kernels` in place."""

    @abstractmethod
    def close(self) -> None:
        """Free the device's memory."""
