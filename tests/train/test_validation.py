"""Reading labelled videos for training, and what is held out."""

from pathlib import Path

import numpy as np
import pytest

from siamfda import Box, InputError, Result
from siamfda_train.datasets import read_source
from siamfda_train.datasets.track import decode
from siamfda_train.validation import Clips, sequences_of, split, verdict
from tests.helpers import write_video
from tests.labels.files import saved, written


def write_greys(count):
    """Frame n has the level 4n."""
    return write_video(Path("clip.mp4"), [np.full((48, 64, 3), 4 * n, np.uint8) for n in range(count)])


def test_each_target_of_a_table_gets_its_own_frames_and_class():
    saved(
        "frame,name,class,x,y,w,h\n1,a,car,1,2,20,20\n7,a,,3,2,20,20\n4,b,bus,5,5,30,30\n6,b,,,,,", "clip.csv"
    )
    first, second = read_source("video", write_greys(9), 1, skipped := []).tracks
    assert (first.category, first.frames.tolist(), first.boxes[:, 0].tolist()) == ("car", [1, 7], [1, 3])
    assert (second.category, second.frames.tolist(), skipped) == ("bus", [4], [])
    assert [round(decode(picture).mean() / 4) for picture in first.pictures] == [1, 7]


def test_our_results_are_trained_on_only_when_asked_and_never_their_occluded_boxes():
    statuses = ("tracking", "occluded", "lost", "tracking")
    written("cvat.xml", {n: {"a": Result(Box(1, 2, 20, 20), 1, one)} for n, one in enumerate(statuses)})
    with pytest.raises(InputError, match="--data results"):
        read_source("video", write_greys(4), 1, [])
    (track,) = read_source("results", Path("clip.mp4"), 1, []).tracks
    assert track.frames.tolist() == [0, 3]


def test_a_bad_table_is_named_with_its_cause():
    saved("frame,name,x,y,w,h\n0,a,1,2,wide,20", "clip.csv")
    with pytest.raises(InputError, match="line 2: w is 'wide'"):
        read_source("video", write_greys(1), 1, [])


def test_a_small_set_holds_out_the_end_of_its_video_for_every_target():
    rows = [f"{n},a,1,2,20,20" for n in range(60)] + [f"{n},b,9,9,20,20" for n in range(30, 55)]
    saved("\n".join(["frame,name,x,y,w,h", *rows]), "clip.csv")
    source = read_source("video", write_greys(60), 1, [])
    training, held_out = split(source, cut_videos=True)
    assert [(track.frames[0], track.frames[-1]) for track in training.tracks] == [(0, 47), (30, 47)]
    clips = Clips.within(sequences_of(held_out.tracks), frames=40).sequences
    assert [(clip.first, clip.last) for clip in clips] == [(48, 57), (48, 54)]
    assert split(source, cut_videos=False) == (source, source)


@pytest.mark.parametrize(
    ("after", "ending"),
    [((0.6, 0.62), "training helped"), ((0.4, 0.42), "were better"), ((0.4, 0.7), "may be chance")],
)
def test_the_verdict_needs_two_standard_errors(after, ending):
    assert verdict({"a": 0.5, "b": 0.5}, dict(zip("ab", after, strict=True))).endswith(ending)
