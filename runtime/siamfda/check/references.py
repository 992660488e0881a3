"""Each kernel in NumPy, on channels-last float32 [N, size, size, C], with the arguments of its launch."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from siamfda.graphs import winograd


def activate(x: np.ndarray, activation: str) -> np.ndarray:
    return {"": x, "Relu": x.clip(0), "Sigmoid": 0.5 + 0.5 * np.tanh(x / 2)}[activation]


def convolution(x: np.ndarray, weight: np.ndarray, stride: int, padding: int, dilation: int) -> np.ndarray:
    padded = np.pad(x, ((0, 0), (padding, padding), (padding, padding), (0, 0)))
    reach, groups = dilation * (weight.shape[1] - 1) + 1, x.shape[3] // weight.shape[3]
    taps = sliding_window_view(padded, (reach, reach), (1, 2))[
        :, ::stride, ::stride, :, ::dilation, ::dilation
    ]
    pairs = zip(np.split(taps, groups, 3), np.split(weight, groups), strict=True)
    return np.concatenate([np.tensordot(*pair, ((3, 4, 5), (3, 1, 2))) for pair in pairs], 3)


def depthwise(
    x: np.ndarray, weight: np.ndarray, bias: np.ndarray, stride: int, padding: int, activation: str
) -> np.ndarray:
    padded = np.pad(x, ((0, 0), (padding, padding), (padding, padding), (0, 0)))
    return activate(correlation(padded, weight[None])[:, ::stride, ::stride] + bias, activation)


def _tile_places(side: int, along: int, dilation: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns that index a map as [along, along, side, side]."""
    starts = winograd.tile_starts(winograd.OUTPUTS * dilation * along, dilation)[:along]
    places = starts[:, None] + dilation * np.arange(side)
    return places[:, None, :, None], places[None, :, None, :]


def winograd_spread(x: np.ndarray, matrix: np.ndarray, along: int, dilation: int, padding: int) -> np.ndarray:
    margins = (padding, winograd.INPUTS * dilation)
    rows, columns = _tile_places(winograd.INPUTS, along, dilation)
    tiles = np.pad(x, ((0, 0), margins, margins, (0, 0)))[:, rows, columns]
    spread = np.kron(matrix, matrix).astype(x.dtype) @ tiles.reshape(len(x), along, along, -1, x.shape[3])
    return spread.reshape(len(x), along, along, -1)


def winograd_collect(
    x: np.ndarray, matrix: np.ndarray, size: int, dilation: int, rectify: bool
) -> np.ndarray:
    batch, along, side = *x.shape[:2], winograd.OUTPUTS
    tiles = np.kron(matrix, matrix).astype(x.dtype) @ x.reshape(batch, along, along, winograd.PRODUCTS, -1)
    rows, columns = _tile_places(side, along, dilation)
    whole = np.zeros((batch, rows.max() + 1, rows.max() + 1, tiles.shape[-1]), x.dtype)
    whole[:, rows, columns] = tiles.reshape(batch, along, along, side, side, -1)
    return activate(whole[:, :size, :size], "Relu" * rectify)


def correlation(search: np.ndarray, template: np.ndarray) -> np.ndarray:
    return np.einsum("nyxcij,nijc->nyxc", sliding_window_view(search, template.shape[1:3], (1, 2)), template)


def softmax_pool(t: np.ndarray, weight: np.ndarray) -> np.ndarray:
    logits = (t * weight).sum(3, keepdims=True)
    shares = np.exp(logits - logits.max((1, 2), keepdims=True))
    return (shares * t).sum((1, 2), keepdims=True) / shares.sum((1, 2), keepdims=True)


def channel_mean(x: np.ndarray) -> np.ndarray:
    return x.mean((1, 2), keepdims=True)


def linear(x: np.ndarray, weight: np.ndarray, bias: np.ndarray, activation: str) -> np.ndarray:
    return activate(x @ weight.T + bias, activation)


def scale_channels(x: np.ndarray, gains: np.ndarray, factor: float, offset: float) -> np.ndarray:
    return x * (gains * factor + offset)


def max_pool(x: np.ndarray) -> np.ndarray:
    padded = np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=-np.inf)
    return sliding_window_view(padded, (3, 3), (1, 2))[:, ::2, ::2].max((4, 5))


def copy_block(x: np.ndarray, margin: int, out_channels: int, first_channel: int) -> np.ndarray:
    """With zeros in the channels that it leaves alone."""
    inner = x[:, margin : len(x[0]) - margin, margin : len(x[0]) - margin]
    return np.pad(inner, ((0, 0), (0, 0), (0, 0), (first_channel, out_channels - first_channel - x.shape[3])))


def widen(x: np.ndarray) -> np.ndarray:
    return x


def head_maps(raw: np.ndarray, levels: int) -> tuple[np.ndarray, np.ndarray]:
    """Both are channels first."""
    planes = raw.transpose(0, 3, 1, 2)
    sides = np.exp(planes[:, : 4 * levels]).reshape(len(raw), levels, 4, *raw.shape[1:3])
    return planes[:, 4 * levels, None], sides.sum(1)
