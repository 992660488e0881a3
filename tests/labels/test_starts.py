"""Tables of starting boxes and of jobs, as people and spreadsheets save them."""

import csv
import io
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siamfda import Box, InputError
from siamfda.labels import text as text_module
from siamfda.labels.starts import (
    Start,
    parse_box,
    read_jobs,
    read_starts,
    starts_needed_from,
    write_starts,
)
from siamfda.labels.truth import read_truth
from tests.labels.files import reuses_folder, saved

BOX = Box(72, 158, 62, 46)
STARTS = [Start(0, "ball", Box(10.5, 20, 30, 40)), Start(7, "Zoë", Box(1, 2, 3, 4)), Start(9, "ball", None)]
CLEAN = "frame,name,x,y,w,h\n0,ball,10.5,20,30,40\n7,Zoë,1,2,3,4\n9,ball,,,,\n"
boxes = st.tuples(*[st.integers(8, 3600).map(lambda n: n / 4)] * 4).map(Box._make)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN + "7,Zoe\N{COMBINING DIAERESIS},1,2,3,4\n",
        CLEAN + "7,Zoë,1,2,3,4\n12,ball,,,,\n",
        '\ufeff"Frame","Name","X","Y","W","H"\r\n"0","ball","10.5","20","30","40"\r\n7.0,Zoë,1,2,3,4\r\n9,ball',
        "sep=;\nMatch day;;\n\nframe;name;x;y;w;h\n0;ball;10,5;20;30;40\n;;;;;\n7;Zoë;1;2;3;4\n9;ball;;;;\n",
        "target\theight\twidth\ty\tx\tframe\tnote\rball\t\t\t\t\t9\r"
        "Zoë\t4\t3\t2\t1\t7\tlate\r ball \t40\t30\t20\t10.5\t0\r",
        "frame,id,x1,y1,x2,y2\n0,ball,10.5,20,40.5,60\n7,Zoë,1,2,4,6\n9,ball,,,,\n",
        "Frame,Track ID,cx,cy,Width (px),Height (px)\n0,ball,25.5,40,30,40\n7,Zoë,2.5,4,3,4\n9,ball,,,,\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    assert read_starts(saved(text)) == STARTS


