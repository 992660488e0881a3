import itertools

import numpy as np
import pytest

from siamfda.jobs import joining
from siamfda.jobs.joining import Track, join

COUNT = 60
TIMES = np.arange(COUNT) / 30
TRUTH = np.column_stack([100 + 60 * np.sin(TIMES * 2), 50 * TIMES, np.full(COUNT, 40), np.full(COUNT, 30)])


def perfect():
    return Track(TRUTH.copy(), np.full(COUNT, 0.9), np.ones(COUNT, bool))


def test_a_drift_in_size_is_taken_out():
    forward, backward = perfect(), perfect()
    for track, growth in ((forward, 1.5 ** (TIMES / TIMES[-1])), (backward, 1.3 ** (1 - TIMES / TIMES[-1]))):
        track.boxes[:, 2:] *= growth[:, None]
        track.boxes[:, :2] -= (track.boxes[:, 2:] - TRUTH[:, 2:]) / 2
    joined, disputed = join(TIMES, forward, backward)
    assert np.allclose(joined.boxes, TRUTH) and not disputed.any()


def test_a_confident_pass_that_misses_its_keyframe_is_left_where_it_strays():
    forward = perfect()
    forward.boxes[20:, 0] += 200
    forward.scores[20:] = 1
    joined, disputed = join(TIMES, forward, perfect())
    assert np.allclose(joined.boxes, TRUTH) and np.flatnonzero(disputed).tolist() == [*range(20, COUNT)]


def test_frames_that_neither_pass_saw_are_interpolated():
    forward, backward = perfect(), perfect()
    forward.found[25:], backward.found[:35] = False, False
    forward.boxes[25:], backward.boxes[:35] = TRUTH[24], TRUTH[35]
    joined, _ = join(TIMES, forward, backward)
    assert np.flatnonzero(~joined.found).tolist() == [*range(25, 35)]
    assert np.abs(joined.boxes - TRUTH).max() < 6
    assert np.abs(np.diff(joined.boxes, axis=0)).max() <= np.abs(np.diff(TRUTH, axis=0)).max() + 1e-9


@pytest.mark.parametrize("seed", range(20))
def test_any_two_tracks_join_at_their_keyframes_by_the_cheapest_way(seed):
    random, count = np.random.default_rng(seed), 2 + seed % 8
    forward, backward = (
        Track(random.uniform(10, 30, (count, 4)), random.random(count), random.random(count) < 0.7)
        for _ in range(2)
    )
    times = np.sort(random.integers(0, 20, count))
    joined, _ = join(times, forward, backward)
    assert np.allclose(joined.boxes[[0, -1]], [forward.boxes[0], backward.boxes[-1]])
    assert np.isfinite(joined.boxes).all() and (joined.boxes[:, 2:] > 0).all()

    agreement = random.uniform(0.9, 1, count)
    costs = [np.where(track.found, 1 - track.scores, joining.UNSEEN_COST) for track in (forward, backward)]

    def cost(way):
        way = np.array(way, int)
        return np.choose(way, costs).sum() + joining.SWITCH_COST * np.abs(np.diff(way)) @ (1 - agreement[1:])

    cheapest = min(cost([0, *inner, 1]) for inner in itertools.product((0, 1), repeat=count - 2))
    assert cost(joining._choose(forward, backward, agreement)) == pytest.approx(cheapest)
