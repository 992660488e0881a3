"""Wide 3×3 convolutions as Winograd F(4×4, 3×3), with a quarter of the multiplications.

A dilated convolution is dense ones on interleaved grids, which changes only the pixels that each tile takes.
"""

import numpy as np

OUTPUTS, INPUTS = 4, 6  # a tile's side after and before the convolution
PRODUCTS = INPUTS**2
MIN_CHANNELS, MIN_SIDE = 128, 16  # below these, the transforms cost what the products save
POINTS = np.array([0, 1, -1, 0.5, -2])  # with infinity; they round less than the usual ±2


def _evaluation(terms: int) -> np.ndarray:
    return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])


def _both_axes(matrix: np.ndarray) -> np.ndarray:
    return np.kron(matrix, matrix).astype(np.float32)


# Along one axis, and then along both.
SPREAD_AXIS = np.linalg.inv(_evaluation(INPUTS)).T  # [6, 6]
COLLECT_AXIS = _evaluation(OUTPUTS).T  # [4, 6]
FILTER, SPREAD, COLLECT = map(_both_axes, (_evaluation(3), SPREAD_AXIS, COLLECT_AXIS))


def pays(kernel: int, stride: int, group_channels: int, result: int) -> bool:
    return kernel == 3 and stride == 1 and group_channels >= MIN_CHANNELS and result >= MIN_SIDE


def product_bias(bias: np.ndarray) -> np.ndarray:
    """[36 * outputs]: the bias, in the one product that every output takes whole."""
    return np.outer((COLLECT == 1).all(0), bias).ravel()


def tile_starts(result: int, dilation: int) -> np.ndarray:
    """Each tile's first output along an axis."""
    return np.flatnonzero(np.arange(result) % (OUTPUTS * dilation) < dilation)


def tile_rows(
    size: int, result: int, padding: int, dilation: int, inputs: int, outputs: int
) -> tuple[np.ndarray, np.ndarray]:
    """What to gather before and after, from tensors that are rows of one pixel's block of channels.

    `inputs` and `outputs` count blocks. The first array is [36, inputs, tiles] into [inputs, size, size],
    with -1 for padding; the second is [outputs, result, result] into [16, outputs, tiles].
    """
    starts = tile_starts(result, dilation)
    along, tiles = len(starts), len(starts) ** 2
    taps = starts + dilation * np.arange(INPUTS)[:, None] - padding  # [6, tiles along an axis]
    row, column = taps[:, None, None, :, None], taps[None, :, None, None, :]
    inside = (row >= 0) & (row < size) & (column >= 0) & (column < size)
    gathered = np.where(inside, (np.arange(inputs)[:, None, None] * size + row) * size + column, -1)

    order = np.argsort((starts + dilation * np.arange(OUTPUTS)[:, None]).ravel())[:result]
    offset, tile = np.divmod(order, along)
    plane = (offset[:, None] * OUTPUTS + offset) * outputs + np.arange(outputs)[:, None, None]
    scattered = plane * tiles + tile[:, None] * along + tile
    return gathered.reshape(PRODUCTS, inputs, tiles).astype(np.int32), scattered.astype(np.int32)
