"""Saving, restoring, pickling and copying a tracker."""

import copy
import pickle
from dataclasses import replace
from enum import Enum

import numpy as np
import pytest

import siamfda
from siamfda.plan import read_plan
from tests.helpers import DATA, SCENE
from tests.tracking.clips import FAR, HOME, TWIN, moving, picture

CLIP = [picture(moving(step), TWIN) for step in range(10)] + [picture(TWIN)] * 13 + [picture(TWIN, FAR)] * 7


class Name(Enum):
    BEETLE = 1


def started(model, name="beetle", **options):
    tracker = siamfda.MultiTracker(model, **options)
    tracker.add(name, CLIP[0], HOME)
    tracker.update(CLIP[1])
    return tracker


@pytest.mark.parametrize("preset", [None, "vot2018"])
def test_a_tracker_restored_at_every_frame_goes_on_exactly_as_the_original(model, preset):
    original = started(model, ("beetle", 1), preset=preset, settings=siamfda.Settings(rate=0.7))
    original.add(np.int64(2), CLIP[1], TWIN)
    state, statuses = original.state(), []
    for step, frame in enumerate(CLIP[2:]):
        restored = siamfda.MultiTracker(model)
        restored.restore(state)
        assert restored.update(frame, step / 30) == original.update(frame, step / 30)
        state = restored.state()
        statuses.append(original.results["beetle", 1].status)
    assert preset or ("lost" in statuses and statuses[-1] == "tracking")


@pytest.mark.parametrize("twin_of", [copy.copy, copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
def test_a_copy_goes_its_own_way(model, twin_of):
    original = started(model, Name.BEETLE)
    twin = twin_of(original)
    expected = [original.update(frame) for frame in CLIP[2:6]]
    assert [twin.update(frame) for frame in CLIP[2:6]] == expected


def test_a_copy_of_one_tracker_outlives_the_original_and_then_frees_the_model():
    with siamfda.Tracker(device="cpu") as original:
        original.init(CLIP[0], HOME)
        twin, expected = copy.copy(original), original.update(CLIP[1])
    with twin:
        assert twin.update(CLIP[1]) == expected
    with pytest.raises(siamfda.InputError, match="closed"):
        twin.model.require_open()


def test_damaged_state_is_refused_and_changes_nothing(model):
    tracker = started(model, recover=False)
    state, random = tracker.state(), np.random.default_rng(0)
    for place in random.integers(len(state), size=150).tolist():
        with pytest.raises(siamfda.InputError, match="damaged"):
            tracker.restore(state[:place])
        try:
            tracker.restore(state[:place] + bytes([state[place] ^ 4]) + state[place + 1 :])
        except siamfda.InputError as error:
            assert "damaged" in str(error)
        assert tracker.state() == state  # some of a zip's bytes mean nothing


def test_state_that_does_not_belong_is_refused_by_name(model, monkeypatch):
    state = started(model).state()
    other = replace(read_plan(DATA / "lite-0.1.0.plan"), ranges={})
    with pytest.raises(siamfda.InputError, match="another plan"):
        siamfda.MultiTracker(siamfda.Model(other, backend=model.backend)).restore(state)
    with pytest.raises(siamfda.InputError, match="a MultiTracker's"):
        siamfda.Tracker(model).restore(state)
    with pytest.raises(siamfda.InputError, match="a str"):
        siamfda.Tracker(model).restore("state.bin")
    with pytest.raises(siamfda.InputError, match="cannot be saved"):
        started(model, Name.BEETLE).state()
    monkeypatch.setattr("siamfda.tracker.__version__", "9.9")
    with pytest.raises(siamfda.InputError, match="another release"):
        siamfda.MultiTracker(model).restore(state)


def test_a_frame_that_targets_share_is_saved_once(model):
    tracker = siamfda.MultiTracker(model)
    for name, box in enumerate((HOME, TWIN, FAR)):
        tracker.add(name, CLIP[0], box)
    assert SCENE.ground.nbytes < len(tracker.state()) < 1.5 * SCENE.ground.nbytes
