"""What is drawn on a frame."""

import itertools

import av
import cv2
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from siamfda import InputError
from siamfda.boxes import Box
from siamfda.frames.base import ArrayFrame
from siamfda.frames.yuv import ColourSpace, Display, YuvFrame
from siamfda.results import Result, ScoreMap
from siamfda.video.canvas import BgrCanvas, YuvCanvas
from siamfda.video.captions import Captions
from siamfda.video.drawing import COLOURS, DRAW_ITEMS, Drawing, Painter, Palette, caption
from siamfda.video.following import FollowingCrop
from siamfda.video.privacy import Cover
from siamfda.video.source import TimedFrame
from tests.video.clips import SMOOTH

BOX = Box(60, 50, 40, 30)
EVERYTHING = Drawing.parse(DRAW_ITEMS, score_maps=True)
boxes = st.builds(Box, st.floats(-300, 400), st.floats(-300, 400), st.floats(0.1, 500), st.floats(0.1, 500))


def tracked(box=BOX, status="tracking"):
    return Result(box, 0.97, status, ScoreMap(np.eye(5, dtype=np.float32), box))


def as_bgr(canvas):
    decoded = av.VideoFrame.from_ndarray(canvas.buffer, "yuv420p")
    decoded.colorspace, decoded.color_range = canvas.colour_space.matrix, 1 + canvas.colour_space.full_range
    return YuvFrame(decoded, Display(canvas.width, canvas.height)).pixels()


def test_the_list_of_what_to_draw():
    assert Drawing.parse("Blur, trails") == Drawing(boxes=False, names=False, trails=True, blur=True)
    timed = TimedFrame(0, 0, ArrayFrame(SMOOTH))
    assert np.array_equal(Painter(Drawing.parse("none")).image(timed, {"1": tracked()}), SMOOTH)
    with pytest.raises(InputError, match="cannot draw 'blurr'"):
        Drawing.parse("boxes,blurr")


@pytest.mark.parametrize("item", DRAW_ITEMS)
def test_each_item_draws_and_leaves_the_frame_as_it_was(item):
    painter, frame = Painter(Drawing.parse(item)), ArrayFrame(SMOOTH.copy())
    for number in range(2):
        image = painter.image(
            TimedFrame(number, number / 25, frame), {"a": tracked(BOX._replace(x=40 * number))}
        )
    assert cv2.absdiff(image, SMOOTH).max() > 5 and np.array_equal(frame.array, SMOOTH)


def test_twelve_colours_are_far_apart():
    lab = cv2.cvtColor(np.float32([COLOURS]) / 255, cv2.COLOR_BGR2Lab)[0]
    assert len(lab) >= 12 and min(np.linalg.norm(a - b) for a, b in itertools.combinations(lab, 2)) > 35


@given(st.lists(st.sampled_from(["car", "bus", "²", *map(str, range(40))]), unique=True, max_size=12))
def test_targets_keep_colours_of_their_own(names):
    palette = Palette()
    early, late = palette.colours(names[:5]), palette.colours(names)
    assert len(set(late.values())) == len(names) and early.items() <= late.items()


def test_captions_tell_the_name_from_the_score():
    assert caption("1", tracked(), Drawing()) == "1"
    assert caption("1", tracked(), Drawing(scores=True)) == "1 (97%)"
    assert caption("a\nb", tracked(status="occluded"), Drawing()) == "a b (occluded)"


