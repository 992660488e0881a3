"""The batch sizes that a GPU prepares, and how any number of windows is split among them."""

import bisect
from collections.abc import Iterator, Sequence

MIDDLE_BATCH = 4  # for a few targets, or a lost target's windows


def prepared_sizes(max_batch: int) -> tuple[int, ...]:
    return tuple(sorted({1, min(MIDDLE_BATCH, max_batch), max_batch}))


def split_batch(count: int, sizes: Sequence[int]) -> Iterator[tuple[slice, int]]:
    """Which windows to run at which prepared size. A size is padded only if it is over half full."""
    start = 0
    while start < count:
        size = sizes[bisect.bisect_left(sizes, 2 * (count - start)) - 1]
        yield slice(start, min(start + size, count)), size
        start += size
