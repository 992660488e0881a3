"""The order and the sizes of a run's batches."""

from itertools import islice
from pathlib import Path

import torch

from siamfda_export.config import LITE
from siamfda_train.batches import batches
from siamfda_train.datasets import read_source
from siamfda_train.pairs import PairSet
from siamfda_train.recipe import Pairs, Schedule
from tests.helpers import write_clip


def test_processes_share_each_batch_and_a_resumed_run_goes_on_in_order():
    source = read_source("video", write_clip(Path("a.mp4"), 4), 1, [])

    def taken(count, first=0, rank=0, processes=1):
        pairs = PairSet([source], Pairs(negative=0), LITE.geometry, 0)
        pairs[0]  # the first pair of any run has no earlier picture to take a background from
        loader = batches(pairs, Schedule(batch=4, narrow=0.67), first, rank, processes, 0)
        return list(islice(loader, count))

    def same(first, second, rows=slice(None)):
        return torch.equal(first.box, second.box[rows]) and first.search.shape[1:] == second.search.shape[1:]

    whole = taken(6)
    assert [batch.search.shape[:2] for batch in whole] == [(4, 223), (4, 159), (4, 159)] * 2
    assert all(map(same, taken(4, first=8), whole[2:]))
    assert all(map(same, taken(6, rank=1, processes=2), whole, [slice(1, None, 2)] * 6))