@settings(reuses_folder, max_examples=120)
@given(
    targets=st.dictionaries(
        st.sampled_from(
            ["ball", "Zoë", "Müller, T.", "café", "nº 7", "Åsa", "l’été", "€5", 'the "red"', "7"]
        ),
        boxes,
        min_size=1,
    ),
    order=st.permutations(range(6)),
    corners=st.booleans(),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n"]),
)
def test_any_spreadsheets_table_gives_its_boxes(targets, order, corners, delimiter, encoding, ending):
    rows = [["frame", "name", *(("xmin", "ymin", "xmax", "ymax") if corners else "xywh")]]
    for frame, (name, box) in enumerate(targets.items()):
        decimal = "," if delimiter == ";" else "."
        rows.append([frame, name, *(str(n).replace(".", decimal) for n in (box.xyxy if corners else box))])
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows(
        [row[index] for index in order] for row in rows
    )
    expected = [Start(frame, name, box) for frame, (name, box) in enumerate(targets.items())]
    assert read_starts(saved(text.getvalue().encode(encoding))) == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ('0,a,"1,234",2,3,4', "line 2: x 1,234 may be thousands"),
        ("1.000,a,1,2,3,4", "may be thousands"),
        ("0.5,a,1,2,3,4", "whole number"),
        ("0,a,10,5,2,3,4", "more cells"),
        ("0,a,1,2,3", "h is ''"),
        ("0,a,nan,2,3,4", "x is 'nan'"),
        ("0,a,1,2,3,4\n5,,1,2,3,4", "name is empty"),
        ("0,a,1,2,3,4\n0,a,5,6,7,8", "line 3: a has two boxes"),
        ("0,a,1,2,3,4\n5,A,,,,", "no row starts a target named 'A'"),
        ("0,a,0.161,0.503,0.097,0.128", "line 2: the box is in fractions"),
        ("0,a,5,5,-3,4", "no size"),
        ("", "holds no box"),
    ],
)
def test_an_ambiguous_table_is_named(rows, message):
    with pytest.raises(InputError, match=message):
        read_starts(saved(f"frame,name,x,y,w,h\n{rows}"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,name,x,y,w,h\n2.5,a,1,2,3,4", "none named frame"),
        ("frame,name,x,y\n0,a,1,2", "make no box"),
        ("10,10,5,5\n200,200,5,5", "several targets"),
        ("source,x,y,w,h\na.mp4,1,2,3,4\nb.mp4,1,2,3,4", "--jobs"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
    ],
)
def test_a_file_of_another_kind_is_named(text, message):
    with pytest.raises(InputError, match=message):
        read_starts(saved(text))


def test_a_file_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(text_module, "MAX_FILE_BYTES", 20)
    with pytest.raises(InputError, match="over the limit"):
        read_starts(saved(CLEAN))


@pytest.mark.parametrize("tail", ["1,-1,-1,-1", "1,1,1", "1", "0.9,-1,1,-1"])
def test_mot_rows_count_from_one_and_are_no_polygons(tail):
    starts = read_starts(saved(f"1,4,73,159,62,46,{tail}\n31,2,11,21,30,40,{tail}\n"))
    assert [start[:3] for start in starts] == [(0, "4", BOX), (30, "2", Box(10, 20, 30, 40))]


def test_jobs_have_ends_corners_and_no_repeats():
    table = "source,frame,name,x1,y1,x2,y2\n" + "a.mp4,0,ball,72,158,134,204\n" * 2
    assert read_jobs(saved(table + "a.mp4,50,ball,,,,\nb.mp4\n")) == {
        "a.mp4": [Start(0, "ball", BOX), Start(50, "ball", None)],
        "b.mp4": [],
    }


def test_a_jobs_unnamed_boxes_are_numbered_around_the_named():
    jobs = read_jobs(saved("video,name,x,y,w,h\na,,72,158,62,46\na,1,5,5,5,5\na,,72,158,62,46"))
    assert jobs == {"a": [Start(None, "2", BOX), Start(None, "1", Box(5, 5, 5, 5))]}
    assert read_jobs(saved("source\nmy clip.mp4\n")) == {"my clip.mp4": []}


def test_a_late_start_keeps_each_targets_last_box_before_it():
    starts = [Start(0, "a", BOX), Start(10, "a", BOX), Start(0, "b", BOX), Start(20, "b", None)]
    assert starts_needed_from([*starts, Start(40, "b", BOX)], 30) == [starts[1], Start(40, "b", BOX)]


def test_written_starts_read_back_and_stay_text_in_a_spreadsheet():
    starts = [Start(0, "=1+1", BOX, "@car"), Start(3, "'-a, b", BOX), Start(9, "=1+1", None, "@car")]
    write_starts(Path("keys.csv"), starts)
    assert read_starts(Path("keys.csv")) == starts
    assert Path("keys.csv").read_text().splitlines()[1] == "0,'=1+1,72,158,62,46,'@car"


def test_a_typed_box():
    assert parse_box("(72, 158, 62, 46)") == parse_box("72 158 62 46") == BOX
    for text, message in (("1,2,3", "four numbers"), ("0.1,0.5,0.1,0.2", "fractions")):
        with pytest.raises(InputError, match=message):
            parse_box(text)


@settings(reuses_folder, max_examples=200)
@given(
    st.sampled_from([b"", b"frame,name,x,y,w,h\n", b"x,y,w,h\n", b"source,frame,x,y,w,h,status\n", b"1,1,"]),
    st.binary(max_size=30) | st.text('0123456789,,,,;.\t \n\r"-eanif\0{}<', max_size=50).map(str.encode),
)
def test_fuzzed_files_are_read_or_refused_in_one_line(head, content):
    path = saved(head + content)
    for read in (read_truth, read_starts, read_jobs):
        try:
            assert len(read(path))
        except InputError as error:
            assert path.name in str(error) and "\n" not in str(error)


def test_short_utf8_is_not_taken_for_windows_1252():
    (start,) = read_starts(saved("frame,target,x,y,w,h\n0,€5,2,2,2,2\n".encode()))
    assert start.name == "€5"
