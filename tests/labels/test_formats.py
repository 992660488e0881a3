"""The written formats, as Datumaro imports them and as we read them back."""

import shutil
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siamfda import Box, InputError, Result
from siamfda.labels import cvat_writing
from siamfda.labels.starts import Start, read_starts
from siamfda.labels.truth import read_truth
from tests.labels.files import reuses_folder, saved, written

NAME = 'Zoë <"&> b'
CLASSES = {NAME: "player", "ball": "sports ball"}
STATUSES = ["tracking", "tracking", "occluded", "lost", "tracking", "tracking"]
BALL = Box(300, 100, 20, 10)


def player(number):
    return Box(10 + 5 * number, 20, 30, 40)


FRAMES = {
    number: {NAME: Result(player(number), 0.75, status)}
    | ({"ball": Result(BALL, 0.5, "tracking")} if 1 <= number <= 3 else {})
    for number, status in enumerate(STATUSES)
}
# The frame, the class, the box, and whether it is occluded.
IN_VIEW = sorted(
    [(number, "player", tuple(player(number)), number == 2) for number in (0, 1, 2, 4, 5)]
    + [(number, "sports ball", tuple(BALL), False) for number in (1, 2, 3)]
)


def imported(path, kind, **options):
    """Rows like those of IN_VIEW, and the attributes of each."""
    datumaro = pytest.importorskip("datumaro")
    dataset = datumaro.Dataset.import_from(str(path), kind, **options)
    labels = dataset.categories()[datumaro.AnnotationType.label]
    rows = {
        (
            int(item.id.removeprefix("frame_")),
            labels[box.label].name,
            tuple(round(float(value), 2) for value in box.get_bbox()),
            box.attributes.get("occluded", False),
        ): box.attributes
        for item in dataset
        for box in item.annotations
        if not box.attributes.get("outside")
    }
    return sorted(rows), [rows[row] for row in sorted(rows)]


@pytest.mark.parametrize(("ending", "kind"), [("cvat.xml", "cvat"), ("coco.json", "coco_instances")])
def test_datumaro_imports_names_classes_and_occlusions(ending, kind):
    for folder in ("annotations", "images/default"):  # Datumaro asks for COCO's folders
        Path(folder).mkdir(parents=True)
    path = written(ending, FRAMES, CLASSES, {0: {NAME}}, count=6, stem="annotations/clip")
    rows, attributes = imported(path, kind)
    assert rows == IN_VIEW and attributes[0]["keyframe"]
    assert {(row[1], own["name"], own["track_id"]) for row, own in zip(rows, attributes, strict=True)} == {
        ("player", NAME, 0),
        ("sports ball", "ball", 1),
    }


def test_datumaro_imports_yolo_without_hidden_boxes():
    shutil.unpack_archive(written("yolo.zip", FRAMES, CLASSES), "yolo")
    assert imported("yolo", "yolo")[0] == [row for row in IN_VIEW if not row[3]]


def test_datumaro_imports_mot_as_visible_unless_occluded():
    Path("mot/gt").mkdir(parents=True)
    written("mot.txt", FRAMES, {NAME: "1", "ball": "2"}).rename("mot/gt/gt.txt")
    Path("mot/gt/labels.txt").write_text("player\nsports ball\n")
    rows, _ = imported("mot", "mot_seq")
    assert [(n - 1, name, (x - 1, y - 1, w, h), hidden) for n, name, (x, y, w, h), hidden in rows] == IN_VIEW


def test_datumaro_imports_mot_without_classes():
    datumaro = pytest.importorskip("datumaro")
    Path("mot/gt").mkdir(parents=True)
    written("mot.txt", FRAMES).rename("mot/gt/gt.txt")
    boxes = [box for item in datumaro.Dataset.import_from("mot", "mot_seq") for box in item.annotations]
    assert len(boxes) == len(IN_VIEW) and sum(box.attributes["occluded"] for box in boxes) == 1


def test_detection_formats_cut_boxes_to_the_frame():
    path = written("yolo.zip", {0: {"a": Result(Box(-64, 324, 128, 100), 1, "tracking")}})
    label = zipfile.ZipFile(path).read("obj_train_data/frame_000000.txt")
    assert label == b"0 0.050000 0.950000 0.100000 0.100000\n"


