"""The order in which a run takes its pairs: in batches, each with search crops of one size."""

import itertools
from collections.abc import Iterator

from torch.utils.data import DataLoader, Dataset

from siamfda_train.pairs import Pair, PairSet
from siamfda_train.recipe import Schedule

Key = tuple[bool, int]  # whether a pair is narrow, and its index


class _BothSizes(Dataset[Pair]):
    def __init__(self, pairs: PairSet) -> None:
        self.wide, self.narrow = pairs, pairs.narrowed()

    def __getitem__(self, key: Key) -> Pair:
        is_narrow, index = key
        return (self.narrow if is_narrow else self.wide)[index]


def _keys(schedule: Schedule, first: int, rank: int, processes: int) -> Iterator[list[Key]]:
    for start in itertools.count(first, schedule.batch):
        step = start // schedule.batch
        is_narrow = int((step + 1) * schedule.narrow) > int(step * schedule.narrow)
        yield [(is_narrow, index) for index in range(start + rank, start + schedule.batch, processes)]


def batches(
    pairs: PairSet, schedule: Schedule, first: int, rank: int, processes: int, workers: int
) -> DataLoader[Pair]:
    """One process's share of each batch, from the pair with the index `first` on."""
    keys = _keys(schedule, first, rank, processes)
    return DataLoader(_BothSizes(pairs), batch_sampler=keys, num_workers=workers)
