"""The default rules' parts, on made-up maps and pictures."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siamfda.boxes import Box
from siamfda.frames.base import ArrayFrame
from siamfda.plan import Geometry
from siamfda.settings import Rules
from siamfda.tracking.anchor import Anchor
from siamfda.tracking.appearance import Appearance, describe
from siamfda.tracking.camera import Camera, CameraMove
from siamfda.tracking.edges import completed, part_in_view
from siamfda.tracking.matching import Answer, cell_offsets
from siamfda.tracking.motion import Motion
from siamfda.tracking.peaks import find_peaks
from siamfda.tracking.proposals import Pattern, squared_differences, tile_centres
from siamfda.tracking.snapshot import Snapshot
from siamfda.tracking.target import Target
from tests.helpers import SCENE

GEOMETRY = Geometry(127, 223, 16, 13)
FRAME = ArrayFrame(SCENE.ground)
boxes = st.builds(Box, st.floats(-50, 600), st.floats(-50, 340), st.floats(5, 200), st.floats(5, 200))


def answer(votes, features=None):
    """`votes` maps a cell to its score and its box's edges. The crop's centre is at 300, 200, at scale 2."""
    scores, sides = np.zeros(169, "f"), np.ones((4, 169), "f")
    for cell, (score, (left, top, right, bottom)) in votes.items():
        x, y = cell_offsets(GEOMETRY)[:, cell]
        scores[cell], sides[:, cell] = score, (x - left, y - top, right - x, bottom - y)
    return Answer(scores, sides, features, GEOMETRY, (299.5, 199.5), 2.0)


def test_cells_on_one_object_vote_by_squared_score_and_other_objects_stay_apart():
    votes = {
        84: (0.8, (-30, -30, 30, 30)),
        85: (0.4, (-20, -30, 50, 30)),
        89: (0.5, (60, -20, 100, 20)),
        0: (0.1, (-110, -110, -80, -80)),
    }
    first, second = find_peaks(answer(votes), Anchor())
    assert (*first.box, first.score) == pytest.approx((286, 185, 31, 30, 0.8))
    assert (*second.box, second.score) == pytest.approx((330, 190, 20, 20, 0.5))


@given(boxes, st.floats(0.6, 1.6), st.floats(0.6, 1.6), st.floats(-0.4, 0.4), st.floats(0.2, 5))
def test_a_fully_trusted_anchor_gives_the_drawn_box_back_at_any_scale(drawn, wider, taller, shift, zoom):
    seen = Box.around(drawn.centre[0] + shift * drawn.w, drawn.centre[1], wider * drawn.w, taller * drawn.h)
    corrected = Anchor.between(seen, drawn, 1).correct(Box(*np.multiply(seen, zoom)))
    assert corrected == pytest.approx(np.multiply(drawn, zoom), abs=1e-6)


def test_an_anchor_corrects_as_far_as_it_is_trusted_and_ignores_another_object():
    drawn = Box(100, 100, 40, 40)
    assert Anchor.between(Box.around(*drawn.centre, 62.5, 40), drawn, 0.5) == pytest.approx((0.8, 1, 0, 0))
    assert Anchor.between(Box(200, 100, 40, 40), drawn, 1) == Anchor()
    assert Anchor.between(Box.around(*drawn.centre, 90, 40), drawn, 1) == Anchor()


@given(st.integers(-120, 120), st.integers(-60, 60))
def test_the_camera_measures_a_shift(across, down):
    camera = Camera()
    camera.update(FRAME)
    move = camera.update(ArrayFrame(np.roll(SCENE.ground, (down, across), (0, 1))))
    assert abs(move.jolt - complex(across, down)) < 4


@pytest.mark.parametrize("other", [SCENE.ground[::-1], np.zeros_like(SCENE.ground), SCENE.ground[:90, :1]])
def test_a_cut_is_no_shift(other):
    camera = Camera()
    camera.update(FRAME)
    assert camera.update(ArrayFrame(other)).jolt == 0


@pytest.mark.parametrize("share", [0, 1])
def test_motion_learns_whether_jolts_move_the_object(share):
    motion, place = Motion.at(Box(100, 100, 40, 40)), Box(100, 100, 40, 40)
    for jolt in np.random.default_rng(0).normal(0, 10, 60).tolist():
        place, move = place._replace(x=place.x + 3 + share * jolt), CameraMove(1, 0j, jolt)
        motion.predict(move)
        motion.correct(place, move)
    before = motion.position + motion.velocity
    motion.predict(CameraMove(1, 0j, 50j))
    assert (motion.position - before).imag == pytest.approx(50 * share, abs=10)


@given(boxes, boxes)
def test_completing_a_box_only_adds_to_it_at_the_frames_edge(box, expected):
    whole = completed(box, expected, FRAME)
    assert whole.shared_area(box) == pytest.approx(box.w * box.h)
    if box.x > 20 and box.y > 20 and box.x + box.w < 620 and box.y + box.h < 340:
        assert whole == box


def test_a_cut_box_gets_its_shape_back():
    assert completed(Box(0, 100, 20, 50), Box(0, 0, 60, 50), FRAME) == (-40, 100, 60, 50)
    assert part_in_view(Box(-40, 100, 60, 50), FRAME) == (0, 100, 20, 50)
    assert part_in_view(Box(-70, 100, 60, 50), FRAME) is None


def test_the_appearance_filter_tells_what_it_has_learnt_apart():
    random = np.random.default_rng(0)
    features = random.standard_normal((32, 13, 13), "f") + 1
    places = [Box.around(299.5 + 24 * step, 199.5, 24, 24) for step in (0, -1, 1)]
    learnt = describe(answer({}, features), places)
    cells = features[:, 5:8, 5:8].transpose(1, 2, 0).ravel()
    assert np.allclose(learnt[0], cells / np.linalg.norm(cells))
    later = describe(answer({}, features + 0.3 * random.standard_normal(features.shape, "f")), places)
    target, *others = Appearance(learnt[:1], learnt[1:]).likeness(later)
    assert target > 0.7 and max(others) < 0.15


@given(st.integers(0, 1880), st.integers(0, 1050), st.integers(16, 40))
def test_some_tile_proposes_the_target_wherever_it_is(x, y, size):
    def frame(left, top):
        image = np.full((1080, 1920, 3), 90, np.uint8)
        patch = cv2.resize(SCENE.frame(0)[158:204, 72:134], (size, 3 * size // 4))
        image[top : top + len(patch), left : left + size] = patch
        return ArrayFrame(image)

    pattern, there = Pattern(Snapshot(frame(50, 60), Box(50, 60, size, 3 * size // 4), 0j)), frame(x, y)
    wanted = Box(x, y, size, 3 * size // 4)
    nearest = tile_centres(there, pattern.spacing, complex(*wanted.centre))[0]
    assert pattern.best_places(there, nearest, [])[0].overlap(wanted) > 0.5


@given(st.integers(3, 64), st.integers(3, 16), st.integers(0, 40), st.integers(0, 40), st.booleans())
def test_squared_differences_are_opencvs(long, short, more_rows, more_columns, upright):
    rows, columns = (long, short) if upright else (short, long)
    pattern = SCENE.ground[100 : 100 + rows, 200 : 200 + columns]
    picture = SCENE.ground[90 : 90 + rows + more_rows, 190 : 190 + columns + more_columns]
    expected = cv2.matchTemplate(picture, pattern, cv2.TM_SQDIFF)
    np.testing.assert_allclose(squared_differences(picture, pattern), expected, atol=0.05 * pattern.size)


@pytest.mark.parametrize(
    ("score", "likeness", "kept"), [(0.45, 2, 1), (0.45, 0.4, 0), (0.38, 2, 0), (0.9, 0.4, 1)]
)
def test_likeness_lifts_a_match_over_a_bar_by_a_quarter_at_most(monkeypatch, score, likeness, kept):
    target = Target(None, None, (0, 0, 0), None, None, 10, appearance=Appearance(None, None))
    monkeypatch.setattr(Appearance, "likeness", lambda *_: [likeness])
    seen = answer({84: (score, (-30, -30, 30, 30))}, np.ones((32, 13, 13), "f"))
    assert len(target.matches_above(0.5, seen, Rules())) == kept
