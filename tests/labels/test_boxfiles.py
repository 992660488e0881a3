"""Box files and tables, as people and spreadsheets save them."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from siamfda import Box, InputError
from siamfda.labels.boxfiles import Start, read_boxes, read_starts, region_box

STARTS = [Start(0, "ball", Box(10.5, 20, 30, 40)), Start(7, "Zoë", Box(1, 2, 3, 4)), Start(9, "ball", None)]
reuses_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def saved(text, name="boxes.txt"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Path(name)


@pytest.mark.parametrize(
    "text",
    [
        "frame,name,x,y,w,h\n0,ball,10.5,20,30,40\n7,Zoë,1,2,3,4\n9,ball,,,,\n",
        '\ufeff"Frame","Name","X","Y","W","H"\r\n"0","ball","10.5","20","30","40"\r\n7.0,Zoë,1,2,3,4\r\n9,ball',
        "sep=;\nMatch day;;\n\nframe;name;x;y;w;h\n0;ball;10,5;20;30;40\n;;;;;\n7;Zoë;1;2;3;4\n9;ball;;;;\n",
        "target\theight\twidth\ty\tx\tframe\tnote\rball\t\t\t\t\t9\r"
        "Zoë\t4\t3\t2\t1\t7\tlate\r ball \t40\t30\t20\t10.5\t0\r",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    assert read_starts(saved(text)) == STARTS


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ('0,a,"1,234",2,3,4', "line 2: x 1,234 may be thousands"),
        ("1.000,a,1,2,3,4", "may be thousands"),
        ("0.5,a,1,2,3,4", "whole number"),
        ("0,a,10,5,2,3,4", "more cells"),
        ("0,a,1,2,3", "h is ''"),
        ("0,a,nan,2,3,4", "x is 'nan'"),
        ("0,,1,2,3,4", "name is empty"),
        ("0,a,1,2,3,4\n0,a,5,6,7,8", "line 3: a has two boxes"),
        ("", "holds no box"),
    ],
)
def test_an_ambiguous_table_is_named(rows, message):
    with pytest.raises(InputError, match=message):
        read_starts(saved(f"frame,name,x,y,w,h\n{rows}"))


@reuses_folder
@given(
    boxes=st.lists(st.tuples(*[st.integers(1, 40000).map(lambda n: n / 4)] * 4), min_size=1, max_size=4),
    style=st.sampled_from(
        [(",", "."), (", ", "."), ("\t", "."), (" ", "."), (";", ","), ("\t", ","), (",\t", ".")]
    ),
    header=st.sampled_from(["", "\ufeff", "x,y,w,h\n", "# boxes\n\n"]),
    ending=st.sampled_from(["\n", "\r\n", " \r", "\n\n"]),
)
def test_truth_reads_the_same_however_it_was_saved(boxes, style, header, ending):
    lines = (style[0].join(f"{value:g}".replace(".", style[1]) for value in box) + ending for box in boxes)
    assert read_boxes(saved(header + "".join(lines))) == pytest.approx(np.array(boxes), rel=1e-5)


@pytest.mark.parametrize("cell", ["n/a", "#DIV/0!", "about 7"])
def test_a_bad_first_box_is_not_taken_for_a_title(cell):
    with pytest.raises(InputError, match="line 1"):
        read_boxes(saved(f"{cell},2,3,4\n5,6,7,8\n"))


def test_otb_counts_from_one_and_absence_is_nan():
    boxes = read_boxes(saved("1,1,5,6\nNaN,NaN,NaN,NaN\n0,0,0,0", "groundtruth_rect.txt"))
    assert boxes[0].tolist() == [0, 0, 5, 6] and np.isnan(boxes[1:]).all()


@given(w=st.floats(5, 200), h=st.floats(5, 200), angle=st.floats(0, 6.3))
def test_a_polygons_box_has_its_centre_and_area(w, h, angle):
    corners = (np.array([-w - h * 1j, w - h * 1j, w + h * 1j, -w + h * 1j]) / 2 * np.exp(1j * angle)) + (
        300 + 200j
    )
    x, y, width, height = region_box(corners.view(float))
    assert (x + width / 2, y + height / 2, width * height) == pytest.approx((300, 200, w * h))


@settings(reuses_folder, max_examples=300)
@given(
    st.binary(max_size=30) | st.text('0123456789,;.\t \n\r"-eanif\0', max_size=50).map(str.encode),
    st.booleans(),
)
def test_fuzzed_files_are_read_or_refused_in_one_line(content, headed):
    path = saved(b"frame,name,x,y,w,h\n" * headed + content)
    for read in (read_boxes, read_starts):
        try:
            assert len(read(path))
        except InputError as error:
            assert path.name in str(error)
