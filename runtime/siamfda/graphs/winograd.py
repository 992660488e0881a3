"""Wide 3×3 convolutions as Winograd F(4×4, 3×3), with a quarter of the multiplications.

A dilated convolution is dense ones on interleaved grids, which changes only the pixels that each tile takes.
"""

import numpy as np

OUTPUTS, INPUTS = 4, 6  # a tile's side after and before the convolution
PRODUCTS = INPUTS**2
POINTS = np.array([0, 1, -1, 0.5, -2])  # with infinity; they round less than the usual ±2


def _evaluation(terms: int) -> np.ndarray:
    return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])


def _both_axes(matrix: np.ndarray) -> np.ndarray:
    return np.kron(matrix, matrix).astype(np.float32)


FILTER = _both_axes(_evaluation(3))  # [36, 9]
SPREAD = _both_axes(np.linalg.inv(_evaluation(INPUTS)).T)  # [36, 36]
COLLECT = _both_axes(_evaluation(OUTPUTS).T)  # [16, 36]
BIAS = (COLLECT == 1).all(0).astype(np.float32)  # marks the one product that every output takes whole


def tile_rows(
    size: int, result: int, padding: int, dilation: int, inputs: int, outputs: int
) -> tuple[np.ndarray, np.ndarray]:
    """What to gather before and after, from tensors that are rows of one pixel's block of channels.

    `inputs` and `outputs` count blocks. The first array is [36, inputs, tiles] into [inputs, size, size],
    with -1 for padding; the second is [outputs, result, result] into [16, outputs, tiles].
    """
    starts = np.array([s for phase in range(dilation) for s in range(phase, result, OUTPUTS * dilation)])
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
