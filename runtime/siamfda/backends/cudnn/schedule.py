"""Which stream runs each layer, and which buffer holds each tensor.

At batch 1 a GPU is short of work, so shortcuts and the levels become parallel branches of the graph.
"""

from dataclasses import dataclass

from siamfda.backends.cudnn.layers import Layer


@dataclass(frozen=True)
class Schedule:
    lanes: list[int]  # by layer
    waits: list[set[int]]  # by layer: the layers on other lanes that must finish first
    buffers: dict[str, int]  # by tensor
    buffer_sizes: list[int]


def make_schedule(layers: list[Layer], sizes: dict[str, int], pinned: set[str]) -> Schedule:
    """`sizes` are the tensors'. Those in `pinned`, the graph's inputs and outputs, share no buffer."""
    parents = [
        {j for j in range(i) if set(layers[j].outputs) & set(layer.inputs)} for i, layer in enumerate(layers)
    ]
    # The last layer also waits for any other that nothing reads, so that every lane joins the first.
    parents[-1] |= set(range(len(layers) - 1)).difference(*parents)
    ancestors: list[set[int]] = []
    lanes: list[int] = []
    tails: dict[int, int] = {}
    for index, direct in enumerate(parents):
        ancestors.append(direct.union(*(ancestors[parent] for parent in direct)))
        # A lane will do if its last layer has to finish first anyway.
        lanes.append(next((lane for lane, tail in tails.items() if tail in ancestors[index]), len(tails)))
        tails[lanes[index]] = index
    waits = [
        {parent for parent in direct if lanes[parent] != lane}
        for direct, lane in zip(parents, lanes, strict=True)
    ]

    buffers = {name: number for number, name in enumerate(sorted(pinned))}
    buffer_sizes = [sizes[name] for name in buffers]
    users: dict[int, set[int]] = {}  # the layers that touch each buffer's latest tensor
    for name in dict.fromkeys(name for layer in layers for name in layer.outputs if name not in pinned):
        writers = [index for index, layer in enumerate(layers) if name in layer.outputs]
        # Reusing a buffer needs no new wait if all its users come before every writer in any case.
        free = [
            number for number, used in users.items() if all(used <= ancestors[writer] for writer in writers)
        ]
        number = min(
            free, key=lambda number: abs(buffer_sizes[number] - sizes[name]), default=len(buffer_sizes)
        )
        if not free:
            buffer_sizes.append(0)
        buffers[name], buffer_sizes[number] = number, max(buffer_sizes[number], sizes[name])
        users[number] = {
            index for index, layer in enumerate(layers) if name in (*layer.inputs, *layer.outputs)
        }
    return Schedule(lanes, waits, buffers, buffer_sizes)
