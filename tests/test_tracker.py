"""Crops, the published rules, and the Python API."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import siamfda
from siamfda.backends.base import MAX_TARGETS, Backend, Maps
from siamfda.plan import read_plan
from siamfda.settings import PRESETS
from siamfda_export.config import SIAMFDA
from tests.helpers import DATA, SCENE, iou

NOISE = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)


class Scripted(Backend):
    """Given maps in place of a network."""

    def __init__(self, cls, loc):
        self.maps, self.windows = zip(cls.astype("f"), loc.astype("f"), strict=True), []

    def template(self, window):
        self.windows.append(window)
        return np.zeros((1, 1, 1, 1), "f")

    def search(self, windows, templates):
        self.windows.append(windows[0])
        return Maps(*(np.repeat(part[None], len(windows), 0) for part in next(self.maps)))


def scripted(cls, loc):
    """A model of the paper's geometry."""
    plan = replace(read_plan(), geometry=SIAMFDA.geometry, settings=PRESETS["vot2018"])
    return siamfda.Model(plan, backend=Scripted(cls, loc))


def test_the_published_rules_match_the_oracle():
    oracle = dict(np.load(DATA / "tracker_expected.npz"))
    model = scripted(oracle["cls"], oracle["loc"])
    tracker = siamfda.Tracker(model, preset="published")
    tracker.init(oracle["frame"], oracle["first_box"])
    for state, score in zip(oracle["state"], oracle["score"], strict=True):
        found, box = tracker.update(oracle["frame"])
        assert (*box.centre, box.w, box.h) == pytest.approx(state, abs=0.01)
        assert (tracker.result.score, found) == (pytest.approx(score, abs=1e-5), score > 0.25)
    expected = [oracle["template_crop"], *oracle["search_crops"]]
    for index, crop in zip([0, *oracle["search_crop_steps"] + 1], expected, strict=True):
        assert np.abs(model.backend.windows[index].crop(len(crop)).astype(int) - crop).max() <= 1


def test_a_preset_reports_the_published_shrunken_box():
    oracle = np.load(DATA / "tracker_expected.npz")
    tracker = siamfda.Tracker(scripted(oracle["cls"], oracle["loc"]), preset="vot2018")
    tracker.init(oracle["frame"], oracle["first_box"])
    x, y, w, h = oracle["state"][0]
    assert tracker.update(oracle["frame"])[1] == pytest.approx(
        (x - w / 2, y - h / 2, 0.95 * w, 0.95 * h), abs=0.01
    )


@pytest.mark.parametrize("preset", [None, "otb"])
@pytest.mark.parametrize(("logit", "side"), [(np.nan, 30), (np.inf, 30), (5, np.nan), (5, np.inf), (5, 0)])
def test_a_non_finite_output_is_never_a_box(preset, logit, side):
    tracker = siamfda.Tracker(
        scripted(np.full((22, 1, 25, 25), logit), np.full((22, 4, 25, 25), side)), preset=preset
    )
    tracker.init(NOISE, (20, 30, 40, 50))
    for _ in range(10):
        found, box = tracker.update(NOISE)
        assert not found and iou(box, (20, 30, 40, 50)) > 0.85 and tracker.result.score == 0


def follow(model, convert=lambda frame: frame, first=0, count=6, box=None, **options):
    tracker = siamfda.Tracker(model, **options)
    tracker.init(convert(SCENE.frame(first)), box or SCENE.box(first))
    return [tracker.update(convert(SCENE.frame(first + step)))[1] for step in range(1, count + 1)]


def test_it_follows_the_target(model):
    assert iou(follow(model, count=60), [SCENE.box(index) for index in range(1, 61)]).min() > 0.7


def read_only(frame):
    frame.flags.writeable = False
    return frame


@pytest.mark.parametrize(
    "convert",
    [
        read_only,
        np.asfortranarray,
        lambda frame: frame[:, :, ::-1].copy()[:, :, ::-1],
        lambda frame: frame[::-1].copy()[::-1],
        lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2BGRA),
    ],
)
def test_a_frames_layout_changes_nothing(model, convert):
    assert follow(model, convert) == follow(model)


def test_rgb_frames_give_the_same_boxes_when_they_are_declared(model):
    assert follow(model, lambda frame: frame[..., ::-1], rgb=True) == follow(model)
    assert follow(model, lambda frame: Image.fromarray(frame[..., ::-1])) == follow(model)


def test_a_thermal_picture_in_16_bits_is_tracked(model):
    def thermal(frame):
        return 7000 + 2 * cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY).astype(np.uint16)

    assert iou(follow(model, thermal, count=15), [SCENE.box(index) for index in range(1, 16)]).min() > 0.6


def test_one_setting_can_change_alone(model):
    tracker = siamfda.MultiTracker(model, settings=siamfda.Settings(threshold=1))
    assert tracker.settings == replace(model.plan.settings, threshold=1)
    tracker.add(0, SCENE.frame(0), SCENE.box(0))
    assert not tracker.update(SCENE.frame(1))[0].found


