"""Folders of images and TIFF stacks."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from siamfda import InputError
from siamfda.video.opening import open_source
from tests.video.clips import SMOOTH, read_all, read_whole


def test_a_folder_is_in_natural_order_without_strays_and_turned_by_exif():
    (folder := Path("Zoë")).mkdir()
    exif = Image.Exif()
    exif[0x0112] = 6
    for number in (10, 9, 1, 100, 2):
        Image.new("L", (40, 20), number).save(folder / f"frame{number}.JPG", exif=exif)
    Image.new("L", (9, 9)).save(folder / "cover.png")
    for stray in ("._frame1.JPG", "Thumbs.db", "notes.txt"):
        (folder / stray).write_text("stray")
    read = read_whole(folder)
    assert [timed.frame.mean_colour[0] for timed in read] == [1, 2, 9, 10, 100]
    assert (read[0].frame.width, read[0].frame.height, read[3].time) == (20, 40, 0.1)


def folder_of(*names):
    """Each image is as bright as its place among the names."""
    (folder := Path("frames")).mkdir()
    for place, name in enumerate(names):
        cv2.imwrite(str(folder / name), np.full((8, 8), 10 * place, np.uint8))
    return folder


def places(frames):
    return [round(timed.frame.mean_colour[0] / 10) for timed in frames]


@pytest.mark.parametrize(
    "names",
    [
        ["1699.0.jpg", "1699.05.jpg", "1699.1.jpg", "1699.15.jpg", "1700.0.jpg"],
        ["t_7.25.png", "t_7.5.png", "t_7.75.png", "t_8.0.png"],
        ["take7.8.png", "take7.9.png", "take7.10.png", "take7.11.png"],
    ],
)
def test_times_in_names_are_ordered_as_numbers_and_counters_as_counters(names):
    assert places(read_whole(folder_of(*names))) == list(range(len(names)))


@pytest.mark.parametrize("mask", ["{}.png", "{}_mask.png", "mask{}.jpg"])
def test_masks_are_not_frames(mask):
    folder = folder_of(*(f"{n}.jpg" for n in range(4)), *(mask.format(n) for n in range(4)))
    assert places(read_whole(folder)) == [0, 1, 2, 3]


@pytest.mark.parametrize("pattern", ["{1}_{0}.png", "{0}_{1}.png"])
def test_two_series_in_one_folder_are_refused(pattern):
    folder = folder_of(*(pattern.format(side, n) for side in ("left", "right") for n in range(4)))
    with pytest.raises(InputError, match="two series"):
        open_source(str(folder))


def test_a_damaged_image_keeps_the_numbers_of_the_others():
    (folder_of("0.png", "1.png", "2.png") / "1.png").write_text("no picture")
    frames, damage = read_all("frames")
    assert [timed.number for timed in frames] == places(frames) == [0, 2] and "1.png" in damage


@pytest.mark.parametrize("channels", [(), (3,)])
def test_every_page_of_a_stack_is_read_in_both_directions(channels):
    cv2.imwritemulti("stack.tif", [np.full((8, 8, *channels), 10 * page, np.uint8) for page in range(5)])
    source = open_source("stack.tif")
    assert places(source.frames()) == [0, 1, 2, 3, 4] and places(source.backward(1, 3)) == [3, 2, 1]


@pytest.mark.parametrize("kind", [np.uint16, np.float32])
def test_a_thermal_stack_is_scaled_steadily(kind):
    grey = cv2.cvtColor(SMOOTH, cv2.COLOR_BGR2GRAY).astype(kind) + 7000
    pages = [grey.copy() for _ in range(3)]
    pages[1][0, 0] = grey.max() + 9
    cv2.imwritemulti("stack.tif", pages)
    first, second, _ = (timed.frame.pixels() for timed in read_whole("stack.tif"))
    assert np.ptp(first) > 240 and np.array_equal(first[1:], second[1:])
