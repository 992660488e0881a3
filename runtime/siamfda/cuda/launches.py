"""How each kernel is launched: its name, its threads for one sample, and its arguments after the pointers."""

import itertools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from siamfda.cuda.sources import constants
from siamfda.errors import BackendError

ACTIVATIONS = ("", "Relu", "Sigmoid")
THREADS, STRIP, STRIP_PACKS = constants("kThreads", "kStrip", "kStripPacks")
POOL_THREADS, POOL_PACKS = constants("kPoolThreads", "kPoolPacks")
MEAN_THREADS, MEAN_PACKS, RAW_CHANNELS = constants("kMeanThreads", "kMeanPacks", "kRawChannels")
MAX_LEVELS = (RAW_CHANNELS - 1) // 4  # each has four sides, and the score takes one more channel
MAX_CLUSTER, POOL_BLOCK_POSITIONS = 8, 128


class Launch(NamedTuple):
    kernel: str
    blocks: int
    threads: int
    scalars: tuple[int | float, ...]
    cluster: int = 1  # blocks that share each block's work, on a GPU that has clusters


class Tiling(NamedTuple):
    """Of Hopper's convolution: a block's positions and outputs, and the blocks that share their sums."""

    rows: int
    columns: int
    split: int

    @property
    def kernel(self) -> str:
        return f"half_convolution<{self.rows}, {self.columns}, {self.split}>"


FLOAT_COLUMNS = (64, 128)
# Each of these is the quickest for some layer of the paper's model.
TILINGS = [
    *(Tiling(64, columns, split) for columns in (32, 64, 128) for split in (1, 2, 4)),
    *(Tiling(128, columns, split) for columns in (128, 256) for split in (1, 2)),
    Tiling(128, 64, 1),
]


@dataclass(frozen=True)
class Launches:
    """For tensors of one element type. Sizes are of the input's square map."""

    dtype: Any

    @property
    def half(self) -> bool:
        return bool(self.dtype == np.float16)

    def _name(self, kernel: str, *more: object) -> str:
        element = "__half" if self.half else "float"
        return f"{kernel}<{', '.join([element, *map(str, more)])}>"

    def _packs(self, channels: int) -> int:
        packs, rest = divmod(channels * np.dtype(self.dtype).itemsize, 16)
        if rest:
            raise BackendError(
                f"the kernels do not take {channels} channels; use a width that is a multiple of 16"
            )
        return packs

    def _each(self, name: str, threads: int, *scalars: float) -> Launch:
        return Launch(name, math.ceil(threads / THREADS), THREADS, scalars)

    def names(self) -> list[str]:
        """Every instance that any GPU can run."""
        plain = (
            "softmax_pool",
            "channel_mean",
            "linear",
            "scale_channels",
            "epilogue",
            "max_pool",
            "copy_block",
            "widen",
        )
        variants = [
            *itertools.product(("correlation", "depthwise"), (3, 5)),
            *itertools.product(["head_maps"], range(1, MAX_LEVELS + 1)),
            ("crop", "true"),
            ("crop", "false"),
        ]
        names = [*map(self._name, plain), *(self._name(*variant) for variant in variants)]
        if not self.half:
            names += map(self._name, ("winograd_spread", "winograd_collect"))
            names += (f"float_convolution<{columns}>" for columns in FLOAT_COLUMNS)
        return names

    def crop(self, size: int, planar: bool) -> Launch:
        return self._each(self._name("crop", str(planar).lower()), size * size, size)

    def correlation(self, size: int, channels: int, kernel: int) -> Launch:
        result = size - kernel + 1
        packs = math.ceil(self._packs(channels) / STRIP_PACKS) * STRIP_PACKS
        threads = result * math.ceil(result / STRIP) * packs
        return self._each(self._name("correlation", kernel), threads, size, channels)

    def depthwise(
        self, size: int, channels: int, kernel: int, stride: int, padding: int, activation: str
    ) -> Launch:
        threads = ((size + 2 * padding - kernel) // stride + 1) ** 2 * self._packs(channels)
        scalars = size, channels, stride, padding, int(activation == "Relu")
        return self._each(self._name("depthwise", kernel), threads, *scalars)

    def softmax_pool(self, size: int, channels: int) -> Launch:
        if self._packs(channels) > POOL_PACKS:
            raise BackendError(
                f"softmax pooling does not take {channels} channels; use a width of 256 or less"
            )
        cluster = min(math.ceil(size * size / POOL_BLOCK_POSITIONS), MAX_CLUSTER)
        return Launch(self._name("softmax_pool"), 1, POOL_THREADS, (size * size, channels), cluster)

    def channel_mean(self, size: int, channels: int) -> Launch:
        blocks = math.ceil(self._packs(channels) / MEAN_PACKS)
        return Launch(self._name("channel_mean"), blocks, MEAN_THREADS, (size * size, channels))

    def linear(self, inputs: int, outputs: int, activation: str) -> Launch:
        return self._each(self._name("linear"), 32 * outputs, inputs, outputs, ACTIVATIONS.index(activation))

    def scale_channels(self, size: int, channels: int, factor: float, offset: float) -> Launch:
        threads = size * size * self._packs(channels)
        return self._each(self._name("scale_channels"), threads, size, channels, float(factor), float(offset))

    def epilogue(self, size: int, channels: int, rectify: bool) -> Launch:
        return self._each(
            self._name("epilogue"), size * size * self._packs(channels), size, channels, int(rectify)
        )

    def max_pool(self, size: int, channels: int) -> Launch:
        return self._each(
            self._name("max_pool"), ((size + 1) // 2) ** 2 * self._packs(channels), size, channels
        )

    def copy_block(
        self, size: int, channels: int, margin: int, out_channels: int, first_channel: int
    ) -> Launch:
        threads = (size - 2 * margin) ** 2 * self._packs(channels)
        return self._each(
            self._name("copy_block"), threads, size, channels, margin, out_channels, first_channel
        )

    def winograd_spread(self, size: int, channels: int, along: int, dilation: int, padding: int) -> Launch:
        return self._each(
            self._name("winograd_spread"), along * along * channels, size, channels, along, dilation, padding
        )

    def winograd_collect(self, size: int, channels: int, along: int, dilation: int, rectify: bool) -> Launch:
        """Here `size` and `channels` are the output's."""
        return self._each(
            self._name("winograd_collect"),
            along * along * channels,
            size,
            channels,
            along,
            dilation,
            int(rectify),
        )

    def head_maps(self, size: int, levels: int) -> Launch:
        return self._each(self._name("head_maps", levels), size * size, size * size)

    def widen(self, size: int, channels: int) -> Launch:
        return self._each(self._name("widen"), size * size * channels, size * size * channels)