def test_a_reused_tracker_gives_what_a_new_one_does(model):
    def results(tracker):
        tracker.init(SCENE.frame(0), SCENE.box(0))
        return [(tracker.update(SCENE.frame(step), step / 10), tracker.result) for step in (1, 2, 3, 6, 7)]

    used = siamfda.Tracker(model)
    used.init(NOISE, (20, 30, 40, 50))
    for step in range(5):
        used.update(np.roll(NOISE, 6 * step, 1), step / 100)
    assert results(used) == results(siamfda.Tracker(model))


def test_a_refused_box_leaves_the_target_as_it_was(model):
    tracker = siamfda.Tracker(model)
    tracker.init(SCENE.frame(0), SCENE.box(0))
    with pytest.raises(siamfda.InputError):
        tracker.init(NOISE, (1, 1, 0, 9))
    assert tracker.update(SCENE.frame(1))[1] == follow(model, count=1)[0]


def test_grey_frames_are_their_three_channel_twins(model):
    expected = follow(model, lambda frame: frame[:, :, [1, 1, 1]])
    assert (
        follow(model, lambda frame: frame[:, :, 1])
        == follow(model, lambda frame: frame[:, :, 1:2])
        == expected
    )


@settings(max_examples=30)
@given(x=st.floats(-99, 159.9), y=st.floats(-99, 119.9), w=st.floats(1e-3, 2000), h=st.floats(1e-3, 2000))
def test_any_box_that_touches_the_frame_gives_finite_boxes(model, x, y, w, h):
    tracker = siamfda.Tracker(model)
    tracker.init(NOISE, (max(x, -w / 2), max(y, -h / 2), w, h))
    for _ in range(2):
        box = tracker.update(NOISE)[1]
        assert np.isfinite(box).all() and 0 < box.w <= 160 and 0 < box.h <= 120


@pytest.mark.parametrize(
    ("frame", "box", "message"),
    [
        (None, (1, 1, 9, 9), "None"),
        ("a.jpg", (1, 1, 9, 9), "a str"),
        (NOISE / 255, (1, 1, 9, 9), "float64"),
        (NOISE.transpose(2, 0, 1), (1, 1, 9, 9), "channels last"),
        (NOISE[:0], (1, 1, 9, 9), "empty"),
        (np.broadcast_to(np.uint8(0), (20000, 20000)), (1, 1, 9, 9), "limit"),
        (NOISE, (160, 1, 9, 9), "outside the 160x120"),
        (NOISE, (1, 1, 0, 9), "no size"),
        (NOISE, (1, np.nan, 9, 9), "not finite"),
        (NOISE, (1, 1, 9), "four numbers"),
        (NOISE, "1199", "four numbers"),
    ],
)
def test_bad_input_is_named(model, frame, box, message):
    with pytest.raises(siamfda.InputError, match=message):
        siamfda.Tracker(model).init(frame, box)


def test_misuse_is_named(model):
    with pytest.raises(siamfda.InputError, match="call init"):
        siamfda.Tracker(model).update(NOISE)
    with pytest.raises(siamfda.InputError, match="no target 'a'"):
        siamfda.MultiTracker(model).remove("a")
    with siamfda.Tracker(device="cpu") as tracker:
        tracker.init(NOISE, (1, 1, 9, 9))
    with pytest.raises(siamfda.InputError, match="closed"):
        tracker.update(NOISE)


def test_the_target_count_is_limited():
    maps = np.zeros((MAX_TARGETS + 1, 1, 25, 25)), np.full((MAX_TARGETS + 1, 4, 25, 25), 30)
    targets = siamfda.MultiTracker(scripted(*maps))
    for name in [*range(MAX_TARGETS), 0]:
        targets.add(name, NOISE, (1, 1, 9, 9))
    with pytest.raises(siamfda.InputError, match="at most 256"):
        targets.add("one more", NOISE, (1, 1, 9, 9))


def test_targets_come_go_and_restart_without_disturbing_one_far_away(model):
    targets, boxes = siamfda.MultiTracker(model), []
    targets.add("beetle", SCENE.frame(0), (300, 200, 50, 50))
    targets.add("beetle", SCENE.frame(0), SCENE.box(0))
    for step in range(1, 7):
        boxes.append(targets.update(frame := SCENE.frame(step))["beetle"].box)
        targets.add(step, frame, (200 + 60 * step, 20, 40, 60))
        if step == 4:
            targets.remove(2)
    assert list(targets.results) == ["beetle", 1, 3, 4, 5, 6]
    assert np.allclose(boxes, follow(model), atol=0.01)


def test_threads_share_a_model(model):
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda first: follow(model, first=first), range(0, 80, 10)))
    assert together == [follow(model, first=first) for first in range(0, 80, 10)]
