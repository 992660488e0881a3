"""Finding labelled footage."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from siamfda import Box, InputError, Result
from siamfda.labels.attributes import read_attributes
from siamfda.labels.layouts import find_clips, find_sequences
from tests.labels.files import saved, written
from tests.labels.footage import TRUTH, write_sequence

TABLE = "frame,name,x,y,w,h\n2,red/7,1,2,30,40\n4,red/7,5,2,30,40\n0,b,9,9,9,9\n1,b,9,9,9,9\n0,lone,1,1,5,5\n"


def test_otbs_quirks():
    write_sequence("otb/Jogging", 2, "img", "groundtruth_rect.1.txt")
    write_sequence("otb/Jogging", 2, "img", "groundtruth_rect.2.txt")
    write_sequence("otb/Human4", 2, "img", "groundtruth_rect.1.txt", lines=[])
    write_sequence("otb/Human4", 2, "img", "groundtruth_rect.2.txt")
    write_sequence("otb/Tiger1", 7, "img", "groundtruth_rect.txt")
    david = write_sequence("otb/David", 1, "img", "groundtruth_rect.txt", TRUTH[:2], digits=4)
    for number in range(2, 771):
        cv2.imwrite(str(david / f"img/{number:04}.jpg"), np.full((8, 8), 200 * (number == 300), np.uint8))
    Path("otb/tb_100.txt").write_text("Jogging-2\tOCC ,DEF\nHuman4-2\tOCC\n")
    Path("otb/anno/att").mkdir(parents=True)
    Path("otb/anno/att/tiger1.txt").write_text("1,0,0,1,0,0,0,0,0,0,0")
    sequences = {sequence.name: sequence for sequence in find_sequences(Path("otb"))}
    assert list(sequences) == ["David", "Human4", "Jogging.1", "Jogging.2", "Tiger1"]
    assert [frame.mean_colour[0] for frame in sequences["David"].frames()] == [200, 0]
    assert (
        np.allclose(sequences["Tiger1"].boxes, TRUTH[5:7] - (1, 1, 0, 0))
        and len(list(sequences["Tiger1"].frames())) == 2
    )
    attributes = read_attributes(Path("otb"), list(sequences.values()))
    assert attributes == {"DEF": ["Jogging.2"], "IV": ["Tiger1"], "OCC": ["Human4", "Jogging.2", "Tiger1"]}


def test_a_table_gives_a_sequence_for_each_target_with_boxes_to_score():
    saved("", "match.mp4"), saved(TABLE, "match.csv")
    red, other = find_sequences(Path())
    assert (red.name, red.first, red.last, other.name) == ("match.red_7", 2, 4, "match.b")
    assert red.present.tolist() == [True, False, True] and not red.absent.any()


def test_a_folder_of_images_takes_the_table_beside_it():
    (write_sequence("frames", 1) / "groundtruth.txt").unlink()
    saved(TABLE, "frames.csv")
    assert [len(find_sequences(Path(root))) for root in (".", "frames")] == [2, 2]


def test_our_own_table_is_no_ground_truth_until_someone_corrects_it():
    saved("", "clip.mp4")
    path = written("cvat.xml", {n: {"a": Result(Box(1, 2, 30, 40), 1, "tracking")} for n in range(2)})
    with pytest.raises(InputError, match="nobody has corrected"):
        find_sequences(Path())
    assert [clip.truth.name for clip in find_clips(Path(), ours=True)] == [path.name]
    path.write_text(path.read_text().replace('xtl="1.00"', 'xtl="3.00"'))
    assert find_sequences(Path())[0].boxes[0].tolist() == [3, 2, 28, 40]
    saved(TABLE, "clip.csv")
    with pytest.raises(InputError, match="move one away"):
        find_sequences(Path())


def test_truth_that_is_shorter_or_longer_than_the_footage_is_named():
    (short,) = find_sequences(write_sequence("short", 3, lines=TRUTH[:2]))
    (long,) = find_sequences(write_sequence("long", 2, lines=TRUTH[:3]))
    (padded,) = find_sequences(write_sequence("padded", 2, lines=[*TRUTH[:2], [0, 0, 0, 0]]))
    assert "ends at frame 1, before short does" in short.shortfall()
    assert padded.shortfall() is None and len(list(padded.frames())) == 2
    for backward in (False, True):
        with pytest.raises(InputError, match="ends before frame 2"):
            list(long.timed_frames(backward=backward))