@pytest.mark.parametrize("ending", ["csv", "jsonl", "mot.txt", "cvat.xml"])
def test_our_outputs_read_back(ending):
    first, ball = read_truth(written(ending, FRAMES, CLASSES))
    boxes, absent = first.at(np.arange(6))
    assert boxes[[0, 1, 4, 5]].tolist() == [list(player(number)) for number in (0, 1, 4, 5)]
    assert absent.tolist() == [False, False, False, True, False, False]
    assert ball.at(np.arange(6))[1].tolist() == [True, False, False, False, True, True]
    if ending != "mot.txt":
        assert (first.name, first.category, ball.category) == (NAME, "player", "sports ball")


def test_a_result_for_part_of_a_video_is_not_read_from_frame_0():
    path = written("txt", {number: {"a": Result(BALL, 1, "tracking")} for number in (30, 31)})
    with pytest.raises(InputError, match="part of the video"):
        read_starts(path, frame_count=32)


@settings(reuses_folder, max_examples=30)
@given(st.lists(st.tuples(*[st.integers(-3, 3)] * 4), min_size=2, max_size=40), st.integers(0, 39))
def test_cvats_interpolation_between_our_keyframes_keeps_the_boxes(monkeypatch, steps, own):
    monkeypatch.setattr(cvat_writing, "BUFFERED_BOXES", 7)
    boxes = [Box(*row) for row in (200 + np.cumsum(steps, 0) / 2).tolist()]
    frames = {n: dict.fromkeys("ab", Result(box, 1, "tracking")) for n, box in enumerate(boxes)}
    path = written("cvat.xml", frames, keyframes={own % len(boxes): {"b"}})
    keys = [start for start in read_starts(path) if start.name == "b"]
    numbers = [key.frame for key in keys]
    assert own % len(boxes) in numbers and len(ElementTree.parse(path).findall("track/box")) == 2 * len(boxes)
    for edge in range(4):
        drawn = np.interp(range(len(boxes)), numbers, [key.box.xyxy[edge] for key in keys])
        assert drawn == pytest.approx([box.xyxy[edge] for box in boxes], abs=cvat_writing.TOLERANCE + 1e-6)


CVAT = """<?xml version="1.0" encoding="utf-8"?>
<annotations><version>1.1</version>
  <track id="3" label="car" source="manual">
    <box frame="0" keyframe="1" outside="0" occluded="0" xtl="10" ytl="20" xbr="40" ybr="60" z_order="0"/>
    <box frame="1" keyframe="0" outside="0" occluded="0" xtl="11" ytl="20" xbr="41" ybr="60" z_order="0"/>
    <box frame="2" keyframe="1" outside="0" occluded="0" xtl="0" ytl="30" xbr="40" ybr="50" rotation="90"/>
    <box frame="3" keyframe="1" outside="1" occluded="0" xtl="12" ytl="20" xbr="42" ybr="60" z_order="0"/>
  </track>
</annotations>"""


def test_cvats_keyframes_are_starts_also_in_its_zip():
    with zipfile.ZipFile("task.zip", "w") as archive:
        archive.writestr("annotations.xml", CVAT)
    first, turned, end = read_starts(saved(CVAT, "task.xml"))
    assert (first, end) == (Start(0, "car 3", Box(10, 20, 30, 40), "car"), Start(3, "car 3", None, "car"))
    assert turned.box == pytest.approx((10, 20, 20, 40))
    assert read_starts(Path("task.zip")) == [first, turned, end]


def test_a_track_that_begins_later_is_ended_before_that():
    late = CVAT.replace('frame="0"', 'frame="9"').replace('frame="1"', 'frame="10"')
    assert read_starts(saved(late, "task.xml"))[0] == Start(0, "car 3", None, "car")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CVAT[:300], "not whole XML"),
        (CVAT.replace('xtl="10"', ""), "missing or bad value"),
        ('<annotations><image id="0"><box/></image></annotations>', "CVAT for video 1.1"),
    ],
)
def test_other_xml_is_named(text, message):
    with pytest.raises(InputError, match=message):
        read_starts(saved(text, "task.xml"))
