"""Floors and estimates for the paper's model on a GPU, layer by layer from operations and bytes.

Nothing here is a measurement. Usage: python -m benchmarks.roofline
"""

import math

from siamfda.gpu.layers import lower
from siamfda_export.config import SIAMFDA
from siamfda_export.graphs import export_graphs
from siamfda_export.network import Network

# The makers' peak rates: dense FLOP a second, memory bytes a second, and bytes an element.
GPUS = {"GTX 1080 Ti, FP32": (11.3e12, 484e9, 4), "H100 SXM, FP16": (989e12, 3350e9, 2)}
LAUNCH_SECONDS, HOST_SECONDS = 4e-6, 0.3e-3  # assumed: a layer in a CUDA graph; upload and choice
EFFICIENCIES = (0.7, 0.5, 0.35)


def costs():
    """Each layer's FLOP, activation elements and weight elements, for one target."""
    layers, shapes = lower(export_graphs(Network(SIAMFDA).eval())["search"], half=False)
    for layer in layers:
        channels, size, _ = shapes[layer.outputs[0]]
        weights = sum(array.size for array in layer.weights)
        a_position = (
            weights if layer.op in ("conv", "linear") else channels * layer.options.get("kernel", 1) ** 2
        )
        moved = sum(math.prod(shapes[name]) for name in (*layer.inputs, *layer.outputs))
        yield 2 * a_position * size * size, moved, weights


if __name__ == "__main__":
    layers = list(costs())
    print(f"{len(layers)} layers, {sum(flop for flop, _, _ in layers) / 1e9:.1f} GFLOP a target")
    for name, (rate, bandwidth, element) in GPUS.items():
        one, many = (
            sum(
                max(batch * flop / rate, element * (batch * moved + weights) / bandwidth)
                for flop, moved, weights in layers
            )
            for batch in (1, 32)
        )
        print(f"{name}: floor {1000 * one:.2f} ms for 1 target, {1000 * many:.1f} ms for 32")
        for efficiency in EFFICIENCIES:
            seconds = one / efficiency + len(layers) * LAUNCH_SECONDS + HOST_SECONDS
            print(f"  estimate at {efficiency:.0%} of peak: {1000 * seconds:.1f} ms, {1 / seconds:.0f} fps")
