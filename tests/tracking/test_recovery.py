"""Statuses, and getting a lost target back."""

import numpy as np
import pytest

import siamfda
from siamfda.boxes import Box
from siamfda.tracking.recovery import WINDOWS_A_FRAME
from siamfda.tracking.watchful import COASTING_FRAMES, SNAPSHOT_FRAMES
from tests.helpers import SCENE, iou

HOME, FAR, TWIN = Box(60, 150, 62, 46), Box(520, 60, 62, 46), Box(330, 280, 62, 46)


def picture(*boxes):
    image = SCENE.ground.copy()
    for box in boxes:
        SCENE.draw(image, box)
    return image


def run(model, frames, first=HOME, times=None, **options):
    tracker = siamfda.MultiTracker(model, **options)
    tracker.add(0, frames[0], first)
    return [tracker.update(frame, times and times[index])[0] for index, frame in enumerate(frames[1:])]


def moving(step, speed=4):
    return HOME._replace(x=HOME.x + speed * step)


@pytest.mark.parametrize("gone", [picture(), np.zeros_like(SCENE.ground)], ids=["empty", "black"])
def test_an_unseen_target_coasts_a_short_way_and_is_then_lost(model, gone):
    results = run(model, [picture(moving(step)) for step in range(11)] + [gone] * 60)
    statuses = ["tracking"] * 10 + ["occluded"] * COASTING_FRAMES + ["lost"] * (60 - COASTING_FRAMES)
    assert [result.status for result in results] == statuses
    assert [result.found for result in results] == [True] * 10 + [False] * 60
    assert len({result.box[2:] for result in results[9:]}) == 1
    assert 4 < results[-1].box.x - results[9].box.x < 20


@pytest.mark.parametrize(
    ("place", "recover", "regained"), [(FAR, True, True), (FAR, False, False), (HOME, False, True)]
)
def test_a_target_that_returns_is_regained(model, place, recover, regained):
    last = run(model, [picture(HOME)] * 5 + [picture()] * 30 + [picture(place)] * 30, recover=recover)[-1]
    assert (last.found, iou(last.box, place) > 0.7) == (regained, regained)


@pytest.mark.parametrize("twin", [TWIN, HOME._replace(x=HOME.x + 64)], ids=["far", "beside"])
def test_a_twin_that_stays_is_never_taken(model, twin):
    results = run(model, [picture(HOME, twin)] * 5 + [picture(twin)] * 60 + [picture(twin, FAR)] * 30)
    assert not any(result.found for result in results[4:64])
    assert results[-1].found and iou(results[-1].box, FAR) > 0.7


def test_two_equal_matches_stay_lost(model):
    results = run(model, [picture(HOME)] * 5 + [picture()] * 15 + [picture(FAR, TWIN)] * 50)
    assert {result.status for result in results[20:]} == {"lost"}


def test_a_reused_buffer_does_not_spoil_what_is_known_of_look_alikes(model):
    buffer, tracker = picture(HOME, TWIN), siamfda.Tracker(model)
    tracker.init(buffer, HOME)
    buffer[:] = picture(FAR)  # the twin has moved, and the target has gone
    assert not any(tracker.update(buffer)[0] for _ in range(60))


def test_targets_share_the_frames_that_they_keep(model):
    tracker, image = siamfda.MultiTracker(model), picture(HOME, FAR, TWIN)

    def kept():
        return len({id(target.snapshot.frame) for target in tracker._targets.values()})

    tracker.add(0, image, HOME)
    tracker.add(1, image, FAR)
    assert kept() == 1
    tracker.update(image := picture(HOME, FAR, TWIN, Box(300, 20, 30, 20)))
    tracker.add(2, image, TWIN)
    assert kept() == 2
    for _ in range(SNAPSHOT_FRAMES):
        tracker.update(image)
    assert kept() == 1


def test_a_lost_target_costs_a_bounded_number_of_windows(model, monkeypatch):
    counts, search = [], model.backend.search
    monkeypatch.setattr(
        model.backend,
        "search",
        lambda windows, kernels: counts.append(len(windows)) or search(windows, kernels),
    )
    run(
        model,
        [np.pad(picture(HOME), ((0, 1800), (0, 3200), (0, 0)))] + [np.zeros((2160, 3840, 3), np.uint8)] * 20,
    )
    assert WINDOWS_A_FRAME < max(counts) <= 2 + WINDOWS_A_FRAME


def test_times_let_the_filter_bridge_dropped_frames(model):
    steps = [*range(12), 21]
    frames, times = [picture(moving(step, 16)) for step in steps], [step / 30 for step in steps[1:]]
    assert iou(run(model, frames, times=times)[-1].box, moving(21, 16)) > 0.7
    assert not run(model, frames)[-1].found
