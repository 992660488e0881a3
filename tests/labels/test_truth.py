"""Ground truth: reading it, and finding the right file."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siamfda import Box, InputError, Result
from siamfda.labels.entries import region_box
from siamfda.labels.starts import Start, starts_from_truth
from siamfda.labels.truth import read_truth, truth_files
from tests.labels.files import reuses_folder, saved, written


def read_boxes(path):
    (truth,) = read_truth(path)
    return truth.boxes


@reuses_folder
@given(
    boxes=st.lists(st.tuples(*[st.integers(5, 40000).map(lambda n: n / 4)] * 4), min_size=1, max_size=4),
    style=st.sampled_from(
        [(",", "."), (", ", "."), ("\t", "."), (" ", "."), (";", ","), ("\t", ","), (",\t", ".")]
    ),
    header=st.sampled_from(["", "\ufeff", "x,y,w,h\n", "# boxes\n\n"]),
    ending=st.sampled_from(["\n", "\r\n", " \r", "\n\n"]),
)
def test_truth_reads_the_same_however_it_was_saved(boxes, style, header, ending):
    lines = (style[0].join(f"{value:g}".replace(".", style[1]) for value in box) + ending for box in boxes)
    assert read_boxes(saved(header + "".join(lines))) == pytest.approx(np.array(boxes), rel=1e-5)


@pytest.mark.parametrize("blank", [",,,", ";;;", "\t\t\t", '"","","",""', "nan,nan,nan,nan", "0,0,0,0"])
def test_a_blank_row_is_an_absent_frame_and_shifts_nothing(blank):
    path = saved(f"1,2,3,4\n{blank}\n{blank}\n5,6,7,8\n")
    assert starts_from_truth([path], 3) == [Start(3, "1", Box(5, 6, 7, 8))]
    for frame, message in ((1, "no box with a size for frame 1"), (9, "ends at frame 3, before frame 9")):
        with pytest.raises(InputError, match=message):
            starts_from_truth([path], frame)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n/a,2,3,4\n5,6,7,8\n", "line 1"),
        ("#DIV/0!,2,3,4\n5,6,7,8\n", "line 1"),
        ("about 7,2,3,4\n5,6,7,8\n", "line 1"),
        ("1,2,3,4\n1,2,3,4\n\n1,2,3,4\n", "line 3 is empty"),
        ("My boxes,,,\n,,,\n1,2,3,4\n", "line 2 is empty"),
        ("0.1,0.2,0.3,0.4\n", "fractions"),
        ("72,5;158;62;46\n1.076;160;63;47\n", "line 2: 1.076 may be thousands"),
        ("0,1,2,3,4\n", "5 numbers"),
    ],
)
def test_what_could_shift_the_frames_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_boxes(saved(text))


def test_otb_counts_from_one_and_corners_may_be_named():
    assert read_boxes(saved("1,1,5,6", "groundtruth_rect.txt")).tolist() == [[0, 0, 5, 6]]
    assert read_boxes(saved("x1,y1,x2,y2\n2,3,7,9")).tolist() == [[2, 3, 5, 6]]


def test_a_table_tells_absent_frames_from_unlabelled_ones():
    table = "frame,name,x,y,w,h,class\n1,a,1,2,3,4,car\n3,a,,,,\n5,a,5,6,7,8\n0,b,2,2,2,2"
    first, second = read_truth(saved(table))
    boxes, absent = first.at(np.arange(7))
    assert (first.name, first.category, second.name) == ("a", "car", "b")
    assert np.flatnonzero(~np.isnan(boxes[:, 0])).tolist() == [1, 5]
    assert np.flatnonzero(absent).tolist() == [3, 4]


@given(w=st.floats(5, 200), h=st.floats(5, 200), angle=st.floats(0, 6.3))
def test_a_polygons_box_has_its_centre_and_area(w, h, angle):
    corners = np.array([-w - h * 1j, w - h * 1j, w + h * 1j, -w + h * 1j]) / 2 * np.exp(1j * angle)
    x, y, width, height = region_box((corners + 300 + 200j).view(float))
    assert (x + width / 2, y + height / 2, width * height) == pytest.approx((300, 200, w * h))


def test_our_own_result_is_no_ground_truth_until_someone_edits_it():
    path = written("txt", {30: {"a": Result(Box(1, 2, 3, 4), 1, "tracking")}})
    assert truth_files(Path("clip.mp4")) == []
    path.write_text("2,2,3,4\n")
    assert truth_files(Path("clip.mp4")) == [path]
