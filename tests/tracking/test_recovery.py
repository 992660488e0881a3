"""Statuses, and getting a lost target back."""

import cv2
import numpy as np
import pytest
import torch

import siamfda
from siamfda.boxes import Box
from siamfda.frames.base import ArrayFrame
from siamfda.tracking.default import SNAPSHOT_EVERY
from siamfda.tracking.matching import carry_out
from siamfda.tracking.recovery import Search, Sighting, Turn
from siamfda.tracking.second_look import WINDOWS_AROUND
from tests.helpers import SCENE, iou
from tests.tracking.clips import FAR, HOME, TWIN, moving, picture, run

COASTING_FRAMES = siamfda.Rules().coasting_frames


@pytest.mark.parametrize("gone", [picture(), np.zeros_like(SCENE.ground)], ids=["empty", "black"])
def test_an_unseen_target_coasts_a_short_way_and_is_then_lost(model, gone):
    results = run(model, [picture(moving(step)) for step in range(11)] + [gone] * 20)
    statuses = ["tracking"] * 10 + ["occluded"] * COASTING_FRAMES + ["lost"] * (20 - COASTING_FRAMES)
    assert [result.status for result in results] == statuses
    assert [result.found for result in results] == [True] * 10 + [False] * 20
    assert len({result.box[2:] for result in results[10:]}) == 1
    assert 4 < results[-1].box.x - results[9].box.x < 30


@pytest.mark.parametrize(
    ("place", "recover", "regained"), [(FAR, True, True), (FAR, False, False), (HOME, False, True)]
)
def test_a_target_that_returns_is_regained(model, place, recover, regained):
    last = run(model, [picture(HOME)] * 5 + [picture()] * 15 + [picture(place)] * 12, recover=recover)[-1]
    assert (last.found, iou(last.box, place) > 0.7) == (regained, regained)


@pytest.mark.parametrize(
    "twin", [TWIN, HOME._replace(x=HOME.x + 64), HOME.moved(150)], ids=["far", "beside", "near"]
)
def test_a_twin_that_stays_is_never_taken(model, twin):
    results = run(model, [picture(HOME, twin)] * 5 + [picture(twin)] * 30 + [picture(twin, FAR)] * 12)
    assert not any(result.found for result in results[4:34])
    assert results[-1].found and iou(results[-1].box, FAR) > 0.7


@pytest.mark.parametrize("known_before", [False, True])
def test_a_twin_that_has_moved_along_with_the_camera_is_not_taken(model, known_before):
    tracker = siamfda.MultiTracker(model)
    tracker.add(0, picture(HOME, TWIN), HOME)
    (target,), travel = tracker._state.tracking.targets.values(), 250 - 200j
    # The search has been through the snapshot, and has missed the twin or seen it only poorly.
    search = Search(HOME, travel, went_over_edge=False, turns=10, candidates=[Sighting(TWIN, 1.0, turns=10)])
    search.look_alikes = [Sighting(TWIN.moved(travel), 0.6, in_snapshot=TWIN)] * known_before
    turn = Turn(search, target, ArrayFrame(picture(TWIN)), [], model.geometry, siamfda.Rules())

    def finds_nothing():
        assert (yield from turn.run()) is None

    carry_out(model, [finds_nothing()])
    assert [known.confidence > 0.8 for known in search.look_alikes] == [True]


def test_a_target_that_was_lost_in_view_is_not_doubted_when_the_camera_pans_on(model):
    def panned(step, *boxes):
        image = np.roll(SCENE.ground, -14 * min(step, 14), 1)
        for box in boxes:
            SCENE.draw(image, box)
        return image

    frames = [picture(HOME)] * 3 + [picture()] * 12 + [panned(step) for step in range(16)]
    results = run(model, frames + [panned(16, FAR)] * 12, rules=siamfda.Rules(lead=0.25))
    assert results[-1].found and iou(results[-1].box, FAR) > 0.7