@given(st.lists(st.tuples(st.integers(-20, 620), st.integers(-20, 340)), max_size=12), st.booleans())
@example([(0, 0)] * 12, True)
@example([(-20, -20)] * 12, False)
@example([(620, 340)] * 12, False)
def test_captions_stay_in_the_picture_and_off_each_other(corners, crowded):
    captions = Captions(BgrCanvas(ArrayFrame(np.zeros((360, 640), np.uint8))))
    corners = [(300 + x // 50, 150 + y // 50) for x, y in corners] if crowded else corners
    plates = [captions.beside("player 10", (x, y, x + 30, y + 40), COLOURS[0]) for x, y in corners]
    plates = [Box(left, top, right - left, bottom - top) for left, top, right, bottom in plates]
    assert all(plate.shared_area(Box(0, 0, 640, 360)) == plate.w * plate.h for plate in plates)
    assert not any(one.shared_area(other) for one, other in itertools.combinations(plates, 2))


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv444p", "yuv422p10le", "yuvj420p"])
@pytest.mark.parametrize("display", [Display(192, 128), Display(127, 191, True, True)])
@pytest.mark.parametrize("colour_space", [None, ColourSpace(1)])
def test_drawing_on_planes_looks_like_drawing_on_bgr(pixels, display, colour_space):
    frame = YuvFrame(av.VideoFrame.from_ndarray(SMOOTH, "bgr24").reformat(format=pixels), display)
    timed, before = TimedFrame(7, 0.28, frame), frame.pixels()
    Painter(EVERYTHING).paint(canvas := YuvCanvas(frame, colour_space), timed, {"1": tracked()})
    expected = Painter(EVERYTHING).image(timed, {"1": tracked()})
    drawn = as_bgr(canvas)[: frame.height, : frame.width]
    assert cv2.absdiff(drawn, expected).mean() < 4 < cv2.absdiff(before, expected).mean()
    assert np.array_equal(frame.pixels(), before)


@given(boxes, st.sampled_from(["tracking", "occluded", "lost"]), st.sampled_from([None, Box(9, 20, 90, 50)]))
def test_any_box_can_be_drawn_and_blur_leaves_no_detail_in_it(box, status, area):
    stripes = np.zeros((128, 192), np.uint8)
    stripes[::2] = 255
    timed, results = TimedFrame(0, 0, ArrayFrame(stripes)), {"1": tracked(box, status)}
    canvas = YuvCanvas(timed.frame, None, area, area and (180, 100))
    Painter(EVERYTHING).paint(canvas, timed, results, area)
    x, y, w, h = box.rounded()
    image = Painter(Drawing.parse("blur")).image(timed, results).astype(int)
    inside = image[max(y, 0) : max(y + h, 0), max(x, 0) : max(x + w, 0)]
    assert np.abs(np.diff(inside, axis=0)).max(initial=0) < 60


def test_blur_holds_while_a_target_is_not_seen_and_names_the_frames_in_which_it_is_lost():
    cover = Cover()
    for number, status in enumerate(["tracking"] + ["occluded"] * 50 + ["lost"] * 3 + ["tracking", "lost"]):
        box = BOX._replace(x=BOX.x + number)
        (area,) = cover.areas(number, number / 25, {"face": tracked(box, status)})
        for covered in [box, BOX] if number < 54 else [box]:
            assert area.shared_area(covered) == pytest.approx(BOX.w * BOX.h)
    assert cover.notes() == ["blur may not cover face, which was lost in frames 51-53, 55"]


def test_many_losses_make_a_short_note_that_still_spans_them_all():
    cover = Cover()
    for number in range(100):
        cover.areas(number, number, {"1": tracked(status="lost" if number % 2 else "tracking")})
    assert cover.notes()[0].endswith("frames 1, 3, 5, 7, 9, 11, 13, and 43 times in 15-99")


@given(st.lists(st.tuples(st.floats(0, 600), st.floats(0, 330)), min_size=1))
def test_the_crop_stays_in_the_frame_and_holds_the_target(corners):
    crop = FollowingCrop((200, 100), (640, 360))
    for number, corner in enumerate(corners):
        area = crop.area(number / 25, {"1": tracked(box := Box(*corner, 40, 30))})
        assert area.shared_area(Box(0, 0, 640, 360)) == 200 * 100
        assert area.shared_area(box) > 39 * 29


def test_the_crop_is_steadier_than_the_box():
    crop, shake = FollowingCrop((200, 100), (1280, 720)), np.random.default_rng(0).normal(0, 4, 100)
    lefts = [
        crop.area(n / 25, {"1": tracked(Box(300 + 2 * n + shake[n], 300, 40, 30))}).x for n in range(100)
    ]
    assert np.diff(lefts)[40:] == pytest.approx(2, abs=1)


def test_a_crop_larger_than_the_frame_keeps_its_shape():
    assert FollowingCrop((1080, 1920), (1920, 1080)).area(0, {})[2:] == (607.5, 1080)
