"""Staying on the right object among look-alikes, and when the camera moves."""

import cv2
import numpy as np
import pytest

import siamfda
from siamfda.boxes import Box
from tests.helpers import SCENE, iou
from tests.tracking.clips import HOME, moving, picture, run

LEFT, RIGHT = Box(150, 150, 62, 46), Box(430, 154, 62, 46)


def crossing(step):
    return moving(step, 7, LEFT), moving(step, -7, RIGHT)


def test_two_look_alikes_that_cross_keep_their_names_and_never_share_one_object(model):
    tracker = siamfda.MultiTracker(model)
    for name, box in enumerate(crossing(0)):
        tracker.add(name, picture(*crossing(0)), box)
    for step in range(1, 36):
        behind, in_front = tracker.update(picture(*crossing(step))).values()
        assert not (behind.found and in_front.found and iou(behind.box, in_front.box) > 0.6)
    assert behind.found and in_front.found
    assert iou([behind.box, in_front.box], crossing(35)).min() > 0.7


@pytest.mark.parametrize("target", [0, 1], ids=["behind", "in front"])
def test_a_passer_by_does_not_take_the_box_along(model, target):
    last = run(model, [picture(*crossing(step)) for step in range(36)], crossing(0)[target])[-1]
    assert last.found and iou(last.box, crossing(35)[target]) > 0.7


@pytest.mark.parametrize("speed", [12, 15])
def test_a_quick_passer_by_that_is_barely_seen_coming_does_not_take_the_box_along(model, speed):
    paths = [(moving(step, speed, LEFT), moving(step, -speed, RIGHT)) for step in range(18)]
    last = run(model, [picture(*boxes) for boxes in paths], LEFT)[-1]
    assert last.found and iou(last.box, paths[-1][0]) > 0.7


def test_targets_started_on_one_object_do_not_repel(model):
    tracker = siamfda.MultiTracker(model)
    tracker.add("whole", picture(HOME), HOME)
    tracker.add("nearly", picture(HOME), HOME._replace(w=54))
    for step in range(1, 8):
        results = tracker.update(picture(moving(step))).values()
        assert all(result.found and iou(result.box, moving(step)) > 0.6 for result in results)


def test_a_jump_of_the_camera_loses_no_frame(model):
    still, jump = picture(LEFT), 130
    results = run(model, [still] * 5 + [np.roll(still, jump, 1)] * 4, LEFT)
    assert all(result.found and iou(result.box, moving(1, jump, LEFT)) > 0.7 for result in results[4:])


def test_a_jump_of_the_target_loses_no_frame(model):
    results = run(model, [picture(LEFT)] * 5 + [picture(moving(1, 130, LEFT))] * 4, LEFT)
    assert all(result.found and iou(result.box, moving(1, 130, LEFT)) > 0.7 for result in results[4:])


def test_a_target_that_goes_over_the_edge_is_lost_at_once(model):
    results = run(model, [picture(moving(step, -10)) for step in range(18)])
    assert all(result.found for result in results[:7])
    assert {result.status for result in results[13:]} == {"lost"}
    assert all(result.box.x >= 0 for result in results)


def test_velocity_is_in_pixels_a_frame(model):
    last = run(model, [picture(moving(step, 6)) for step in range(15)])[-1]
    assert last.velocity == pytest.approx((6, 0), abs=0.7)


@pytest.mark.parametrize("box", [Box(250, 90, 70, 50), Box(420, 220, 40, 75)])
def test_any_region_of_a_still_picture_keeps_its_box(model, box):
    assert iou(run(model, [SCENE.ground] * 25, box)[-1].box, box) > 0.97


def test_a_dot_is_followed(model):
    ground = cv2.GaussianBlur(cv2.cvtColor(SCENE.ground, cv2.COLOR_BGR2GRAY), (0, 0), 6) // 2
    path = [(200 + 3 * step, 150 + round(8 * np.sin(step / 4))) for step in range(20)]
    frames = [cv2.circle(ground.copy(), place, 2, 200, -1, cv2.LINE_AA) for place in path]
    results = run(model, frames, Box.around(*path[0], 4, 4))
    assert np.abs(np.array([result.box.centre for result in results]) - path[1:]).max() < 2
    assert np.mean([result.found for result in results]) > 0.9


def test_a_target_that_creeps_is_not_held_at_rest(model):
    results = run(model, [picture(moving(step, 0.4)) for step in range(30)])
    assert results[-1].box.centre[0] == pytest.approx(moving(29, 0.4).centre[0], abs=3)
