"""Floors and estimates for the paper's model on a GPU, layer by layer from operations and bytes.

Nothing here is a measurement. Usage: python -m benchmarks.roofline
"""

import math
from functools import cache

from siamfda.backends.cudnn.layers import lower
from siamfda.graphs.editing import parse
from siamfda_export.config import SIAMFDA
from siamfda_export.graphs import export_graphs
from siamfda_export.network import Network

# The makers' peak rates: dense FLOP a second in FP32 and in FP16, and memory bytes a second.
CARDS = {
    "GTX 1080 Ti": (11.3e12, None, 484e9),
    "H100": (67e12, 989e12, 3350e9),
    "H200": (67e12, 989e12, 4800e9),
}
LAUNCH_SECONDS, HOST_SECONDS = 4e-6, 0.3e-3  # assumed: a layer in a CUDA graph; upload and choice
EFFICIENCIES = (0.5, 0.35, 0.2)


@cache
def costs(half):
    """Each layer's FLOP, activation elements and weight elements, for one target."""
    layers, shapes = lower(parse(export_graphs(Network(SIAMFDA).eval())["search"]), half)
    rows = []
    for layer in layers:
        channels, size, _ = shapes[layer.outputs[0]]
        weights = sum(array.size for array in layer.weights)
        a_position = (
            weights if layer.op in ("conv", "linear") else channels * layer.options.get("kernel", 1) ** 2
        )
        moved = sum(math.prod(shapes[name]) for name in (*layer.inputs, *layer.outputs))
        rows.append((2 * a_position * size * size, moved, weights))
    return rows


def floor(card, half, batch):
    """Seconds, if each layer took the longer of its operations and its bytes at the peak rates."""
    rate, bandwidth, element = CARDS[card][half], CARDS[card][2], 2 if half else 4
    return sum(
        max(batch * flop / rate, element * (batch * moved + weights) / bandwidth)
        for flop, moved, weights in costs(half)
    )


def pascal_estimate(efficiency):
    seconds = floor("GTX 1080 Ti", False, 1) / efficiency + len(costs(False)) * LAUNCH_SECONDS + HOST_SECONDS
    return f"Estimate for a GTX 1080 Ti at {efficiency:.0%}: {1000 * seconds:.1f} ms, {1 / seconds:.0f} fps"


if __name__ == "__main__":
    for half, name in enumerate(("FP32", "FP16")):
        print(f"{name}: {len(costs(half))} layers, {sum(row[0] for row in costs(half)) / 1e9:.1f} GFLOP each")
        for card in filter(lambda card: CARDS[card][half], CARDS):
            one, many = (1000 * floor(card, half, batch) for batch in (1, 32))
            print(f"  {card}: floor {one:.2f} ms for 1 target, {many:.1f} ms for 32")
    print(*map(pascal_estimate, EFFICIENCIES), sep="\n")