def test_two_equal_matches_stay_lost(model):
    results = run(model, [picture(HOME)] * 5 + [picture()] * 15 + [picture(FAR, TWIN)] * 20)
    assert {result.status for result in results[20:]} == {"lost"}


def test_a_reused_buffer_does_not_spoil_what_is_known_of_look_alikes(model):
    buffer, tracker = picture(HOME, TWIN), siamfda.Tracker(model)
    tracker.init(buffer, HOME)
    buffer[:] = picture(FAR)  # the twin has moved, and the target has gone
    assert not any(tracker.update(buffer)[0] for _ in range(30))


def test_targets_that_start_in_one_float_tensor_share_one_copy_of_it(model):
    tracker, image = siamfda.MultiTracker(model), torch.from_numpy(picture(HOME, FAR)) / 255
    for name, box in enumerate((HOME, FAR)):
        tracker.add(name, image, box)
    first, second = (target.snapshot.frame for target in tracker._state.tracking.targets.values())
    assert first is second


def test_targets_share_the_frames_that_they_keep(model):
    tracker, image = siamfda.MultiTracker(model), picture(HOME, FAR, TWIN)

    def kept():
        return len({id(target.snapshot.frame) for target in tracker._state.tracking.targets.values()})

    tracker.add(0, image, HOME)
    tracker.add(1, image, FAR)
    assert kept() == 1
    tracker.update(image := picture(HOME, FAR, TWIN, Box(300, 20, 30, 20)))
    tracker.add(2, image, TWIN)
    assert kept() == 2
    for _ in range(SNAPSHOT_EVERY):
        tracker.update(image)
    assert kept() == 1


def test_lost_targets_share_one_budget_of_windows(model, monkeypatch):
    tracker, counts, search = siamfda.MultiTracker(model), [], model.search
    for name, box in enumerate((HOME, FAR, TWIN)):
        tracker.add(name, picture(HOME, FAR, TWIN), box)

    def counted(windows, *arguments):
        counts[-1] += len(windows)
        return search(windows, *arguments)

    monkeypatch.setattr(model, "search", counted)
    for _ in range(18):
        counts.append(0)
        results = tracker.update(np.zeros_like(SCENE.ground))
    assert {result.status for result in results.values()} == {"lost"}
    # In the frame in which they vanish, each has a narrow window and then a wide one.
    assert counts[-1] > 3 and counts[0] <= 2 * 3 + WINDOWS_AROUND and max(counts[1:]) <= 3 + WINDOWS_AROUND


def test_a_small_target_is_regained_in_a_large_frame(model):
    ground = cv2.resize(SCENE.ground, (1920, 1080))
    here, there = Box(200, 200, 31, 23), Box(1600, 800, 31, 23)
    frames = [SCENE.draw(ground.copy(), here)] * 3 + [ground] * 18 + [SCENE.draw(ground.copy(), there)] * 20
    last = run(model, frames, here)[-1]
    assert last.found and iou(last.box, there) > 0.6


def test_times_let_the_filter_bridge_dropped_frames(model):
    steps = [*range(8), 18]
    frames, times = [picture(moving(step, 25)) for step in steps], [step / 30 for step in steps[1:]]
    assert iou(run(model, frames, times=times)[-1].box, moving(18, 25)) > 0.7
    assert not run(model, frames)[-1].found


def test_a_doubtful_recovery_gives_way_to_the_target_itself(model):
    blurred = cv2.addWeighted(cv2.blur(picture(TWIN), (7, 7)), 0.6, picture(), 0.4, 0)
    frames = [picture(HOME)] * 3 + [picture()] * 13 + [blurred] * 8 + [SCENE.draw(blurred.copy(), FAR)] * 10
    results = run(model, frames, rules=siamfda.Rules(far=0.45))
    assert results[22].found and iou(results[22].box, TWIN) > 0.5
    assert results[-1].found and iou(results[-1].box, FAR) > 0.7
